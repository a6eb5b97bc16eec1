"""`sort` and `argsort`."""

import numpy as np

from .ranking import topk as _topk


def sort(input, dim=-1, descending=False, stable=False):
    return _topk(input, np.atleast_1d(input).shape[dim], dim, descending)


def argsort(input, dim=-1, descending=False, stable=False):
    return {"out": sort(input, dim, descending)["indices"]}
