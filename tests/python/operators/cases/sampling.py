"""The cases of gather and of sampling from a seed, with their refusals and faults."""

import numpy as np

from arrays import ALL_DTYPES, FLOATS, name_of

from .case import Case, indices, listed, random, small_nonzero

SEEDED = "top_k_top_p_sampling_from_logits"

GATHERS = [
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


def seeded(label, tokens=37, top_k=(5, 0, 20), top_p=(1, 0.7, 0.8), **changes):
    arguments = {
        "logits": random(len(top_k), tokens, scale=2),
        "top_k": listed(top_k, np.int32),
        "top_p": listed(top_p, np.float32),
        "seed": 1234,
    }
    return Case(SEEDED, label, **arguments | changes)


SEEDED_DRAWS = [
    seeded(""),
    seeded("offset", seed=-5, offset=2**63 - 1, deterministic=False, check_nan=True),
    seeded("no-filters", top_k=(-1, 38, 0), top_p=(0, 1, 2)),
    seeded("joint", 300, (2, 40, 200, 0), (0.99, 0.7, 0.333, 0.5), filter_apply_order="joint"),
    seeded(
        "joint-ties",
        top_k=(7, 0, 90),
        top_p=(1, 0.61, 0.77),
        logits=small_nonzero(3, 150),
        filter_apply_order="joint",
    ),
    seeded("indices", logits=random(2, 37), indices=listed([1, 0, 1], np.int32)),
    seeded("int64", logits=random(9, 37), indices=indices(3, below=9)).but(
        top_k=listed([2**32 + 1, 1, 3], np.int64)
    ),
    *[
        seeded(f"{name_of(dtype)}-top-p").but(top_p=listed([0.1, 0.2, 0.3], dtype))
        for dtype in FLOATS[1:]
    ],
    seeded("no-rows", top_k=(), top_p=()),
]

SELECTION_REFUSALS = [
    ("gather", {"index": random(5, 3)}, "index .*float32"),
    ("gather", {"index": indices(5, below=7)}, "index .*rank 2"),
    ("gather", {"input": random(7, 2)}, "index .*5, 3.* axis 1"),
    (SEEDED, {"logits": random(3, 0)}, "logits .*3, 0"),
    (SEEDED, {"top_k": random(3)}, "top_k .*float32"),
    (SEEDED, {"top_p": indices(3, below=2)}, "top_p .*int64"),
    (SEEDED, {"top_p": random(2)}, "top_p .*2"),
    (SEEDED, {"indices": random(3)}, "indices .*float32"),
    (SEEDED, {"indices": indices(3, 1, below=3)}, "indices .*rank"),
    (SEEDED, {"indices": indices(4, below=3)}, "top_k .*4"),
    (SEEDED, {"filter_apply_order": "top_p_first"}, "filter_apply_order .*top_p_first"),
    (SEEDED, {"offset": -1}, "offset .*-1"),
]

SELECTION_FAULTS = [
    *[
        ("gather", "index", listed([[0, 1, 2]] * 4 + [[3, 4, bad]], np.int64), bad)
        for bad in (7, -1, 2**32)
    ],
    ("gather-rank0", "index", listed(1, np.int64), 1),
    *[(f"{SEEDED}-indices", "indices", listed([0, 1, bad], np.int32), bad) for bad in (2, -1)],
]
