"""Logic and bits."""

from generator.schema import Out, Scalar, Tensor, elementwise


@elementwise("all", "truth")
def logical_not(input: Tensor, *, out: Out) -> None:
    """Whether it is 0."""


@elementwise("all", "logic")
def logical_and(input: Tensor, other: Tensor, *, out: Out) -> None:
    """Whether neither is 0."""


@elementwise("all", "logic")
def logical_or(input: Tensor, other: Tensor, *, out: Out) -> None:
    """Whether either is not 0."""


@elementwise("all", "logic")
def logical_xor(input: Tensor, other: Tensor, *, out: Out) -> None:
    """Whether exactly one is 0."""


@elementwise("bits")
def bitwise_and(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """The bits that are set in both."""


@elementwise("bits")
def bitwise_or(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """The bits that are set in either."""


@elementwise("bits")
def bitwise_xor(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """The bits that are set in exactly one."""


@elementwise("integers")
def bitwise_left_shift(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input << other`. A count that is negative or too large gives 0."""


@elementwise("integers")
def bitwise_right_shift(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input >> other`. A count that is negative or too large leaves only the sign."""
