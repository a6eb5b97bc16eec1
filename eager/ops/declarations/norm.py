"""Normalisation."""

from generator.schema import DataType, InOut, Out, Tensor, operator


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


@operator(
    forms={"": "input residual weight", "Eps": ...},
    in_place=("input", "residual"),
    family="residual_norm",
    mixes={"input": 1, "residual": 1},
)
def add_rms_norm(
    input: Tensor,
    residual: Tensor,
    weight: Tensor,
    eps: float | None = None,
    *,
    out: Out,
    residual_out: Out,
) -> None:
    """`residual_out` is `input + residual`, and `out` the `rms_norm` of that sum in float32.

    `eps` defaults to 1e-6.
    """


@operator(family="residual_norm", mixes={"input": 1, "residual": 1})
def fused_add_rms_norm(
    input: InOut, residual: InOut, weight: Tensor | None = None, epsilon: float = 1e-6
) -> None:
    """Adds `input` to `residual`, then sets `input` to the `rms_norm` of the rounded sum."""


@operator(in_place=("input",), family="row_softmax", mixes={"input": "dim"})
def softmax(input: Tensor, dim: int = -1, dtype: DataType | None = None, *, out: Out) -> None:
    """Softmax along `dim`, as `dtype` if given. A row that is all -inf gives NaN."""


@operator(in_place=("input",), family="row_softmax", mixes={"input": "dim"})
def log_softmax(input: Tensor, dim: int = -1, dtype: DataType | None = None, *, out: Out) -> None:
    """The logarithm of `softmax`, which stays accurate where that would underflow."""


@operator(in_place=("input",), family="row_softmax", mixes={"input": 2})
def causal_softmax(input: Tensor, *, out: Out) -> None:
    """Softmax of row i of each `[m, n]` matrix over its columns up to i + n - m. The rest are 0."""
