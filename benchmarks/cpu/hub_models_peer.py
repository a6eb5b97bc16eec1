"""Hub models at batch 1: in PyTorch's eager mode, and through each back end of torch.compile.

As a program, it prints the seconds that a first call takes: `hub_models_peer.py MODEL BACK_END`.
"""

import copy
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

from benchmarks.common.arrays import require_close
from benchmarks.common.contender import Contender, looped
from benchmarks.cpu.setting import Setting

_TOKENS = 32
_ROUND_SECONDS = 0.4
_MODELS = {
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", "AutoModel"),
    "distilgpt2": ("distilbert/distilgpt2", "AutoModelForCausalLM"),
    "resnet": ("microsoft/resnet-50", "AutoModelForImageClassification"),
}


def _load(name: str) -> tuple[Callable[..., Any], dict[str, Any]]:
    """A model and its arguments. Copied weights are aligned and resident, unlike mapped ones."""
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    repository, kind = _MODELS[name]
    model = copy.deepcopy(getattr(transformers, kind).from_pretrained(repository).eval())
    if name == "resnet":
        return model, {"pixel_values": torch.randn(1, 3, 224, 224)}
    ids = torch.randint(1000, 30000, (1, _TOKENS))
    return model, {"input_ids": ids, "attention_mask": torch.ones_like(ids), "use_cache": False}


def steady(
    setting: Setting, name: str, backend: str | None, set_ups: dict[str, dict[str, bool]]
) -> dict[str, Contender]:
    """Each set-up is some options of the back end."""
    torch.set_num_threads(setting.threads)
    if backend == "infiniops":
        from infini import ops

        ops.set_num_threads(setting.threads)
    model, inputs = _load(name)
    expected = model(**inputs)[0].numpy()

    def set_up(options: dict[str, bool]) -> Contender:
        function = torch.compile(model, backend=backend, options=options) if backend else model
        # Inductor reads this before it reads its options.
        with torch._inductor.config.patch(freezing=options.get("freezing", False)):
            function(**inputs)
        return looped(
            "function(**inputs)",
            {"function": function, "inputs": inputs},
            lambda: require_close(function(**inputs)[0].numpy(), expected),
            round_seconds=_ROUND_SECONDS,
        )

    return {label: set_up(options) for label, options in set_ups.items()}


class FirstCall:
    """Each round is a new process. Unless `warm`, the back end's cache on disk starts empty."""

    def __init__(self, setting: Setting, name: str, backend: str, warm: bool) -> None:
        self._command = [sys.executable, "-m", __name__, name, backend]
        self._cache = setting.cache / "inductor" if warm else None

    def rate(self) -> float:
        with tempfile.TemporaryDirectory() as empty:
            variables = {"TORCHINDUCTOR_CACHE_DIR": str(self._cache or empty)}
            return 1 / float(subprocess.check_output(self._command, env=os.environ | variables))

    def check(self) -> None:
        """Each process has checked its own result."""


def _time_first_call(name: str, backend: str) -> float:
    model, inputs = _load(name)
    expected = model(**inputs)[0].numpy()
    start = time.perf_counter()
    result = torch.compile(model, backend=backend)(**inputs)[0]
    seconds = time.perf_counter() - start
    require_close(result.numpy(), expected)
    return seconds


if __name__ == "__main__":
    print(_time_first_call(*sys.argv[1:]))
