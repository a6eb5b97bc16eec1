"""The rows that choose a knob's value. They are read once, so each test starts a process."""

import os
import subprocess
import sys

import pytest

SUM = """
import sys
from infini import ops
assert ops.sum(ops.full(2**17, 1.0, device=sys.argv[1])).item() == 2**17
"""
KNOB = "reduction.blocks"


@pytest.fixture
def run(device, tmp_path):
    def run(rows, log=tmp_path / "log"):
        variables = {"INFINI_TUNING": rows, "INFINI_TUNING_LOG": str(log)}
        command = [sys.executable, "-c", SUM, device]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    return run


@pytest.fixture
def use(run, tmp_path):
    """The architecture, sizes, value and choices that the sum logs under some rows."""

    def use(rows):
        done = run(rows)
        assert done.returncode == 0, done.stderr
        last = [line for line in (tmp_path / "log").read_text().splitlines() if KNOB in line][-1]
        architecture, _, sizes, value, choices = last.split()
        return architecture, sizes, value, choices.split(",")

    return use


def test_the_first_row_that_fits_wins(use):
    architecture, sizes, default, choices = use("")
    first, second = [choice for choice in choices if choice != default][:2]
    misfits = [
        f"other-1 {KNOB} {sizes} {first}",
        f"* other.knob * {first}",
        f"* {KNOB} 7,7 {first}",
        f"* {KNOB} * 12345",
    ]
    assert use(";".join(misfits))[2] == default
    fitting = [f"{architecture} {KNOB} {sizes} {second}", f"* {KNOB} * {first}"]
    assert use("\n".join(misfits + fitting))[2] == second
    assert use(";".join(reversed(fitting)))[2] == first


@pytest.mark.parametrize("row", [f"{KNOB}=4", f"* {KNOB} * many", f"* {KNOB} * 4.5"])
def test_a_malformed_row_is_an_error(row, run):
    assert f"INFINI_TUNING has the row '{row}', but a row is" in run(row).stderr


def test_a_log_that_cannot_be_written_is_an_error(run, tmp_path):
    assert "which cannot be written" in run("", tmp_path / "absent" / "log").stderr
