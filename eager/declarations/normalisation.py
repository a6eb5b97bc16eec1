"""Normalisation."""

from generator.schema import DataType, Out, Tensor, operator


@operator(
    forms={"": "input weight", "Eps": ...}, in_place=("input",), family="norm", mixes={"input": 1}
)
def rms_norm(input: Tensor, weight: Tensor, eps: float = 1e-6, *, out: Out) -> None:
    """`input / sqrt(mean(input ** 2) + eps) * weight` over the last axis."""


@operator(in_place=("input",), family="norm", mixes={"input": 1})
def layer_norm(
    input: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    out: Out,
) -> None:
    """`(input - mean) / sqrt(variance + eps) * weight + bias` over the last axis."""


@operator(in_place=("input",), mixes={"input": "dim"})
def softmax(input: Tensor, dim: int = -1, dtype: DataType | None = None, *, out: Out) -> None:
    """Softmax along `dim`, as `dtype` if given. A row that is all -inf gives NaN."""
