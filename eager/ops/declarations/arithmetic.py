"""Arithmetic."""

from generator.schema import Out, Scalar, Tensor, alias, elementwise, operator


@operator(
    forms={"": "input other", "Alpha": ...},
    functors=("Add", "AddScaled"),
)
def add(input: Tensor, other: Tensor | Scalar, alpha: Scalar = 1, *, out: Out) -> None:
    """`input + alpha * other`, broadcast, in one numeric dtype. Integers wrap around."""


@operator(functors=("Sub", "SubScaled"))
def sub(input: Tensor, other: Tensor | Scalar, alpha: Scalar = 1, *, out: Out) -> None:
    """`input - alpha * other`, broadcast, in one numeric dtype. Integers wrap around."""


@elementwise("numbers")
def mul(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input * other`. Integers wrap around."""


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


@elementwise("numbers", checked=("other",))
def fmod(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """The remainder with the sign of `input`. An integer division by zero is an error."""


@elementwise("numbers", checked=("other",))
def remainder(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """The remainder with the sign of `other`. An integer division by zero is an error."""


@operator(functors=("Pow", "Square", "Cube", "Sqrt", "Rsqrt", "Reciprocal"))
def pow(input: Tensor, exponent: Tensor | Scalar, *, out: Out) -> None:
    """`input ** exponent`, broadcast, in one numeric dtype.

    The numbers 2, 3, 0.5, -0.5 and -1 mean products, `sqrt`, `rsqrt` and `reciprocal`. Integers
    wrap around. They reject a negative scalar exponent; a tensor's negative ones truncate.
    """


@elementwise("numbers")
def square(input: Tensor, *, out: Out) -> None:
    """`input * input`."""


@elementwise("all", "float")
def reciprocal(input: Tensor, *, out: Out) -> None:
    """`1 / input`."""


@elementwise("numbers")
def neg(input: Tensor, *, out: Out) -> None:
    """`-input`."""


@elementwise("numbers")
def abs(input: Tensor, *, out: Out) -> None:
    """The absolute value."""


@elementwise("numbers")
def sign(input: Tensor, *, out: Out) -> None:
    """-1, 0 or 1. NaN gives 0."""


@elementwise("floats")
def copysign(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """The magnitude of `input` with the sign of `other`."""


@elementwise("numbers")
def ceil(input: Tensor, *, out: Out) -> None:
    """Rounds up."""


@elementwise("numbers")
def floor(input: Tensor, *, out: Out) -> None:
    """Rounds down."""


@elementwise("numbers")
def trunc(input: Tensor, *, out: Out) -> None:
    """Rounds towards zero."""


@elementwise("floats")
def frac(input: Tensor, *, out: Out) -> None:
    """`input - trunc(input)`."""


@operator(
    forms={"": "input", "Decimals": ...}, functors=("Round", "RoundToFraction", "RoundToMultiple")
)
def round(input: Tensor, decimals: int = 0, *, out: Out) -> None:
    """Rounds to the nearest multiple of `10 ** -decimals`, and ties to even.

    Integers take only `decimals` of 0.
    """


alias(abs, "absolute")
alias(neg, "negative")
alias(sign, "sgn")
alias(trunc, "fix")
alias(round, "special_round")
