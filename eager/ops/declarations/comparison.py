"""Comparing and choosing."""

from generator.schema import Out, Scalar, Tensor, elementwise, operator


@elementwise("all", "truth")
def eq(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input == other`. False where either is NaN."""


@elementwise("all", "truth")
def ne(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input != other`. True where either is NaN."""


@elementwise("all", "truth")
def lt(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input < other`. False where either is NaN."""


@elementwise("all", "truth")
def le(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input <= other`. False where either is NaN."""


@elementwise("all", "truth")
def gt(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input > other`. False where either is NaN."""


@elementwise("all", "truth")
def ge(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input >= other`. False where either is NaN."""


@elementwise("all", "truth")
def isnan(input: Tensor, *, out: Out) -> None:
    """Whether it is NaN."""


@elementwise("all", "truth")
def isinf(input: Tensor, *, out: Out) -> None:
    """Whether it is infinite."""


@elementwise("all", "truth")
def isfinite(input: Tensor, *, out: Out) -> None:
    """Whether it is neither NaN nor infinite."""


@elementwise("all")
def maximum(input: Tensor, other: Tensor, *, out: Out) -> None:
    """The larger one, or NaN if either is."""


@elementwise("all")
def minimum(input: Tensor, other: Tensor, *, out: Out) -> None:
    """The smaller one, or NaN if either is."""


@elementwise("all")
def fmax(input: Tensor, other: Tensor, *, out: Out) -> None:
    """The larger one, or NaN if both are."""


@elementwise("all")
def fmin(input: Tensor, other: Tensor, *, out: Out) -> None:
    """The smaller one, or NaN if both are."""


@operator(functors=("Clamp", "Maximum", "Minimum"))
def clamp(
    input: Tensor,
    min: Tensor | Scalar | None = None,
    max: Tensor | Scalar | None = None,
    *,
    out: Out,
) -> None:
    """`minimum(maximum(input, min), max)`, broadcast, in one numeric dtype.

    One bound may be absent.
    """


@operator(functors=("Where",))
def where(condition: Tensor, input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input` where the bool or uint8 `condition` is true, and else `other`, all broadcast."""


@operator(functors=("Where",))
def masked_fill(input: Tensor, mask: Tensor, value: Tensor | Scalar, *, out: Out) -> None:
    """`value` where the bool or uint8 `mask` is true, and else `input`, both broadcast.

    `value` is a number, or a tensor of rank 0 and any dtype.
    """
