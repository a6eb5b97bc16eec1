"""Views, indexing and assignment, against NumPy."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from infini import ops

KEYS = [
    np.s_[1],
    np.s_[-1, -2, -3],
    np.s_[()],
    np.s_[...],
    np.s_[..., 1],
    np.s_[0, ..., None],
    np.s_[None, :, None],
    np.s_[::-1, 1:, ::3],
    np.s_[5:, :],
    np.s_[:, 2:1],
    np.s_[-99:99, 99:-99:-2],
    np.s_[:: 2**62],
    np.s_[np.int64(1), np.uint8(0) :],
]


@pytest.fixture
def array():
    return np.arange(24, dtype=np.int32).reshape(2, 3, 4)


@pytest.fixture
def tensor(array, device):
    return ops.tensor(array, device=device)


def assert_same(tensor, array):
    assert tensor.shape == array.shape
    assert_array_equal(tensor.numpy(), array, strict=True)


def random_key(rng, shape):
    def bound():
        return rng.choice([None, None, rng.randint(-7, 7)])

    key = []
    for extent in shape[: rng.randint(0, len(shape))]:
        if rng.random() < 0.1:
            key.append(None)
        if extent and rng.random() < 0.2:
            key.append(rng.randrange(-extent, extent))
        else:
            key.append(slice(bound(), bound(), rng.choice([None, 1, 2, 3, -1, -2])))
    return (*key, ...)


def test_describes_its_layout(tensor, device):
    view = tensor[:, ::-1, ::2]
    assert (view.shape, view.stride(), view.ndim, len(view)) == ((2, 3, 2), (12, -4, 2), 3, 2)
    assert (view.numel(), view.nbytes, view.dtype) == (12, 48, ops.int32)
    assert view.device == ops.Device(device)


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_indexing_reads_and_writes_what_numpy_does(tensor, array, key):
    assert_same(tensor[key], array[key])
    tensor[key] = array[key] = -1
    assert_same(tensor, array)


@pytest.mark.parametrize("seed", range(4))
def test_random_chains_of_views(device, seed):
    rng = random.Random(seed)
    for _ in range(40):
        shape = [rng.randint(1, 5) for _ in range(rng.randint(1, 4))]
        whole_array = np.arange(np.prod(shape), dtype=np.int16).reshape(shape)
        whole_tensor = ops.tensor(whole_array, device=device)
        array, tensor = whole_array, whole_tensor
        for _ in range(3):
            key = random_key(rng, array.shape)
            axes = rng.sample(range(array[key].ndim), array[key].ndim)
            array, tensor = array[key].transpose(axes), tensor[key].permute(axes)
            assert_same(tensor, array)
        regrouped = rng.sample(array.shape, array.ndim)
        assert_same(tensor.reshape(regrouped), array.reshape(regrouped))
        array += 1000
        tensor += 1000
        assert_same(whole_tensor, whole_array)


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (2, IndexError, "index 2 is out of range"),
        ((0, -4), IndexError, "index -4 is out of range"),
        ((0, 0, 0, 0), IndexError, "too many"),
        ((..., 0, ...), IndexError, "only one"),
        (slice(None, None, 0), ValueError, "step is 0"),
        (True, TypeError, "bool"),
        (1.0, TypeError, "float"),
        ("a", TypeError, "str"),
    ],
)
def test_bad_index(tensor, key, error, message):
    with pytest.raises(error, match=message):
        tensor[key]


def test_view_methods_and_functions(tensor, array):
    assert_same(tensor.T, array.T)
    assert_same(tensor.transpose(), array.swapaxes(-2, -1))
    assert_same(tensor.permute(2, 0, -2), array.transpose(2, 0, 1))
    assert_same(tensor.reshape(-1, 6), array.reshape(-1, 6))
    assert_same(ops.reshape(tensor, 24), array.reshape(24))
    assert_same(ops.transpose(tensor, 0, 2), array.swapaxes(0, 2))
    assert_same(ops.slice(tensor, -1, 1, None, 2), array[..., 1::2])
    assert_same(
        ops.broadcast_to(tensor[:, :1], (2, 5, 4)), np.broadcast_to(array[:, :1], (2, 5, 4))
    )


@pytest.mark.parametrize(
    ("method", "argument"),
    [("reshape", (5, 5)), ("reshape", (-1, -1)), ("permute", (0, 0, 1)), ("broadcast_to", (3, 4))],
)
def test_impossible_view(tensor, method, argument):
    with pytest.raises(ValueError, match=method.removesuffix("_to")):
        getattr(tensor, method)(argument)


def test_reshape_copies_only_where_it_must(tensor, array):
    tensor.T.reshape(-1)[:] = 0
    tensor[:, :, :2].reshape(6, 2)[:] = array[:, :, :2] = -1
    assert_same(tensor, array)


def test_contiguous_and_clone(tensor, array):
    assert tensor.contiguous() is tensor
    assert tensor.T.contiguous().stride() == (6, 2, 1)
    tensor.clone()[...] = 0
    assert_same(tensor, array)


def test_assignment_broadcasts_and_converts(tensor, array, device):
    tensor[0] = ops.tensor([1.9, -2.9, 3, 4], device=device)
    array[0] = [1, -2, 3, 4]
    assert_same(tensor, array)


def test_assignment_from_host_values():
    tensor = ops.zeros((3, 2))
    tensor[0], tensor[1], tensor[2] = [1, 2], np.array([3.0, 4.0]), np.float16(5)
    assert tensor.tolist() == [[1, 2], [3, 4], [5, 5]]


def test_assignment_between_overlapping_views(tensor, array):
    tensor[:, :, 1:] = tensor[:, :, :-1]
    array[:, :, 1:] = array[:, :, :-1]
    assert_same(tensor, array)


def test_refused_assignment_writes_nothing(tensor, array):
    with pytest.raises(ValueError, match="broadcast"):
        tensor[0] = tensor[0, :, :3]
    with pytest.raises(ValueError, match="overlap"):
        tensor[0].broadcast_to(2, 3, 4)[...] = 0
    with pytest.raises(TypeError, match="str"):
        tensor[0] = "1"
    assert_same(tensor, array)


def test_iteration_gives_rows(tensor, array):
    assert [row.tolist() for row in tensor] == array.tolist()
    for needs_an_axis in (len, iter):
        with pytest.raises(TypeError, match="rank 0"):
            needs_an_axis(tensor[0, 0, 0])


@pytest.mark.parametrize("key", [np.s_[3], np.s_[::-2, 5:], np.s_[:, 7], np.s_[2, 3]], ids=str)
def test_views_of_a_packed_constant(device, key):
    array = np.arange(40 * 33, dtype=np.float32).reshape(40, 33)
    constant = ops.constant(ops.tensor(array, device=device))
    assert_same(constant[key], array[key])
    assert_same(constant.T[key], array.T[key])
    with pytest.raises(ValueError, match="constant"):
        constant[key] = 0
