"""Joining, repeating and rearranging elements. Each function returns a new tensor."""

import numbers
from collections.abc import Sequence
from typing import Any

from infini import _operators
from infini._core import Tensor, as_tensor, is_symbolic, sym_max
from infini.ops._axes import along, resolve_axis
from infini.ops._creation import arange
from infini.ops._types import Dims, ShapeLike, Size, TensorLike
from infini.ops._views import flatten, unsqueeze


def stack(tensors: Sequence[TensorLike], dim: int = 0) -> Tensor:
    """Joins tensors of one shape and dtype along a new axis."""
    parts = [as_tensor(each) for each in tensors]
    if len({part.ndim for part in parts}) != 1:
        shapes = [part.shape for part in parts]
        raise ValueError(f"stack: it takes one or more tensors of one shape, but got {shapes}")
    axis = resolve_axis("stack", dim, parts[0].ndim + 1)
    return _operators.cat([unsqueeze(part, axis) for part in parts], axis)


def tile(input: TensorLike, dims: ShapeLike) -> Tensor:
    """Repeats all of `input`, as often along each of its last axes as `dims` says."""
    x, counts = as_tensor(input), _counts("tile", dims)
    rank = max(x.ndim, len(counts))
    counts, sizes = ([1] * (rank - len(each)) + list(each) for each in (counts, x.shape))
    pairs = list(zip(counts, sizes, strict=True))
    spread = x.reshape([n for _, size in pairs for n in (1, size)])
    repeated = spread.broadcast_to([n for pair in pairs for n in pair]).clone()
    return repeated.reshape([count * size for count, size in pairs])


def repeat_interleave(input: TensorLike, repeats: Size, dim: int | None = None) -> Tensor:
    """Repeats each slice along `dim` in turn, or each element of the flattened tensor."""
    if not is_symbolic(repeats) and not isinstance(repeats, numbers.Integral):
        raise TypeError(
            f"repeat_interleave: repeats is a {type(repeats).__name__}, but must be one integer;"
            " for a count per slice, index with a list of positions"
        )
    x = flatten(input) if dim is None else as_tensor(input)
    axis = resolve_axis("repeat_interleave", 0 if dim is None else dim, x.ndim)
    (count,), shape = _counts("repeat_interleave", [repeats]), x.shape
    repeated = unsqueeze(x, axis + 1).broadcast_to(*shape[: axis + 1], count, *shape[axis + 1 :])
    return flatten(repeated.clone(), axis, axis + 1)


def _counts(function: str, given: ShapeLike) -> list[Any]:
    counts = _listed(given)
    if any(not is_symbolic(count) and count < 0 for count in counts):
        raise ValueError(f"{function}: the counts are {counts}, but must not be negative")
    return counts


def _listed(given: ShapeLike) -> list[Any]:
    return list(given) if isinstance(given, Sequence) else [given]


def roll(input: TensorLike, shifts: ShapeLike, dims: Dims | None = None) -> Tensor:
    """Moves elements forward along `dims`, or in the flattened tensor. The last become first."""
    x = as_tensor(input)
    if dims is None:
        return roll(flatten(x), shifts, 0).reshape(x.shape)
    amounts, axes = _listed(shifts), _listed(dims)
    if not axes or len(amounts) != len(axes):
        raise ValueError(f"roll: got shifts {amounts} for the axes {axes}; give one for each")
    for amount, dim in zip(amounts, axes, strict=True):
        axis, shape = resolve_axis("roll", dim, x.ndim), x.shape
        cut = -amount % sym_max(shape[axis], 1)
        parts = [x[along(axis, slice(cut, None))], x[along(axis, slice(cut))]]
        # With named extents, the parts' sizes do not visibly add up to the whole.
        x = _operators.cat(parts, axis).broadcast_to(shape)
    return x


def tril(input: TensorLike, diagonal: Size = 0) -> Tensor:
    """Each matrix, with zeros above a diagonal. A positive `diagonal` lies above the main one."""
    x = as_tensor(input)
    return _operators.where(_diagonals("tril", x) <= diagonal, x, 0)


def triu(input: TensorLike, diagonal: Size = 0) -> Tensor:
    """Each matrix, with zeros below a diagonal. A positive `diagonal` lies above the main one."""
    x = as_tensor(input)
    return _operators.where(_diagonals("triu", x) >= diagonal, x, 0)


def _diagonals(function: str, x: Tensor) -> Tensor:
    """On which diagonal each element of a matrix lies."""
    if x.ndim < 2:
        raise ValueError(f"{function}: input has shape {x.shape}, but needs at least 2 axes")
    rows, columns = (arange(size, device=x.device) for size in x.shape[-2:])
    return _operators.sub(columns, rows[:, None])
