"""What a body's Python may do, in a capture and under `ops.compile`."""

import contextlib
import types

import numpy as np
import pytest
from test_loops import collatz, replayed, scalars

from infini import ops


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_an_exception_in_a_body_leaves_no_half_graph(error):
    x = ops.zeros(1)

    def body(_):
        x[...] = 1
        raise error("from the body")

    with pytest.raises(ValueError, match=r"there is no graph.*from the body"), ops.capture():
        with contextlib.suppress(error):
            ops.for_loop(2, body)
        x += 1
    assert x.item() == 0
    replayed(lambda: ops.for_loop(2, lambda _: ops.add(x, 1, out=x)))
    assert x.item() == 2


@pytest.mark.parametrize("escapes", ["result", "view", "index", "other branch"])
def test_a_temporary_of_a_body_is_refused_outside_it(escapes):
    x = ops.ones(4)

    def made():
        """A generator's variables are out of sight of the check on Python state."""
        value = yield
        while True:
            yield value

    holder = made()
    next(holder)
    with pytest.raises(ValueError, match="temporary of a loop's or a branch's body"), ops.capture():
        if escapes == "other branch":
            ops.if_else(x[0] > 0, lambda: holder.send(x + 1), lambda: next(holder) + 1)
        pick = {"result": lambda _: x + 1, "view": lambda _: (x + 1)[1:], "index": lambda i: i}
        ops.for_loop(2, lambda index: holder.send(pick[escapes](index)))
        next(holder) + 1


def test_an_output_cannot_be_declared_in_a_body():
    for name in ("y", None):
        with pytest.raises(ValueError, match="cannot be declared in the body"), ops.capture() as g:
            ops.for_loop(2, lambda index, name=name: g.output(index + 1, name))


def stateful_bodies(x):
    y, count, model, seen = x, 0, types.SimpleNamespace(hidden=x), []

    def rebinds(_):
        nonlocal y
        y = y * 2
        x[...] = y

    def counts(_):
        nonlocal count
        count += 1
        x[...] = x + count

    def assigns(_):
        model.hidden = model.hidden * 2
        x[...] = model.hidden

    def appends(_):
        seen.append(None)
        x[...] = x + len(seen)

    return {"y": rebinds, "count": counts, "model.hidden": assigns, "seen": appends}


@pytest.mark.parametrize("name", ["y", "count", "model.hidden", "seen"])
def test_a_body_that_carries_python_state_is_refused_or_runs_eagerly(name):
    def function(x):
        x = x.clone()
        ops.for_loop(3, stateful_bodies(x)[name])
        return x

    with pytest.raises(ValueError, match=f"for_loop: the body changes {name} in Python"):
        replayed(lambda: function(ops.ones(1)))
    compiled = ops.compile(function)
    for _ in range(2):
        assert compiled(ops.ones(1)).item() == (8 if name in ("y", "model.hidden") else 7)
    assert name in compiled.cache_info().reason


def test_a_body_that_updates_a_numpy_array_is_refused():
    array = np.zeros(2, np.float32)

    def count(_):
        array[...] = array + 1

    with pytest.raises(ValueError, match=r"NumPy change an array of shape \(2,\)"), ops.capture():
        ops.for_loop(3, count)
    array[...] = 0
    replayed(lambda: ops.for_loop(3, lambda _: ops.add(array, 1, out=array)))
    assert array.tolist() == [3, 3]


@pytest.mark.parametrize("dtype", ["float32", "int16", "datetime64[s]"])
@pytest.mark.parametrize("view", [np.asarray, np.transpose, lambda whole: whole[::-2, 1::3]])
def test_one_changed_element_of_a_large_array_is_refused(dtype, view):
    array, x = view(np.zeros((2048, 1024), dtype)), ops.zeros(1)
    one = np.ones((), dtype)

    def write(_):
        array[300, 200] = one

    with pytest.raises(ValueError, match="NumPy change an array"), ops.capture():
        ops.for_loop(3, write)
    replayed(lambda: ops.for_loop(3, lambda _: ops.add(x, array.ndim, out=x)))
    assert x.item() == 6


def test_an_operator_in_place_changes_no_python_state():
    x, model = ops.zeros(1), types.SimpleNamespace(hidden=ops.zeros(1))

    def body(_):
        nonlocal x
        x += 1
        model.hidden += x

    replayed(lambda: ops.for_loop(3, body))
    assert model.hidden.item() == 6


def test_a_compiled_body_that_advances_an_iterator_runs_eagerly():
    @ops.compile
    def function(x):
        total, numbers = x.clone(), iter([1, 2, 4])
        ops.for_loop(3, lambda _: ops.add(total, next(numbers), out=total))
        return total

    assert [function(ops.zeros(1)).item() for _ in range(2)] == [7, 7]
    assert "a body of a loop or a branch" in function.cache_info().reason


def test_a_compiled_function_that_catches_the_bound_runs_eagerly():
    @ops.compile
    def steps_of(start):
        steps = ops.zeros_like(start)
        try:  # noqa: SIM105
            collatz(start.clone(), steps, 10)
        except ValueError:
            pass
        return steps

    assert [steps_of(n).item() for n in scalars("cpu", 6, 7)] == [8, 10]
    assert "may catch the ValueError" in steps_of.cache_info().reason


def test_a_compiled_function_replays_its_loops(device):
    @ops.compile
    def steps_of(start):
        steps = ops.zeros_like(start)
        collatz(start.clone(), steps)
        return steps

    assert [steps_of(n).item() for n in scalars(device, 6, 7, 1)] == [8, 16, 0]
    assert steps_of.cache_info()[:2] == (2, 1), steps_of.cache_info()
