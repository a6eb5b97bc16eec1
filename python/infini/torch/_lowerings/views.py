"""Views. The graph writes no tensor twice, so a copy may replace one."""

import itertools
from collections.abc import Sequence

from infini.ops import DType, Tensor
from infini.torch._lowerings.table import along, is_size, lowers, require


@lowers("alias", "detach", view=True)
def _alias(_: DType, x: Tensor) -> Tensor:
    return x


@lowers("view", "_unsafe_view", view=True)
def _view(_: DType, x: Tensor, size: Sequence[int]) -> Tensor:
    return x.reshape(size)


@lowers("t", view=True)
def _t(_: DType, x: Tensor) -> Tensor:
    return x.T


@lowers("transpose.int", view=True)
def _transpose(_: DType, x: Tensor, dim0: int, dim1: int) -> Tensor:
    return x.transpose(dim0, dim1)


@lowers("permute", view=True)
def _permute(_: DType, x: Tensor, dims: Sequence[int]) -> Tensor:
    return x.permute(dims)


@lowers("expand", view=True)
def _expand(_: DType, x: Tensor, size: Sequence[int], implicit: bool = False) -> Tensor:
    shape = x.shape
    return x.broadcast_to(
        [shape[axis] if is_size(n, -1) else n for axis, n in enumerate(size, -len(size))]
    )


@lowers("unsqueeze", view=True)
def _unsqueeze(_: DType, x: Tensor, dim: int) -> Tensor:
    return x[along(dim, x.ndim + 1, None)]


@lowers("squeeze", "squeeze.dim", "squeeze.dims", view=True)
def _squeeze(_: DType, x: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    dims = range(x.ndim) if dim is None else [dim] if isinstance(dim, int) else dim
    key = (
        0 if is_size(size, 1) and (axis in dims or axis - x.ndim in dims) else slice(None)
        for axis, size in enumerate(x.shape)
    )
    return x[tuple(key)]


@lowers("select.int", view=True)
def _select(_: DType, x: Tensor, dim: int, index: int) -> Tensor:
    return x[along(dim, x.ndim, index)]


@lowers("slice.Tensor", view=True)
def _slice(
    _: DType,
    x: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    return x[along(dim, x.ndim, slice(start, end, step))]


@lowers("split_with_sizes", view=True)
def _split_with_sizes(dtype: DType, x: Tensor, sizes: Sequence[int], dim: int = 0) -> list[Tensor]:
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [_slice(dtype, x, dim, start, end) for start, end in bounds]


@lowers("split.Tensor", view=True)
def _split(dtype: DType, x: Tensor, size: int, dim: int = 0) -> list[Tensor]:
    require(x.shape[dim] > 0, f"axis {dim} is empty, so it cannot be split")
    return [_slice(dtype, x, dim, start, start + size) for start in range(0, x.shape[dim], size)]


@lowers("unbind.int", view=True)
def _unbind(dtype: DType, x: Tensor, dim: int = 0) -> list[Tensor]:
    return [_select(dtype, x, dim, index) for index in range(x.shape[dim])]
