"""Views as functions, for any library's tensors. `Tensor` has them as methods too."""

import builtins
import itertools
import math
from collections.abc import Sequence
from typing import Any

from infini._core import Tensor, as_tensor, is_symbolic
from infini.ops._axes import along, resolve_axes, resolve_axis
from infini.ops._types import Dims, ShapeLike, Size, TensorLike


def reshape(input: TensorLike, shape: ShapeLike) -> Tensor:
    """A view with another shape, or a copy where the strides allow none. One extent may be -1."""
    return as_tensor(input).reshape(shape)


def transpose(input: TensorLike, dim0: int = -2, dim1: int = -1) -> Tensor:
    """A view with two axes swapped."""
    return as_tensor(input).transpose(dim0, dim1)


def slice(
    input: TensorLike, dim: int, start: int | None = None, stop: int | None = None, step: int = 1
) -> Tensor:
    """A view of `start:stop:step` along `dim`."""
    leading = as_tensor(input).transpose(0, dim)
    return leading[builtins.slice(start, stop, step)].transpose(0, dim)


def broadcast_to(input: TensorLike, shape: ShapeLike) -> Tensor:
    """A view that repeats `input`, by NumPy's rules."""
    return as_tensor(input).broadcast_to(shape)


def permute(input: TensorLike, dims: Sequence[int]) -> Tensor:
    """A view with the axes in the given order."""
    return as_tensor(input).permute(dims)


def unsqueeze(input: TensorLike, dim: int) -> Tensor:
    """A view with a new axis of size 1 at `dim`."""
    x = as_tensor(input)
    return x[along(resolve_axis("unsqueeze", dim, x.ndim + 1), None)]


def squeeze(input: TensorLike, dim: Dims | None = None) -> Tensor:
    """A view without those of the axes `dim` that have size 1. By default it looks at all."""
    x = as_tensor(input)
    axes = range(x.ndim) if dim is None else resolve_axes("squeeze", dim, x.ndim)
    keys = (
        0 if axis in axes and size == 1 else builtins.slice(None)
        for axis, size in enumerate(x.shape)
    )
    return x[tuple(keys)]


def flatten(input: TensorLike, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """As `reshape`, with the axes from `start_dim` to `end_dim`, inclusive, as one."""
    x = as_tensor(input)
    first, last = (resolve_axis("flatten", dim, max(x.ndim, 1)) for dim in (start_dim, end_dim))
    if first > last:
        raise ValueError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
    shape = x.shape
    return x.reshape(*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :])


def flip(input: TensorLike, dims: Dims | None = None) -> Tensor:
    """A view with the axes `dims` reversed, or all of them."""
    x = as_tensor(input)
    axes = range(x.ndim) if dims is None else resolve_axes("flip", dims, x.ndim)
    return x[tuple(builtins.slice(None, None, -1 if i in axes else 1) for i in range(x.ndim))]


def split(input: TensorLike, sizes: int | Sequence[Size], dim: int = 0) -> tuple[Tensor, ...]:
    """Views along `dim` with these sizes. Given one size, all but the last piece have it."""
    x = as_tensor(input)
    axis = resolve_axis("split", dim, x.ndim)
    length = x.shape[axis]
    bounds: list[Size]
    if isinstance(sizes, Sequence):
        bounds = list(itertools.accumulate(sizes, initial=0))
        fixed: list[Any] = [size for size in sizes if not is_symbolic(size)]
        if min(fixed, default=0) < 0 or bounds[-1] != length:
            raise ValueError(
                f"split: the sizes are {list(sizes)}, but must not be negative, and must add up to"
                f" {length}, the size of axis {dim}"
            )
    elif sizes < 1:
        raise ValueError(f"split: the size is {sizes}, but must be at least 1")
    else:
        bounds = [0, *range(sizes, length, sizes), length]
    return tuple(x[along(axis, builtins.slice(*pair))] for pair in itertools.pairwise(bounds))


def chunk(input: TensorLike, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """`split` into at most `chunks` pieces, of the least size that allows it."""
    x = as_tensor(input)
    if chunks < 1:
        raise ValueError(f"chunk: chunks is {chunks}, but must be at least 1")
    length = int(x.shape[resolve_axis("chunk", dim, x.ndim)])
    return split(x, -(-length // chunks) if length else [0] * chunks, dim)


def unbind(input: TensorLike, dim: int = 0) -> tuple[Tensor, ...]:
    """A view for each index along `dim`, without that axis."""
    x = as_tensor(input)
    axis = resolve_axis("unbind", dim, x.ndim)
    return tuple(x[along(axis, index)] for index in range(x.shape[axis]))
