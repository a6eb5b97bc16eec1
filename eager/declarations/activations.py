"""Activations."""

from generator.schema import Out, Tensor, elementwise, operator


@elementwise(integers=True)
def relu(input: Tensor, *, out: Out) -> None:
    """Replaces negative values with zero. Keeps NaN and -0.0."""


@elementwise()
def silu(input: Tensor, *, out: Out) -> None:
    """`input * sigmoid(input)`."""


@elementwise()
def tanh(input: Tensor, *, out: Out) -> None:
    """The hyperbolic tangent."""


@operator(functors=("Gelu", "GeluTanh"))
def gelu(input: Tensor, approximate: str = "none", *, out: Out) -> None:
    """The Gaussian error linear unit: exact with `"none"`, or approximated with `"tanh"`."""


@operator(functors=("SiluMul",), elementwise=False, mixes={"input": 1})
def silu_and_mul(input: Tensor, *, out: Out) -> None:
    """`silu` of the first half of the last axis, times the second half."""
