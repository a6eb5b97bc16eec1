"""`grouped_linear`."""

import numpy as np

from ..expected import dot_slack, output, wide


def grouped_linear(input, weight, indices):
    products = wide(input)[..., None, :] * wide(weight)[indices]
    slack = dot_slack(np.abs(products).sum(-1), input.shape[-1])
    return output(products.sum(-1), input.dtype, slack)
