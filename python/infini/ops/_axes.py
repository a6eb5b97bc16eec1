"""Axis arguments of the functions that are composed in Python."""

import operator
from collections.abc import Sequence

from infini.ops._types import Dims


def resolve_axis(function: str, dim: int, rank: int) -> int:
    """Counted from the start."""
    if isinstance(dim, bool):
        raise TypeError(f"{function}: the axis is {dim}, but must be an integer, not a bool")
    if not -rank <= operator.index(dim) < rank:
        raise IndexError(f"{function}: axis {dim} is out of range for rank {rank}")
    return operator.index(dim) % rank


def resolve_axes(function: str, dims: Dims, rank: int) -> list[int]:
    """As in PyTorch, a tensor of rank 0 takes 0 and -1, which name nothing."""
    listed = dims if isinstance(dims, Sequence) else [dims]
    axes = [resolve_axis(function, dim, max(rank, 1)) for dim in listed]
    if len(set(axes)) < len(axes):
        raise ValueError(f"{function}: {list(listed)} names an axis twice")
    return axes if rank else []


def along(axis: int, key: object) -> tuple[object, ...]:
    """The subscript that applies `key` to one axis."""
    return (*[slice(None)] * axis, key)
