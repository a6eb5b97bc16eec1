"""The cases of the residual norms, the variants of softmax, the extrema and the rankings."""

import numpy as np

from arrays import ALL_DTYPES, FLOATS, INTEGERS, NUMBERS, name_of

from .case import Case, listed, random, small_nonzero

SPECIALS = [1, np.nan, -np.inf, 0.0, np.inf, -0.0, np.nan, -2, 1]


def residual_norm(operator, label, *shape, **options):
    operands = {"input": random(*shape), "residual": random(*shape), "weight": random(shape[-1])}
    return Case(operator, label, **operands | options)


RESIDUAL_NORMS = [
    residual_norm("add_rms_norm", "", 2, 2, 37),
    residual_norm("add_rms_norm", "eps", 3, 5, eps=0.5),
    residual_norm("add_rms_norm", "mixed", 37, weight=random(37, dtype=np.float32)),
    residual_norm("fused_add_rms_norm", "", 2, 2, 37),
    residual_norm("fused_add_rms_norm", "plain", 3, 5, weight=None, epsilon=0.5),
    residual_norm("fused_add_rms_norm", "mixed", 37, weight=random(37, dtype=np.float32)),
]

SOFTMAXES = [
    Case("log_softmax", "", input=random(3, 37, scale=4)),
    Case("log_softmax", "first", input=random(17, 3), dim=0),
    Case("log_softmax", "rank0", input=random(), dim=0),
    Case("log_softmax", "widened", input=random(2, 19), dtype="float32"),
    Case("log_softmax", "underflows", input=listed([0, -200, -3000, -np.inf, 1])),
    Case("causal_softmax", "", input=random(2, 19, 19, scale=4)),
    Case("causal_softmax", "cached", input=random(3, 37)),
    Case("causal_softmax", "one-query", input=random(2, 2, 1, 9)),
]


def extrema(operator):
    return [
        Case(operator, "all", ALL_DTYPES, input=random(2, 3, 7)),
        Case(operator, "all-kept", input=random(17, 3), dim=[], keepdim=True),
        Case(operator, "last", ALL_DTYPES, input=random(3, 37), dim=[-1]),
        Case(operator, "columns", NUMBERS, input=random(2, 11, 9), dim=[1]),
        Case(operator, "two-axes", input=random(3, 2, 9, 2), dim=[2, 0], keepdim=True),
        Case(operator, "rank0", input=random(), dim=[0]),
        Case(operator, "specials", FLOATS, input=listed(np.diag(SPECIALS * 4) + 1), dim=[1]),
    ]


RUNNING_SUMS = [
    Case("cumsum", "", ALL_DTYPES, input=random(3, 37), dim=-1),
    Case("cumsum", "middle", NUMBERS, input=random(2, 11, 9), dim=1),
    Case("cumsum", "rank0", input=random(), dim=0),
    Case("cumsum", "widened", ALL_DTYPES, input=random(2, 19), dim=1, dtype="float64"),
    Case("cumsum", "wraps", INTEGERS, input=random(2, 19), dim=1, dtype="uint8"),
    Case("cumsum", "cancels", (np.float32,), input=listed([2.0**30, 1, -(2.0**30), 0.25]), dim=0),
]


def routing(label, k=2, index_dtype=np.int32, **changes):
    plain = {"gating_output": random(5, 19), "bias": None, "is_padding": None, "renormalize": False}
    out_has = {"k": k, "index_dtype": index_dtype}
    return Case("topk_softmax", label, out_has=out_has, **plain | changes)


RANKINGS = [
    Case("topk", "", NUMBERS, input=random(3, 37), k=5),
    Case("topk", "smallest", NUMBERS, input=random(2, 11, 3), k=4, dim=1, largest=False),
    Case("topk", "all", input=random(2, 70), k=70, sorted=False),
    Case("topk", "none", input=random(2, 7), k=0),
    Case("topk", "rank0", input=random(), k=1, dim=0),
    Case("topk", "ties", NUMBERS, input=small_nonzero(2, 150), k=40),
    Case("topk", "specials", FLOATS, input=listed(SPECIALS), k=9),
    Case("topk", "smallest-specials", FLOATS, input=listed(SPECIALS), k=8, largest=False),
    routing(""),
    routing("renormalized", k=19, renormalize=True),
    routing("bias", k=3, bias=random(19, dtype=np.float32, scale=0.1), renormalize=True),
    routing("ties", k=8, gating_output=small_nonzero(3, 70)),
    *[
        routing(f"padded-{name_of(dtype)}", 2, dtype, is_padding=listed([0, 1, 0, 0, 1], flag))
        for dtype, flag in [(np.int32, np.bool_), (np.uint32, np.uint8), (np.int64, np.bool_)]
    ],
]

ROW_CASES = [*RESIDUAL_NORMS, *SOFTMAXES, *extrema("amax"), *extrema("amin")]
ROW_CASES += [*RUNNING_SUMS, *RANKINGS]

ROW_FORMS = [
    "add_rms_norm input residual weight out residual_out",
    "add_rms_norm input residual weight eps out residual_out",
    "fused_add_rms_norm input residual weight epsilon",
    "log_softmax input dim dtype out",
    "causal_softmax input out",
    "amax input dim keepdim out",
    "amin input dim keepdim out",
    "cumsum input dim dtype out",
    "topk input k dim largest sorted values indices",
    "topk_softmax gating_output bias is_padding renormalize topk_weights topk_indices"
    " token_expert_indices",
]

ROW_REFUSALS = [
    ("add_rms_norm", {"residual": random(2, 37)}, "residual .*2, 37"),
    ("add_rms_norm", {"residual": random(2, 2, 37, dtype=np.float16)}, "residual .*float16"),
    ("add_rms_norm", {"eps": -1.0}, "eps .*-1"),
    ("fused_add_rms_norm", {"weight": random(36)}, "weight .*36"),
    ("fused_add_rms_norm", {"epsilon": np.nan}, "epsilon .*nan"),
    ("log_softmax", {"dtype": "int32"}, "dtype .*int32"),
    ("causal_softmax", {"input": random(19)}, "input .*rank"),
    ("causal_softmax", {"input": random(2, 20, 19)}, "input .*more rows than columns"),
    ("amax-last", {"input": random(3, 0)}, "input .*3, 0.*no maximum"),
    ("amin-last", {"input": random(3, 0)}, "input .*3, 0.*no minimum"),
    ("amin-last", {"dim": [1, -1]}, "dim .*1, -1"),
    ("cumsum", {"dtype": "bool"}, "dtype .*bool"),
    ("topk", {"k": 38}, "k .*38.*37"),
    ("topk", {"k": -1}, "k .*-1"),
    ("topk", {"input": random(3, 37, dtype=np.bool_)}, "input .*bool"),
    ("topk_softmax", {"gating_output": random(5, 1)}, "topk_weights .*only 1 experts"),
    ("topk_softmax", {"bias": random(18, dtype=np.float32)}, "bias .*18"),
    ("topk_softmax", {"is_padding": random(5)}, "is_padding .*float32"),
]
