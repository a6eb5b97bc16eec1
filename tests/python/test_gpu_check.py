"""The parts of the GPU check that only a failure on a card would otherwise run."""

import importlib
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest

CI = Path(__file__).parents[2] / ".ci"
# After the second test, as after an illegal address, every call in its process fails.
POISONING_TESTS = """
from infini import ops

def test_an_ordinary_failure():
    assert False

def test_a_fault():
    ops.full = None
    assert False

def test_after_it():
    assert ops.full(1, 7).item() == 7
"""


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(CI)
    return importlib.import_module


def test_a_fault_does_not_fail_later_tests(tmp_path):
    (tmp_path / "test_poison.py").write_text(POISONING_TESTS)
    (tmp_path / "conftest.py").write_text(
        "def pytest_addoption(parser): parser.addoption('--device', default='cpu')"
    )
    path = os.pathsep.join(filter(None, [str(CI), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-rp", "-n1", "-p", "gpu_pytest"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "PASSED test_poison.py::test_after_it" in done.stdout
    assert done.stderr.count("left the device unusable") == 1


@pytest.mark.parametrize(
    ("line", "is_expected"),
    [
        ("cuBLASLt: a pointer is misaligned", True),
        ("cuBLASLt: its heuristic failed", False),
        ("cuDNN: libcudnn.so.9 was not found", False),
        ("NVRTC: version 12.8 does not support sm_130", False),
    ],
)
def test_only_the_tests_may_fall_back_and_never_from_a_broken_library(
    line, is_expected, load, tmp_path
):
    fallbacks, log = load("gpu_fallbacks"), tmp_path / "log"
    log.write_text(f"{line}\n{line}\n")
    assert fallbacks.judge("", log, ()).details == line
    verdict = fallbacks.judge("", log, fallbacks.IN_TESTS).verdict
    assert verdict.value == ("passed" if is_expected else "FAILED")


def test_results_are_complete_after_each_step(load, tmp_path):
    logs = tmp_path / "logs"
    logs.mkdir()
    runner = load("steps").Runner(tmp_path, logs, os.environ, time.monotonic() + 60)
    results = load("gpu_results").Results(tmp_path, "test", logs, "heading")
    results.add(runner.run("lacking", ["sh", "-c", "echo needs two GPUs; exit 77"]))
    assert not results.failed
    results.add(runner.within(0.1).run("hanging", ["sleep", "60"]))
    assert results.failed
    _, lacking, hanging, ending = (tmp_path / "test-summary.txt").read_text().splitlines()
    assert "not run" in lacking and lacking.endswith("needs two GPUs")
    assert "FAILED" in hanging and hanging.endswith("out of time")
    assert ending == "The check has not finished."
    with tarfile.open(tmp_path / "test-logs.tar.gz") as archive:
        assert archive.extractfile("test/lacking.log").read() == b"needs two GPUs\n"
