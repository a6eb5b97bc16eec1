"""Prints where the time goes: in each real shape, and in each kernel of the large model."""

import importlib.util
import json
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.common.contender import Contender
from benchmarks.gpu import cases, our_models, problems

_ROUNDS = 3
_SHOWN_KERNELS = 12


def _print_problems(setting: cases.Setting) -> None:
    print("| Problem | Time | Inputs and result |\n|---|---|---|")
    for name, problem in problems.by_name(setting.sizes).items():
        replays = problems.Replays(problem, setting)
        rate = statistics.median(replays.rate() for _ in range(_ROUNDS))
        print(f"| {name} | {1e6 / rate:,.1f} us | {replays.nbytes * rate / 1e9:,.0f} GB/s |")


def _trace(contender: Contender, setting: cases.Setting) -> list[dict[str, Any]]:
    """One round's events. Torch's profiler sees every kernel of the process, in graphs too."""
    from torch import profiler

    contender.rate()
    contender.reset()
    activity = getattr(profiler.ProfilerActivity, setting.torch_device.upper())
    with profiler.profile(activities=[activity], acc_events=True) as profile:
        contender.run()
    with tempfile.TemporaryDirectory() as folder:
        profile.export_chrome_trace(f"{folder}/trace.json")
        events: list[dict[str, Any]] = json.loads(Path(folder, "trace.json").read_text())[
            "traceEvents"
        ]
    return events


def kernel_rows(events: Iterable[dict[str, Any]], steps: float) -> Iterator[str]:
    """The costliest first. Generated kernels share a name, so their grids tell them apart."""
    times = defaultdict(list)
    for event in events:
        if event.get("cat") == "kernel":
            name = re.sub(
                r"void |\w+::|\(anonymous namespace\)::|RunBody<|Bound<", "", event["name"]
            )
            grid, block = (event["args"].get(key, [0])[0] for key in ("grid", "block"))
            times[f"{name[:48]} | {grid} x {block}"].append(event["dur"])
    ranked = sorted(times.items(), key=lambda item: -sum(item[1]))
    totals = [("all | ", [each for _, durations in ranked for each in durations])] * bool(ranked)
    for kernel, durations in ranked[:_SHOWN_KERNELS] + totals:
        each, total = statistics.mean(durations), sum(durations) / steps
        yield f"| {kernel} | {len(durations) / steps:.3g} | {each:,.1f} us | {total:,.1f} us |"


def main() -> int:
    setting = cases.setting_of(cases.new_parser("benchmarks.gpu.kernels", __doc__).parse_args())
    if setting.is_rehearsal:
        print("These are no measurements: a rehearsal, at tiny sizes and without a GPU.\n")
    _print_problems(setting)
    if not importlib.util.find_spec("torch"):
        print("\nThe model's kernels need torch's profiler.")
        return 0
    for dtype in cases.ACTIVATIONS:
        for workload in our_models.LARGE_WORKLOADS:
            contender = our_models.large(workload, dtype, setting)
            rows = list(kernel_rows(_trace(contender, setting), contender.amount))
            if not rows and not setting.is_rehearsal:
                sys.exit("torch's profiler saw no kernel; it needs CUPTI to work on this machine")
            heading = f"| {workload}, {dtype} | Grid | Launches a step | Each | A step |"
            print("", heading, "|---" * 5 + "|", *rows, sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
