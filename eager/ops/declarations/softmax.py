"""Softmax."""

from generator.schema import DataType, Out, Tensor, operator


@operator(in_place=("input",), family="softmax", mixes={"input": "dim"})
def softmax(input: Tensor, dim: int = -1, dtype: DataType | None = None, *, out: Out) -> None:
    """Softmax along `dim`, as `dtype` if given. A row that is all -inf gives NaN."""


@operator(in_place=("input",), family="softmax", mixes={"input": "dim"})
def log_softmax(input: Tensor, dim: int = -1, dtype: DataType | None = None, *, out: Out) -> None:
    """The logarithm of `softmax`, which stays accurate where that would underflow."""


@operator(in_place=("input",), family="softmax", mixes={"input": 2})
def causal_softmax(input: Tensor, *, out: Out) -> None:
    """Softmax of row i of each `[m, n]` matrix over its columns up to i + n - m. The rest are 0."""
