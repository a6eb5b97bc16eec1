"""The peak anonymous memory of loading the Llama and decoding with it."""

import re
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.common.llama import DECODED_TOKENS, FIRST_TOKEN
from benchmarks.cpu import gguf_file, model_cases
from benchmarks.cpu.setting import Setting

# A process that imports nothing else. It waits after the import, for its memory to be read.
_PROGRAM = f"""
import sys
from infini import models, ops
print(flush=True)
input()
ops.set_num_threads(int(sys.argv[1]))
model = models.load(sys.argv[2])
session = model.session({1 + DECODED_TOKENS})
tokens = [{FIRST_TOKEN}, session.prefill([{FIRST_TOKEN}])]
tokens += [session.step() for _ in range({DECODED_TOKENS})]
session.logits().tofile(sys.argv[3])
print(model.step_weight_bytes + session.cache_bytes, *tokens[:-1])
"""


def _anonymous_bytes(process_id: int) -> int:
    found = re.search(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{process_id}/status").read_text())
    return 1024 * int(found[1]) if found else 0  # It is gone once the process exits.


class PeakMemory:
    """Its rate is the weights and cache over the peak. Linux keeps no such peak, so it polls."""

    def __init__(self, setting: Setting, gguf: str | None = None) -> None:
        self._setting = replace(setting, gguf=gguf)
        self._model = (
            gguf_file.path(setting, gguf) if gguf else model_cases.checkpoint(setting, "float16")
        )
        self._fed: list[int] = []
        self._logits = setting.build / "benchmarks" / "peak_memory.logits"

    def rate(self) -> float:
        arguments = map(str, (self._setting.threads, self._model, self._logits))
        command = [sys.executable, "-c", _PROGRAM, *arguments]
        with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdin and process.stdout
            process.stdout.readline()
            peak = imported = _anonymous_bytes(process.pid)
            process.stdin.write(b"\n")
            while process.poll() is None:
                peak = max(peak, _anonymous_bytes(process.pid))
                time.sleep(0.001)
            needed, *self._fed = map(int, process.stdout.read().split())
        return needed / (peak - imported)

    def check(self) -> None:
        logits = np.fromfile(self._logits, np.float32)
        tolerance = model_cases.INT8_TOLERANCE if self._setting.gguf else 1e-4
        model_cases.require_logits(self._setting, self._fed, logits, tolerance)
