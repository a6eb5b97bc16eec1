"""Commands that run against a deadline, each with a log and a row for a closing table."""

import contextlib
import enum
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

_SHOWN_LINES = 25


class Verdict(enum.Enum):
    PASSED = "passed"
    FAILED = "FAILED"
    NOT_RUN = "not run"
    REHEARSED = "rehearsed"


@dataclass(frozen=True)
class Outcome:
    name: str
    verdict: Verdict
    note: str = ""
    seconds: float = 0

    def __str__(self) -> str:
        return f"{self.name:<19} {self.verdict.value:<9} {self.seconds:>4.0f} s  {self.note[:90]}"


@dataclass(frozen=True)
class Runner:
    folder: Path
    logs: Path
    environment: Mapping[str, str]
    deadline: float

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    def log_of(self, name: str) -> Path:
        return self.logs / f"{name.replace(' ', '-')}.log"

    def run(self, name: str, command: Sequence[str | Path], summary: str = "") -> Outcome:
        """The note of a step is the last line of its output that contains `summary`, if given."""
        print(f"== {name}: {shlex.join(map(str, command)).splitlines()[0]}", flush=True)
        start = time.monotonic()
        problem = self._execute(command, self.log_of(name))
        lines = self.log_of(name).read_text(errors="replace").splitlines()
        if problem:
            print(*(line[:300] for line in lines[-_SHOWN_LINES:]), sep="\n", flush=True)
        summaries = [line.strip("= ") for line in lines if summary and summary in line]
        note = "; ".join(filter(None, [problem, *summaries[-1:]]))
        verdict = Verdict.FAILED if problem else Verdict.PASSED
        return Outcome(name, verdict, note, time.monotonic() - start)

    def _execute(self, command: Sequence[str | Path], log_path: Path) -> str:
        """What went wrong, or nothing."""
        with log_path.open("w") as log:
            try:
                process = subprocess.Popen(
                    command,
                    cwd=self.folder,
                    env=self.environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            except OSError as error:
                return f"{Path(command[0]).name}: {error.strerror}"
        try:
            status = process.wait(self.seconds_left)
            return f"exit status {status}" if status else ""
        except subprocess.TimeoutExpired:
            return "out of time"
        finally:
            _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """An interrupt comes first, so that ninja and the benchmarks end their own process groups."""
    with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGINT)
        process.wait(3)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
