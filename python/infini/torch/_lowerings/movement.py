"""Making, copying and gathering. `options` are layouts and devices, which the result's own tell."""

from collections.abc import Sequence
from typing import Any

from infini import ops
from infini.ops import DType, Tensor
from infini.torch._lowerings.table import (
    DEVICE,
    Operand,
    along,
    as_number,
    as_operand,
    as_tensor,
    converted,
    flattened,
    lowers,
    require,
    scalar,
    updates,
)


@lowers("clone", "_to_copy", "lift_fresh_copy", "prims::convert_element_type")
def _convert(dtype: DType, x: Tensor, /, *_: Any, **options: Any) -> Tensor:
    return converted(x, dtype)


@lowers("copy")
def _copy(dtype: DType, target: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    return converted(source, dtype).broadcast_to(target.shape)


@lowers("full")
def _full(dtype: DType, size: Sequence[int], value: Operand, /, **options: Any) -> Tensor:
    return as_tensor(value, dtype).broadcast_to(size)


@lowers("new_full")
def _new_full(dtype: DType, _: Tensor, size: Sequence[int], value: float, /, **options: Any) -> Any:
    return _full(dtype, size, value)


@lowers("full_like", "fill.Scalar", "fill.Tensor")
def _full_like(dtype: DType, like: Tensor, value: Operand, /, **options: Any) -> Tensor:
    return _full(dtype, like.shape, value)


@lowers("scalar_tensor")
def _scalar_tensor(dtype: DType, value: float, /, **options: Any) -> Tensor:
    return as_tensor(value, dtype)


def _register_filled(name: str, value: int) -> None:
    lowers(name)(lambda dtype, size, /, **options: _full(dtype, size, value))
    lowers(f"new_{name}")(lambda dtype, _, size, /, **options: _full(dtype, size, value))
    lowers(f"{name}_like")(lambda dtype, like, /, **options: _full(dtype, like.shape, value))


_register_filled("zeros", 0)
_register_filled("ones", 1)


@lowers("arange.start", "arange.start_step")
def _arange(dtype: DType, start: Any, end: Any, step: Any = 1, /, **options: Any) -> Any:
    return ops.arange(start, end, step, dtype=dtype, device=DEVICE.get())


@lowers("arange")
def _arange_from_zero(dtype: DType, end: float, /, **options: Any) -> Any:
    return _arange(dtype, 0, end)


@lowers("cat")
def _cat(dtype: DType, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    # PyTorch passes over empty vectors, whatever the rank of the others.
    rank = max(x.ndim for x in tensors)
    parts = [x.to(dtype) for x in tensors if x.ndim == rank]
    return ops.cat(parts, dim) if len(parts) > 1 else parts[0]


@lowers("repeat")
def _repeat(_: DType, x: Tensor, repeats: Sequence[int]) -> Tensor:
    pairs = list(zip(repeats, [1] * (len(repeats) - x.ndim) + list(x.shape), strict=True))
    spread = x.reshape([n for _, size in pairs for n in (1, size)])
    repeated = spread.broadcast_to([n for pair in pairs for n in pair])
    return repeated.reshape([count * size for count, size in pairs])


@lowers("flip")
def _flip(_: DType, x: Tensor, dims: Sequence[int]) -> Tensor:
    for dim in dims if x.ndim else ():
        x = x[along(dim, x.ndim, slice(None, None, -1))]
    return x


@lowers("constant_pad_nd")
def pad(dtype: DType, x: Tensor, amounts: Sequence[int], value: float = 0) -> Tensor:
    require(
        all(amount >= 0 for amount in amounts), f"the padding {amounts} is negative; slice instead"
    )
    shape, inside = list(x.shape), [slice(None)] * x.ndim
    for axis, before, after in zip(range(x.ndim)[::-1], amounts[::2], amounts[1::2], strict=False):
        inside[axis] = slice(before, before + shape[axis])
        shape[axis] += before + after
    return _with(ops.full(shape, as_number(value, dtype), dtype, x.device), tuple(inside), x)


@updates("select_scatter")
def _select_scatter(x: Tensor, source: Tensor, dim: int, index: int) -> None:
    x[along(dim, x.ndim, index)] = source


@updates("slice_scatter")
def _slice_scatter(
    x: Tensor,
    source: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> None:
    x[along(dim, x.ndim, slice(start, end, step))] = source


def _with(fresh: Tensor, key: object, source: Tensor) -> Tensor:
    fresh[key] = source
    return fresh


@lowers("embedding")
def _embedding(_: DType, weight: Tensor, indices: Tensor, *for_gradients: Any) -> Tensor:
    return ops.embedding(indices, weight)


@lowers("index_select")
def _index_select(_: DType, x: Tensor, dim: int, index: Tensor) -> Tensor:
    return ops.index_select(x, index.reshape(-1), dim)


@lowers("gather")
def _gather(_: DType, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False) -> Tensor:
    return ops.gather(x, index, dim, False)


@lowers("index.Tensor")
def _index(dtype: DType, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    start, stop = min(given), max(given) + 1
    require(
        stop - start == len(given),
        f"the indexed axes {list(given)} are not adjacent; permute the tensor first",
    )
    flat = scalar(0, ops.int64)
    for axis, index in given.items():
        require(
            index.dtype in (ops.int32, ops.int64), "mask indexing is not supported; use torch.where"
        )
        flat = flat * as_operand(x.shape[axis], ops.int64) + _position(
            index.to(ops.int64), x.shape[axis]
        )
    gathered = _index_select(dtype, flattened(x, start, stop), start, flat)
    return gathered.reshape(*x.shape[:start], *flat.shape, *x.shape[stop:])


def _position(index: Tensor, size: int) -> Tensor:
    """Counted from the start. Out of range, it must fail and not reach into the next row."""
    position = ops.where(index < 0, index + as_operand(size, ops.int64), index)
    ops.index_select(scalar(0, ops.float32).broadcast_to(size), position.reshape(-1))
    return position
