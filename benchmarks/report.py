"""Runs the CPU benchmarks and prints each figure beside its target.

Each contender has its own process. Rounds are interleaved, and a figure is their median.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import workloads
from infini import ops

Figures = dict[str, float]


def _json_from(*command: str | Path) -> Any:
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def _one_round(build: Path) -> Iterator[tuple[str, float]]:
    program = build / "benchmarks" / "infiniops_benchmarks"
    results = _json_from(program, "--benchmark_format=json", "--benchmark_min_time=0.25")
    for result in results["benchmarks"]:
        if result.get("error_occurred"):
            raise SystemExit(f"{result['name']}: {result['error_message']}")
        yield result["name"], result.get("bytes_per_second", result["real_time"])
    for name in workloads.WORKLOADS:
        for key, value in _json_from(sys.executable, workloads.__file__, name).items():
            yield f"{name}.{key}", value


def measure(build: Path, rounds: int) -> Figures:
    samples = defaultdict(list)
    for _ in range(rounds):
        for name, value in _one_round(build):
            samples[name].append(value)
    return {name: statistics.median(values) for name, values in samples.items()}


def _rows(figures: Figures) -> Iterator[tuple[str, str, str, str]]:
    yardstick = figures["yardstick"]
    yield "yardstick", f"{yardstick:.2f} ns", "", ""
    for label, name, target in (
        ("call, C", "call", "at most 25"),
        ("call, C, with alpha", "checked_call", ""),
        ("call, C, a node of 200 replayed", "replayed_call", "at most 5"),
    ):
        yield (
            label,
            f"{figures[name]:.1f} ns",
            f"{figures[name] / yardstick:.1f} yardsticks",
            target,
        )

    numpy = figures["call_numpy.ns"]
    yield "call, NumPy", f"{numpy:.0f} ns", "", ""
    for label, name in (("call, Python", "call"), ("call, Python, on arrays", "call_on_arrays")):
        time = figures[f"{name}.ns"]
        yield label, f"{time:.0f} ns", f"{time / numpy:.2f} of NumPy's time", "at most 1"

    streaming = max(value for name, value in figures.items() if name.startswith("streaming"))
    yield "streaming read", f"{streaming / 1e9:.1f} GB/s", "", ""
    for dtype in ("bfloat16", "float16"):
        for mode, target in (("replay", "at least 60%"), ("eager", "")):
            rate = figures[f"decode_{dtype}.{mode}"]
            share = rate * figures[f"decode_{dtype}.weight_bytes"] / streaming
            yield (
                f"decode, {dtype}, {mode}",
                f"{rate:.1f} tokens/s",
                f"{share:.0%} of streaming",
                target,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the CMake build folder")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    figures = measure(options.build, options.rounds)
    print(f"{ops.get_num_threads()} threads, {ops.get_instruction_set()}\n")
    print("| Workload | Measured | Ratio | Target |\n|---|---|---|---|")
    for row in _rows(figures):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
