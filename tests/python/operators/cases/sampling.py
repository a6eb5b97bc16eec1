"""Token sampling."""

import numpy as np

from arrays import FLOATS, name_of

from ..case import Case, indices, listed, random, random_float64, random_int32, small_nonzero

SEEDED = "top_k_top_p_sampling_from_logits"


def sampling(
    label, tokens=37, temperature=(1, 0.5, 3), top_k=(0, 0, 0), top_p=(1, 1, 1), **changes
):
    arguments = {
        "logits": random(len(temperature), tokens, scale=2),
        "temperature": listed(temperature, np.float32),
        "top_k": listed(top_k, np.int32),
        "top_p": listed(top_p, np.float32),
        "state": random(len(temperature), 2, dtype=np.int64),
    }
    return Case("sample", label, **arguments | changes)


def seeded(label, tokens=37, top_k=(5, 0, 20), top_p=(1, 0.7, 0.8), **changes):
    arguments = {
        "logits": random(len(top_k), tokens, scale=2),
        "top_k": listed(top_k, np.int32),
        "top_p": listed(top_p, np.float32),
        "seed": 1234,
    }
    return Case(SEEDED, label, **arguments | changes)


CASES = [
    sampling(""),
    sampling("top-k", top_k=(5, 1, 36)),
    sampling("top-p", top_p=(0.9, 0.01, 0.55)),
    sampling("both", 300, top_k=(2, 40, 200), top_p=(0.9, 0.7, 0.333)),
    sampling("no-filters", top_k=(-1, 37, 2**31 - 1), top_p=(0, -1, np.nan)),
    sampling("greedy", temperature=(0, -1, np.nan), top_k=(5, 0, 0)),
    sampling("ties", logits=small_nonzero(3, 150), top_k=(7, 0, 90), top_p=(1, 0.61, 0.77)),
    sampling("one-token", 1, top_p=(1, 0.5, 0.5)),
    sampling("uint64-state", state=random(3, 2, dtype=np.uint64)).but(
        top_k=listed([0, 2**32 + 1, 3], np.int64)
    ),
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

FORMS = [
    "sample logits temperature top_k top_p state out",
    "top_k_top_p_sampling_from_logits logits top_k top_p indices filter_apply_order deterministic"
    " check_nan seed offset out",
]

REFUSALS = [
    (SEEDED, {"logits": random(3, 0)}, "logits .*3, 0"),
    (SEEDED, {"top_k": random(3)}, "top_k .*float32"),
    (SEEDED, {"top_p": indices(3, below=2)}, "top_p .*int64"),
    (SEEDED, {"top_p": random(2)}, "top_p .*2"),
    (SEEDED, {"indices": random(3)}, "indices .*float32"),
    (SEEDED, {"indices": indices(3, 1, below=3)}, "indices .*rank"),
    (SEEDED, {"indices": indices(4, below=3)}, "top_k .*4"),
    (SEEDED, {"filter_apply_order": "top_p_first"}, "filter_apply_order .*top_p_first"),
    (SEEDED, {"offset": -1}, "offset .*-1"),
    ("sample", {"logits": random(37)}, "logits .*37"),
    ("sample", {"logits": random(3, 0)}, "logits .*3, 0"),
    ("sample", {"logits": random_float64(3, 37)}, "logits .*float64"),
    ("sample", {"temperature": random_float64(3)}, "temperature .*float64"),
    ("sample", {"top_k": random(3)}, "top_k .*float32"),
    ("sample", {"top_p": random(2)}, "top_p .*2"),
    ("sample", {"state": random_int32(3, 2)}, "state .*int32"),
    ("sample", {"state": indices(3, 1, below=9)}, "state .*3, 1"),
]
