"""`group_norm`."""

import numpy as np

from ..case import FLOAT32, Case, random

AFFINE = {"weight": random(6), "bias": random(6)}

CASES = [
    Case("group_norm", input=random(2, 6, 5, 7), num_groups=3, **AFFINE),
    Case("group_norm", "one-group", input=random(2, 3, 19), num_groups=1, eps=0.1),
    Case("group_norm", "instances", input=random(2, 6, 2, 3, 4), num_groups=6, bias=random(6)),
    Case("group_norm", "no-pixels", input=random(3, 6), num_groups=2, **AFFINE),
    Case("group_norm", "long", input=random(1, 2, 1100), num_groups=1),
    Case("group_norm", "far-from-zero", FLOAT32, input=random(2, 4, 33, mean=1e3), num_groups=2),
    Case(
        "group_norm",
        "mixed",
        input=random(2, 6, 9),
        num_groups=2,
        weight=random(6, dtype=np.float32),
    ),
    Case("group_norm", "no-images", input=random(0, 6, 5), num_groups=2),
]

FORMS = ["group_norm input num_groups weight bias eps out"]

REFUSALS = [
    ("group_norm", {"input": random(6)}, "input .*rank"),
    ("group_norm", {"input": random(2, 6, 5, 7, dtype=np.float64)}, "input .*float64"),
    *[("group_norm", {"num_groups": count}, f"num_groups is {count}") for count in (0, -3, 4)],
    ("group_norm", {"weight": random(3)}, "weight .*3"),
    ("group_norm", {"bias": random(6, 1)}, "bias .*6, 1"),
    ("group_norm", {"eps": -1.0}, "eps .*-1"),
]
