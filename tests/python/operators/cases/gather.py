"""`gather` and `index_select`."""

import numpy as np

from arrays import ALL_DTYPES

from ..case import Case, indices, random

CASES = [
    Case("index_select", "", ALL_DTYPES, input=random(7, 19), index=indices(5, below=7)),
    Case(
        "index_select", "last", ALL_DTYPES, input=random(3, 7), index=indices(19, below=7), dim=-1
    ),
    Case(
        "index_select",
        "middle",
        input=random(2, 7, 3),
        index=indices(4, below=7, dtype=np.int32),
        dim=1,
    ),
    Case("index_select", "rank0", input=random(7, 3), index=indices(below=7)),
    Case("index_select", "repeats", input=random(2, 1), index=indices(3, below=1), dim=1),
    Case("gather", "", ALL_DTYPES, input=random(7, 3), index=indices(5, 3, below=7)),
    Case("gather", "last", input=random(3, 7), index=indices(3, 19, below=7), dim=-1),
    Case(
        "gather",
        "shorter-index",
        input=random(3, 7, 5),
        index=indices(2, 9, 4, below=7, dtype=np.int32),
        dim=1,
        sparse_grad=True,
    ),
    Case("gather", "one-slice", input=random(4, 1), index=indices(4, 3, below=1), dim=1),
    Case("gather", "rank0", input=random(), index=indices(below=1)),
    Case("gather", "rank0-input", input=random(), index=indices(3, below=1), dim=-1),
    Case("gather", "rank0-index", input=random(7), index=indices(below=7)),
    Case("gather", "empty", input=random(0, 3), index=indices(0, 3, below=1)),
]

FORMS = [
    "index_select input index dim out",
    "gather input index dim sparse_grad out",
]

REFUSALS = [
    ("gather", {"index": random(5, 3)}, "index .*float32"),
    ("gather", {"index": indices(5, below=7)}, "index .*rank 2"),
    ("gather", {"input": random(7, 2)}, "index .*5, 3.* axis 1"),
    ("index_select", {"index": random(5)}, "index .*float32"),
    ("index_select", {"index": indices(5, 1, below=7)}, "index .*5, 1"),
    ("index_select", {"input": random()}, "input .*rank"),
]
