"""Generated kernels on disk, from one process to the next."""

import json
import os
import subprocess
import sys

import pytest

from infini import ops

PROGRAM = """
import json
from infini import ops

x = ops.tensor([1.0, 2.0], device="cuda")
assert ops.compile(lambda x: (x + 1) * x)(x).tolist() == [2, 6]
print(json.dumps(ops.compiler_info()))
"""


@pytest.fixture
def start(device):
    if ops.Device(device).type != "cuda" or "INFINI_EMULATED_NO_COMPILER" in os.environ:
        pytest.skip("there is no run-time compiler")
    return lambda folder: subprocess.Popen(
        [sys.executable, "-c", PROGRAM],
        env=os.environ | {"INFINI_COMPILER_CACHE_DIR": str(folder)},
        stdout=subprocess.PIPE,
    )


def disk_counts(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    info = json.loads(output)
    return [info[f"disk_{name}"] for name in ("hits", "misses", "evictions", "errors")]


def test_a_later_process_compiles_only_what_is_damaged(start, tmp_path):
    for racer in [start(tmp_path), start(tmp_path)]:
        assert disk_counts(racer) in ([0, 1, 0, 0], [1, 0, 0, 0])
    (entry,) = tmp_path.iterdir()
    assert disk_counts(start(tmp_path)) == [1, 0, 0, 0]
    entry.write_bytes(entry.read_bytes()[:-100])
    assert disk_counts(start(tmp_path)) == [0, 1, 0, 1]
    assert disk_counts(start(tmp_path)) == [1, 0, 0, 0]


def test_graphs_run_without_a_usable_folder(start, tmp_path):
    (tmp_path / "file").touch()
    assert disk_counts(start(tmp_path / "file" / "kernels")) == [0, 1, 0, 1]
    assert disk_counts(start("")) == [0, 0, 0, 0]
