"""Each operator with a descriptor: its dtypes, its meaning in NumPy, and inputs that suit it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from arrays import FLOATS, bfloat16, is_float

F16_F32 = (np.float16, np.float32)
WIDE = (*FLOATS, np.int32, np.int64)
BITS = (np.int32, np.int64, np.uint8)


def uniform(low, high):
    return lambda random, shape, dtype: random.uniform(low, high, shape)


def among(*values):
    return lambda random, shape, dtype: random.choice(values, shape)


def any_bits(random, shape, dtype):
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def shift_counts(random, shape, dtype):
    return random.integers(0, np.iinfo(dtype).bits, shape)


REAL = uniform(-9, 9)
POSITIVE = uniform(0.1, 9)
UNIT = uniform(-0.98, 0.98)
DIVISORS = among(-7, -2.5, -1, 1.25, 3, 4)
TIES = among(-2.5, -1.5, -0.7, -0.5, 0, 0.3, 0.5, 1.5, 2, 2.5)
SPECIAL = among(-np.inf, -2, -0.0, 0, 0.5, 1, np.inf, np.nan)


@dataclass(frozen=True)
class Case:
    reference: Callable
    inputs: tuple[Callable, ...]
    dtypes: tuple[type, ...] = F16_F32
    result_dtype: type | None = None

    def draw(self, random, shape, dtype):
        return [np.asarray(draw(random, shape, dtype)).astype(dtype) for draw in self.inputs]

    def expected(self, arrays):
        """In float64 for floats."""
        wide = [array.astype(np.float64) if is_float(array.dtype) else array for array in arrays]
        return np.asarray(self.reference(*wide))


def _alike(names, *inputs, dtypes=F16_F32, **renamed):
    """NumPy's function of the same name in lower case, unless another is given."""
    references = {name: getattr(np, name.lower()) for name in names.split()} | renamed
    return {name: Case(reference, inputs, dtypes) for name, reference in references.items()}


def _hardswish(x):
    return x * np.clip(x + 3, 0, 6) / 6


CASES = {
    "Add": Case(np.add, (REAL, REAL), WIDE),
    **_alike("", REAL, REAL, dtypes=FLOATS, Sub=np.subtract, Mul=np.multiply),
    **_alike("Remainder", REAL, DIVISORS, Div=np.divide, Mod=np.fmod),
    "Fmod": Case(np.fmod, (REAL, DIVISORS), FLOATS),
    "FloorDivide": Case(np.floor_divide, (REAL, DIVISORS), WIDE),
    "Pow": Case(np.power, (POSITIVE, uniform(-3, 3))),
    **_alike("Hypot", REAL, REAL, Atan2=np.arctan2),
    **_alike("Fmax Fmin", SPECIAL, SPECIAL, Max=np.fmax, Min=np.fmin),
    "CopySign": Case(np.copysign, (REAL, among(-3, -0.0, 0, 2))),
    **_alike(
        "",
        SPECIAL,
        SPECIAL,
        Gt=np.greater,
        Lt=np.less,
        Ge=np.greater_equal,
        Le=np.less_equal,
        Eq=np.equal,
        Ne=np.not_equal,
        LogicalAnd=np.logical_and,
        LogicalOr=np.logical_or,
        LogicalXor=np.logical_xor,
    ),
    "Equal": Case(np.equal, (TIES, TIES), WIDE, np.bool_),
    "BitwiseAnd": Case(np.bitwise_and, (any_bits, any_bits), BITS),
    "BitwiseOr": Case(np.bitwise_or, (any_bits, any_bits), BITS),
    "BitwiseXor": Case(np.bitwise_xor, (any_bits, any_bits), BITS),
    "BitwiseLeftShift": Case(np.left_shift, (any_bits, shift_counts), BITS),
    "BitwiseRightShift": Case(np.right_shift, (any_bits, shift_counts), BITS),
    **_alike("Abs Cos Tan Sinh Cosh Atan Asinh Exp Exp2", REAL, dtypes=FLOATS, Neg=np.negative),
    **_alike("Sign Ceil Floor Round", TIES, dtypes=FLOATS),
    **_alike("Sqrt Reciprocal Log Log2 Log10", POSITIVE, dtypes=FLOATS),
    **_alike("Asin Acos Atanh", UNIT, dtypes=FLOATS),
    "Acosh": Case(np.acosh, (uniform(1, 9),), FLOATS),
    "Erf": Case(np.vectorize(math.erf, otypes=[float]), (uniform(-3, 3),), FLOATS),
    **_alike("", REAL, dtypes=FLOATS, Hardswish=_hardswish, HardSwish=_hardswish),
    **_alike("Sin Square", REAL),
    "Sinc": Case(lambda x: np.sinc(x / np.pi), (TIES,)),
    **_alike("Log1p", POSITIVE, Rsqrt=lambda x: x**-0.5),
    **_alike("IsNan IsInf IsFinite", SPECIAL),
}

# Relative, before a result is rounded to its dtype. 16-bit floats are computed in float32.
TOLERANCES = {np.float64: 1e-14, np.float32: 5e-7, np.float16: 5e-7, bfloat16: 5e-7}
