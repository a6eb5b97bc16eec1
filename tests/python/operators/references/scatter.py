"""The scatters, one element at a time."""

import numpy as np

from arrays import is_float

from ..expected import output

_COMBINE = {"sum": np.add, "prod": np.multiply, "amax": np.maximum, "amin": np.minimum}


def _scatter(input, index, src, dim, combine, include_self=True):
    out, index, src = np.atleast_1d(input.copy(), index, src)
    is_fresh = np.full(out.shape, not include_self)
    for place in np.ndindex(index.shape):
        target = list(place)
        target[dim] = index[place]
        target = tuple(target)
        out[target] = src[place] if is_fresh[target] else combine(out[target], src[place])
        is_fresh[target] = False
    return output(out.reshape(input.shape), input.dtype)


def scatter(input, index, src, dim=0):
    if not isinstance(src, np.ndarray):
        src = np.full(index.shape, src, input.dtype)
    return _scatter(input, index, src, dim, lambda _, term: term)


def scatter_add(input, index, src, dim=0):
    return _scatter(input, index, src, dim, np.add)


def scatter_reduce(input, index, src, dim, reduce, include_self=True):
    return _scatter(input, index, src, dim, _COMBINE[reduce], include_self)


def _slices(input, index, source, dim, combine):
    out = input.copy()
    targets = np.moveaxis(out, dim, 0)
    for target, terms in zip(index.reshape(-1), np.moveaxis(source, dim, 0), strict=True):
        targets[target] = combine(targets[target], terms)
    return output(out, input.dtype)


def index_copy(input, index, source, dim=0):
    return _slices(input, index, source, dim, lambda _, terms: terms)


def index_add(input, index, source, dim=0, alpha=1):
    kind = np.promote_types(input.dtype, np.float32) if is_float(input.dtype) else input.dtype
    return _slices(
        input, index, source, dim, lambda held, terms: held + kind.type(alpha) * terms.astype(kind)
    )
