"""Activations."""

from generator.schema import Out, Tensor, elementwise, operator


@elementwise("numbers")
def relu(input: Tensor, *, out: Out) -> None:
    """Replaces negative values with zero. Keeps NaN and -0.0."""


@elementwise("floats")
def silu(input: Tensor, *, out: Out) -> None:
    """`input * sigmoid(input)`."""


@elementwise("all", "float")
def sigmoid(input: Tensor, *, out: Out) -> None:
    """`1 / (1 + exp(-input))`."""


@elementwise("floats")
def log_sigmoid(input: Tensor, *, out: Out) -> None:
    """`log(sigmoid(input))`, without underflow on the way."""


@elementwise("floats")
def hardsigmoid(input: Tensor, *, out: Out) -> None:
    """`clamp(input + 3, 0, 6) / 6`."""


@elementwise("floats")
def hardswish(input: Tensor, *, out: Out) -> None:
    """`input * hardsigmoid(input)`."""


@elementwise("floats")
def swiglu(input: Tensor, gate: Tensor, *, out: Out) -> None:
    """`input * silu(gate)`."""


@operator(functors=("Gelu", "GeluTanh"))
def gelu(input: Tensor, approximate: str = "none", *, out: Out) -> None:
    """The Gaussian error linear unit: exact with `"none"`, or approximated with `"tanh"`."""


@operator(functors=("Swiglu",), elementwise=False, mixes={"input": 1})
def silu_and_mul(input: Tensor, *, out: Out) -> None:
    """`silu` of the first half of the last axis, times the second half."""
