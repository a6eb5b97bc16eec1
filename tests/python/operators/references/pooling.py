"""The poolings, one window at a time."""

import functools
import itertools
import math
from fractions import Fraction

import numpy as np

from ..expected import Expected, dot_slack, wide


def _sliding(sizes, kernel_size, stride, padding, dilation, ceil_mode):
    """For each axis, the pixels of each window. They include its padding, but no overhang."""
    options = kernel_size, stride or kernel_size, padding, dilation
    for size, taps, step, margin, gap in zip(
        sizes, *(np.broadcast_to(each, len(sizes)).tolist() for each in options), strict=True
    ):
        reach = (taps - 1) * gap + 1
        steps = Fraction(size + 2 * margin - reach, step)
        starts = [i * step - margin for i in range((math.ceil if ceil_mode else int)(steps) + 1)]
        yield [range(at, min(at + reach, size + margin), gap) for at in starts if at < size]


def _adaptive(sizes, output_size):
    for size, count in zip(sizes, np.broadcast_to(output_size, len(sizes)).tolist(), strict=True):
        edges = [Fraction(i * size, max(count, 1)) for i in range(count + 1)]
        yield [range(math.floor(a), math.ceil(b)) for a, b in itertools.pairwise(edges)]


def _windows(input, axes):
    """Each result's place, its pixels, their indices, and their count with the padding."""
    sizes = input.shape[-len(axes) :]
    numbers = np.arange(math.prod(sizes)).reshape(sizes)
    flat = wide(input).reshape(*input.shape[: -len(axes)], numbers.size)
    for place in np.ndindex(*map(len, axes)):
        window = [axis[i] for axis, i in zip(axes, place, strict=True)]
        inside = [[x for x in each if 0 <= x < n] for each, n in zip(window, sizes, strict=True)]
        chosen = numbers[np.ix_(*inside)].reshape(-1)
        yield (..., *place), flat[..., chosen], chosen, math.prod(map(len, window))


def _blank(input, axes, dtype=np.float64):
    return np.zeros((*input.shape[: -len(axes)], *map(len, axes)), dtype)


def _largest(input, axes, with_indices):
    out, indices = _blank(input, axes), _blank(input, axes, np.int64)
    for place, pixels, chosen, _ in _windows(input, axes):
        out[place], indices[place] = pixels.max(-1), chosen[pixels.argmax(-1)]
    results = {"out": Expected(out, input.dtype)}
    return results | {"indices": Expected(indices, np.int64)} if with_indices else results


def _average(input, axes, count_include_pad=False, divisor_override=None):
    out, slack = _blank(input, axes), _blank(input, axes)
    for place, pixels, chosen, padded in _windows(input, axes):
        divisor = divisor_override or (padded if count_include_pad else len(chosen))
        out[place] = pixels.sum(-1) / divisor
        slack[place] = dot_slack(abs(pixels / divisor).sum(-1), len(chosen))
    return {"out": Expected(out, input.dtype, slack)}


def _max_pool(
    dims,
    input,
    kernel_size,
    stride=None,
    padding=(0,),
    dilation=(1,),
    ceil_mode=False,
    return_indices=False,
):
    axes = _sliding(input.shape[-dims:], kernel_size, stride, padding, dilation, ceil_mode)
    return _largest(input, list(axes), return_indices)


def _avg_pool(
    dims,
    input,
    kernel_size,
    stride=None,
    padding=(0,),
    ceil_mode=False,
    count_include_pad=True,
    divisor_override=None,
):
    axes = _sliding(input.shape[-dims:], kernel_size, stride, padding, 1, ceil_mode)
    return _average(input, list(axes), count_include_pad, divisor_override)


def _adaptive_max_pool(dims, input, output_size):
    return _largest(input, list(_adaptive(input.shape[-dims:], output_size)), True)


def _adaptive_avg_pool(dims, input, output_size):
    return _average(input, list(_adaptive(input.shape[-dims:], output_size)))


def _in_each_dimension(pool):
    return [functools.partial(pool, dims) for dims in (1, 2, 3)]


max_pool1d, max_pool2d, max_pool3d = _in_each_dimension(_max_pool)
avg_pool1d, avg_pool2d, avg_pool3d = _in_each_dimension(_avg_pool)
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = _in_each_dimension(
    _adaptive_max_pool
)
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = _in_each_dimension(
    _adaptive_avg_pool
)
