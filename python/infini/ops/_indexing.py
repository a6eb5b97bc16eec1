"""Subscripts that hold tensors or lists. `Tensor` takes all others itself, as views."""

from typing import Any

import numpy as np

from infini import _core, _operators
from infini._core import DType, Tensor, as_tensor
from infini.ops._creation import full, tensor
from infini.ops._math import FLOATS, is_number
from infini.ops._views import flatten, unsqueeze


def take(x: Tensor, key: tuple[Any, ...]) -> Tensor:
    """`x[key]`, which is a copy."""
    selection = _Selection(*_split(x, key))
    slices, axis = selection.slices(), selection.first
    if slices.is_constant and slices.ndim == 2 and axis == 0 and slices.dtype in FLOATS:
        # It reads a packed weight's rows in place.
        return _operators.embedding(selection.positions, slices)
    gathered = _operators.index_select(slices, flatten(selection.positions), axis)
    return gathered.reshape(selection.shape)


def put(x: Tensor, key: tuple[Any, ...], value: Any, accumulate: bool = False) -> None:
    """`x[key] = value`. Of equal indices the last wins, unless `accumulate` adds them all."""
    view, indices = _split(x, key)
    source = _as_source(value, x)
    (axis, mask), *others = indices.items()
    if mask.dtype is DType.bool and not others and source.ndim == 0 and not accumulate:
        # Unlike other uses of a mask, it needs no count, so a capture can record it.
        trailing = [None] * (view.ndim - axis - mask.ndim)
        _operators.masked_fill(view, mask[(..., *trailing)], source, out=view)
        return
    selection = _Selection(view, indices)
    slices, axis, rank = selection.slices(), selection.first, selection.positions.ndim
    source = source.broadcast_to(selection.shape)
    source = flatten(source, axis, axis + rank - 1) if rank else unsqueeze(source, axis)
    write: Any = _operators.index_add if accumulate else _operators.index_copy
    if selection.is_permuted:
        # Flattening gives a view at some sizes only, and a graph cannot write what may be either.
        updated = write(slices, flatten(selection.positions), source, axis)
        selection.view[...] = updated.reshape(selection.view.shape)
        return
    write(slices, flatten(selection.positions), source, axis, out=slices)
    # A graph drops the copy of a tensor onto itself.
    view = selection.view
    if slices is not view and (_core.is_capturing() or slices.data_ptr() != view.data_ptr()):
        view[...] = slices.reshape(view.shape)


def _as_source(value: Any, like: Tensor) -> Tensor:
    if is_number(value):
        return full((), value, like.dtype, like.device)
    if isinstance(value, list | tuple):
        value = np.asarray(value)
    return as_tensor(value).to(like.device).to(like.dtype)


def _split(x: Tensor, key: tuple[Any, ...]) -> tuple[Tensor, dict[int, Tensor]]:
    """The view that the rest of the key gives, and by its axis each tensor of the key."""
    items = [_as_index(item, x) for item in key]
    rest: list[object] = []
    places = {}
    for item in items:
        if type(item) is Tensor:
            places[len(rest)] = item
            rest += [slice(None)] * (item.ndim if item.dtype is DType.bool else 1)
        else:
            rest.append(item)
    view = x[tuple(rest)]
    kept = [item is None or type(item) is slice for item in rest]
    widths = [
        view.ndim - sum(kept) if item is ... else n for item, n in zip(rest, kept, strict=True)
    ]
    indices = {sum(widths[:place]): index for place, index in places.items()}
    for axis, index in indices.items():
        if index.dtype is DType.bool and index.shape != view.shape[axis : axis + index.ndim]:
            raise IndexError(
                f"the mask has shape {index.shape}, but the axes that it indexes have"
                f" {view.shape[axis : axis + index.ndim]}"
            )
    return view, indices


def _as_index(item: Any, x: Tensor) -> Any:
    if is_number(item):
        return item
    if isinstance(item, list | tuple):
        item = tensor(item, None if item else DType.int64, x.device)
    elif not _core.is_tensor(item):
        return item
    index = as_tensor(item)
    if index.dtype in FLOATS or (index.dtype is DType.bool and index.ndim == 0):
        raise TypeError(
            f"an index is {index.dtype} {index.shape}, but must hold integers, or be a bool mask"
            " with at least one axis"
        )
    return index.to(x.device)


class _Selection:
    """Index tensors as positions along one axis.

    Attributes:
        view: Its indexed axes are adjacent, from `first` on.
        is_permuted: Whether they had to be moved for that.
        positions: Along those axes, flattened.
        shape: Of what they select.
    """

    def __init__(self, view: Tensor, given: dict[int, Tensor]) -> None:
        indices = {
            axis + offset: index
            for axis, each in given.items()
            for offset, index in enumerate(_nonzero(each) if each.dtype is DType.bool else [each])
        }
        self.first, self._count = min(indices), len(indices)
        self.is_permuted = max(indices) - self.first >= self._count
        if self.is_permuted:
            view = view.permute([*indices, *(i for i in range(view.ndim) if i not in indices)])
            self.first = 0
        self.view = view
        shape, stop = view.shape, self.first + self._count
        self.positions = _flat_positions(list(indices.values()), shape[self.first : stop])
        self.shape = (*shape[: self.first], *self.positions.shape, *shape[stop:])

    def slices(self) -> Tensor:
        """`view`, with the indexed axes as one. Their strides may make that a copy."""
        last = self.first + self._count - 1
        return self.view if self._count == 1 else flatten(self.view, self.first, last)


def _nonzero(mask: Tensor) -> list[Tensor]:
    """The result's size depends on the mask's contents, so the host reads them."""
    try:
        contents = mask.numpy()
    except ValueError as error:
        raise ValueError(
            f"how many elements a mask selects depends on its contents, so use ops.where: {error}"
        ) from None
    return [tensor(each, DType.int64, mask.device) for each in np.nonzero(contents)]


def _flat_positions(indices: list[Tensor], sizes: tuple[int, ...]) -> Tensor:
    positions = [_from_start(x.to(DType.int64), n) for x, n in zip(indices, sizes, strict=True)]
    if len(positions) == 1:
        return positions[0]
    _require_broadcast(indices)
    flat = positions[0]
    for position, size in zip(positions[1:], sizes[1:], strict=True):
        flat = flat * size + position
    for position, size in zip(positions, sizes, strict=True):
        # Out of range, it must not reach into the next row. The gather fails with its value. A GPU
        # says so only later, and so the -1 keeps it from writing meanwhile.
        axis = full((), 0, DType.uint8, flat.device).broadcast_to(size)
        _operators.index_select(axis, flatten(position))
        flat = _operators.where((position >= 0) & (position < size), flat, -1)
    return flat


def _require_broadcast(indices: list[Tensor]) -> None:
    shapes = [index.shape for index in indices]
    try:
        np.broadcast_shapes(*([1 if _core.is_symbolic(n) else n for n in each] for each in shapes))
    except ValueError:
        raise IndexError(f"the indices have the shapes {shapes}, which do not broadcast") from None


def _from_start(index: Tensor, size: int) -> Tensor:
    """One that is out of range keeps its value, for the error message."""
    return _operators.where((index < 0) & (index >= -size), index + size, index)
