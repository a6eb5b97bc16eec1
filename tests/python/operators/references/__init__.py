"""What each operator computes, in float64 NumPy and Python's integers.

A reference has its operator's name and parameters, and returns an `Expected` for each tensor that
the operator writes.
"""

from . import (
    attention,
    cache_write,
    collective,
    convolution,
    elementwise,
    embedding,
    gather,
    group_norm,
    grouped_linear,
    matmul,
    movement,
    norm,
    padding,
    pooling,
    ranking,
    reduction,
    resize,
    rotary,
    sampling,
    scatter,
    softmax,
    sorting,
)

_MODULES = (
    attention,
    cache_write,
    collective,
    convolution,
    elementwise,
    embedding,
    gather,
    group_norm,
    grouped_linear,
    matmul,
    movement,
    norm,
    padding,
    pooling,
    ranking,
    reduction,
    resize,
    rotary,
    sampling,
    scatter,
    softmax,
    sorting,
)


def reference_of(operator):
    return next(getattr(module, operator) for module in _MODULES if hasattr(module, operator))
