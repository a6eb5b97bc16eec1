"""Collectives with one rank. tests/python/processes/ has the tests with several."""

import numpy as np

from arrays import ALL_DTYPES, FLOATS

from ..case import Case, random

CASES = [
    Case("all_reduce", "sum", (*FLOATS, np.int32, np.int64), input=random(3, 37)),
    Case("all_reduce", "max", input=random(5), reduction="max"),
    Case("all_gather", "last", ALL_DTYPES, input=random(2, 3, 19), dim=-1),
    Case("broadcast", "first", ALL_DTYPES, input=random(3, 37), root=0),
]

FORMS = [
    "all_reduce input reduction out",
    "all_gather input dim out",
    "broadcast input root out",
]

REFUSALS = [
    ("all_reduce-sum", {"reduction": "mean"}, "reduction is 'mean'"),
    ("all_reduce-sum", {"input": random(3, 37, dtype=np.int8)}, "input has dtype int8"),
    ("all_gather-last", {"input": random()}, "input has .*rank"),
    ("broadcast-first", {"root": 1}, "root is 1, but the ranks are 0 to 0"),
]
