"""`embedding`."""

import numpy as np

from arrays import ALL_DTYPES, FLOATS

from ..case import Case, indices, listed, random

LOOKUP = {"input": indices(2, 5, below=35), "weight": random(35, 19)}

CASES = [
    Case("embedding", "", ALL_DTYPES, **LOOKUP),
    Case("embedding", "int32", input=indices(6, below=4, dtype=np.int32), weight=random(4, 33)),
    Case("embedding", "rank0", input=indices(below=35), weight=random(35, 19)),
    Case("embedding", "widened", FLOATS, {"out_dtype": np.float32}, **LOOKUP),
    Case("embedding", "options", **LOOKUP, padding_idx=-2, scale_grad_by_freq=True, sparse=True),
    *[
        Case(
            "embedding",
            f"max-norm-{power}",
            FLOATS,
            input=listed([3, 0, 3, 17, 5, 3, 8], np.int64),
            weight=random(18, 9),
            max_norm=limit,
            norm_type=power,
        )
        for power, limit in [(1.0, 7.0), (2.0, 2.8), (np.inf, 1.7)]
    ],
]

FORMS = [
    "embedding input weight out",
    "embedding input weight padding_idx scale_grad_by_freq sparse out",
    "embedding input weight padding_idx max_norm norm_type scale_grad_by_freq sparse out",
]

REFUSALS = [
    ("embedding", {"input": random(2, 5)}, "input .*float32"),
    ("embedding", {"weight": random(35)}, "weight .*35"),
    ("embedding", {"padding_idx": -36}, "padding_idx .*-36"),
    ("embedding", {"max_norm": 1.0, "norm_type": 0.0}, "norm_type .*0"),
]
