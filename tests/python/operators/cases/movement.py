"""`cast`, `copy`, `fill`, `arange` and `cat`."""

import numpy as np

from arrays import ALL_DTYPES, FLOATS, INTEGERS, NARROW_FLOATS, NUMBERS, name_of

from ..case import FLOAT32, Case, random, random_float64, random_int32, small_nonzero

CASES = [
    *[
        Case(
            "cast",
            f"to-{name_of(to)}",
            ALL_DTYPES,
            input=random(2, 19, scale=150),
            dtype=name_of(to),
        )
        for to in ALL_DTYPES
    ],
    *[
        Case("cast", f"into-{name_of(to)}", out_has={"out_dtype": to}, input=random(17, 3))
        for to in NARROW_FLOATS
    ],
    Case("cast", "small-integers", INTEGERS, input=small_nonzero(19), dtype="float16"),
    Case("copy", "", ALL_DTYPES, src=random(17, 5)),
    Case(
        "copy",
        "broadcast",
        ALL_DTYPES,
        {"out_shape": (2, 3, 5)},
        src=random(3, 1),
        non_blocking=True,
    ),
    Case("fill", "number", NUMBERS, input=random(3, 19), value=7.0),
    Case("fill", "fraction", FLOATS, input=random(), value=-0.375),
    Case("fill", "bool", (np.bool_,), input=random(19), value=True),
    Case("fill", "largest", (np.uint64,), input=random(3), value=2**64 - 1),
    Case("fill", "tensor", ALL_DTYPES, input=random(3, 19), value=random()),
    Case("arange", "whole", FLOAT32, start=-5, end=100, step=3),
    Case("arange", "beyond-float64", FLOAT32, start=2**62 + 1, end=2**62 + 6),
    Case("arange", "fractions", FLOAT32, start=2.5, end=-1.0, step=-0.1),
    *[
        Case("arange", name_of(dtype), (dtype,), {"out_dtype": dtype}, start=120, end=3, step=-7)
        for dtype in NUMBERS
    ],
    Case("cat", "rows", ALL_DTYPES, tensors=[random(2, 5), random(17, 5), random(1, 5)]),
    Case("cat", "last", tensors=[random(2, 3, 4), random(2, 3, 0), random(2, 3, 19)], dim=-1),
    Case("cat", "middle", tensors=[random(0), random(2, 3, 4), random(2, 1, 4)], dim=1),
    Case("cat", "one", tensors=[random(7)]),
    Case("cat", "many", FLOAT32, tensors=[random(2, 1)] * 40, dim=1),
]

FORMS = [
    "cast input out",
    "cast input dtype out",
    "copy src non_blocking out",
    "fill input value out",
    "arange start end step out",
    "cat tensors dim out",
]

REFUSALS = [
    ("cast-to-int8", {"dtype": "int16"}, "out .*int8"),
    ("copy", {"src": random(17, 4)}, "src .*17, 4"),
    ("fill-tensor", {"value": random(2)}, "value .*2"),
    ("fill-number", {"input": random_int32(3, 19), "value": np.nan}, "value .*nan"),
    ("fill-largest", {"value": -1}, "value .*-1"),
    ("arange-whole", {"step": 0}, "step 0"),
    ("arange-fractions", {"end": np.inf}, "end inf"),
    ("arange-int8", {"start": 200}, "start .*200"),
    ("cat-one", {"tensors": []}, "tensors .*empty"),
    ("cat-rows", {"tensors": [random(2, 5), random(18, 4)]}, r"tensors\[1\] .*18, 4"),
    ("cat-rows", {"tensors": [random(2, 5), random_float64(18, 5)]}, r"tensors\[1\] .*float64"),
]
