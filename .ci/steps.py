"""Commands that run against a deadline, each with a log and a row for a closing table."""

import contextlib
import enum
import os
import shlex
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeAlias

Command: TypeAlias = Sequence[str | Path]

# A command that exits with this status cannot run here. Its last line says why.
SKIPPED = 77
_SHOWN_LINES = 25
_SECONDS_TO_STOP = 5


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
    details: str = ""  # For the summary, such as a table of times.

    def __str__(self) -> str:
        return f"{self.name:<21} {self.verdict.value:<9} {self.seconds:>4.0f} s  {self.note[:120]}"


def merged(name: str, parts: Iterable[Outcome]) -> Outcome:
    """One row for many commands, which run as `parts` is read."""
    start = time.monotonic()
    outcomes = list(parts)
    counts = Counter(outcome.verdict.value.lower() for outcome in outcomes)
    note = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    failures = [str(outcome) for outcome in outcomes if outcome.verdict is Verdict.FAILED]
    verdict = Verdict.FAILED if failures or not outcomes else Verdict.PASSED
    seconds = time.monotonic() - start
    return Outcome(name, verdict, note or "nothing ran", seconds, "\n".join(failures))


@dataclass(frozen=True)
class Runner:
    folder: Path
    logs: Path
    environment: Mapping[str, str]
    deadline: float

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    def within(self, seconds: float) -> Self:
        return replace(self, deadline=time.monotonic() + seconds)

    def setting(self, **variables: str | Path) -> Self:
        added = {name: str(value) for name, value in variables.items()}
        return replace(self, environment={**self.environment, **added})

    def log_of(self, name: str) -> Path:
        return self.logs / f"{name.replace(' ', '-').replace('/', '-')}.log"

    def output_of(self, name: str) -> str:
        return self.log_of(name).read_text(errors="replace")

    def run(self, name: str, command: Command, summary: str = "") -> Outcome:
        """The note of a step is the last line of its output that contains `summary`, if given."""
        print(f"== {name}: {shlex.join(map(str, command)).splitlines()[0]}", flush=True)
        return self._run(name, command, summary)

    def run_each(
        self, commands: Mapping[str, Command], at_once: int, summary: str = ""
    ) -> Iterator[Outcome]:
        """Yields the outcomes as the commands end."""
        with ThreadPoolExecutor(at_once) as pool:
            runs = [pool.submit(self._run, *named, summary) for named in commands.items()]
            try:
                yield from (run.result() for run in as_completed(runs))
            finally:
                pool.shutdown(cancel_futures=True)

    def _run(self, name: str, command: Command, summary: str) -> Outcome:
        start = time.monotonic()
        problem = self._execute(command, self.log_of(name))
        seconds = time.monotonic() - start
        lines = self.output_of(name).splitlines()
        if problem == f"exit status {SKIPPED}":
            return Outcome(name, Verdict.NOT_RUN, "".join(lines[-1:]), seconds)
        if problem:
            shown = (line[:300] for line in lines[-_SHOWN_LINES:])
            print("\n".join([f"-- {name}: {problem}", *shown]), flush=True)
        summaries = [line.strip("= ") for line in lines if summary and summary in line]
        if problem and not summaries:
            summaries = lines
        note = "; ".join(filter(None, [problem, *summaries[-1:]]))
        return Outcome(name, Verdict.FAILED if problem else Verdict.PASSED, note, seconds)

    def _execute(self, command: Command, log_path: Path) -> str:
        """What went wrong, or nothing."""
        with log_path.open("w") as log:
            if not self.seconds_left:
                return "out of time"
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
        process.wait(_SECONDS_TO_STOP)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
