"""Reductions."""

from generator.schema import DataType, Out, Tensor, operator


@operator(mixes={"input": 0})
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Out) -> None:
    """The int64 index of the first NaN, or else the first maximum, along `dim` or over all."""


@operator(mixes={"input": 0})
def sum(
    input: Tensor,
    dim: list[int] | None = None,
    keepdim: bool = False,
    dtype: DataType | None = None,
    *,
    out: Out,
) -> None:
    """The sum over the axes in `dim`, or over all if it names none.

    `input` is first converted to `dtype`, which defaults to its own for floats and else to int64.
    Floats are added in float64 and rounded once; integers wrap around. Zeros at the end of a
    reduced axis do not change a result's bits.
    """


@operator(forms={"": ..., "All": "input dtype"}, mixes={"input": 0})
def mean(
    input: Tensor,
    dim: list[int] | None = None,
    keepdim: bool = False,
    dtype: DataType | None = None,
    *,
    out: Out,
) -> None:
    """`sum`, divided by the number of terms before it is rounded. Integers need a float `dtype`."""
