"""NumPy arrays placed on a device in many layouts, and comparisons of what comes back."""

import math

import ml_dtypes
import numpy as np

from infini import ops

bfloat16 = ml_dtypes.bfloat16

NARROW_FLOATS = (np.float32, np.float16, bfloat16)
FLOATS = (*NARROW_FLOATS, np.float64)
INTEGERS = (np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64)
NUMBERS = (*FLOATS, *INTEGERS)
ALL_DTYPES = (*NUMBERS, np.bool_)

MARGIN = 64


def name_of(dtype):
    return np.dtype(dtype).name


def is_float(dtype):
    return np.dtype(dtype).type in FLOATS


def epsilon(dtype):
    return float(ml_dtypes.finfo(dtype).eps)


def _padded(shape):
    outer = (*(extent + 1 for extent in shape[:-1]), *(extent + 3 for extent in shape[-1:]))
    return outer, lambda whole: whole[(*(slice(1, extent + 1) for extent in shape), ...)]


def _stepped(shape):
    outer = (*shape[:-1], *(2 * extent for extent in shape[-1:]))
    return outer, lambda whole: whole[..., ::2] if shape else whole


def _reversed(shape):
    return shape, lambda whole: whole[(*[slice(None, None, -1)] * len(shape), ...)]


# Each maps a shape to the shape to allocate, and to a view that NumPy and ops both can take.
VIEWS = {
    "dense": lambda shape: (shape, lambda whole: whole),
    "padded": _padded,
    "stepped": _stepped,
    "transposed": lambda shape: (shape[::-1], lambda whole: whole.T),
    "reversed": _reversed,
}


def canaries(shape, dtype):
    """For floats they are NaN, so that a stray read shows as well as a stray write."""
    return np.full(shape, np.nan if is_float(dtype) else 91, dtype)


class Guarded:
    """A `tensor` in one of the `VIEWS`, with canaries round it and in its gaps."""

    def __init__(self, array, device, view="dense"):
        outer, take = VIEWS[view](array.shape)
        size = math.prod(outer) + 2 * MARGIN
        self._places = take(np.arange(size)[MARGIN:-MARGIN].reshape(outer))
        self._image = canaries(size, array.dtype)
        self._image[self._places] = array
        self._base = ops.tensor(self._image, device=device)
        self.tensor = take(self._base[MARGIN : size - MARGIN].reshape(outer))

    def write(self, array):
        self._image[self._places] = array
        ops.copy(ops.tensor(self._image, device=self._base.device), out=self._base)

    def read(self):
        """A copy of the contents. Fails if a canary has changed."""
        now = self._base.numpy().copy()
        contents = np.asarray(now[self._places])
        now[self._places] = self._image[self._places]
        assert now.tobytes() == self._image.tobytes(), "memory outside the tensor was written"
        return contents

    def assert_untouched(self):
        assert self._base.numpy().tobytes() == self._image.tobytes(), "the tensor was written"


def constant(array, device, view="dense"):
    """One of the `VIEWS` of a constant, which holds `array`."""
    outer, take = VIEWS[view](array.shape)
    whole = canaries(outer, array.dtype)
    take(whole)[...] = array
    return take(ops.constant(ops.tensor(whole, device=device)))


def _assert_everywhere(holds, actual, expected):
    if not np.all(holds):
        wrong = np.argwhere(~np.asarray(holds))
        first = tuple(wrong[0].tolist())
        raise AssertionError(
            f"{len(wrong)} of {actual.size} elements are wrong; "
            f"at {first}, got {actual[first]} and expected {expected[first]}"
        )


def assert_same_bits(actual, expected):
    """Any two NaNs count as the same; 0.0 and -0.0 do not."""
    assert actual.dtype == expected.dtype, f"dtype {actual.dtype}, expected {expected.dtype}"
    assert actual.shape == expected.shape, f"shape {actual.shape}, expected {expected.shape}"
    bits = f"u{actual.itemsize}"
    with np.errstate(invalid="ignore"):
        both_nan = (actual != actual) & (expected != expected)
    _assert_everywhere((actual.view(bits) == expected.view(bits)) | both_nan, actual, expected)


def assert_rounded_from(actual, exact, slack=0):
    """`actual` must be the nearest float to some number within `slack` of `exact`."""
    assert actual.shape == exact.shape, f"shape {actual.shape}, expected {exact.shape}"
    limits = ml_dtypes.finfo(actual.dtype)
    with np.errstate(all="ignore"):
        wide = actual.astype(np.float64)
        reach = np.maximum(np.abs(exact) + slack, float(limits.smallest_normal))
        half_step = np.exp2(np.floor(np.log2(reach))) * float(limits.eps) / 2
        near = np.isfinite(exact) & (np.abs(wide - exact) <= slack + half_step)
        same = (actual == exact.astype(actual.dtype)) | (np.isnan(wide) & np.isnan(exact))
    _assert_everywhere(near | same, wide, exact)
