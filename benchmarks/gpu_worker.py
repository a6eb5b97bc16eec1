"""One contender in its own process, which stays alive so that rounds can be interleaved.

It sets up, warms up and checks its result. Then it prints a line, and answers each line of input
with the work per second of one more round.
"""

import contextlib
import importlib
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import gpu_cases as cases

OUR_MODES = ("ours", "eager")


class Worker:
    """The report's side of that process. After a `failure`, it takes no more rounds."""

    def __init__(self, workload: str, mode: str, setting: cases.Setting) -> None:
        self.rates: list[float] = []
        self.failure: str | None = None
        self.log = setting.checkpoint / f"{workload}.{mode}.log"
        sizes = "tiny" if setting.sizes is cases.TINY else "full"
        arguments = [workload, mode, sizes, setting.device, str(setting.checkpoint)]
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, __file__, *arguments],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,  # So that `stop` also reaches torch's compilers.
            )

    def await_set_up(self, deadline: float) -> None:
        self._answer(deadline)

    def take_round(self, deadline: float) -> None:
        if self.failure:
            return
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # The missing answer reports it.
            self._process.stdin.write(b"\n")
        if answer := self._answer(deadline):
            self.rates.append(float(answer))

    def stop(self) -> None:
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _answer(self, deadline: float) -> bytes:
        output = self._process.stdout
        assert output
        readable = select.select([output], [], [], max(deadline - time.monotonic(), 0))[0]
        answer = output.readline() if readable else b""
        if not answer:
            self.failure = "failed" if readable else "out of time"
            self.stop()
        return answer


def _rate(contender: cases.Contender) -> float:
    contender.reset()
    start = time.perf_counter()
    contender.run()
    return contender.amount / (time.perf_counter() - start)


def _serve(workload: str, mode: str, sizes: str, device: str, checkpoint: str) -> None:
    # What libraries print must not pass for an answer.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    module = importlib.import_module("gpu_ours" if mode in OUR_MODES else "gpu_peers")
    setting = cases.Setting(cases.TINY if sizes == "tiny" else cases.FULL, device, Path(checkpoint))
    contender: cases.Contender = module.contender(workload, mode, setting)
    _rate(contender)
    contender.check()
    print("ready", file=answers)
    for _ in sys.stdin:
        print(_rate(contender), file=answers)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
