"""`grouped_linear`."""

import numpy as np

from arrays import bfloat16

from ..case import Case, indices, listed, random, random_float64


def grouped(label, input, weight, indices):
    return Case("grouped_linear", label, input=input, weight=weight, indices=indices)


CASES = [
    grouped("", random(3, 21), random(4, 35, 21), indices(3, below=4)),
    grouped("top-k", random(3, 1, 24), random(5, 19, 24), indices(3, 2, below=5, dtype=np.int32)),
    grouped("own-rows", random(3, 2, 17), random(5, 16, 17), indices(3, 2, below=5)),
    grouped("shared-row", random(1, 17), random(5, 7, 17), indices(4, below=5)),
    grouped("rank0", random(37), random(3, 5, 37), indices(below=3)),
    grouped("mixed-weight", random(2, 21, dtype=np.float32), random(3, 9, 21), indices(2, below=3)),
    grouped("mixed-input", random(2, 21), random(3, 9, 21, dtype=bfloat16), indices(2, below=3)),
    grouped("many-rows", random(19, 1, 19), random(4, 21, 19), indices(19, 2, below=4)),
    # One expert has several tiles of rows, and one has none.
    grouped("uneven", random(72, 9), random(3, 5, 9), listed([2] * 69 + [0] * 3, np.int64)),
]

FORMS = ["grouped_linear input weight indices out"]

REFUSALS = [
    ("grouped_linear", {"weight": random(35, 21)}, "weight .*rank"),
    ("grouped_linear", {"weight": random(4, 35, 20)}, "weight .*4, 35, 20"),
    ("grouped_linear", {"input": random_float64(3, 21)}, "input .*float64"),
    ("grouped_linear", {"input": random(2, 21)}, "input .*2, 21.* do not broadcast"),
    ("grouped_linear", {"indices": random(3)}, "indices .*float32"),
    ("grouped_linear-top-k", {"input": random(2, 24)}, "input .*rank"),
]
