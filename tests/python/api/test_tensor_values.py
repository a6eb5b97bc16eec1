"""Making a tensor, converting it, calculating with it and reading it."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from infini import ops

BINARY = ["add", "sub", "mul", "truediv", "floordiv"]
LEFT = np.array([[1, -7, 4], [8, 2, -3]], np.float32)
RIGHT = np.array([2, 4, -8], np.float32)


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (1.5, ops.float32),
        ([[1, 2]], ops.int64),
        ([True], ops.bool),
        (np.ones(2), ops.float64),
        (np.ones(2, ">i2"), ops.int16),
    ],
)
def test_tensor_infers_its_dtype(device, data, dtype):
    tensor = ops.tensor(data, device=device)
    assert (tensor.dtype, tensor.tolist()) == (dtype, np.asarray(data).tolist())


def test_tensor_copies(device):
    array = np.ones(2, np.float32)
    first = ops.tensor(array, device=device)
    second = ops.tensor(first, ops.int8, device)
    third = ops.tensor(first, device=device)
    first += 1
    assert (array.tolist(), second.tolist(), third.tolist()) == ([1, 1],) * 3
    assert second.dtype == ops.int8


@pytest.mark.parametrize("dtype", ops.DType, ids=lambda dtype: dtype.name)
def test_every_dtype_can_be_filled_and_read(device, dtype):
    array = ops.full((2, 1), 1, dtype, device).numpy()
    assert (array.dtype.name, array.itemsize) == (dtype.name, dtype.itemsize)
    assert array.tolist() == [[1], [1]]


@pytest.mark.parametrize("arguments", [(4,), (2, 9, 3), (5, 0, -2), (3, 1), (0, 1, 0.25)])
def test_arange(device, arguments):
    assert ops.arange(*arguments, device=device).tolist() == np.arange(*arguments).tolist()


def test_bad_creation():
    with pytest.raises(ValueError, match="negative"):
        ops.empty((2, -1))
    with pytest.raises(ValueError, match="overflows"):
        ops.empty((2**40, 2**40))
    with pytest.raises(ops.NotSupportedError, match="complex64"):
        ops.empty(1, np.complex64)
    with pytest.raises(ValueError, match="abacus"):
        ops.empty(1, device="abacus")
    with pytest.raises(ValueError, match="step 0"):
        ops.arange(0, 1, 0)


@pytest.mark.parametrize("dtype", [ops.float16, np.float16, np.dtype("f2"), "float16"])
def test_to_takes_any_spelling_of_a_dtype(device, dtype):
    tensor = ops.tensor(LEFT, device=device)
    for converted in (tensor.to(dtype), tensor.to(dtype=dtype), tensor.to(device, dtype)):
        assert_array_equal(converted.numpy(), LEFT.astype(np.float16), strict=True)


def test_to_is_free_if_nothing_changes(device):
    tensor = ops.zeros(1, device=device)
    assert tensor.to(ops.float32, device) is tensor
    assert tensor.to(tensor.device) is tensor
    with pytest.raises(ValueError, match="cambricon"):
        tensor.to("mlu")


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("name", BINARY)
def test_arithmetic(device, name, dtype):
    apply = getattr(operator, name)
    left, right = LEFT.astype(dtype), RIGHT.astype(dtype)
    a, b = ops.tensor(left, device=device), ops.tensor(right, device=device)
    assert_array_equal(apply(a, b).numpy(), apply(left, right))
    assert_array_equal(apply(a, 4).numpy(), apply(left, 4))
    assert_array_equal(apply(3, b).numpy(), apply(3, right))
    assert_array_equal(apply(dtype(3), b).numpy(), apply(3, right))


@pytest.mark.parametrize("name", BINARY)
def test_in_place_arithmetic_keeps_the_tensor(device, name):
    apply = getattr(operator, "i" + name)
    tensor = ops.tensor(LEFT, device=device)
    assert apply(apply(tensor, ops.tensor(RIGHT, device=device)), 2) is tensor
    assert_array_equal(tensor.numpy(), apply(apply(LEFT.copy(), RIGHT), 2))


def test_negation_and_matmuls(device):
    a, b = ops.tensor(LEFT, device=device), ops.tensor(RIGHT, device=device)
    assert_array_equal((-a @ b).numpy(), -LEFT @ RIGHT)
    assert np.signbit((-ops.zeros((), device=device)).item())
    square = a[:, :2]
    square @= square
    assert_array_equal(square.numpy(), LEFT[:, :2] @ LEFT[:, :2])


def test_an_array_on_the_left_gives_a_tensor():
    result = LEFT - ops.tensor(RIGHT)
    assert isinstance(result, ops.Tensor)
    assert_array_equal(result.numpy(), LEFT - RIGHT)


def test_arithmetic_never_rounds_an_operand_quietly(device):
    integers = ops.tensor([1, 2], device=device)
    for calculate in (
        lambda: integers * 0.5,
        lambda: 0.5 - integers,
        lambda: integers + integers.to(ops.float32),
        lambda: operator.itruediv(integers, 2),
    ):
        with pytest.raises(ValueError):
            calculate()
    with pytest.raises(TypeError):
        integers + "1"
    assert integers.tolist() == [1, 2]


def test_one_element_is_a_number(device):
    tensor = ops.tensor([[2.5]], device=device)
    assert (tensor.item(), float(tensor), int(tensor), bool(tensor)) == (2.5, 2.5, 2, True)
    with pytest.raises(ValueError, match="this has 2"):
        bool(ops.zeros(2, device=device))


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_comparisons_are_elementwise(name, device):
    compare = getattr(operator, name)
    left, right = ops.tensor(LEFT, device=device), ops.tensor(LEFT[0], device=device)
    assert compare(left, right).dtype == ops.bool
    assert_array_equal(compare(left, right).numpy(), compare(LEFT, LEFT[0]))
    assert_array_equal(compare(left, 2).numpy(), compare(LEFT, 2))
    assert_array_equal(compare(2, left).numpy(), compare(2, LEFT))


def test_an_array_compares_with_a_tensor():
    assert_array_equal(operator.lt(LEFT, ops.tensor(RIGHT)).numpy(), LEFT < RIGHT)


def test_hashing_is_by_identity_and_other_objects_are_unequal(device):
    tokens = ops.tensor([2, 3], device=device)
    assert len({tokens, tokens, tokens.clone()}) == 2
    assert tokens not in (None, "2")
    assert tokens[0] == 2
    assert not tokens[1] == 2  # noqa: SIM201


def test_repr():
    assert repr(ops.tensor([1, 2])) == "Tensor([1, 2], dtype=int64, device='cpu')"


def test_a_constant_is_an_immutable_copy(device):
    source = ops.tensor(LEFT, device=device)
    constant = ops.constant(source)
    source[...] = 0
    constant.numpy()[...] = 0
    with pytest.raises(ValueError, match="constant"):
        constant += 1
    assert constant.is_constant and not constant.clone().is_constant
    assert_array_equal(constant.numpy(), LEFT)


@pytest.mark.parametrize("value", [True, 1, 2**53 + 1, np.int8(-3), 0.5])
def test_full_takes_its_dtype_from_its_value(device, value):
    expected = {bool: ops.bool, float: ops.float32}.get(type(value), ops.int64)
    full = ops.full(2, value, device=device)
    assert (full.dtype, full.tolist()) == (expected, [value] * 2)


@pytest.mark.parametrize("make", [ops.zeros, ops.empty])
def test_a_shape_in_several_arguments_is_refused(make):
    for sizes in [(2, 3), (2, 3, 4)]:
        with pytest.raises(TypeError, match="a shape is one argument"):
            make(*sizes)
