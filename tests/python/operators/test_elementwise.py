"""What holds for all elementwise operators: edge values, the fast path, and fusion."""

import inspect

import ml_dtypes
import numpy as np
import pytest

from arrays import ALL_DTYPES, FLOATS, assert_same_bits, name_of
from infini import ops

from .case import Case, listed
from .cases.elementwise import (
    BINARY,
    BITWISE,
    CASES,
    COMPARISONS,
    REMAINDERS,
    SHIFTS,
    SPECIALS,
    UNARY,
)
from .driver import check, prepare

floats = pytest.mark.parametrize("dtype", FLOATS, ids=name_of)


def edges(dtype):
    limits = ml_dtypes.finfo(dtype)
    sizes = [limits.smallest_subnormal, limits.eps, 0.5 - limits.epsneg / 2, 0.5, 1 - limits.epsneg]
    sizes += [1, 1.5, 2.5, 3, 9, 80, 1 / limits.eps - 0.5, 2 / limits.eps - 1, limits.max]
    return [*SPECIALS, *map(float, sizes), *(-float(size) for size in sizes)]


@floats
def test_one_operand_at_the_edges(dtype, device, instruction_set):
    for operator in UNARY:
        check(Case(operator, input=listed(edges(dtype))), device, dtype)


@floats
def test_two_operands_at_the_edges(dtype, device, instruction_set):
    column, row = listed(np.c_[edges(dtype)]), listed(edges(dtype))
    for operator in sorted({*BINARY} - {*BITWISE, *SHIFTS}):
        check(Case(operator, input=column, other=row), device, dtype)
    check(Case("pow", input=column, exponent=row), device, dtype)


@pytest.mark.parametrize("operator", REMAINDERS)
def test_an_integer_divisor_of_zero_is_reported(operator, device):
    x = ops.tensor([7, 0], device=device)
    with pytest.raises(ValueError, match=f"^{operator}: other holds 0"):
        getattr(ops, operator)(x, x, ops.tensor([1, 1], device=device))
        ops.synchronize()


def test_any_byte_but_zero_is_true(device):
    odd = ops.tensor(np.array([0, 2, 255, 1], np.uint8).view(np.bool_), device=device)
    plain = ops.tensor([False, True, True, True], device=device)
    for function in (ops.eq, ops.bitwise_and, ops.maximum, ops.logical_and):
        assert_same_bits(function(odd, plain).numpy(), function(plain, plain).numpy())


def outcome(function, *tensors):
    try:
        function(*tensors[:-1], out=tensors[-1])
    except ValueError as error:
        return str(error)
    return tensors[-1].numpy().tobytes()


@pytest.mark.parametrize(
    "operator", [*UNARY, *BINARY, *COMPARISONS, "add", "sub", "mul", "div", "pow", "swiglu", "gelu"]
)
def test_small_arrays_fare_as_strided_ones(operator):
    """Small dense calls skip the check, so they must not pass where it would refuse."""
    function = getattr(ops, operator)
    parameters = inspect.signature(function).parameters.values()
    count = 1 + sum(p.default is p.empty and p.kind != p.VAR_KEYWORD for p in parameters)
    for dtype in ALL_DTYPES:
        arrays = [np.array([3, 3, 1, 1, 0, 0]).astype(dtype) for _ in range(count)]
        dense = [ops.tensor(array[::2]) for array in arrays]
        strided = [ops.tensor(array)[::2] for array in arrays]
        assert outcome(function, *dense) == outcome(function, *strided), name_of(dtype)


FUSABLE = [case for case in CASES if not case.out_has]


@pytest.mark.parametrize("turn", range(4))
def test_fused_calls_are_bitwise_equal_to_separate_ones(turn, device):
    """One graph holds them all, so that a GPU compiles few kernels."""
    cases = FUSABLE[turn::4] if device != "cpu" else FUSABLE
    calls = [
        prepare(case, device, case.dtypes[index % len(case.dtypes)], outputs_given=False)[0]
        for index, case in enumerate(cases, turn)
    ]

    def widened(call):
        return ops.cast(call.invoke(), ops.float64)

    with ops.capture() as graph:
        results = [graph.output(widened(call)) for call in calls]
    graph.replay()
    for case, call, result in zip(cases, calls, results, strict=True):
        try:
            assert_same_bits(result.numpy(), widened(call).numpy())
        except AssertionError as error:
            error.add_note(f"in {case}")
            raise
