"""Arithmetic."""

from generator.schema import Out, Scalar, Tensor, operator


@operator(
    forms={"": "input other", "Alpha": ...},
    functors=("Add", "AddScaled"),
)
def add(input: Tensor, other: Tensor | Scalar, alpha: Scalar = 1, *, out: Out) -> None:
    """`input + alpha * other`, broadcast, in one numeric dtype. Integers wrap around."""


@operator(functors=("Sub", "SubScaled"))
def sub(input: Tensor, other: Tensor | Scalar, alpha: Scalar = 1, *, out: Out) -> None:
    """`input - alpha * other`, broadcast, in one numeric dtype. Integers wrap around."""


@operator(functors=("Mul",))
def mul(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input * other`, broadcast, in one numeric dtype. Integers wrap around."""


@operator(
    forms={"": "input other", "Rounded": ...},
    functors=("Div", "DivTrunc", "DivFloor"),
    checked=("other",),
)
def div(
    input: Tensor, other: Tensor | Scalar, rounding_mode: str | None = None, *, out: Out
) -> None:
    """`input / other`, broadcast, in one numeric dtype.

    `rounding_mode` is `"trunc"` or `"floor"`. Without one, integers give float32. With one, an
    integer division by zero is an error.
    """
