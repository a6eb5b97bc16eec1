"""A name that the user chose reaches the terminal with its control characters escaped."""

import numpy as np
import pytest

from infini import ops

NAME = "a\x1b[2J\x07b"


def graph_with_name():
    with ops.capture() as graph:
        x = graph.input(NAME, (NAME,))
        x += 1
        graph.output(x * 2, "y")
    return graph


def in_block(use):
    with ops.capture() as graph:
        use(graph.input("x", (NAME,)))


MISTAKES = {
    "dtype": lambda: ops.zeros(1, NAME),
    "device": lambda: ops.zeros(1, device=NAME),
    "keyword": lambda: ops.relu(ops.zeros(1), **{NAME: 1}),
    "attribute": lambda: ops.div(ops.zeros(1), 1, NAME),
    "class": lambda: ops.relu(type(NAME, (), {})()),
    "pass": lambda: ops.capture(disable=NAME),
    "instruction set": lambda: ops.set_instruction_set(NAME),
    "file": lambda: ops.load(NAME),
    "missing input": lambda: graph_with_name().run(),
    "written input": lambda: graph_with_name().run([1.0]),
    "wrong input": lambda: graph_with_name().run(np.zeros((1, 1), np.float32)),
    "state": lambda: graph_with_name().get_state(NAME),
    "size": lambda: graph_with_name().prepare(**{NAME: -1}),
    "extent as a number": lambda: in_block(lambda x: int(x.shape[0])),
    "extent in arithmetic": lambda: in_block(lambda x: x.shape[0] << 2),
    "custom operator": lambda: ops.custom_op(None, name=NAME, updates=NAME)(lambda x: None),
    "batcher's target": lambda: ops.Batcher(type(NAME, (), {})()),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_an_error_has_no_control_characters(mistake):
    with pytest.raises((ValueError, TypeError, OSError)) as caught:
        MISTAKES[mistake]()
    lines = [*str(caught.value).split("\n"), *getattr(caught.value, "__notes__", ())]
    assert "[2J" in "".join(lines) and "".join(lines).isprintable(), lines
