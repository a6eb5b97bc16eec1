"""The table of cases. Shapes are small and odd, so that vector loops have a body and a tail."""

import numpy as np

from arrays import ALL_DTYPES, FLOATS, INTEGERS, NARROW_FLOATS, NUMBERS, bfloat16, name_of

from .attention_cases import ATTENTION
from .case import Case, indices, listed, random, small_nonzero
from .collective_cases import COLLECTIVES
from .convolution_cases import CONVOLUTIONS
from .elementwise_cases import ELEMENTWISE, flags
from .row_cases import ROW_CASES
from .selection_cases import GATHERS, SEEDED_DRAWS

FLOAT32 = (np.float32,)


def arithmetic(operator, values=random, label="", **options):
    operands = {
        "equal": (values(3, 37), values(3, 37)),
        "broadcast": (values(2, 1, 19), values(3, 1)),
        "rank0": (values(), values()),
        "number": (values(3, 37), 3),
    }
    return [
        Case(operator, label + shapes, NUMBERS, input=input, other=other, **options)
        for shapes, (input, other) in operands.items()
    ]


ARITHMETIC = [
    *arithmetic("add"),
    *arithmetic("sub"),
    *arithmetic("mul"),
    *arithmetic("div", small_nonzero),
    *arithmetic("div", small_nonzero, "trunc-", rounding_mode="trunc"),
    *arithmetic("div", small_nonzero, "floor-", rounding_mode="floor"),
    Case("add", "alpha", FLOATS, input=random(17, 5), other=random(17, 5), alpha=-0.3),
    Case("add", "whole-alpha", NUMBERS, input=random(3, 21), other=random(21), alpha=-3),
    Case("add", "whole-float-alpha", INTEGERS, input=random(21), other=random(21), alpha=2.0),
    Case("add", "fraction", FLOATS, input=random(21), other=0.1, alpha=2.5),
    Case("add", "rank16", FLOAT32, input=random(2, *[1] * 14, 3), other=random(2, 1, 1)),
    Case("sub", "alpha", FLOATS, input=random(17, 5), other=random(17, 5), alpha=0.3),
    Case("sub", "whole-alpha", NUMBERS, input=random(3, 21), other=7, alpha=3),
    Case("sub", "fraction", FLOATS, input=random(21), other=0.1, alpha=2.5),
    Case("mul", "fraction", FLOATS, input=random(21), other=-0.1),
    Case("div", "random", FLOATS, input=random(3, 21), other=random(3, 21, mean=8)),
    Case("div", "fraction", NUMBERS, input=random(21), other=0.7),
    Case(
        "div",
        "wide-floor",
        INTEGERS,
        input=random(37),
        other=small_nonzero(37),
        rounding_mode="floor",
    ),
    Case(
        "div",
        "wide-trunc",
        INTEGERS,
        input=random(37),
        other=small_nonzero(37),
        rounding_mode="trunc",
    ),
]


def comparisons(operator):
    specials = [np.nan, -np.inf, -0.0, 0.0, 1.0, np.inf]
    return [
        Case(operator, "", ALL_DTYPES, input=random(3, 37), other=random(3, 37)),
        Case(operator, "ties", NUMBERS, input=small_nonzero(2, 1, 19), other=small_nonzero(9, 1)),
        Case(operator, "number", NUMBERS, input=listed([2, 3, 4] * 7), other=3),
        Case(operator, "fraction", FLOATS, input=listed([0.09, 0.1, 0.11]), other=0.1),
        Case(operator, "specials", FLOATS, input=listed(np.c_[specials]), other=listed(specials)),
    ]


COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


SELECTION = [
    *[case for operator in COMPARISONS for case in comparisons(operator)],
    Case("eq", "bool", (np.bool_,), input=random(19), other=True),
    Case("le", "rank0", input=random(), other=random()),
    Case(
        "lt",
        "beyond-float64",
        (np.int64, np.uint64),
        input=listed([2**62, 2**62 + 1]),
        other=2**62 + 1,
    ),
    Case("where", "", ALL_DTYPES, condition=flags(3, 37), input=random(3, 37), other=random(3, 37)),
    Case("where", "broadcast", condition=flags(2, 1, 1), input=random(3, 1), other=random(19)),
    Case("where", "number", NUMBERS, condition=flags(19), input=random(3, 19), other=7),
    Case(
        "where",
        "bytes",
        condition=listed([1, 0, 2, 0, 255], np.uint8),
        input=random(),
        other=-np.inf,
    ),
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
]

ACTIVATIONS = [
    Case("relu", "", NUMBERS, input=random(3, 37)),
    Case("silu", "", FLOATS, input=random(3, 37, scale=4)),
    Case("tanh", "", FLOATS, input=random(3, 37, scale=2)),
    Case("tanh", "rank0", FLOATS, input=random()),
    Case("gelu", "", FLOATS, input=random(3, 37, scale=3)),
    Case("gelu", "tanh", FLOATS, input=random(3, 37, scale=3), approximate="tanh"),
    Case("silu_and_mul", "", FLOATS, input=random(2, 3, 38, scale=3)),
    Case("silu_and_mul", "vector", FLOATS, input=random(2)),
]

MOVEMENT = [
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

LOOKUP = {"input": indices(2, 5, below=35), "weight": random(35, 19)}

EMBEDDING = [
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

PRODUCTS = [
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
    # Deep enough that each lane of a GPU's widest warp reads several packs ahead.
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

ROWS = [
    Case("rms_norm", "", input=random(2, 2, 37), weight=random(37)),
    Case("rms_norm", "default-eps", input=random(37, scale=1e-3), weight=random(37)),
    Case("rms_norm", "eps", input=random(3, 5), weight=random(5), eps=0.5),
    Case("rms_norm", "mixed", input=random(2, 37, dtype=np.float32), weight=random(37)),
    Case("layer_norm", "", input=random(2, 2, 37, mean=3), weight=random(37), bias=random(37)),
    Case("layer_norm", "plain", input=random(37, scale=3e-3)),
    Case("layer_norm", "weight", input=random(3, 5), weight=random(5), eps=0.5),
    Case("layer_norm", "bias", input=random(2, 37, dtype=np.float32), bias=random(37)),
    Case("softmax", "", input=random(3, 37, scale=4)),
    Case("softmax", "first", input=random(17, 3), dim=0),
    Case("softmax", "middle", input=random(2, 9, 2), dim=-2),
    Case("softmax", "rank0", input=random(), dim=0),
    Case("softmax", "widened", input=random(2, 19), dtype="float32"),
    Case("argmax", "all", ALL_DTYPES, input=random(2, 3, 7)),
    Case("argmax", "all-kept", input=random(17, 3), keepdim=True),
    Case("argmax", "last", NUMBERS, input=random(3, 37), dim=-1),
    Case("argmax", "middle-kept", input=random(2, 9, 2), dim=1, keepdim=True),
    Case("argmax", "ties", NUMBERS, input=small_nonzero(70, 2), dim=0),
    Case("argmax", "rank0", input=random(), dim=0),
]


def sums(operator, dtypes):
    return [
        Case(operator, "all", dtypes, input=random(2, 3, 7)),
        Case(operator, "all-kept", input=random(17, 3), dim=[], keepdim=True),
        Case(operator, "last", dtypes, input=random(3, 37), dim=[-1]),
        Case(operator, "columns", dtypes, input=random(2, 11, 9), dim=1),
        Case(operator, "two-axes", input=random(3, 2, 9, 2), dim=[2, 0], keepdim=True),
        Case(operator, "rank0", input=random(), dim=[0]),
        Case(operator, "widened", ALL_DTYPES, input=random(2, 19), dtype="float64"),
        Case(operator, "narrowed", input=random(2, 19), dim=[1], dtype="bfloat16"),
    ]


SUMS = [
    *sums("sum", ALL_DTYPES),
    *sums("mean", FLOATS),
    Case("sum", "wraps", INTEGERS, input=random(2, 19), dim=[1], dtype="uint8"),
    Case("sum", "truncates", input=random(2, 19, scale=9), dim=[1], dtype="int32"),
    Case("sum", "cancels", FLOAT32, input=listed([2.0**30, 1, -(2.0**30), 0.25])),
    Case("mean", "beyond-float16", (np.float16,), input=listed([60000] * 5)),
]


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


SAMPLING = [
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
]

CASES = [*ARITHMETIC, *SELECTION, *ACTIVATIONS, *MOVEMENT, *EMBEDDING, *PRODUCTS, *ROWS]
CASES += [*SUMS, *SAMPLING, *ATTENTION]
CASES += [*ELEMENTWISE, *ROW_CASES, *CONVOLUTIONS, *GATHERS, *SEEDED_DRAWS, *COLLECTIVES]
BY_NAME = {case.name: case for case in CASES}
