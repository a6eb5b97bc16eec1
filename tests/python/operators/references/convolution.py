"""The convolutions."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..expected import Expected, dot_slack, wide


def _correlate(images, filters, stride, padding, dilation, groups):
    dims = filters.ndim - 2
    reach = (np.array(filters.shape[2:]) - 1) * dilation + 1
    if padding == "same":
        margins = [((extent - 1) // 2, extent // 2) for extent in reach]
    else:
        margins = [(n, n) for n in np.broadcast_to(0 if padding == "valid" else padding, dims)]
    images = np.pad(images, [(0, 0)] * (images.ndim - dims) + margins)
    windows = sliding_window_view(images, tuple(reach), axis=tuple(range(-dims, 0)))
    patches = windows[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]
    pairs = zip(np.split(patches, groups, -2 * dims - 1), np.split(filters, groups), strict=True)
    places, taps = "zyx"[:dims], "qrs"[:dims]
    formula = f"...c{places}{taps},kc{taps}->...k{places}"
    return np.concatenate([np.einsum(formula, *pair) for pair in pairs], -dims - 1)


def _spread(images, filters, stride, padding, dilation, groups, output_padding):
    """Each pixel adds its multiple of the kernel to the result."""
    dims = filters.ndim - 2
    spans = (np.array(images.shape[2:]) - 1) * stride + 1
    sizes = spans + (np.array(filters.shape[2:]) - 1) * dilation + output_padding
    out = np.zeros((len(images), groups * filters.shape[1], *sizes))
    pairs = list(zip(np.split(images, groups, 1), np.split(filters, groups), strict=True))
    for tap in np.ndindex(filters.shape[2:]):
        starts = np.array(tap) * dilation
        parts = [np.einsum("nc...,ck->nk...", x, w[(..., *tap)]) for x, w in pairs]
        out[(..., *map(slice, starts, starts + spans, stride))] += np.concatenate(parts, 1)
    margins = np.broadcast_to(padding, dims)
    return out[(..., *map(slice, margins, sizes - margins))]


def convolution(
    input,
    weight,
    bias=None,
    stride=(1,),
    padding=(0,),
    dilation=(1,),
    transposed=False,
    output_padding=(0,),
    groups=1,
):
    dims = weight.ndim - 2
    options = np.broadcast_to(stride, dims), padding, np.broadcast_to(dilation, dims), groups

    def convolve(images, filters):
        if transposed:
            return _spread(images, filters, *options, np.array(output_padding))
        return _correlate(images, filters, *options)

    offset = 0 if bias is None else wide(bias).reshape(-1, *[1] * dims)
    values = convolve(wide(input), wide(weight)) + offset
    magnitude = convolve(abs(wide(input)), abs(wide(weight))) + abs(offset)
    channels = len(weight) // groups if transposed else weight.shape[1]
    terms = channels * math.prod(weight.shape[2:])
    return {"out": Expected(values, input.dtype, dot_slack(magnitude, terms))}


def conv2d(input, weight, bias=None, stride=(1,), padding=(0,), dilation=(1,), groups=1):
    return convolution(input, weight, bias, stride, padding, dilation, groups=groups)


conv1d = conv3d = conv2d
