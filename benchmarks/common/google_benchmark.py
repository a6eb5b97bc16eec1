"""Reading the results of a Google Benchmark program."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

_UNITS_PER_SECOND = {"ns": 1e9, "us": 1e6, "ms": 1e3, "s": 1}


def rates(program: Path, *options: str, timeout: float | None = None) -> dict[str, list[float]]:
    """The iterations a second of each benchmark, one figure for each repetition."""
    command = [str(program), "--benchmark_format=json", "--benchmark_min_time=0.1", *options]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=timeout)
    if not done.stdout:
        raise ValueError(f"{program} has no benchmark for {' '.join(options)}")
    found = defaultdict(list)
    for run in json.loads(done.stdout)["benchmarks"]:
        if run.get("error_occurred"):
            raise ValueError(f"{run['name']}: {run['error_message']}")
        if run["run_type"] == "iteration":
            found[run["name"]].append(_UNITS_PER_SECOND[run["time_unit"]] / run["real_time"])
    return dict(found)
