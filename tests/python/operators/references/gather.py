"""`gather` and `index_select`."""

import numpy as np

from ..expected import output


def index_select(input, index, dim=0):
    return output(np.take(input, index.reshape(-1), dim), input.dtype)


def gather(input, index, dim=0, sparse_grad=False):
    places = list(np.indices(np.atleast_1d(index).shape))
    places[dim] = index
    return output(np.atleast_1d(input)[tuple(places)].reshape(index.shape), input.dtype)
