"""Elementary functions."""

from generator.schema import Out, Tensor, alias, elementwise


@elementwise("all", "float")
def sqrt(input: Tensor, *, out: Out) -> None:
    """The square root."""


@elementwise("all", "float")
def rsqrt(input: Tensor, *, out: Out) -> None:
    """`1 / sqrt(input)`."""


@elementwise("all", "float")
def exp(input: Tensor, *, out: Out) -> None:
    """`e ** input`."""


@elementwise("all", "float")
def exp2(input: Tensor, *, out: Out) -> None:
    """`2 ** input`."""


@elementwise("all", "float")
def expm1(input: Tensor, *, out: Out) -> None:
    """`exp(input) - 1`, accurate near 0."""


@elementwise("all", "float")
def log(input: Tensor, *, out: Out) -> None:
    """The natural logarithm."""


@elementwise("all", "float")
def log2(input: Tensor, *, out: Out) -> None:
    """The logarithm to base 2."""


@elementwise("all", "float")
def log10(input: Tensor, *, out: Out) -> None:
    """The logarithm to base 10."""


@elementwise("all", "float")
def log1p(input: Tensor, *, out: Out) -> None:
    """`log(1 + input)`, accurate near 0."""


@elementwise("all", "float")
def sin(input: Tensor, *, out: Out) -> None:
    """The sine."""


@elementwise("all", "float")
def cos(input: Tensor, *, out: Out) -> None:
    """The cosine."""


@elementwise("all", "float")
def tan(input: Tensor, *, out: Out) -> None:
    """The tangent."""


@elementwise("all", "float")
def asin(input: Tensor, *, out: Out) -> None:
    """The inverse sine."""


@elementwise("all", "float")
def acos(input: Tensor, *, out: Out) -> None:
    """The inverse cosine."""


@elementwise("all", "float")
def atan(input: Tensor, *, out: Out) -> None:
    """The inverse tangent."""


@elementwise("all", "float")
def sinh(input: Tensor, *, out: Out) -> None:
    """The hyperbolic sine."""


@elementwise("all", "float")
def cosh(input: Tensor, *, out: Out) -> None:
    """The hyperbolic cosine."""


@elementwise("all", "float")
def tanh(input: Tensor, *, out: Out) -> None:
    """The hyperbolic tangent."""


@elementwise("all", "float")
def asinh(input: Tensor, *, out: Out) -> None:
    """The inverse hyperbolic sine."""


@elementwise("all", "float")
def acosh(input: Tensor, *, out: Out) -> None:
    """The inverse hyperbolic cosine."""


@elementwise("all", "float")
def atanh(input: Tensor, *, out: Out) -> None:
    """The inverse hyperbolic tangent."""


@elementwise("all", "float")
def sinc(input: Tensor, *, out: Out) -> None:
    """`sin(pi * input) / (pi * input)`, and 1 at 0."""


@elementwise("all", "float")
def spherical_bessel_j0(input: Tensor, *, out: Out) -> None:
    """`sin(input) / input`, and 1 at 0."""


@elementwise("all", "float")
def erf(input: Tensor, *, out: Out) -> None:
    """The error function."""


@elementwise("all", "float")
def erfc(input: Tensor, *, out: Out) -> None:
    """`1 - erf(input)`, accurate in the tail."""


@elementwise("all", "float")
def erfinv(input: Tensor, *, out: Out) -> None:
    """The inverse error function."""


@elementwise("all", "float")
def deg2rad(input: Tensor, *, out: Out) -> None:
    """Degrees to radians."""


@elementwise("all", "float")
def rad2deg(input: Tensor, *, out: Out) -> None:
    """Radians to degrees."""


@elementwise("all", "float")
def atan2(input: Tensor, other: Tensor, *, out: Out) -> None:
    """The angle of the point (`other`, `input`)."""


@elementwise("floats")
def hypot(input: Tensor, other: Tensor, *, out: Out) -> None:
    """`sqrt(input ** 2 + other ** 2)`, without overflow on the way."""


alias(asin, "arcsin")
alias(acos, "arccos")
alias(atan, "arctan")
alias(asinh, "arcsinh")
alias(acosh, "arccosh")
alias(atanh, "arctanh")
