"""RMS and layer norms, with and without a residual."""

import numpy as np

from ..expected import Expected, output, row_epsilon, wide


def _row_mean(x):
    return x.sum(-1, keepdims=True) / x.shape[-1]


def _norm(input, weight, bias, eps, centers):
    x = wide(input)
    centered = x - _row_mean(x) if centers else x
    gain = (1 if weight is None else wide(weight)) / np.sqrt(_row_mean(centered**2) + eps)
    offset = 0 if bias is None else wide(bias)
    magnitude = (abs(centered) + centers * _row_mean(abs(x))) * abs(gain) + abs(offset)
    return output(centered * gain + offset, input.dtype, row_epsilon(x.shape[-1]) * magnitude)


def rms_norm(input, weight, eps=1e-6):
    return _norm(input, weight, None, eps, centers=False)


def layer_norm(input, weight=None, bias=None, eps=1e-5):
    return _norm(input, weight, bias, eps, centers=True)


def add_rms_norm(input, residual, weight, eps=None):
    total = (wide(input) + wide(residual)).astype(np.float32)
    normed = rms_norm(total, weight, 1e-6 if eps is None else eps)["out"]
    return {
        "out": normed._replace(dtype=input.dtype),
        "residual_out": Expected(total, input.dtype),
    }


def fused_add_rms_norm(input, residual, weight=None, epsilon=1e-6):
    total = np.asarray(wide(input) + wide(residual)).astype(input.dtype)
    return {
        "input": rms_norm(total, weight, epsilon)["out"],
        "residual": Expected(total, input.dtype),
    }
