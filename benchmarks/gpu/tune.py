"""Times each choice of each knob, and writes the winners as rows for eager/gpu/tuning_table.h.

It first runs every workload to see which knobs it consults, at which sizes. Then it sweeps one
knob at a time, with a process for each choice, and keeps the earlier winners in force. The exit
status is 1 if a choice fails or gives a wrong result.
"""

import os
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TextIO

import numpy as np

from benchmarks.common import arrays
from benchmarks.common.contender import Contender, Timed
from benchmarks.common.worker import Worker
from benchmarks.gpu import cases, our_models, problems
from benchmarks.gpu.cases import Setting

_MODULE = "benchmarks.gpu.tune"
_ROUNDS = 3
# A smaller gain may be noise.
_MIN_SPEED_UP = 1.02
# A decode step has fused kernels that no single problem has.
_MODELS = {f"1B decode {dtype}": dtype for dtype in cases.ACTIVATIONS}


@dataclass(frozen=True)
class Use:
    """A line of INFINI_TUNING_LOG."""

    architecture: str
    knob: str
    sizes: str
    value: int = field(compare=False)
    choices: tuple[int, ...] = field(compare=False)

    @classmethod
    def parse(cls, line: str) -> "Use":
        architecture, knob, sizes, value, choices = line.split()
        return cls(architecture, knob, sizes, int(value), tuple(map(int, choices.split(","))))

    def row(self, value: int) -> str:
        return f"{self.architecture} {self.knob} {self.sizes} {value}"


# In the workers


@lru_cache(maxsize=1)  # All of them together would not fit on the device.
def _build(name: str, setting: Setting) -> problems.Replays | Contender:
    if name in _MODELS:
        return our_models.large("large_decode", _MODELS[name], setting)
    return problems.Replays(problems.by_name(setting.sizes)[name], setting)


@dataclass(frozen=True)
class _Trial:
    name: str
    setting: Setting
    folder: Path

    def rate(self) -> float:
        return _build(self.name, self.setting).rate()

    def check(self) -> None:
        built = _build(self.name, self.setting)
        if isinstance(built, Contender):
            built.check()
        else:
            expected = np.load(self.folder / f"{self.name}.npy")
            arrays.require_close(built.out.numpy(), expected, problems.TOLERANCES[built.out.dtype])


def trials(names: Iterable[str], setting: Setting, folder: Path) -> dict[str, Timed]:
    return {name: _Trial(name, setting, folder) for name in names}


def discover(names: Iterable[str], setting: Setting, folder: Path) -> dict[str, Timed]:
    """Leaves each workload's log in `folder`, and its result, which the `shapes` stage checks."""
    log = Path(os.environ["INFINI_TUNING_LOG"])
    for name in names:
        log.touch()
        built = _build(name, setting)  # Instantiates what is timed, but not a model's prefill.
        if isinstance(built, problems.Replays) and log.stat().st_size:
            np.save(folder / f"{name}.npy", problems.to_numpy(built.out))
        log.rename(folder / f"{name}.uses")
    return {}


# In the tuner


@dataclass
class Tuner:
    setting: Setting
    folder: Path
    deadline: float
    times: TextIO
    winners: dict[Use, int] = field(default_factory=dict)
    has_failed: bool = False

    def find_uses(self, groups: Sequence[list[str]]) -> dict[str, list[Use]]:
        """By workload. A knob at given sizes belongs to the first workload that consults it."""
        with ExitStack() as stack:
            workers = {
                f"discovery {index}": self._start(
                    stack, discover, names, INFINI_TUNING_LOG=str(self.folder / f"{index}.knobs")
                )
                for index, names in enumerate(groups)
            }
            for worker in workers.values():
                worker.await_set_up(self.deadline)
            self._report_failures(workers)
        owners: dict[Use, str] = {}
        for name in (name for names in groups for name in names):
            if (log := self.folder / f"{name}.uses").exists():
                for use in map(Use.parse, log.read_text().splitlines()):
                    owners.setdefault(use, name)
        uses = defaultdict(list)
        for use, name in owners.items():
            if len(use.choices) > 1:
                uses[name].append(use)
        return uses

    def sweep(self, knob: str, uses: Mapping[str, list[Use]]) -> None:
        """`uses` are all of that knob. Those of one workload are changed together."""
        every_use = [use for own in uses.values() for use in own]
        values = sorted({value for use in every_use for value in use.choices})
        fixed = [use.row(value) for use, value in self.winners.items()]
        with ExitStack() as stack:
            workers: dict[int | None, Worker] = {}
            for value in (None, *values):  # None is the baseline.
                rows = [] if value is None else [use.row(value) for use in every_use]
                override = ";".join([*rows, *fixed, os.environ.get("INFINI_TUNING", "")])
                workers[value] = self._start(stack, trials, list(uses), INFINI_TUNING=override)
            for worker in workers.values():
                worker.await_set_up(self.deadline)
            for name, own in uses.items():
                self._choose(name, own, workers)
            self._report_failures({f"{knob} = {value}": each for value, each in workers.items()})

    def _choose(self, name: str, uses: list[Use], workers: Mapping[int | None, Worker]) -> None:
        values = [None, *sorted({value for use in uses for value in use.choices})]
        for _ in range(_ROUNDS):
            for value in values:
                workers[value].time([name], self.deadline)
        if workers[None].failure:
            return
        rates = {
            value: workers[value].median(name) for value in values if not workers[value].failure
        }
        times = (f"{'now' if v is None else v}: {1e6 / rate:.2f} us" for v, rate in rates.items())
        print(f"{uses[0].knob}, {name}", *times, sep="; ", file=self.times, flush=True)
        best = max(rates, key=rates.__getitem__)
        is_faster = rates[best] >= _MIN_SPEED_UP * rates[None]
        for use in uses:
            self.winners[use] = best if is_faster and best in use.choices else use.value

    def _start(
        self, stack: ExitStack, maker: Callable[..., object], names: list[str], **variables: str
    ) -> Worker:
        log = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "log"
        arguments = names, self.setting, self.folder
        worker = Worker(f"{_MODULE}:{maker.__name__}", *arguments, log=log, variables=variables)
        stack.callback(worker.stop)
        return worker

    def _report_failures(self, workers: Mapping[str, Worker]) -> None:
        for label, worker in workers.items():
            if worker.failure == "failed":
                self.has_failed = True
                print(f"{label}: failed", *worker.last_words(), sep="\n  ")


def main() -> int:
    parser = cases.new_parser(_MODULE, __doc__)
    parser.add_argument("knobs", nargs="*", metavar="KNOB", help="only knobs that start like this")
    parser.add_argument("--rows", type=Path, required=True, metavar="FILE", help="for the winners")
    parser.add_argument("--times", type=Path, metavar="FILE", help="for every choice's time")
    parser.add_argument("--seconds", type=float, default=600, help="the time budget")
    options = parser.parse_args()
    setting, deadline = cases.setting_of(options), time.monotonic() + options.seconds
    families = problems.families(setting.sizes).values()
    operators = [[problem.name for problem in family] for family in families]
    groups = [[name] for name in _MODELS]

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        times = stack.enter_context(options.times.open("w")) if options.times else sys.stdout
        tuner = Tuner(setting, folder, deadline, times)
        uses = tuner.find_uses(operators + groups)
        # By knob and model. The operators go first, so that a model runs with their winners.
        sweeps: dict[tuple[str, str], dict[str, list[Use]]] = defaultdict(dict)
        for name, own in uses.items():
            for use in own:
                if use.knob.startswith(tuple(options.knobs) or ""):
                    model = name if name in _MODELS else ""
                    sweeps[use.knob, model].setdefault(name, []).append(use)
        if not sweeps:
            known = sorted({use.knob for own in uses.values() for use in own})
            sys.exit(
                f"there is no knob to sweep; the workloads consult: {', '.join(known) or 'none'}"
            )

        rows: list[str] = []
        for (knob, _), swept in sweeps.items():
            if time.monotonic() < deadline:
                tuner.sweep(knob, swept)
            winners = tuner.winners.items()
            rows = sorted(use.row(value) for use, value in winners if value != use.choices[0])
            # A rehearsal's winners are noise, and must never reach the table.
            options.rows.write_text("".join(f"{row}\n" for row in rows if not setting.is_rehearsal))

    wanted = [use for swept in sweeps.values() for own in swept.values() for use in own]
    print(f"Swept {len(tuner.winners)} of {len(wanted)} pairs of a knob and sizes.")
    if left := sorted({use.knob for use in wanted if use not in tuner.winners}):
        print("Not finished:", *left)
    print("A rehearsal writes no rows." if setting.is_rehearsal else "\n".join(rows))
    return int(tuner.has_failed)


if __name__ == "__main__":
    sys.exit(main())
