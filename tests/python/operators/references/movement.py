"""`cast`, `copy`, `fill`, `arange` and `cat`."""

import math

import numpy as np

from arrays import is_float

from ..expected import map_exact, output, wide, wrapped


def cast(input, dtype=None, out_dtype=None):
    target = np.dtype(out_dtype or dtype)
    if target == np.bool_:
        return output(wide(input) != 0, target)
    if is_float(target):
        return output(wide(input), target, 0)
    if not is_float(input.dtype):
        return wrapped(int, target, input)
    limits = np.iinfo(target)
    saturated = map_exact(
        lambda x: int(min(max(x, limits.min), limits.max)) if x == x else 0, wide(input)
    )
    return wrapped(int, target, saturated)


def copy(src, non_blocking=False, out_shape=None):
    return output(np.broadcast_to(src, out_shape or src.shape), src.dtype)


def fill(input, value):
    return output(np.full(input.shape, value, input.dtype), input.dtype)


def arange(start, end, step=1, out_dtype=None):
    whole = all(isinstance(number, int) for number in (start, end, step))
    dtype = out_dtype or (np.int64 if whole else np.float32)
    if not is_float(dtype):
        return output(np.array(range(int(start), int(end), int(step)), dtype), dtype)
    steps = step * np.arange(math.ceil((end - start) / step), dtype=np.float64)
    return output(start + steps, dtype, np.finfo(np.float64).eps * (abs(start) + abs(steps)))


def cat(tensors, dim=0):
    joined = [tensor for tensor in tensors if tensor.shape != (0,)] or tensors
    return output(np.concatenate(joined, dim), tensors[0].dtype)
