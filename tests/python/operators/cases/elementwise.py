"""Elementwise operators."""

import numpy as np

from arrays import ALL_DTYPES, FLOATS, INTEGERS, NUMBERS

from ..case import FLOAT32, Case, listed, random, random_float64, random_int32, small_nonzero
from ..references.elementwise import ALIASES, CURVES

BITS = (*INTEGERS, np.bool_)
SPECIALS = [np.nan, -np.inf, -0.0, 0.0, 1.0, -2.5, np.inf]

ONLY_FLOATS = ("log_sigmoid", "hardsigmoid", "hardswish", "frac")
KEEP_INTEGERS = ("square", "neg", "abs", "sign", "ceil", "floor", "trunc", "round")
TESTS = ("isnan", "isinf", "isfinite", "logical_not")
CHOICES = ("maximum", "minimum", "fmax", "fmin")
CONNECTIVES = ("logical_and", "logical_or", "logical_xor")
BITWISE = ("bitwise_and", "bitwise_or", "bitwise_xor")
SHIFTS = ("bitwise_left_shift", "bitwise_right_shift")
REMAINDERS = ("fmod", "remainder")
OF_TWO_FLOATS = ("copysign", "atan2", "hypot")

UNARY = (*CURVES, "frac", *KEEP_INTEGERS, *TESTS)
BINARY = (*CHOICES, *CONNECTIVES, *BITWISE, *SHIFTS, *REMAINDERS, *OF_TWO_FLOATS)
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def some_zeros(*shape, dtype=None):
    def recipe(draw):
        values = random(*shape, dtype=dtype)(draw)
        return np.where(draw.random.random(shape) < 0.4, np.zeros_like(values), values)

    return recipe


def flags(*shape):
    return random(*shape, dtype=np.bool_)


def arithmetic(operator, values=random, label="", **options):
    operands = {
        "equal": (values(3, 37), values(3, 37)),
        "broadcast": (values(2, 1, 19), values(3, 1)),
        "rank0": (values(), values()),
        "number": (values(3, 37), 3),
    }
    return [
        Case(operator, label + shapes, NUMBERS, input=input, other=other, **options)
        for shapes, (input, other) in operands.items()
    ]


ARITHMETIC = [
    *arithmetic("add"),
    *arithmetic("sub"),
    *arithmetic("mul"),
    *arithmetic("div", small_nonzero),
    *arithmetic("div", small_nonzero, "trunc-", rounding_mode="trunc"),
    *arithmetic("div", small_nonzero, "floor-", rounding_mode="floor"),
    Case("add", "alpha", FLOATS, input=random(17, 5), other=random(17, 5), alpha=-0.3),
    Case("add", "whole-alpha", NUMBERS, input=random(3, 21), other=random(21), alpha=-3),
    Case("add", "whole-float-alpha", INTEGERS, input=random(21), other=random(21), alpha=2.0),
    Case("add", "fraction", FLOATS, input=random(21), other=0.1, alpha=2.5),
    Case("add", "rank16", FLOAT32, input=random(2, *[1] * 14, 3), other=random(2, 1, 1)),
    Case("sub", "alpha", FLOATS, input=random(17, 5), other=random(17, 5), alpha=0.3),
    Case("sub", "whole-alpha", NUMBERS, input=random(3, 21), other=7, alpha=3),
    Case("sub", "fraction", FLOATS, input=random(21), other=0.1, alpha=2.5),
    Case("mul", "fraction", FLOATS, input=random(21), other=-0.1),
    Case("div", "random", FLOATS, input=random(3, 21), other=random(3, 21, mean=8)),
    Case("div", "fraction", NUMBERS, input=random(21), other=0.7),
    Case(
        "div",
        "wide-floor",
        INTEGERS,
        input=random(37),
        other=small_nonzero(37),
        rounding_mode="floor",
    ),
    Case(
        "div",
        "wide-trunc",
        INTEGERS,
        input=random(37),
        other=small_nonzero(37),
        rounding_mode="trunc",
    ),
]


def comparisons(operator):
    specials = [np.nan, -np.inf, -0.0, 0.0, 1.0, np.inf]
    return [
        Case(operator, "", ALL_DTYPES, input=random(3, 37), other=random(3, 37)),
        Case(operator, "ties", NUMBERS, input=small_nonzero(2, 1, 19), other=small_nonzero(9, 1)),
        Case(operator, "number", NUMBERS, input=listed([2, 3, 4] * 7), other=3),
        Case(operator, "fraction", FLOATS, input=listed([0.09, 0.1, 0.11]), other=0.1),
        Case(operator, "specials", FLOATS, input=listed(np.c_[specials]), other=listed(specials)),
    ]


SELECTION = [
    *[case for operator in COMPARISONS for case in comparisons(operator)],
    Case("eq", "bool", (np.bool_,), input=random(19), other=True),
    Case("le", "rank0", input=random(), other=random()),
    Case(
        "lt",
        "beyond-float64",
        (np.int64, np.uint64),
        input=listed([2**62, 2**62 + 1]),
        other=2**62 + 1,
    ),
    Case("where", "", ALL_DTYPES, condition=flags(3, 37), input=random(3, 37), other=random(3, 37)),
    Case("where", "broadcast", condition=flags(2, 1, 1), input=random(3, 1), other=random(19)),
    Case("where", "number", NUMBERS, condition=flags(19), input=random(3, 19), other=7),
    Case(
        "where",
        "bytes",
        condition=listed([1, 0, 2, 0, 255], np.uint8),
        input=random(),
        other=-np.inf,
    ),
]

ACTIVATIONS = [
    Case("relu", "", NUMBERS, input=random(3, 37)),
    Case("silu", "", FLOATS, input=random(3, 37, scale=4)),
    Case("tanh", "", FLOATS, input=random(3, 37, scale=2)),
    Case("tanh", "rank0", FLOATS, input=random()),
    Case("gelu", "", FLOATS, input=random(3, 37, scale=3)),
    Case("gelu", "tanh", FLOATS, input=random(3, 37, scale=3), approximate="tanh"),
    Case("silu_and_mul", "", FLOATS, input=random(2, 3, 38, scale=3)),
    Case("silu_and_mul", "vector", FLOATS, input=random(2)),
]


def _unary(operator):
    name = ALIASES.get(operator, operator)
    if name in TESTS:
        return Case(operator, "", ALL_DTYPES, input=some_zeros(3, 37))
    if name in KEEP_INTEGERS:
        return Case(operator, "", NUMBERS, input=random(3, 37, scale=3))
    spread = {"acosh": {"mean": 4}, "asin": {"scale": 0.5}, "acos": {"scale": 0.5}}
    spread |= {"hardsigmoid": {"scale": 3}, "hardswish": {"scale": 3}}
    return Case(operator, "", FLOATS, input=random(3, 37, **spread.get(name, {})))


def _pair(operator, dtypes, values=random):
    return Case(operator, "", dtypes, input=values(3, 37), other=values(37))


OTHER_FUNCTIONS = [
    *map(_unary, (*UNARY, *ALIASES)),
    *[_pair(operator, ALL_DTYPES) for operator in CHOICES],
    *[_pair(operator, ALL_DTYPES, some_zeros) for operator in CONNECTIVES],
    *[_pair(operator, BITS) for operator in BITWISE],
    *[_pair(operator, FLOATS) for operator in OF_TWO_FLOATS],
    *[Case(name, "", INTEGERS, input=random(3, 37), other=small_nonzero(37)) for name in SHIFTS],
    *[
        Case(name, "far", INTEGERS, input=random(9, 1), other=listed([0, 7, 8, 31, 32, 63, 64, 99]))
        for name in SHIFTS
    ],
    *[
        Case(name, "", NUMBERS, input=random(3, 37, scale=50), other=small_nonzero(37))
        for name in REMAINDERS
    ],
    *[Case(name, "number", NUMBERS, input=random(21, scale=9), other=3) for name in REMAINDERS],
    Case("sqrt", "promotes", (*INTEGERS, np.bool_), input=random(21)),
    Case("sigmoid", "promotes", INTEGERS, input=small_nonzero(21)),
    Case("atan2", "promotes", INTEGERS, input=random(21), other=random(3, 1)),
    Case("exp", "rank0", FLOATS, input=random()),
    Case("swiglu", "", FLOATS, input=random(3, 37), gate=random(3, 37, scale=3)),
    Case("copysign", "number", FLOATS, input=random(21), other=-0.0),
    Case("bitwise_and", "number", INTEGERS, input=random(21), other=0x55),
    Case("logical_and", "mixed", ALL_DTYPES, input=some_zeros(21), other=some_zeros(21, dtype="f")),
    Case("logical_or", "bytes", out_has={"out_dtype": np.uint8}, input=flags(21), other=flags(21)),
    Case(
        "logical_xor",
        "as-floats",
        (np.float16,),
        {"out_dtype": np.float16},
        input=some_zeros(21),
        other=some_zeros(21),
    ),
    Case("isinf", "bytes", FLOATS, {"out_dtype": np.uint8}, input=listed(SPECIALS)),
    *[
        Case(name, f"decimals{decimals}", FLOATS, input=listed(values), decimals=decimals)
        for name, decimals, values in [
            ("round", 1, [0.25, 0.75, -1.125, 3.0625, 100]),
            ("round", -1, [5, 15, 25, -34, 96]),
            ("special_round", 2, [0.125, 0.375, 1.0078125]),
        ]
    ],
    Case("pow", "", FLOATS, input=random(3, 37, mean=2), exponent=random(37)),
    Case("pow", "whole", NUMBERS, input=small_nonzero(9, 1), exponent=listed([0, 1, 2, 3])),
    Case("pow", "wraps", INTEGERS, input=random(21), exponent=random(21)),
    Case("pow", "ones", (np.int8, np.int64), input=listed([[1], [-1]]), exponent=random(21)),
    *[Case("pow", str(n), NUMBERS, input=random(21), exponent=n) for n in (2, 3, 5)],
    *[Case("pow", str(n), FLOATS, input=random(21), exponent=n) for n in (0.5, -0.5, -1, 1.5)],
    Case("clamp", "", NUMBERS, input=small_nonzero(3, 37), min=3, max=11),
    Case("clamp", "tensors", NUMBERS, input=random(3, 37), min=random(37), max=random(3, 1)),
    Case("clamp", "low", FLOATS, input=random(21), min=-0.1),
    Case("clamp", "high", NUMBERS, input=random(21), max=random(21)),
    Case("clamp", "specials", FLOATS, input=listed(SPECIALS), min=listed(np.c_[SPECIALS]), max=0.5),
    Case("masked_fill", "", ALL_DTYPES, input=random(3, 37), mask=flags(37), value=1),
    Case("masked_fill", "infinity", FLOATS, input=random(21), mask=flags(2, 21), value=-np.inf),
    Case(
        "masked_fill",
        "tensor",
        NUMBERS,
        input=random(21),
        mask=some_zeros(21, dtype=np.uint8),
        value=listed(7, np.float32),
    ),
]

CASES = [*ARITHMETIC, *SELECTION, *ACTIVATIONS, *OTHER_FUNCTIONS]

FORMS = [
    *[f"{operator} input out" for operator in (*UNARY, *ALIASES)],
    *[f"{operator} input other out" for operator in BINARY],
    "round input decimals out",
    "swiglu input gate out",
    "pow input exponent out",
    "clamp input min max out",
    "masked_fill input mask value out",
    "add input other out",
    "add input other alpha out",
    "sub input other alpha out",
    "mul input other out",
    "div input other out",
    "div input other rounding_mode out",
    *[f"{operator} input other out" for operator in COMPARISONS],
    "where condition input other out",
    "relu input out",
    "silu input out",
    "tanh input out",
    "gelu input approximate out",
    "silu_and_mul input out",
]

REFUSALS = [
    *[
        (name, {"input": random_int32(3, 37)}, "input .*int32")
        for name in (*ONLY_FLOATS, "copysign", "hypot")
    ],
    *[(name, {"input": flags(3, 37)}, "input .*bool") for name in (*KEEP_INTEGERS, *SHIFTS)],
    *[(name, {"input": random(3, 37, dtype="f")}, "input .*float32") for name in BITWISE],
    *[(name, {"other": random(36)}, "other .*36") for name in BINARY],
    *[
        (f"{name}-number", {"input": random_int32(3, 37), "other": 0}, "other .*zero")
        for name in REMAINDERS
    ],
    ("maximum", {"other": random_int32(3, 37)}, "other .*int32"),
    ("swiglu", {"gate": random_int32(3, 37)}, "gate .*int32"),
    ("round", {"decimals": 39}, "decimals .*39"),
    ("special_round", {"input": random_int32(3, 37), "decimals": 1}, "input .*int32"),
    ("pow-2", {"input": random_int32(3, 37), "exponent": -1}, "exponent .*-1"),
    ("pow-2", {"input": random_int32(3, 37), "exponent": 0.5}, "exponent .*0.5"),
    ("clamp", {"min": None, "max": None}, "min and max"),
    ("clamp", {"input": random_int32(3, 37), "max": 0.5}, "max .*0.5"),
    ("clamp-tensors", {"max": random(2, 1)}, "max .*2, 1"),
    ("masked_fill", {"mask": random_int32(3, 37)}, "mask .*int32"),
    ("masked_fill", {"value": random(1)}, "value .*rank 0"),
    ("add-equal", {"other": random(3, 36)}, "other .*3, 36"),
    ("add-equal", {"other": random_float64(3, 37)}, "other .*float64"),
    ("add-equal", {"input": random(0, 37), "other": random(0, 36)}, "other .*0, 36"),
    ("add-number", {"input": random(3, 37, dtype=np.bool_)}, "input .*bool"),
    ("add-number", {"input": random_int32(3, 37), "alpha": 0.5}, "alpha .*0.5"),
    ("add-number", {"input": random(3, 37, dtype=np.uint8), "other": 256}, "other .*256"),
    ("sub-number", {"input": random_int32(3, 37), "other": 0.5}, "other .*0.5"),
    ("mul-equal", {"other": random(2, 37)}, "other .*2, 37"),
    ("div-equal", {"rounding_mode": "ceil"}, "rounding_mode .*ceil"),
    ("div-floor-number", {"input": random_int32(3, 37), "other": 0}, "other .*zero"),
    *[(name, {"other": random_float64(3, 37)}, "other .*float64") for name in COMPARISONS],
    ("lt", {"other": random(3, 36)}, "other .*3, 36"),
    ("lt-number", {"input": random_int32(21), "other": 0.5}, "other .*0.5"),
    ("eq-bool", {"other": 2}, "other .*2"),
    ("where", {"condition": random(3, 37)}, "condition .*float32"),
    ("where", {"other": random_float64(3, 37)}, "other .*float64"),
    ("where-broadcast", {"condition": random(18, dtype=np.bool_)}, "condition .*18.* other"),
    ("relu", {"input": random(3, 37, dtype=np.bool_)}, "input .*bool"),
    ("silu", {"input": random_int32(3, 37)}, "input .*int32"),
    ("gelu", {"approximate": "fast"}, "approximate .*fast"),
    ("silu_and_mul", {"input": random(2, 3, 39)}, "input .*39"),
    ("silu_and_mul", {"input": random()}, "input .*rank"),
]

# These take every dtype and shape.
NEVER_REFUSE = {*UNARY, *ALIASES, "tanh"} - {*ONLY_FLOATS, *KEEP_INTEGERS, "special_round"}
