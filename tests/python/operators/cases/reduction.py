"""`sum`, `mean`, `amax`, `amin`, `argmax` and `cumsum`."""

import numpy as np

from arrays import ALL_DTYPES, FLOATS, INTEGERS, NUMBERS

from ..case import FLOAT32, Case, listed, random, random_int32, small_nonzero
from .ranking import SPECIALS


def sums(operator, dtypes):
    return [
        Case(operator, "all", dtypes, input=random(2, 3, 7)),
        Case(operator, "all-kept", input=random(17, 3), dim=[], keepdim=True),
        Case(operator, "last", dtypes, input=random(3, 37), dim=[-1]),
        Case(operator, "columns", dtypes, input=random(2, 11, 9), dim=1),
        Case(operator, "two-axes", input=random(3, 2, 9, 2), dim=[2, 0], keepdim=True),
        Case(operator, "rank0", input=random(), dim=[0]),
        Case(operator, "widened", ALL_DTYPES, input=random(2, 19), dtype="float64"),
        Case(operator, "narrowed", input=random(2, 19), dim=[1], dtype="bfloat16"),
    ]


def extrema(operator):
    return [
        Case(operator, "all", ALL_DTYPES, input=random(2, 3, 7)),
        Case(operator, "all-kept", input=random(17, 3), dim=[], keepdim=True),
        Case(operator, "last", ALL_DTYPES, input=random(3, 37), dim=[-1]),
        Case(operator, "columns", NUMBERS, input=random(2, 11, 9), dim=[1]),
        Case(operator, "two-axes", input=random(3, 2, 9, 2), dim=[2, 0], keepdim=True),
        Case(operator, "rank0", input=random(), dim=[0]),
        Case(operator, "specials", FLOATS, input=listed(np.diag(SPECIALS * 4) + 1), dim=[1]),
    ]


CASES = [
    Case("argmax", "all", ALL_DTYPES, input=random(2, 3, 7)),
    Case("argmax", "all-kept", input=random(17, 3), keepdim=True),
    Case("argmax", "last", NUMBERS, input=random(3, 37), dim=-1),
    Case("argmax", "middle-kept", input=random(2, 9, 2), dim=1, keepdim=True),
    Case("argmax", "ties", NUMBERS, input=small_nonzero(70, 2), dim=0),
    Case("argmax", "rank0", input=random(), dim=0),
    *sums("sum", ALL_DTYPES),
    *sums("mean", FLOATS),
    Case("sum", "wraps", INTEGERS, input=random(2, 19), dim=[1], dtype="uint8"),
    Case("sum", "truncates", input=random(2, 19, scale=9), dim=[1], dtype="int32"),
    Case("sum", "cancels", FLOAT32, input=listed([2.0**30, 1, -(2.0**30), 0.25])),
    Case("mean", "beyond-float16", (np.float16,), input=listed([60000] * 5)),
    *extrema("amax"),
    *extrema("amin"),
    Case("cumsum", "", ALL_DTYPES, input=random(3, 37), dim=-1),
    Case("cumsum", "middle", NUMBERS, input=random(2, 11, 9), dim=1),
    Case("cumsum", "rank0", input=random(), dim=0),
    Case("cumsum", "widened", ALL_DTYPES, input=random(2, 19), dim=1, dtype="float64"),
    Case("cumsum", "wraps", INTEGERS, input=random(2, 19), dim=1, dtype="uint8"),
    Case("cumsum", "cancels", (np.float32,), input=listed([2.0**30, 1, -(2.0**30), 0.25]), dim=0),
]

FORMS = [
    "amax input dim keepdim out",
    "amin input dim keepdim out",
    "cumsum input dim dtype out",
    "sum input dim keepdim dtype out",
    "mean input dim keepdim dtype out",
    "mean input dtype out",
    "argmax input dim keepdim out",
]

REFUSALS = [
    ("amax-last", {"input": random(3, 0)}, "input .*3, 0.*no maximum"),
    ("amin-last", {"input": random(3, 0)}, "input .*3, 0.*no minimum"),
    ("amin-last", {"dim": [1, -1]}, "dim .*1, -1"),
    ("cumsum", {"dtype": "bool"}, "dtype .*bool"),
    ("sum-last", {"dim": [1, -1]}, "dim .*1, -1"),
    ("sum-last", {"dtype": "bool"}, "dtype .*bool"),
    ("mean-last", {"input": random_int32(3, 37)}, "input .*int32"),
    ("mean-last", {"dtype": "int64"}, "dtype .*int64"),
    ("argmax-last", {"input": random(3, 0)}, "input .*3, 0"),
    ("argmax-all", {"input": random(0, 3)}, "input .*0, 3"),
]
