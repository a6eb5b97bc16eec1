"""One contender in its own process, which stays alive so that rounds can be interleaved.

A contender has one set-up or several, by name. The process warms up and checks each. Then it
prints their names, and answers each line that names some with their rates in one more round.
A set-up that has a method `remark` adds that text, about all its rounds so far.
"""

import contextlib
import ctypes
import importlib
import json
import os
import pickle
import select
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks.common.contender import Timed

# A set-up whose fastest round stays below this share of another's median takes no more rounds.
_HOPELESS_SHARE = 0.75
_PR_SET_PDEATHSIG = 1


class Worker:
    """The report's side of that process. After a `failure`, it takes no more rounds.

    `maker` names a function as `module:function`, so that only the worker imports a peer. Given
    the `arguments`, it returns a `Timed`, or a mapping from the names of set-ups to one each.
    """

    def __init__(
        self, maker: str, *arguments: object, log: Path, variables: Mapping[str, str] | None = None
    ) -> None:
        self.failure: str | None = None
        self._log = log
        self._rates: dict[str, list[float]] = {}
        self._remarks: dict[str, str] = {}
        with log.open("w") as errors:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, maker, pickle.dumps(arguments).hex()],
                bufsize=0,
                env={**os.environ, **(variables or {})},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,  # So that signals also reach torch's compilers.
            )

    def await_set_up(self, deadline: float) -> None:
        self._rates = {name: [] for name in self._answer(deadline) or ()}

    def take_round(self, deadline: float) -> None:
        """Times every set-up that may still be the best."""
        self.time(list(self._rates), deadline)
        if not self.failure:
            self._drop_hopeless_set_ups()

    def time(self, names: list[str], deadline: float) -> None:
        if self.failure:
            return
        assert self._process.stdin
        os.killpg(self._process.pid, signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):  # The missing answer reports it.
            self._process.stdin.write(json.dumps(names).encode() + b"\n")
        for name, (rate, remark) in (self._answer(deadline) or {}).items():
            self._remarks[name] = remark
            self._rates[name].append(rate)

    def median(self, name: str) -> float:
        return statistics.median(self._rates[name])

    def best(self) -> tuple[float, str]:
        """The highest median rate of a set-up, and that set-up's name and remark."""
        rate, name = max((self.median(name), name) for name in self._rates)
        return rate, "; ".join(filter(None, (name, self._remarks.get(name))))

    def last_words(self) -> list[str]:
        return self._log.read_text(errors="replace").splitlines()[-8:]

    def stop(self) -> None:
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _drop_hopeless_set_ups(self) -> None:
        least = _HOPELESS_SHARE * self.best()[0]
        self._rates = {
            name: rates
            for name, rates in self._rates.items()
            if len(rates) < 2 or max(rates) >= least
        }

    def _answer(self, deadline: float) -> Any:
        output = self._process.stdout
        assert output
        readable = select.select([output], [], [], max(deadline - time.monotonic(), 0))[0]
        if answer := readable and output.readline():
            # Suspended, its thread pools cannot spin while another contender is timed.
            os.killpg(self._process.pid, signal.SIGSTOP)
            return json.loads(answer)
        self.failure = "failed" if readable else "out of time"
        self.stop()
        return None


def _take_round(set_up: Timed) -> tuple[float, str]:
    return set_up.rate(), getattr(set_up, "remark", str)()


def _serve(maker: str, arguments: str) -> None:
    # A suspended process would never notice that the report was killed.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # What libraries print must not pass for an answer.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    module, function = maker.split(":")
    make = getattr(importlib.import_module(module), function)
    made = make(*pickle.loads(bytes.fromhex(arguments)))
    set_ups: Mapping[str, Timed] = made if isinstance(made, Mapping) else {"": made}
    for set_up in set_ups.values():
        set_up.rate()
        set_up.check()
    print(json.dumps(list(set_ups)), file=answers)
    for line in sys.stdin:
        rounds = {name: _take_round(set_ups[name]) for name in json.loads(line)}
        print(json.dumps(rounds), file=answers)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
