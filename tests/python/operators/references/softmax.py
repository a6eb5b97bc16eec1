"""`softmax`, `log_softmax` and `causal_softmax`."""

import numpy as np

from ..expected import EPSILON, Expected, output, row_epsilon, wide


def softmax(input, dim=-1, dtype=None):
    x = np.atleast_1d(wide(input))
    shifted = x - x.max(dim, keepdims=True, initial=-np.inf)
    values = np.exp(shifted) / np.exp(shifted).sum(dim, keepdims=True)
    relative = row_epsilon(x.shape[dim]) + EPSILON * np.minimum(abs(shifted), 104)
    slack = relative * values + float(np.finfo(np.float32).smallest_normal)
    return output(values.reshape(input.shape), dtype or input.dtype, slack.reshape(input.shape))


def log_softmax(input, dim=-1, dtype=None):
    x = np.atleast_1d(wide(input))
    shifted = x - x.max(dim, keepdims=True, initial=-np.inf)
    values = shifted - np.log(np.exp(shifted).sum(dim, keepdims=True))
    slack = row_epsilon(x.shape[dim]) + 2 * EPSILON * np.nan_to_num(abs(values), posinf=0)
    shape = input.shape
    return {"out": Expected(values.reshape(shape), dtype or input.dtype, slack.reshape(shape))}


def causal_softmax(input):
    rows, columns = input.shape[-2:]
    visible = np.tri(rows, columns, columns - rows, dtype=bool)
    values, _, slack = softmax(np.where(visible, wide(input), -np.inf))["out"]
    return {"out": Expected(np.where(visible, values, 0), input.dtype, np.where(visible, slack, 0))}
