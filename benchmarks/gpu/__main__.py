"""Runs the GPU benchmarks beside PyTorch, and prints each figure beside its target.

Each contender has its own process. Rounds are interleaved, and a figure is their median. The exit
status is 1 if one of our own contenders gave no figure; a peer's failure only shows in the table.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TypeAlias

from benchmarks.common import google_benchmark, llama
from benchmarks.common.worker import Worker
from benchmarks.gpu import cases

Entry: TypeAlias = tuple[str, str]  # A workload, and who runs it.
Rates: TypeAlias = dict[Entry, float | str]  # Work per second, or why there is no figure.

STREAMED = ("add", "rms_norm", "softmax")
OUR_MODES = ("ours", "eager")
PEERS = ("CUDAGraph", "compile")
COPY = ("copy", "torch")
CALL, BARE_LAUNCH = ("call", "ours"), ("call", "bare launch")
ENTRIES = [
    COPY,
    *((workload, "ours") for workload in (*STREAMED, "large_decode")),
    *((workload, mode) for workload in ("chain", "mlp", "decode") for mode in ("ours", *PEERS)),
    ("decode", "eager"),
]
_SET_UP_SHARE = 0.8


def measure_call(build: Path, rounds: int, seconds: float) -> Rates:
    try:
        rates = google_benchmark.rates(
            build / "benchmarks" / "infiniops_gpu_benchmarks",
            f"--benchmark_repetitions={rounds}",
            "--benchmark_enable_random_interleaving=true",
            timeout=seconds,
        )
        return {
            CALL: statistics.median(rates["call"]),
            BARE_LAUNCH: statistics.median(rates["bare_launch"]),
        }
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        print(f"call: {error}", file=sys.stderr)
        return {CALL: "failed", BARE_LAUNCH: "failed"}


def measure_workers(device: str, rehearsal: bool, rounds: int, deadline: float) -> Rates:
    sizes = cases.TINY if rehearsal else cases.FULL
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        llama.write_checkpoint(folder, sizes.small_llama)
        workers = {}
        for workload, mode in ENTRIES:
            place = "cpu" if rehearsal and mode not in OUR_MODES else device
            workers[workload, mode] = Worker(
                f"benchmarks.gpu.{'ours' if mode in OUR_MODES else 'peers'}:contender",
                workload,
                mode,
                cases.Setting(sizes, place, folder),
                log=folder / f"{workload}.{mode}.log",
            )
            stack.callback(workers[workload, mode].stop)

        # All set up at once, since compiling takes longest, and none is timed until all are idle.
        now = time.monotonic()
        for worker in workers.values():
            worker.await_set_up(now + _SET_UP_SHARE * (deadline - now))
        for _ in range(rounds):
            for worker in workers.values():
                worker.take_round(deadline)

        for entry, worker in workers.items():
            if worker.failure:
                print(f"{', '.join(entry)}: {worker.failure}", *worker.last_words(), sep="\n  ")
        return {entry: worker.failure or worker.best()[0] for entry, worker in workers.items()}


def _microseconds(rate: float) -> str:
    return f"{1e6 / rate:,.2f} us"


def _gigabytes(rate: float) -> str:
    return f"{rate / 1e9:,.0f} GB/s"


def _tokens(rate: float) -> str:
    return f"{rate:,.0f} tokens/s"


def rows(rates: Rates) -> Iterator[tuple[str, ...]]:
    def row(
        label: str, ours: Entry, other: Entry, unit: Callable[[float], str], least: float
    ) -> tuple[str, ...]:
        mine, theirs = rates[ours], rates[other]
        figures = (rate if isinstance(rate, str) else unit(rate) for rate in (mine, theirs))
        ratio = "" if isinstance(mine, str) or isinstance(theirs, str) else f"{mine / theirs:.2f}"
        return label, "copy" if other == COPY else other[1], *figures, ratio, f"{least:.2f}"

    yield row("call, C", CALL, BARE_LAUNCH, _microseconds, 1 / 1.3)
    for name in STREAMED:
        yield row(name, (name, "ours"), COPY, _gigabytes, 0.85)
    for name in ("chain", "mlp"):
        yield row(name, (name, "ours"), (name, "CUDAGraph"), _microseconds, 2)
        yield row(name, (name, "ours"), (name, "compile"), _microseconds, 1)
    for mode, least in (("eager", 3), ("CUDAGraph", 1.5), ("compile", 1.5)):
        yield row("decode", ("decode", "ours"), ("decode", mode), _tokens, least)
    yield row("decode, 1B, weights", ("large_decode", "ours"), COPY, _gigabytes, 0.55)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("build", type=Path, help="the CMake build folder")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--rehearse", action="store_true", help="tiny sizes, and peers on the CPU")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=300, help="the time budget")
    options = parser.parse_args()
    deadline = time.monotonic() + options.seconds
    rehearsal = options.rehearse or options.device == "cpu"

    rates: Rates = {CALL: "skipped", BARE_LAUNCH: "skipped"}
    if not rehearsal:
        rates = measure_call(options.build, options.rounds, options.seconds / 4)
    rates |= measure_workers(options.device, rehearsal, options.rounds, deadline)

    print("\n| Workload | Beside | Ours | Theirs | Speed ratio | Target |\n" + "|---" * 6 + "|")
    for row in rows(rates):
        print(f"| {' | '.join(row)} |")
    if rehearsal:
        print("\nThese are no measurements: a rehearsal, at tiny sizes and without a GPU.")
    ours = (rate for (_, mode), rate in rates.items() if mode in OUR_MODES)
    return int(any(isinstance(rate, str) and rate != "skipped" for rate in ours))


if __name__ == "__main__":
    sys.exit(main())
