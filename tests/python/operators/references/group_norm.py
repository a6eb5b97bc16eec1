"""`group_norm`."""

import math

import numpy as np

from ..expected import output, row_epsilon, wide
from .norm import layer_norm as _layer_norm


def group_norm(input, num_groups, weight=None, bias=None, eps=1e-5):
    width = math.prod(input.shape[1:]) // num_groups
    normed = _layer_norm(input.reshape(len(input), num_groups, width), eps=eps)["out"]
    along_channels = (-1, *[1] * (input.ndim - 2))
    gain = 1 if weight is None else wide(weight).reshape(along_channels)
    offset = 0 if bias is None else wide(bias).reshape(along_channels)
    values, slack = (np.reshape(each, input.shape) for each in (normed.values, normed.slack))
    slack = slack * abs(gain) + row_epsilon(0) * abs(offset)
    return output(values * gain + offset, input.dtype, slack)
