"""`embedding`."""

import numpy as np

from ..expected import Expected, output, row_epsilon, wide


def embedding(
    input,
    weight,
    padding_idx=None,
    max_norm=None,
    norm_type=2.0,
    scale_grad_by_freq=False,
    sparse=False,
    out_dtype=None,
):
    if max_norm is None:
        return output(weight[input], out_dtype or weight.dtype)
    table = wide(weight)
    for row in np.unique(input):
        norm = np.linalg.norm(table[row], norm_type)
        if norm > max_norm:
            table[row] *= max_norm / (norm + 1e-7)
    slack = row_epsilon(table.shape[1]) * abs(table) * (table != wide(weight))
    return {
        "out": Expected(table[input], weight.dtype, slack[input]),
        "weight": Expected(table, weight.dtype, slack),
    }
