"""Making and copying. `options` are layouts and devices, which the result's own tell."""

from collections.abc import Sequence
from typing import Any

from infini import ops
from infini.ops import DType, Tensor
from infini.torch._lowerings.table import (
    DEVICE,
    LOWERINGS,
    Operand,
    along,
    as_tensor,
    aten,
    converted,
    lowers,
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
lowers("empty.memory_format")(LOWERINGS[aten.zeros.default])
lowers("new_empty")(LOWERINGS[aten.new_zeros.default])
lowers("empty_like")(LOWERINGS[aten.zeros_like.default])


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
    return ops.tile(x, repeats)


@lowers("flip")
def _flip(_: DType, x: Tensor, dims: Sequence[int]) -> Tensor:
    return ops.flip(x, dims)


@lowers("roll")
def _roll(_: DType, x: Tensor, shifts: Sequence[int], dims: Sequence[int] = ()) -> Tensor:
    return ops.roll(x, shifts, dims or None)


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
