"""Rotary position embedding."""

import math

import numpy as np

from ..expected import EPSILON, Expected, wide


def rotate(heads, cos, sin, interleaved, offset=0):
    """Returns the rotated `[..., heads, channels]` and their slack, for angles `[..., pairs]`."""
    cos, sin = wide(cos)[..., None, :], wide(sin)[..., None, :]
    pairs = cos.shape[-1]
    first = offset + np.arange(pairs) * (2 if interleaved else 1)
    second = first + (1 if interleaved else pairs)
    values, slack = wide(heads), np.zeros(heads.shape)
    x, y = values[..., first], values[..., second]
    values[..., first] = x * cos - y * sin
    values[..., second] = y * cos + x * sin
    slack[..., first] = EPSILON * (abs(x * cos) + abs(y * sin))
    slack[..., second] = EPSILON * (abs(y * cos) + abs(x * sin))
    return values, slack


def rotary_embedding(
    positions, query, key, cos_sin_cache, head_size, is_neox=True, rope_dim_offset=0, inverse=False
):
    cos, sin = np.split(wide(cos_sin_cache)[positions], 2, axis=-1)

    def rotated(tensor):
        count = math.prod(tensor.shape[positions.ndim :]) // head_size
        heads = tensor.reshape(*positions.shape, count, head_size)
        values, slack = rotate(heads, cos, -sin if inverse else sin, not is_neox, rope_dim_offset)
        return Expected(values.reshape(tensor.shape), tensor.dtype, slack.reshape(tensor.shape))

    return {"query": rotated(query)} | ({} if key is None else {"key": rotated(key)})
