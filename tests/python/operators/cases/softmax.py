"""`softmax`, `log_softmax` and `causal_softmax`."""

import numpy as np

from ..case import Case, listed, random, random_float64

CASES = [
    Case("softmax", "", input=random(3, 37, scale=4)),
    Case("softmax", "first", input=random(17, 3), dim=0),
    Case("softmax", "middle", input=random(2, 9, 2), dim=-2),
    Case("softmax", "rank0", input=random(), dim=0),
    Case("softmax", "widened", input=random(2, 19), dtype="float32"),
    Case("log_softmax", "", input=random(3, 37, scale=4)),
    Case("log_softmax", "first", input=random(17, 3), dim=0),
    Case("log_softmax", "rank0", input=random(), dim=0),
    Case("log_softmax", "widened", input=random(2, 19), dtype="float32"),
    Case("log_softmax", "underflows", input=listed([0, -200, -3000, -np.inf, 1])),
    Case("causal_softmax", "", input=random(2, 19, 19, scale=4)),
    Case("causal_softmax", "cached", input=random(3, 37)),
    Case("causal_softmax", "one-query", input=random(2, 2, 1, 9)),
]

FORMS = [
    "log_softmax input dim dtype out",
    "causal_softmax input out",
    "softmax input dim dtype out",
]

REFUSALS = [
    ("log_softmax", {"dtype": "int32"}, "dtype .*int32"),
    ("causal_softmax", {"input": random(19)}, "input .*rank"),
    ("causal_softmax", {"input": random(2, 20, 19)}, "input .*more rows than columns"),
    ("softmax", {"input": random_float64(3, 37)}, "input .*float64"),
    ("softmax", {"dtype": "int32"}, "dtype .*int32"),
]
