"""A pytest plug-in that keeps one illegal address from failing every later test.

After such a fault CUDA refuses all of a process's calls. So that worker exits, and pytest-xdist
starts another for the remaining tests.
"""

import os
import sys
from typing import Any

from infini import ops

_config: Any = None
_has_failed = False


def pytest_configure(config: Any) -> None:
    global _config
    _config = config


def pytest_runtest_logreport(report: Any) -> None:
    global _has_failed
    _has_failed |= report.failed
    # At once, since a run that is out of time may never print its summary.
    if report.failed and not hasattr(_config, "workerinput"):
        print(f"\nFAILED {report.nodeid}\n{report.longreprtext}", file=sys.stderr, flush=True)


def pytest_runtest_logfinish(nodeid: str) -> None:
    global _has_failed
    has_failed, _has_failed = _has_failed, False
    if has_failed and hasattr(_config, "workerinput") and not _device_works():
        print(f"\n{nodeid} left the device unusable", file=sys.stderr, flush=True)
        os._exit(1)


def _device_works() -> bool:
    for _ in range(2):  # The first wait may report a bad index that the test left behind.
        try:
            return bool(ops.full(1, 7, device=_config.getoption("device")).item() == 7)
        except Exception:
            continue
    return False
