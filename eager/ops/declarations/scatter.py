"""Scattering."""

from generator.schema import Out, Scalar, Tensor, operator

_scatters = operator(
    in_place=("input",),
    checked=("index",),
    family="scatter",
    mixes={"input": "dim", "index": "dim", "src": "dim"},
)
_scatters_slices = operator(
    in_place=("input",),
    checked=("index",),
    family="scatter",
    mixes={"input": "dim", "source": "dim"},
)


@_scatters
def scatter(input: Tensor, index: Tensor, src: Tensor | Scalar, dim: int = 0, *, out: Out) -> None:
    """`input`, with each element of `src` put where that of `index` says along `dim`.

    `index` is int32 or int64, and has no negative element. It has the rank of the others, is no
    longer than `src`, and except along `dim` no longer than `input`. `src` is a number, or has
    `input`'s dtype. Of equal indices the last wins, on every device. If `out` is `input`, only the
    named elements are touched.
    """


@_scatters
def scatter_add(input: Tensor, index: Tensor, src: Tensor, dim: int = 0, *, out: Out) -> None:
    """`scatter_reduce` with `"sum"`."""


@_scatters
def scatter_reduce(
    input: Tensor,
    index: Tensor,
    src: Tensor,
    dim: int,
    reduce: str,
    include_self: bool = True,
    *,
    out: Out,
) -> None:
    """As `scatter`, but combines with what is there, by `"sum"`, `"prod"`, `"amax"` or `"amin"`.

    Terms are taken in order along `dim`, and each step rounds to the dtype, on every device.
    Without `include_self`, an element of `input` counts only where no index names it.
    """


@_scatters_slices
def index_copy(input: Tensor, index: Tensor, source: Tensor, dim: int = 0, *, out: Out) -> None:
    """`input`, with slice i of `source` along `dim` in the place of slice `index[i]`.

    `index` is a vector. Otherwise as `scatter`.
    """


@_scatters_slices
def index_add(
    input: Tensor, index: Tensor, source: Tensor, dim: int = 0, alpha: Scalar = 1, *, out: Out
) -> None:
    """As `index_copy`, but adds `alpha` times each slice, in order, as `scatter_add` does."""
