"""A library that is missing or declines a call is counted, and its reason shown."""

import os
import subprocess
import sys

import pytest

from infini import ops

from .fused_support import is_emulated


def count_of(library, reason):
    return sum(n for name, why, n in ops.fallback_info() if name == library and reason in why)


@pytest.fixture
def emulated(device):
    lacks_any = any(name.startswith("INFINI_EMULATED_NO_") for name in os.environ)
    if not is_emulated(device) or ops.Device(device).type != "cuda" or lacks_any:
        pytest.skip("needs the emulated vendor with all of its libraries")


@pytest.mark.parametrize("head_size", [12, 16])
def test_explain_gives_the_reason_of_its_own_graph(head_size, device, emulated):
    x, before = (
        ops.zeros((1, 2, 32, head_size), ops.float16, device),
        count_of("cuDNN", "head size"),
    )
    with ops.capture() as graph:
        graph.output(ops.scaled_dot_product_attention(x, x, x))
    is_declined = head_size % 8 != 0
    assert ("without cuDNN: attention's head size" in graph.explain()) == is_declined
    assert (count_of("cuDNN", "head size") > before) == is_declined


@pytest.mark.parametrize(
    ("missing", "shown"),
    [
        ("NOTHING", "none"),
        ("COMPILER", "without NVRTC: "),
        ("DNN", "without cuDNN: "),
    ],
)
def test_info_names_a_missing_library(missing, shown, device, emulated, monkeypatch):
    # The GPU check would take this for a library that is really missing.
    monkeypatch.delenv("INFINI_FALLBACK_LOG", raising=False)
    printed = subprocess.check_output(
        [sys.executable, "-c", "from infini.cli import main; main(['info', 'fallbacks'])"],
        env=os.environ | {f"INFINI_EMULATED_NO_{missing}": "1"},
        text=True,
    )
    assert printed.startswith(shown)
    assert printed.count("\n") == 1
