"""Python state around a compiled function: it is followed or refused, never quietly stale."""

import dataclasses
import functools
import types

import pytest

from infini import ops

SCALE = 2


@pytest.fixture
def x(device):
    return ops.tensor([1.0, 2.0], device=device)


class Layer:
    shift = 0

    def __init__(self, weight):
        self.weight = weight
        self.config = types.SimpleNamespace(scale=1)

    def __call__(self, x):
        return x * self.weight * self.config.scale + self.shift

    forward = ops.compile(__call__)


def test_each_instance_has_its_own_recording(x):
    layers = [Layer(x), Layer(x * 2)]
    assert [layer.forward(x).tolist() for layer in layers * 2] == [[1, 4], [2, 8]] * 2


@pytest.mark.parametrize(
    "compile_layer",
    [
        lambda layer: layer.forward,
        ops.compile,
        lambda layer: ops.compile(layer.__call__),
        lambda layer: ops.compile(functools.partial(Layer.__call__, layer)),
    ],
    ids=["method", "callable", "bound", "partial"],
)
def test_assigned_attributes_are_followed(x, compile_layer):
    layer = Layer(x)
    forward = compile_layer(layer)
    forward(x)
    for owner, name, value in [
        (layer, "weight", x * 3),
        (layer.config, "scale", 5),
        (layer, "shift", 7),
    ]:
        setattr(owner, name, value)
        assert forward(x).tolist() == layer(x).tolist()


def test_assigned_variables_are_followed(x, monkeypatch):
    bias = x
    step = ops.compile(lambda x: x * SCALE + bias)
    assert step(x).tolist() == [3, 6]
    bias = x * 0
    assert step(x).tolist() == [2, 4]
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert step(x).tolist() == [3, 6]


def test_a_tensor_that_is_read_as_a_number_is_followed(x, device):
    position = ops.zeros((), ops.int64, device)
    pick = ops.compile(lambda x: x[int(position)] * 1)
    assert [pick(x).item(), pick(x).item()] == [1, 1]
    position += 1
    assert (pick(x).item(), pick.cache_info().misses) == (2, 2)


def test_contents_and_unnamed_attributes_change_without_a_new_recording(x):
    layer = Layer(x.clone())
    forward = ops.compile(layer)
    for calls in range(1, 4):
        layer.calls = calls
        layer.weight += 1
        assert forward(x).tolist() == layer(x).tolist()
    assert forward.cache_info().misses == 1


def test_storing_a_tensor_is_refused(x):
    state, history = types.SimpleNamespace(total=x), []

    def accumulate(x):
        state.total = state.total + x

    for function in (accumulate, history.append, lambda x: types.SimpleNamespace(y=x + 1)):
        with pytest.raises(ValueError, match="stored a tensor"):
            ops.compile(function)(x)


def test_garbage_that_holds_a_temporary_is_not_storing(x):
    @ops.compile
    def double(x):
        cycle = [x * 2]
        cycle.append(cycle)
        return cycle[0]

    assert double(x).tolist() == [2, 4]


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda state: state.update(total=state["total"] + 1),
        lambda state: state["history"].append(1),
        lambda state: state.pop("total"),
    ],
    ids=["replace", "append", "remove"],
)
def test_changing_a_container_argument_is_refused(x, change, nested):
    step = ops.compile(change)
    if nested:
        step = ops.compile(functools.partial(step))
    with pytest.raises(ValueError, match="changed a list or dict"):
        step({"total": x, "history": []})


def test_updating_a_tensor_within_a_container_works(x):
    @ops.compile
    def step(state):
        state["total"] += 1

    for _ in range(2):
        step({"total": x})
    assert x.tolist() == [3, 4]


@pytest.mark.parametrize("value", [{1}, bytearray(1), dataclasses.make_dataclass("Open", [])()])
def test_an_unhashable_argument_is_refused(value):
    with pytest.raises(TypeError, match=f"cannot take a {type(value).__name__}"):
        ops.compile(repr)(value)
