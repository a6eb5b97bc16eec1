"""Gathering, scattering and sorting, and the routing of tokens to experts."""

from collections.abc import Sequence
from typing import Any

from infini import ops
from infini.ops import DType, Tensor
from infini.ops._indexing import put
from infini.torch._lowerings.table import (
    Operand,
    along,
    as_number,
    as_operand,
    as_tensor,
    is_size,
    lowers,
    require,
    updates,
)

_INDICES = (ops.int32, ops.int64)


@lowers("embedding")
def _embedding(_: DType, weight: Tensor, indices: Tensor, *for_gradients: Any) -> Tensor:
    return ops.embedding(indices, weight)


@lowers("index_select")
def _index_select(_: DType, x: Tensor, dim: int, index: Tensor) -> Tensor:
    return ops.index_select(x, index.reshape(-1), dim)


@lowers("gather")
def _gather(_: DType, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False) -> Tensor:
    return ops.gather(x, index, dim, False)


@lowers("index.Tensor", "_unsafe_index.Tensor")
def _index(_: DType, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    _require_integers(indices)
    return x[_subscript(indices)]


@updates("index_put")
def _index_put(
    x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> None:
    given = [index.dtype for index in indices if index is not None]
    if given == [ops.bool] and not accumulate and all(is_size(n, 1) for n in values.shape):
        values = values.reshape(())
    else:
        _require_integers(indices)
    put(x, _subscript(indices), values, accumulate)


def _require_integers(indices: Sequence[Tensor | None]) -> None:
    require(
        all(index is None or index.dtype in _INDICES for index in indices),
        "mask indexing is not supported; use torch.where",
    )


def _subscript(indices: Sequence[Tensor | None]) -> tuple[Any, ...]:
    return tuple(slice(None) if index is None else index for index in indices)


@updates("index_copy")
def _index_copy(x: Tensor, dim: int, index: Tensor, source: Tensor) -> None:
    ops.index_copy(x, index.flatten(), source, dim, out=x)


@updates("index_fill.int_Scalar", "index_fill.int_Tensor")
def _index_fill(x: Tensor, dim: int, index: Tensor, value: Operand) -> None:
    require(x.ndim > 0, "a tensor of rank 0 has no axis to index")
    put(x, along(dim, x.ndim, index.flatten()), as_tensor(value, x.dtype))


@updates("index_add")
def _index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: float = 1) -> None:
    ops.index_add(x, index.flatten(), source, dim, as_number(alpha, x.dtype), out=x)


@updates("scatter.src", "scatter.value")
def _scatter(x: Tensor, dim: int, index: Tensor, source: Operand) -> None:
    if isinstance(source, ops.Extent | ops.SymbolicFloat):
        source = ops.full(index.shape, source, x.dtype, x.device)
    ops.scatter(x, index, as_operand(source, x.dtype), dim, out=x)


@updates("scatter_add")
def _scatter_add(x: Tensor, dim: int, index: Tensor, source: Tensor) -> None:
    ops.scatter_add(x, index, source, dim, out=x)


@updates("scatter_reduce.two")
def _scatter_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool = True
) -> None:
    ops.scatter_reduce(x, index, source, dim, reduce, include_self, out=x)


@lowers("masked_scatter")
def _masked_scatter(_: DType, x: Tensor, mask: Tensor, source: Tensor) -> Any:
    mask = ops.logical_and(mask, ops.ones_like(x, ops.bool))
    # An element that takes nothing reads the spare one, so `source` may be empty.
    values = ops.cat([ops.zeros(1, x.dtype, x.device), source.flatten()])
    places = ops.where(mask.flatten(), mask.flatten().cumsum(0), 0)
    return ops.where(mask, ops.index_select(values, places).reshape(mask.shape), x)


@lowers("sort", "sort.stable")
def _sort(
    _: DType, x: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> Any:
    return ops.sort(x, dim, descending)


@lowers("topk")
def _topk(
    _: DType, x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Any:
    return ops.topk(x, k, dim, largest, sorted)


@lowers("histc")
def _histc(dtype: DType, x: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    require(min < max, "the range of the bins depends on the data; give min and max")
    require(dtype in (ops.float32, ops.float64, *_INDICES), f"{dtype} is not supported")
    x = x.flatten().to(ops.int64 if dtype in _INDICES else dtype)
    scaled = (x - min) * bins
    if dtype in _INDICES:
        places = scaled // (max - min)
    else:  # PyTorch rounds the ends before it subtracts them.
        places = (scaled / (as_tensor(max, dtype) - min)).to(ops.int64)
    counted = ((x >= min) & (x <= max)).to(ops.int64)
    counts = ops.zeros(bins, ops.int64, x.device)
    return ops.scatter_add(counts, places.clamp(0, bins - 1), counted).to(dtype)


@lowers("_grouped_mm")
def _grouped_mm(
    dtype: DType,
    x: Tensor,
    experts: Tensor,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: Any = None,
) -> Any:
    """The rows are sorted by expert, and `offs` says where each expert's end."""
    if offs is None or bias is not None or (x.ndim, experts.ndim) != (2, 3) or dtype != x.dtype:
        raise ops.NotSupportedError("only rows [T, K] by experts [E, K, N] are supported")
    rows = ops.arange(x.shape[0], dtype=offs.dtype, device=x.device)[:, None]
    chosen = (rows >= offs[:-1]).sum(1)
    return ops.where(rows < offs[-1], ops.grouped_linear(x, experts.transpose(), chosen), 0)
