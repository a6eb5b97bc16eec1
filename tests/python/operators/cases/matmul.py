"""`linear`, `matmul` and `gemm`."""

import numpy as np

from arrays import bfloat16

from ..case import Case, random, random_float64, random_int32

CASES = [
    Case("linear", "", input=random(3, 21), weight=random(35, 21)),
    Case("linear", "bias", input=random(2, 3, 21), weight=random(70, 21), bias=random(70)),
    Case("linear", "vector", input=random(37), weight=random(16, 37), bias=random(16)),
    Case("linear", "narrow", input=random(2, 9), weight=random(3, 9)),
    Case("linear", "many-rows", input=random(26, 17), weight=random(19, 17)),
    Case(
        "linear",
        "mixed-weight",
        input=random(2, 21, dtype=np.float32),
        weight=random(33, 21),
        bias=random(33),
    ),
    Case("linear", "mixed-input", input=random(2, 21), weight=random(17, 21, dtype=bfloat16)),
    # Rows of whole 16-byte units are what a GPU's matrix library takes.
    Case("linear", "aligned", input=random(9, 16), weight=random(24, 16), bias=random(24)),
    Case(
        "linear",
        "many-rows-mixed",
        input=random(10, 16, dtype=np.float32),
        weight=random(24, 16),
        bias=random(24),
    ),
    # K is large enough that each lane of a GPU's widest warp reads several packs ahead.
    Case("linear", "deep", input=random(2, 4200), weight=random(3, 4200)),
    Case("matmul", "aligned", input=random(2, 9, 16), other=random(2, 16, 8)),
    Case(
        "gemm", "aligned", a=random(2, 8, 16), b=random(2, 24, 8), alpha=-0.7, trans_a=1, trans_b=1
    ),
    Case("matmul", "", input=random(5, 19), other=random(19, 32)),
    Case("matmul", "dot", input=random(37), other=random(37)),
    Case("matmul", "row", input=random(19), other=random(2, 19, 5)),
    Case("matmul", "column", input=random(2, 17, 19), other=random(19)),
    Case("matmul", "shared", input=random(2, 3, 18), other=random(18, 17)),
    Case("matmul", "shared-left", input=random(17, 6), other=random(2, 6, 3)),
    Case("matmul", "batches", input=random(2, 1, 3, 7), other=random(3, 7, 5)),
    Case("matmul", "mixed", input=random(3, 19, dtype=np.float32), other=random(19, 17)),
    Case("gemm", "", a=random(5, 19), b=random(19, 17)),
    Case("gemm", "batches", a=random(2, 3, 7), b=random(2, 7, 5), alpha=-0.7, beta=1.0),
    Case("gemm", "shared", a=random(2, 3, 7), b=random(7, 5)),
    Case("gemm", "trans-a", a=random(19, 5), b=random(19, 17), trans_a=True, trans_b=False),
    Case("gemm", "trans-b", a=random(5, 19), b=random(17, 19), alpha=2.0, beta=0.0, trans_b=True),
    Case("gemm", "trans-both", a=random(2, 7, 3), b=random(2, 5, 7), trans_a=1, trans_b=1),
]

FORMS = [
    "linear input weight bias out",
    "matmul input other out",
    "gemm a b y",
    "gemm a b c alpha beta trans_a trans_b y",
]

REFUSALS = [
    ("linear", {"weight": random(35, 20)}, "weight .*35, 20"),
    ("linear", {"input": random(0, 20)}, "input .*0, 20"),
    ("linear", {"input": random_float64(3, 21)}, "input .*float64"),
    ("linear", {"bias": random(34)}, "bias .*34"),
    ("matmul", {"other": random(18, 32)}, "other .*18, 32"),
    ("matmul", {"other": random()}, "other .*rank"),
    ("matmul", {"other": random_int32(19, 32)}, "other .*int32"),
    ("matmul-batches", {"input": random(2, 3, 7)}, "other .*3, 7, 5"),
    ("gemm", {"c": random(5, 17)}, "c is not supported"),
    ("gemm", {"a": random(19)}, "a .*rank"),
    ("gemm", {"trans_b": True}, "19 and 17"),
]
