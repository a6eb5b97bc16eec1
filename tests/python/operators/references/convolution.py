"""`conv2d`."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..expected import Expected, dot_slack, wide


def conv2d(input, weight, bias=None, stride=(1, 1), padding=(0, 0), dilation=(1, 1), groups=1):
    stride, dilation = np.broadcast_to(stride, 2), np.broadcast_to(dilation, 2)
    reach = (np.array(weight.shape[2:]) - 1) * dilation + 1
    if padding == "same":
        margins = [((extent - 1) // 2, extent // 2) for extent in reach]
    else:
        margins = [
            (each, each) for each in np.broadcast_to(0 if padding == "valid" else padding, 2)
        ]
    images = np.pad(wide(input), [(0, 0)] * (input.ndim - 2) + margins)
    windows = sliding_window_view(images, tuple(reach), axis=(-2, -1))
    patches = windows[..., :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    offset = 0 if bias is None else wide(bias)[:, None, None]

    def convolve(patches, filters):
        pairs = zip(np.split(patches, groups, -5), np.split(filters, groups), strict=True)
        return np.concatenate([np.einsum("...cyxrs,kcrs->...kyx", *pair) for pair in pairs], -3)

    values = convolve(patches, wide(weight)) + offset
    magnitude = convolve(abs(patches), abs(wide(weight))) + abs(offset)
    return {"out": Expected(values, input.dtype, dot_slack(magnitude, math.prod(weight.shape[1:])))}
