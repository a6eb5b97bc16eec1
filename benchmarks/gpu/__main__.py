"""Runs the GPU benchmarks, and prints each figure beside a baseline's or PyTorch's.

Each contender has its own process. Rounds are interleaved, and a figure is their median. The exit
status is 1 if one of our own contenders gave no figure; a peer's failure only shows in the table.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from benchmarks.common import google_benchmark
from benchmarks.common.worker import Worker
from benchmarks.gpu import cases

Entry: TypeAlias = tuple[str, str]  # A workload, and who runs it.
Rates: TypeAlias = dict[Entry, float | str]  # Work per second, or why there is no figure.

OUR_MODES = ("ours", "eager", *cases.ACTIVATIONS)
PEERS = ("CUDAGraph", "compile")
COPY = ("copy", "copy")
CALL, BARE_LAUNCH = ("call", "ours"), ("call", "bare launch")
BARE_GRAPH_LAUNCH = ("call", "bare graph launch")
# Their names in the native program.
NATIVE = {CALL: "call", BARE_LAUNCH: "bare_launch", BARE_GRAPH_LAUNCH: "bare_graph_launch"}
_SET_UP_SHARE = 0.8


@dataclass(frozen=True)
class Row:
    label: str
    ours: Entry
    other: Entry | None
    unit: Callable[[float], str]
    scale: float = 1  # The row's work in one unit of our contender's.

    @property
    def has_peer(self) -> bool:
        return self.other is not None and self.other[1] in PEERS

    def cells(self, rates: Rates) -> tuple[str, ...]:
        mine, theirs = rates[self.ours], rates[self.other] if self.other else ""
        mine = mine if isinstance(mine, str) else mine * self.scale
        figures = (rate if isinstance(rate, str) else self.unit(rate) for rate in (mine, theirs))
        ratio = "" if isinstance(mine, str) or isinstance(theirs, str) else f"{mine / theirs:.2f}"
        return self.label, self.other[1] if self.other else "", *figures, ratio


def _microseconds(rate: float) -> str:
    return f"{1e6 / rate:,.2f} us"


def _milliseconds(rate: float) -> str:
    return f"{1e3 / rate:,.3f} ms"


def _gigabytes(rate: float) -> str:
    return f"{rate / 1e9:,.0f} GB/s"


def _tokens(rate: float) -> str:
    return f"{rate:,.0f} tokens/s"


def rows(sizes: cases.Sizes) -> Iterator[Row]:
    yield Row("call, C", CALL, BARE_LAUNCH, _microseconds)
    yield Row("compiled call", ("compiled", "ours"), BARE_GRAPH_LAUNCH, _microseconds)
    yield Row("graph.run", ("run", "ours"), BARE_GRAPH_LAUNCH, _microseconds)
    for name in ("add", "sum", "rms_norm", "softmax"):
        yield Row(name, (name, "ours"), COPY, _gigabytes)
    yield Row("sample", ("sample", "ours"), None, _microseconds)
    yield Row(f"sample, {sizes.batch} rows", ("batch_sample", "ours"), None, _microseconds)
    for name in ("chain", "mlp"):
        for other in (None, *((name, peer) for peer in PEERS)):
            yield Row(name, (name, "ours"), other, _microseconds)
    for mode in ("eager", *PEERS):
        yield Row("decode", ("decode", "ours"), ("decode", mode), _tokens)

    for dtype in cases.ACTIVATIONS:
        decode = "large_decode", dtype
        yield Row(f"1B {dtype}, weights", decode, COPY, _gigabytes, sizes.large_weight_bytes)
        for label, name, peers in (
            ("decode", "large_decode", PEERS),
            (f"decode at {sizes.long_keys} keys", "long_decode", ()),
            (f"{sizes.batch} sequences at {sizes.batch_keys} keys", "batch_decode", PEERS[:1]),
            (f"prefill of {sizes.prompt}", "prefill", PEERS[:1]),
        ):
            for other in (None, *((name, peer) for peer in peers)):
                yield Row(f"1B {dtype}, {label}", (name, dtype), other, _milliseconds)


def measure_native(build: Path, rounds: int, seconds: float) -> Rates:
    try:
        rates = google_benchmark.rates(
            build / "benchmarks" / "infiniops_gpu_benchmarks",
            f"--benchmark_repetitions={rounds}",
            "--benchmark_enable_random_interleaving=true",
            timeout=seconds,
        )
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        print(f"call: {error}", file=sys.stderr)
        return dict.fromkeys(NATIVE, "failed")
    # A name has its settings after a slash.
    medians = {name.split("/")[0]: statistics.median(values) for name, values in rates.items()}
    return {entry: medians[name] for entry, name in NATIVE.items()}


def measure_workers(
    entries: Collection[Entry], setting: cases.Setting, rounds: int, deadline: float
) -> Rates:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        workers = {}
        for workload, mode in entries:
            maker = f"benchmarks.gpu.{'ours' if mode in OUR_MODES else 'peers'}:contender"
            log = folder / f"{workload}.{mode}.log"
            workers[workload, mode] = Worker(maker, workload, mode, setting, log=log)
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


def main() -> int:
    parser = cases.new_parser("benchmarks.gpu", __doc__)
    parser.add_argument("build", type=Path, help="the CMake build folder")
    parser.add_argument("--only", choices=["ours", "peers"], help="rows without or with a peer")
    parser.add_argument("--rows", default="", metavar="TEXT", help="rows whose name contains this")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=300, help="the time budget")
    options = parser.parse_args()
    deadline = time.monotonic() + options.seconds
    setting = cases.setting_of(options)
    chosen = [row for row in rows(setting.sizes) if options.rows in row.label]
    if options.only:
        chosen = [row for row in chosen if row.has_peer == (options.only == "peers")]
    if not chosen:
        parser.error(f"no row's name contains '{options.rows}'")
    entries = dict.fromkeys(entry for row in chosen for entry in (row.ours, row.other) if entry)

    rates: Rates = dict.fromkeys(NATIVE, "skipped")
    if entries.keys() & NATIVE.keys() and not setting.is_rehearsal:
        rates = measure_native(options.build, options.rounds, options.seconds / 4)
    in_python = [entry for entry in entries if entry not in NATIVE]
    rates |= measure_workers(in_python, setting, options.rounds, deadline)

    print("\n| Workload | Beside | Ours | Theirs | Speed ratio |\n" + "|---" * 5 + "|")
    for row in chosen:
        print(f"| {' | '.join(row.cells(rates))} |")
    if setting.is_rehearsal:
        print("\nThese are no measurements: a rehearsal, at tiny sizes and without a GPU.")
    ours = (rate for (_, mode), rate in rates.items() if mode in OUR_MODES)
    return int(any(isinstance(rate, str) and rate != "skipped" for rate in ours))


if __name__ == "__main__":
    sys.exit(main())
