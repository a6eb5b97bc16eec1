"""A small eager call that repeats takes its kernel from a cache."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from infini import ops

from .cases import CASES
from .driver import prepare, verify


def counts_of(work):
    before = ops.kernel_cache_info()
    work()
    return {name: count - before[name] for name, count in ops.kernel_cache_info().items()}


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_a_call_on_other_tensors_of_the_same_layout(case):
    for seed in range(3):
        call, expected = prepare(case, "cpu", seed=seed)
        call.invoke()
        verify(call.read(expected), expected, case)


def test_it_counts_and_is_bounded():
    x = ops.zeros((3, 7, 5))
    assert counts_of(lambda: [ops.add(x, 0.125, out=x) for _ in range(9)])["hits"] == 8
    counts = counts_of(lambda: [ops.add(x, n + 0.375, out=x) for n in range(1000)])
    assert counts["misses"] == 1000 >= counts["evictions"] >= 1000 - 64


@pytest.mark.parametrize("shift", [-8, -1, 0, 1, 8])
def test_tensors_may_come_to_overlap(shift):
    data = np.arange(24, dtype=np.float32)
    for start in (16, 8 + shift, 16):
        expected = data[8:16][::-1] * 3
        ops.mul(data[8:16][::-1], 3, out=data[start : start + 8])
        assert_array_equal(data[start : start + 8], expected)


def test_numbers_that_compare_equal_are_told_apart():
    x = ops.full(4, 1.0)
    assert [np.signbit(ops.mul(x, zero).numpy()[0]) for zero in (0.0, -0.0, 0)] == [0, 1, 0]


def test_what_a_check_refuses_stays_refused():
    x, out = ops.zeros((2, 3)), np.zeros((2, 3), np.float32)
    ops.softmax(x, out=out)
    out.flags.writeable = False
    for unwritable in (out, ops.constant(x)):
        with pytest.raises(ValueError, match="would be written"):
            ops.softmax(x, out=unwritable)


def test_a_fault_in_the_data_is_still_found():
    table = ops.zeros((3, 2))
    ops.embedding(ops.tensor([2]), table)
    with pytest.raises(IndexError, match=r"^embedding: input holds 3"):
        ops.embedding(ops.tensor([3]), table)


def test_each_packed_weight_is_its_own():
    x = np.ones((1, 32), np.float32)
    for value in (1, 2):
        assert ops.linear(x, ops.constant(ops.full((32, 32), value, ops.float32))).tolist() == [
            [32 * value] * 32
        ]
