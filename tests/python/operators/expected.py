"""A reference's answer, with the error that a correct kernel may have."""

from typing import Any, NamedTuple

import numpy as np

from arrays import assert_rounded_from, assert_same_bits, epsilon, is_float

EPSILON = epsilon(np.float32)


class Expected(NamedTuple):
    """`slack` bounds the error before the one rounding to `dtype`. Without it, bits must match."""

    values: Any
    dtype: Any
    slack: Any = None

    def verify(self, actual):
        values = np.asarray(self.values)
        assert actual.dtype == self.dtype, f"dtype {actual.dtype}, expected {np.dtype(self.dtype)}"
        if self.slack is None:
            assert_same_bits(actual, values.astype(self.dtype))
        else:
            assert_rounded_from(actual, values, self.slack)

    def junk(self):
        """An array that is wrong everywhere."""
        if is_float(self.dtype):
            return np.where(np.isnan(wide(self.values)), 0, np.nan).astype(self.dtype)
        return np.asarray(~np.asarray(self.values).astype(self.dtype))


def output(values, dtype, slack=None):
    return {"out": Expected(values, dtype, slack)}


def map_exact(function, *arrays):
    """Applies `function` to Python numbers, which do not overflow."""
    arrays = [np.asarray(array, dtype=object) for array in arrays]
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), dtype=object)


def wrapped(function, dtype, *arrays):
    """The output of an integer `function`, wrapped around to `dtype`."""
    bits = map_exact(lambda *numbers: function(*map(int, numbers)) % 2**64, *arrays)
    return output(bits.astype(np.uint64).astype(dtype), dtype)


def comparable(input):
    """The values in a dtype that NumPy can compare, and that loses nothing."""
    return wide(input) if is_float(input.dtype) else input


def wide(array):
    return np.asarray(array).astype(np.float64)


def working_epsilon(dtype):
    """Kernels compute 16-bit floats in float32."""
    return min(epsilon(dtype), EPSILON)


def dot_slack(magnitude, terms):
    """The worst error of a float32 sum of products, in any order, then scaled and offset."""
    return (terms + 3) * EPSILON / 2 * magnitude


def row_epsilon(width):
    """The relative error of a float32 sum along a row, and of a few steps that follow it."""
    return (np.sqrt(width) + 4) * EPSILON
