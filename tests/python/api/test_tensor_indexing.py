"""Reading and assigning through subscripts that hold tensors or lists, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from arrays import VIEWS, Guarded
from infini import ops

# `x` is [a, b, 4], `i` and `j` are vectors, and `k` has rank 0.
KEYS = [
    *("i", "k", "[1, -1, 0]", "[]", ":, j", "..., i", "i, j", ":, i, j", "i, :, j", "i, j, k"),
    *("i[:, None], j", "None, i, 1:", "::-1, None, j", "-1, i", "i, ..., None, [[0], [3]]"),
    *("1:, (0, 1), 2", "k, k"),
]
MASK_KEYS = ["x > 9", "x[..., 0] > 9", ":, x[0] % 3 == 0", "[True, False, True], :, [-1, 2]"]


def arrays(a=3, b=5):
    x = np.arange(a * b * 4, dtype=np.int32).reshape(a, b, 4)
    return x, np.array([-1, 0]), np.array([1, -2], np.int32), np.array(1)


def read(key):
    return eval(f"lambda x, i, j, k: x[{key}]")


def write(key, value):
    scope = {}
    exec(f"def write(x, i, j, k):\n  x[{key}] = {value.replace('KEY', key)}\n  return x", scope)
    return scope["write"]


def assert_same(tensor, array):
    assert_array_equal(tensor.numpy(), np.asarray(array), strict=True)


def on(device, values):
    return [ops.tensor(each, device=device) for each in values]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("key", KEYS + MASK_KEYS)
def test_eagerly(key, view, device):
    for function in (read(key), write(key, "-7"), write(key, "-x[KEY]")):
        x, *indices = arrays()
        guarded = Guarded(x, device, view)
        assert_same(function(guarded.tensor, *on(device, indices)), function(x, *indices))
        assert_array_equal(guarded.read(), x)


@pytest.mark.parametrize("key", KEYS)
def test_one_recording_for_all_sizes(key, device):
    for function in (read(key), write(key, "-7"), write(key, "-x[KEY]")):
        with ops.capture() as graph:
            x = graph.input("x", ("a", "b", 4), ops.int32, device).clone()
            i, j = (graph.input(n, ["n"], t, device) for n, t in [("i", "int64"), ("j", "int32")])
            k = graph.input("k", (), ops.int64, device)
            graph.output(function(x, i, j, k).clone(), "y")
        for sizes in [(3, 5), (2, 4), (6, 7)]:
            assert_same(graph.run(*arrays(*sizes))["y"], function(*arrays(*sizes)))


@pytest.mark.parametrize("key", KEYS + MASK_KEYS)
def test_compiled(key, device):
    for function in (read(key), write(key, "-7")):
        compiled = ops.compile(function)
        for shift in (0, 1, 7):
            values = arrays()
            values[0][...] += shift
            values[1][1] = shift % 2
            tensors = on(device, values)
            assert_same(compiled(*tensors), function(*values))
        if key in KEYS:
            assert compiled.cache_info().hits == 2


def test_a_number_is_assigned_through_a_mask_in_a_recording(device):
    with ops.capture() as graph:
        x = graph.input("x", ("batch", 2), device=device).clone()
        x[x < 0] = 0
        x[x[:, 0] > 5] = x.shape[0]
        graph.output(x, "y")
    assert graph.run([[-1, 2], [6, -3], [1, 1]])["y"].tolist() == [[0, 2], [3, 3], [1, 1]]


def test_a_recorded_assignment_through_axes_apart_takes_a_size_of_1(device):
    with ops.capture() as graph:
        x = graph.input("x", ("a", "b", 4), ops.int32, device).clone()
        x[ops.arange(x.shape[0], device=device), :, graph.input("i", ["a"], "int64", device)] = 5
        graph.output(x, "y")
    for a, b in [(1, 3), (3, 1), (2, 2)]:
        x, i = arrays(a, b)[0], np.arange(a) - 1
        result = graph.run(x, i)["y"]
        x[np.arange(a), :, i] = 5
        assert_same(result, x)


def test_a_mask_cannot_select_in_a_recording(device):
    with (
        pytest.raises(ValueError, match=r"a mask selects.*(temporary|input)"),
        ops.capture() as graph,
    ):
        x = graph.input("x", (4,), device=device)
        x[x > 0]


def test_indices_and_values_of_other_kinds(device):
    x = ops.zeros((3, 2), ops.int32, device)
    x[np.array([2, 0], np.uint8)] = [[1.9, 2], [3, 4]]
    x[ops.tensor([1], ops.int8)] = np.float32([5, 6])
    x[[0, 0], 0] = (7, 8)
    assert x.tolist() == [[8, 4], [5, 6], [1, 2]]
    x[[1, 0]] = x[:2]
    x[[2]][...] = 0
    x[[2]] += 10
    assert x.tolist() == [[5, 6], [8, 4], [11, 12]]


def test_an_integer_is_applied_first_as_in_pytorch(device):
    x = arrays()[0]
    assert_same(ops.tensor(x, device=device)[0, :, [1, 2]], x[0][:, [1, 2]])


def test_rows_of_a_constant(device):
    array = np.arange(40 * 33, dtype=np.float32).reshape(40, 33)
    constant = ops.constant(ops.tensor(array, device=device))
    for key in ([[3, -1]], np.s_[:, [5]], np.s_[[1, 2], [3, 4]], np.s_[2:, 1:]):
        assert_same(constant[key][[0]], array[key][[0]])
    with pytest.raises(ValueError, match="constant"):
        constant[[0]] = 0


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        ([0, 3], IndexError, r"\b3\b"),
        ([0, -4], IndexError, "-4"),
        (([0, 1], [0, 5]), IndexError, r"\b5\b"),
        (([0, 1], [0, -6]), IndexError, "-6"),
        (([0, 1], [0, 1, 2]), IndexError, "indices .* do not broadcast"),
        (([0], 0, 0, 0), IndexError, "too many"),
        ([True, False], IndexError, r"the mask has shape \(2,\)"),
        ([0.5], TypeError, "must hold integers"),
        (np.array(True), TypeError, "at least one axis"),
    ],
)
def test_a_bad_index_is_named_and_writes_nothing(key, error, message, device):
    array = arrays()[0]
    x = ops.tensor(array, device=device)
    with pytest.raises(error, match=message):
        x[key].numpy()
    with pytest.raises(error, match=message):
        x[key] = -1
        ops.synchronize()
    # A GPU still writes where the other indices point, which is in row 0.
    first = 0 if device == "cpu" else 1
    assert_same(x[first:], array[first:])
