"""`sort` and `argsort`."""

from arrays import ALL_DTYPES, FLOATS, NUMBERS

from ..case import Case, listed, random, small_nonzero
from .ranking import SPECIALS

# From 33 elements on a GPU merges runs, and from 128 on the CPU sorts by radix.
CASES = [
    Case("sort", "", ALL_DTYPES, input=random(3, 19)),
    Case("sort", "long", ALL_DTYPES, input=random(2, 161), stable=True),
    Case("sort", "descending", NUMBERS, input=random(2, 37, 3), dim=1, descending=True),
    Case("sort", "ties", NUMBERS, input=small_nonzero(2, 150), descending=True),
    Case("sort", "specials", FLOATS, input=listed(SPECIALS)),
    Case("sort", "long-specials", FLOATS, input=listed(SPECIALS * 15), descending=True),
    Case("sort", "rank0", input=random(), dim=0),
    Case("sort", "empty", input=random(2, 0)),
    Case("argsort", "", ALL_DTYPES, input=random(3, 64)),
    Case("argsort", "ties", input=small_nonzero(70, 2), dim=0, descending=True, stable=True),
]

FORMS = [
    "sort input dim descending stable values indices",
    "argsort input dim descending stable out",
]

REFUSALS = [
    ("sort", {"input": random(3, 18)}, "values .*3, 18"),
    ("argsort", {"input": random(64, 3)}, "out .*64, 3"),
]
