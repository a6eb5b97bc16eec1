"""The rows of the `operators` workload: one call each, as this library and as PyTorch spell it.

A call is an expression in the names of `operator_case.py`. Its result is its value, or else `out`.
PyTorch is given `out` wherever it takes one.
"""

from typing import NamedTuple


class Row(NamedTuple):
    operator: str
    ours: str
    theirs: str


def _row(operator: str, arguments: str, theirs: str = "") -> Row:
    return Row(
        operator,
        f"ops.{operator}({arguments}, out=out)",
        theirs or f"torch.{operator}({arguments}, out=out)",
    )


def _alike(
    operators: str, arguments: str, label: str = "", module: str = "torch"
) -> dict[str, Row]:
    """For operators that PyTorch has under the same name, with the same arguments."""
    return {
        f"{name} {label}".strip(): _row(name, arguments, f"{module}.{name}({arguments}, out=out)")
        for name in operators.split()
    }


_UNARY = {
    **_alike("abs absolute neg negative sign sgn square reciprocal deg2rad rad2deg", "x"),
    **_alike("ceil floor trunc fix frac round", "x"),
    "round to decimals": _row("round", "thirds, decimals=2"),
    "special_round": _row("special_round", "x", "torch.special.round(x, out=out)"),
    **_alike("spherical_bessel_j0", "x", module="torch.special"),
    **_alike("sqrt rsqrt log log2 log10 log1p acosh arccosh", "above_one"),
    **_alike("exp exp2 expm1 sin cos tan sinc atan arctan erf erfc", "x"),
    **_alike("sinh cosh tanh asinh arcsinh", "x"),
    **_alike("asin arcsin acos arccos atanh arctanh erfinv", "unit"),
}

_ACTIVATIONS = {
    "relu": _row("relu", "x", "torch.clamp_min(x, 0, out=out)"),
    **_alike("sigmoid", "x"),
    **_alike("silu gelu hardsigmoid hardswish log_sigmoid", "x", module="nn"),
    **_alike("gelu", "x, approximate='tanh'", "by tanh", module="nn"),
    "swiglu": _row("swiglu", "x, y", "torch.mul(nn.silu(y, out=out), x, out=out)"),
    "silu_and_mul": _row(
        "silu_and_mul", "x", "torch.mul(nn.silu(x[:, :512], out=out), x[:, 512:], out=out)"
    ),
}

_ARITHMETIC = {
    **_alike("add sub mul div fmod remainder copysign atan2 hypot", "x, y"),
    **_alike("add sub", "x, y, alpha=3", "with alpha"),
    **_alike("add sub mul div", "x, 3.0", "by a scalar"),
    **_alike("div", "x, y, rounding_mode='trunc'", "truncating"),
    **_alike("div", "x, y, rounding_mode='floor'", "flooring"),
    **_alike("pow", "above_one, y"),
    **_alike("pow", "above_one, 1.7", "by a scalar"),
    **_alike("pow", "x, 2.0", "by 2"),
    **_alike("pow", "x, 3.0", "by 3"),
    **_alike("pow", "above_one, 0.5", "by 0.5"),
}

_CHOICES = {
    **_alike("eq ne lt le gt ge", "x, y"),
    **_alike("lt", "x, 0.5", "by a scalar"),
    "isnan": _row("isnan", "x", "torch.isnan(x)"),
    "isinf": _row("isinf", "x", "torch.isinf(x)"),
    "isfinite": _row("isfinite", "x", "torch.isfinite(x)"),
    **_alike("maximum minimum fmax fmin", "x, y"),
    **_alike("bitwise_and bitwise_or bitwise_xor", "integers, counts"),
    **_alike("bitwise_left_shift bitwise_right_shift", "integers, counts"),
    **_alike("logical_and logical_or logical_xor", "p, q"),
    **_alike("logical_not", "p"),
    **_alike("where", "p, x, y"),
    **_alike("clamp", "x, -0.5, 0.5"),
    **_alike("clamp", "x, unit, above_one", "by tensors"),
    "masked_fill": _row("masked_fill", "x, p, 0.5", "torch.where(p, half, x, out=out)"),
}

_MOVES = {
    "copy": _row("copy", "x", "x if out is None else out.copy_(x)"),
    "cast": _row("cast", "integers", "integers.double() if out is None else out.copy_(integers)"),
    "fill": _row("fill", "x, 0.5", "torch.full((1024, 1024), 0.5, out=out)"),
}

_REDUCTIONS = {
    **_alike("sum mean amax amin", "x, [1]", "of rows"),
    **_alike("sum mean amax amin", "x, [0]", "of columns"),
    **_alike("sum mean amax amin", "x, [0, 1]", "of all"),
    **_alike("argmax cumsum", "x, 1", "of rows"),
    **_alike("argmax cumsum", "x, 0", "of columns"),
    **_alike("argmax", "x", "of all"),
}

_NORMALISATIONS = {
    **_alike("softmax log_softmax", "x, 1", "of rows"),
    **_alike("softmax log_softmax", "x, 0", "of columns"),
    "causal_softmax": _row(
        "causal_softmax", "x", "torch.softmax(torch.add(x, causal, out=out), 1, out=out)"
    ),
    "rms_norm": _row("rms_norm", "x, weight, 1e-6", "torch.rms_norm(x, [1024], weight, 1e-6)"),
    "layer_norm": _row(
        "layer_norm", "x, weight, bias, 1e-5", "torch.layer_norm(x, [1024], weight, bias, 1e-5)"
    ),
    "add_rms_norm": _row(
        "add_rms_norm",
        "x, y, weight, 1e-6, residual_out=u",
        "torch.rms_norm(torch.add(x, y, out=u), [1024], weight, 1e-6)",
    ),
    "fused_add_rms_norm": Row(
        "fused_add_rms_norm",
        "ops.fused_add_rms_norm(u, v, weight, 1e-6) or u",
        "torch.rms_norm(v.add_(u), [1024], weight, 1e-6)",
    ),
}

ROWS = _UNARY | _ACTIVATIONS | _ARITHMETIC | _CHOICES | _MOVES | _REDUCTIONS | _NORMALISATIONS
