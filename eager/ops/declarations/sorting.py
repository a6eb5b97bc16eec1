"""Sorting."""

from generator.schema import Out, Tensor, operator


@operator(family="sort", shares_check=True, mixes={"input": "dim"})
def sort(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    stable: bool = False,
    *,
    values: Out,
    indices: Out,
) -> None:
    """The elements in order along `dim`, and their int64 indices.

    Equal ones keep their order whatever `stable` says. NaN is the largest.
    """


@operator(family="sort", shares_check=True, mixes={"input": "dim"})
def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False, *, out: Out
) -> None:
    """The indices of `sort`."""
