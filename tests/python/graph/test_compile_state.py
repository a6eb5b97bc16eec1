"""Python state around a compiled function: it replays, and follows every change."""

import dataclasses
import enum
import functools
import gc
import math
import types
import weakref

import numpy as np
import pytest
from state_holders import HOLDERS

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


def test_garbage_that_holds_a_temporary_is_not_storing(x):
    @ops.compile
    def double(x):
        cycle = [x * 2]
        cycle.append(cycle)
        return cycle[0]

    assert double(x).tolist() == [2, 4]


def test_updating_a_tensor_within_a_container_works(x):
    @ops.compile
    def step(state):
        state["total"] += 1

    for _ in range(2):
        step({"total": x})
    assert x.tolist() == [3, 4]


def replayed(compiled, *args):
    """The result of a call that is certain to be a replay."""
    compiled(*args)
    hits = compiled.cache_info().hits
    result = compiled(*args)
    assert compiled.cache_info().hits == hits + 1, compiled.cache_info().reason
    return result.tolist()


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_number_is_followed_wherever_it_is_kept(x, holder):
    get, put = holder(2)
    scale = ops.compile(lambda x: x * get())
    assert replayed(scale, x) == [2, 4]
    put(3)
    assert scale(x).tolist() == replayed(scale, x) == [3, 6]


class Module:
    def __call__(self, *args):
        return self.forward(*args)


class Scale(Module):
    def __init__(self, weight):
        super().__init__()
        self.weight = weight

    def forward(self, x):
        if not isinstance(x, ops.Tensor):
            raise TypeError(f"{type(self).__name__} takes a tensor")
        return x * self.weight


@dataclasses.dataclass
class Sequential(Module):
    layers: list

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


def test_a_model_is_followed_through_its_layers(x, monkeypatch):
    model = Sequential([Scale(x), Sequential([Scale(2)])])
    compiled = ops.compile(model)
    assert replayed(compiled, x) == [2, 8]
    model.layers[0].weight = x * 3
    assert replayed(compiled, x) == [6, 24]
    model.layers[1].layers.append(Scale(-1))
    assert replayed(compiled, x) == [-6, -24]
    model.layers[0].forward = ops.neg
    assert replayed(compiled, x) == [2, 4]
    monkeypatch.setattr(Scale, "forward", lambda self, x: x + self.weight)
    assert replayed(compiled, x) == [0, -1]


def test_the_state_of_a_compiled_function_within_is_followed(x):
    layer = Scale(2)
    inner = ops.compile(layer)
    outer = ops.compile(lambda x: inner(x) + 1)
    assert replayed(outer, x) == [3, 5]
    layer.weight = 3
    assert replayed(outer, x) == [4, 7]


def test_an_argument_that_cannot_be_hashed_is_followed(x):
    model, skipped = Sequential([Scale(2)]), {0}
    run = ops.compile(lambda model, skipped, x: model(x) + len(skipped))
    assert replayed(run, model, skipped, x) == [3, 5]
    model.layers.clear()
    skipped.add(1)
    assert replayed(run, model, skipped, x) == [3, 4]


def test_a_method_that_the_user_gave_to_tensors_is_followed(x, monkeypatch):
    factor = 2
    monkeypatch.setattr(ops.Tensor, "scaled", lambda self: self * factor, raising=False)
    scale = ops.compile(lambda x: x.scaled())
    assert replayed(scale, x) == [2, 4]
    factor = 3
    assert replayed(scale, x) == [3, 6]


def test_attributes_that_only_a_comparison_reads_are_followed(x):
    config, default = types.SimpleNamespace(size=1), types.SimpleNamespace(size=1)
    scale = ops.compile(lambda x: x * (1 if config == default else 2))
    assert replayed(scale, x) == [1, 2]
    config.size = 2
    assert replayed(scale, x) == [2, 4]


def test_storing_the_same_value_again_changes_nothing(x):
    last = types.SimpleNamespace()

    @ops.compile
    def double(x):
        last.shape = x.shape
        return x * 2

    for argument in (x, x[:1], x, x[None]):
        double(argument)
        assert replayed(double, argument) == (argument * 2).tolist()
        assert last.shape == argument.shape


class Activation(enum.Enum):
    RELU = "relu"
    NONE = "none"


def test_ordinary_python_does_not_stand_in_the_way_of_a_replay(x):
    config = {"activation": Activation.RELU, "sizes": (1, 3)}

    @ops.compile
    def step(x):
        parts = {f"part {i}": x * size for i, size in enumerate(sorted(config["sizes"]))}
        stack = []
        stack.extend(parts.values())
        total = functools.reduce(ops.add, stack) / math.sqrt(4) - np.sqrt(9.0)
        match config["activation"]:
            case Activation.RELU:
                return ops.relu(total)
        return total

    assert replayed(step, x) == [0, 1]
    config["activation"] = Activation.NONE
    assert replayed(step, x) == [-1, 1]


@pytest.mark.parametrize(
    "read",
    [
        lambda array: array.item(),
        lambda array: array[0],
        lambda array: float(array.reshape(())),
        lambda array: array.tolist()[0],
        lambda array: max(array),
        lambda array: math.fsum(array),
        lambda array: ops.tensor(array),
        lambda array: ops.tensor([array[0]]),
    ],
)
def test_a_number_that_is_read_from_an_array_is_followed(read):
    array, x = np.float32([2]), ops.tensor([1.0, 2.0])
    scale = ops.compile(lambda x: x * read(array))
    assert replayed(scale, x) == [2, 4]
    array[0] = 3
    assert replayed(scale, x) == [3, 6]
    assert type(array) is np.ndarray


def test_an_array_that_only_operators_read_is_borrowed():
    weight = np.zeros((512, 512), np.float32)
    project = ops.compile(lambda x: ops.matmul(x, weight.T[:, :2]))
    for value in range(3):
        weight[:] = value
        assert project(ops.full((1, 512), 1.0)).tolist() == [[512 * value] * 2]
    assert project.cache_info()[:2] == (2, 1)


def test_an_array_that_is_reshaped_in_place_is_followed():
    array = np.float32([1, 2])
    copy = ops.compile(lambda: ops.mul(array, 1))
    assert replayed(copy) == [1, 2]
    array.resize((2, 1), refcheck=False)
    assert replayed(copy) == [[1], [2]]


def test_a_model_that_holds_its_compiled_method_is_collected(x):
    model = Scale(x)
    model.fast = ops.compile(model.forward)
    assert replayed(model.fast, x) == [1, 4]
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    "describe",
    [
        lambda size: f"{size} rows",
        lambda size: f"{size:3d}",
        lambda size: "%s rows" % size,  # noqa: UP031
        lambda size: str((size, 2)),
        lambda size: isinstance(size, int),
        lambda size: type(size) is int,
        lambda size: {2: "pair"}.get(size),
        lambda size: size in (2, 3),
        lambda size: size,
    ],
)
def test_the_size_of_a_batch_is_an_int(describe):
    compiled = ops.compile(lambda x: (x * 2, describe(x.shape[0])))
    for rows in (1, 2, 3, 2, 40):
        assert compiled(ops.zeros((rows, 4)))[1] == describe(rows)
    assert compiled.cache_info()[:2] == (1, 4)


def test_a_size_that_cannot_be_padded_is_recorded_as_it_is():
    @ops.custom_op(lambda x: (x.shape, x.dtype), pure=True, by_rows="x", replace=True)
    def halve_odd_rows(x):
        if x.shape[0] % 2 == 0:
            raise ValueError("the rows are even")
        return x / 2

    compiled = ops.compile(lambda x: halve_odd_rows(x))
    for rows in (3, 5, 7, 5, 7, 5):
        assert compiled(ops.full((rows, 1), 4.0)).tolist() == [[2]] * rows
    assert compiled.cache_info()[:2] == (2, 4)
    with pytest.raises(ValueError, match="even"):
        compiled(ops.zeros((2, 1)))
