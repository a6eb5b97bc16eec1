"""The scatters. Most of these indices have duplicates."""

import numpy as np

from arrays import ALL_DTYPES, FLOATS, NARROW_FLOATS, NUMBERS

from ..case import Case, indices, listed, random


def elements(operator, label, dtypes=NARROW_FLOATS, input=(7, 3), index=(5, 3), dim=0, **rest):
    below = input[dim] if input else 1
    plain = {"input": random(*input), "index": indices(*index, below=below), "src": random(*index)}
    return Case(operator, label, dtypes, dim=dim, **plain | rest)


def slices(operator, label, dtypes=NARROW_FLOATS, input=(7, 19), count=5, dim=0, **rest):
    source = list(input)
    source[dim] = count
    index = indices(count, below=max(input[dim], 1))
    plain = {"input": random(*input), "index": index, "source": random(*source)}
    return Case(operator, label, dtypes, dim=dim, **plain | rest)


CASES = [
    elements("scatter", "", ALL_DTYPES),
    elements("scatter", "last", input=(3, 7), index=(3, 70), dim=-1),
    elements("scatter", "number", ALL_DTYPES, src=1),
    elements("scatter", "infinity", FLOATS, index=(7, 2), src=-np.inf),
    elements("scatter", "shorter-index", input=(3, 7, 5), dim=1).but(
        index=indices(2, 9, 4, below=7, dtype=np.int32), src=random(3, 11, 4)
    ),
    elements("scatter", "one-term", index=(1, 3)),
    elements("scatter", "rank0", input=(), index=()),
    elements("scatter", "rank0-index", input=(7,), index=()),
    elements("scatter", "no-terms", index=(0, 3)),
    elements("scatter_add", "", ALL_DTYPES, index=(19, 3)),
    elements("scatter_add", "vector", input=(5,), index=(133,)),
    *[
        elements("scatter_reduce", reduce, ALL_DTYPES, index=(9, 3), reduce=reduce)
        for reduce in ("sum", "prod", "amax", "amin")
    ],
    *[
        elements("scatter_reduce", f"{reduce}-alone", ALL_DTYPES, (3, 7), (3, 9), 1).but(
            reduce=reduce, include_self=False
        )
        for reduce in ("sum", "prod", "amax", "amin")
    ],
    elements("scatter_reduce", "nan", FLOATS, (2,), (6,), reduce="amax").but(
        src=listed([1, np.nan, 2, -np.inf, 3, 0])
    ),
    slices("index_copy", "", ALL_DTYPES),
    slices("index_copy", "last", input=(3, 7), count=40, dim=-1),
    slices("index_copy", "middle", input=(2, 7, 3), dim=1).but(
        index=indices(5, below=7, dtype=np.int32)
    ),
    slices("index_copy", "rank0-index", count=1).but(index=indices(below=7)),
    slices("index_copy", "no-terms", count=0),
    slices("index_add", "", NUMBERS, count=11),
    slices("index_add", "alpha", NUMBERS, (2, 4, 3), 9, 1, alpha=2),
]

FORMS = [
    "scatter input index src dim out",
    "scatter_add input index src dim out",
    "scatter_reduce input index src dim reduce include_self out",
    "index_copy input index source dim out",
    "index_add input index source dim alpha out",
]

REFUSALS = [
    ("scatter", {"index": random(5, 3)}, "index .*float32"),
    ("scatter", {"index": indices(5, below=7)}, "index .*rank 2"),
    ("scatter", {"input": random(7, 2)}, "index .*5, 3.* input's .* axis 1"),
    ("scatter", {"src": random(4, 3)}, "index .*5, 3.* src's .* axis 0"),
    ("scatter", {"input": random(7, 3, dtype=np.int8), "src": 300}, "src .*300"),
    ("scatter_add", {"src": random(19, 3, dtype=np.float64)}, "src .*float64"),
    ("scatter_reduce-sum", {"reduce": "mean"}, "reduce .*mean"),
    ("index_copy", {"source": random(4, 19)}, "source .*4, 19"),
    ("index_copy", {"index": indices(5, 1, below=7)}, "index .*5, 1"),
    ("index_copy", {"input": random()}, "input .*rank"),
    ("index_add", {"input": random(7, 19, dtype=np.bool_)}, "input .*bool"),
    ("index_add", {"input": random(7, 19, dtype=np.int32), "alpha": 0.5}, "alpha .*0.5"),
]
