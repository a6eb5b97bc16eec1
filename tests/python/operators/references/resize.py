"""`resize`, as a matrix for each axis."""

import numpy as np

from ..expected import dot_slack, output, wide


def _triangle(x):
    return np.maximum(1 - abs(x), 0)


def _keys(a):
    def cubic(x):
        x = abs(x)
        near, far = np.polyval([a + 2, -a - 3, 0, 1], x), a * np.polyval([1, -5, 8, -4], x)
        return np.select([x < 1, x < 2], [near, far])

    return cubic


def _matrix(pixels, count, step, is_cubic, align_corners, antialias):
    if pixels == count and (antialias or not is_cubic):
        return np.eye(pixels)
    places = np.arange(count)[:, None]
    source = places * step if align_corners and not antialias else (places + 0.5) * step - 0.5
    if antialias:
        kernel = _keys(-0.5) if is_cubic else _triangle
        weights = kernel((np.arange(pixels) - source) / max(step, 1))
        return weights / weights.sum(1, keepdims=True)
    # Over an axis that is extended by its edges.
    extended = np.arange(-3, pixels + 3)
    weights = (_keys(-0.75) if is_cubic else _triangle)(extended - source)
    return weights @ np.eye(pixels)[extended.clip(0, pixels - 1)]


def resize(
    input,
    size=None,
    scale_factor=None,
    mode="nearest",
    align_corners=False,
    antialias=False,
    scale_d=None,
    scale_h=None,
    scale_w=None,
):
    dims = input.ndim - 2
    picks = mode.startswith("nearest")
    values, magnitude, terms = input, abs(wide(input)), 0
    for axis, own in enumerate([scale_d, scale_h, scale_w][-dims:], 2):
        pixels, scale = input.shape[axis], own or scale_factor
        count = np.broadcast_to(size, dims)[axis - 2] if size else int(pixels * scale)
        step = 1 / scale if scale else pixels / count
        if align_corners:
            step = (pixels - 1) / (count - 1) if count > 1 else 0
        if picks:
            places = np.arange(count, dtype=np.float32) + np.float32(0.5 * (mode != "nearest"))
            values = values.take((places * np.float32(step)).astype(int), axis, mode="clip")
        else:
            matrix = _matrix(pixels, count, step, mode == "bicubic", align_corners, antialias)
            values = np.moveaxis(np.tensordot(matrix, wide(values), (1, axis)), 0, axis)
            # A weight of 0 may come out as a rounding error instead.
            bound = abs(matrix) + 1e-7
            magnitude = np.moveaxis(np.tensordot(bound, magnitude, (1, axis)), 0, axis)
            terms += max(np.count_nonzero(matrix, 1).max(), 4)
    return output(values, input.dtype, None if picks else dot_slack(magnitude, terms))
