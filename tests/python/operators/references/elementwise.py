"""Elementwise operators."""

import math
import operator
import statistics

import numpy as np

from arrays import is_float

from ..expected import map_exact, output, wide, working_epsilon, wrapped

ALIASES = {"absolute": "abs", "negative": "neg", "sgn": "sign", "fix": "trunc"}
ALIASES |= {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
ALIASES |= {"special_round": "round"}


def add(input, other, alpha=1):
    if not is_float(input.dtype):
        return wrapped(lambda a, b: a + int(alpha) * b, input.dtype, input, other)
    a, b = wide(input), alpha * wide(other)
    return output(a + b, input.dtype, 2 * working_epsilon(input.dtype) * (np.abs(a) + np.abs(b)))


def sub(input, other, alpha=1):
    return add(input, other, -alpha)


def mul(input, other):
    if not is_float(input.dtype):
        return wrapped(lambda a, b: a * b, input.dtype, input, other)
    product = wide(input) * wide(other)
    return output(product, input.dtype, working_epsilon(input.dtype) * np.abs(product))


def _truncated_quotient(a, b):
    return operator.abs(a) // operator.abs(b) * (1 if (a < 0) == (b < 0) else -1)


def div(input, other, rounding_mode=None):
    if rounding_mode is None:
        dtype = input.dtype if is_float(input.dtype) else np.float32
        quotient = wide(input) / wide(other)
        return output(quotient, dtype, 1.5 * working_epsilon(dtype) * np.abs(quotient))
    floors = rounding_mode == "floor"
    if is_float(input.dtype):
        a, b = wide(input), wide(other)
        return output(a // b if floors else np.trunc(a / b), input.dtype, 0)
    return wrapped(int.__floordiv__ if floors else _truncated_quotient, input.dtype, input, other)


def relu(input):
    return output(np.where(input < 0, np.zeros_like(input), input), input.dtype)


def _gated(input, gate, exponent=0):
    """`x * gate(x)`. The gate may underflow, and it magnifies the rounding of its `exponent`."""
    x = wide(input)
    values = x * gate
    limits = np.finfo(np.float64 if input.dtype == np.float64 else np.float32)
    slack = (4 + 2 * exponent) * float(limits.eps) * np.abs(values)
    return output(values, input.dtype, slack + np.abs(x) * float(limits.smallest_normal))


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def silu(input):
    return _gated(input, _sigmoid(wide(input)))


def tanh(input):
    values = np.tanh(wide(input))
    return output(values, input.dtype, 3 * working_epsilon(input.dtype) * np.abs(values))


def gelu(input, approximate="none"):
    x = wide(input)
    if approximate == "none":
        gate = wide(map_exact(math.erfc, -x / math.sqrt(2))) / 2
        return _gated(input, gate, np.minimum(x, 0) ** 2)
    doubled = 2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
    return _gated(input, _sigmoid(doubled), np.maximum(-doubled, 0))


def silu_and_mul(input):
    first, second = np.split(input, 2, axis=-1)
    values, dtype, slack = silu(first)["out"]
    return output(values * wide(second), dtype, slack * np.abs(wide(second)))


def _comparison(relation):
    def reference(input, other):
        # A number stands for the nearest value of the tensor's dtype.
        pair = [input, np.asarray(other).astype(input.dtype)]
        return output(relation(*(map(wide, pair) if is_float(input.dtype) else pair)), np.bool_)

    return reference


eq = _comparison(np.equal)
ne = _comparison(np.not_equal)
lt = _comparison(np.less)
le = _comparison(np.less_equal)
gt = _comparison(np.greater)
ge = _comparison(np.greater_equal)


def where(condition, input, other):
    return output(np.where(condition, input, np.asarray(other).astype(input.dtype)), input.dtype)


def _near(values, input, epsilons=4):
    dtype = input.dtype if is_float(input.dtype) else np.dtype(np.float32)
    limits = np.finfo(np.float64 if dtype == np.float64 else np.float32)
    slack = epsilons * working_epsilon(dtype) * np.abs(values) + float(limits.smallest_subnormal)
    return output(values, dtype, slack)


def _curve(function, epsilons=4):
    return lambda input: _near(function(wide(input)), input, epsilons)


def _exact(of_floats, of_integers=int):
    def reference(input):
        if is_float(input.dtype):
            return output(of_floats(wide(input)), input.dtype)
        return wrapped(of_integers, input.dtype, input)

    return reference


def _in_python(function):
    return lambda x: wide(map_exact(function, x))


def _erfinv(y):
    if not math.fabs(y) < 1:
        return y * math.inf if math.fabs(y) == 1 else math.nan
    x = math.copysign(statistics.NormalDist().inv_cdf((1 - math.fabs(y)) / 2), y) / math.sqrt(2)
    # Near 0, the subtraction above has lost digits, which a step of Newton's restores.
    return x - (math.erf(x) - y) * math.sqrt(math.pi) / 2 * math.exp(x * x) * (math.fabs(y) < 0.5)


def _sinc(x):
    whole = np.rint(x)
    sine = np.sin(np.pi * (x - whole)) * (1 - 2 * (whole % 2))
    return np.where(np.abs(x) < 1e-9, 1, sine / np.pi / x)


def _hardsigmoid(x):
    return np.clip(x + 3, 0, 6) / 6


_CURVES = {
    **{name: getattr(np, name) for name in ("sqrt", "reciprocal", "deg2rad", "rad2deg")},
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log2", "log10")},
    **{name: getattr(np, name) for name in ("log1p", "sin", "cos", "tan", "sinh", "cosh")},
    **{name: getattr(np, name) for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": _in_python(math.erf),
    "erfc": _in_python(math.erfc),
    "erfinv": _in_python(_erfinv),
    "sinc": _sinc,
    "spherical_bessel_j0": lambda x: np.where(x == 0, 1, np.sin(x) / x),
    "log_sigmoid": lambda x: -np.logaddexp(0, -x),
    "hardsigmoid": _hardsigmoid,
    "hardswish": lambda x: x * _hardsigmoid(x),
}
CURVES = (*_CURVES, "sigmoid")
globals().update({name: _curve(function) for name, function in _CURVES.items()})


def sigmoid(input):
    values, dtype, slack = _near(np.exp(-np.logaddexp(0, -wide(input))), input, 8)["out"]
    # What would be subnormal may be 0.
    limits = np.finfo(np.float64 if dtype == np.float64 else np.float32)
    return output(values, dtype, slack + float(limits.smallest_normal))


def swiglu(input, gate):
    values, dtype, slack = silu(gate)["out"]
    return output(values * wide(input), dtype, slack * np.abs(wide(input)))


neg = _exact(np.negative, operator.neg)
abs = _exact(np.abs, operator.abs)
sign = _exact(lambda x: (x > 0) * 1.0 - (x < 0), lambda x: (x > 0) - (x < 0))
ceil = _exact(np.ceil)
floor = _exact(np.floor)
trunc = _exact(np.trunc)
frac = _exact(lambda x: x - np.trunc(x))


def round(input, decimals=0):
    if decimals == 0:
        return _exact(np.rint)(input)
    return _near(np.round(wide(input), decimals), input, 1)


def square(input):
    return pow(input, 2)


def _integer_power(base, exponent):
    if exponent >= 0:
        return base.__pow__(exponent, 2**64)
    return base ** (exponent % 2) if base in (1, -1) else 0


def pow(input, exponent):
    if is_float(input.dtype):
        return _near(np.power(wide(input), wide(exponent)), input)
    return wrapped(_integer_power, input.dtype, input, exponent)


def fmod(input, other):
    if is_float(input.dtype):
        return output(np.fmod(wide(input), wide(other)), input.dtype)
    return wrapped(
        lambda a, b: a.__abs__() % b.__abs__() * (-1 if a < 0 else 1), input.dtype, input, other
    )


def remainder(input, other):
    if is_float(input.dtype):
        return _near(np.remainder(wide(input), wide(other)), input, 0.5)
    return wrapped(operator.mod, input.dtype, input, other)


def copysign(input, other):
    return output(np.copysign(wide(input), wide(other)), input.dtype)


def atan2(input, other):
    return _near(np.arctan2(wide(input), wide(other)), input)


def hypot(input, other):
    return _near(np.hypot(wide(input), wide(other)), input)


def _choice(function):
    def reference(input, other):
        if not is_float(input.dtype):
            return output(function(input, other), input.dtype)
        # Either zero may be the larger.
        return output(function(wide(input), wide(other)), input.dtype, 0)

    return reference


maximum, minimum, fmax, fmin = map(_choice, (np.maximum, np.minimum, np.fmax, np.fmin))


def clamp(input, min=None, max=None):
    for choose, bound in ((maximum, min), (minimum, max)):
        if bound is not None:
            result = choose(input, np.asarray(bound).astype(input.dtype))
            input = np.asarray(result["out"].values).astype(input.dtype)
    return result


def masked_fill(input, mask, value):
    return where(mask == 0, input, value)


def _test(function):
    return lambda input, out_dtype=np.bool_: output(function(wide(input)), out_dtype)


isnan, isinf, isfinite, logical_not = map(_test, (np.isnan, np.isinf, np.isfinite, np.logical_not))


def _connective(function):
    return lambda input, other, out_dtype=np.bool_: output(
        function(wide(input), wide(other)), out_dtype
    )


logical_and, logical_or, logical_xor = map(
    _connective, (np.logical_and, np.logical_or, np.logical_xor)
)


def _bitwise(function):
    return lambda input, other: wrapped(function, input.dtype, input, other)


bitwise_and, bitwise_or, bitwise_xor = map(_bitwise, (operator.and_, operator.or_, operator.xor))
bitwise_left_shift = _bitwise(lambda a, count: a << (count if 0 <= count < 64 else 64))
bitwise_right_shift = _bitwise(lambda a, count: a >> (count if 0 <= count < 64 else 64))

globals().update({alias: globals()[name] for alias, name in ALIASES.items()})
