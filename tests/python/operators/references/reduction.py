"""`sum`, `mean`, `amax`, `amin`, `argmax` and `cumsum`."""

import numpy as np

from arrays import is_float

from ..expected import Expected, comparable, output, wide
from .movement import cast


def _summed(input, dim, keepdim, dtype, averages):
    dtype = dtype or (input.dtype if is_float(input.dtype) else np.int64)
    terms = np.asarray(cast(input, dtype)["out"].values).astype(dtype)
    axes = tuple(np.atleast_1d(dim).tolist()) if dim not in (None, []) and input.ndim else None

    def total(values):
        return np.sum(values, axes, values.dtype, keepdims=keepdim)

    if not is_float(dtype):
        return output(total(terms), dtype)
    count = total(np.ones(input.shape))
    divisor = count if averages else 1
    slack = count * np.finfo(np.float64).eps * total(abs(wide(terms)))
    return output(total(wide(terms)) / divisor, dtype, slack / divisor)


def sum(input, dim=None, keepdim=False, dtype=None):
    return _summed(input, dim, keepdim, dtype, averages=False)


def mean(input, dim=None, keepdim=False, dtype=None):
    return _summed(input, dim, keepdim, dtype, averages=True)


def argmax(input, dim=None, keepdim=False):
    values = wide(input) if is_float(input.dtype) else input
    return output(np.argmax(values, dim if input.ndim else None, keepdims=keepdim), np.int64)


def _extremum(function):
    def reference(input, dim=None, keepdim=False):
        axes = tuple(dim) if dim and input.ndim else None
        values = function(comparable(input), axes, keepdims=keepdim)
        return {"out": Expected(values, input.dtype, 0 if is_float(input.dtype) else None)}

    return reference


amax = _extremum(np.max)
amin = _extremum(np.min)


def cumsum(input, dim, dtype=None):
    dtype = dtype or (input.dtype if is_float(input.dtype) else np.int64)
    terms = np.atleast_1d(cast(input, dtype)["out"].values).astype(dtype)
    if not is_float(dtype):
        return {"out": Expected(terms.cumsum(dim, dtype).reshape(input.shape), dtype)}
    slack = terms.shape[dim] * np.finfo(np.float64).eps * abs(wide(terms)).cumsum(dim)
    values = wide(terms).cumsum(dim)
    return {"out": Expected(values.reshape(input.shape), dtype, slack.reshape(input.shape))}
