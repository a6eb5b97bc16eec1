"""`topk` and `topk_softmax`."""

import numpy as np

from arrays import FLOATS, NUMBERS, name_of

from ..case import Case, listed, random, small_nonzero

SPECIALS = [1, np.nan, -np.inf, 0.0, np.inf, -0.0, np.nan, -2, 1]


def routing(label, k=2, index_dtype=np.int32, **changes):
    plain = {"gating_output": random(5, 19), "bias": None, "is_padding": None, "renormalize": False}
    out_has = {"k": k, "index_dtype": index_dtype}
    return Case("topk_softmax", label, out_has=out_has, **plain | changes)


CASES = [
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

FORMS = [
    "topk input k dim largest sorted values indices",
    "topk_softmax gating_output bias is_padding renormalize topk_weights topk_indices"
    " token_expert_indices",
]

REFUSALS = [
    ("topk", {"k": 38}, "k .*38.*37"),
    ("topk", {"k": -1}, "k .*-1"),
    ("topk", {"input": random(3, 37, dtype=np.bool_)}, "input .*bool"),
    ("topk_softmax", {"gating_output": random(5, 1)}, "topk_weights .*only 1 experts"),
    ("topk_softmax", {"bias": random(18, dtype=np.float32)}, "bias .*18"),
    ("topk_softmax", {"is_padding": random(5)}, "is_padding .*float32"),
]
