"""Our own attention kernels, at sizes that fill their tiles and teams."""

import numpy as np
import pytest

from arrays import NARROW_FLOATS, assert_same_bits, bfloat16, name_of
from infini import ops
from operators.case import random
from operators.driver import Call, check, prepare

from .attention_cases import cached, dense, packed
from .test_fused import assert_launches

LSE = {"return_softmax_lse": True}
DECODE = {
    **{f"group{size}": cached(1, (150, 17), (2 * size, 2)) for size in (1, 2, 3, 4, 7, 8)},
    "group19": cached(1, (140,), (19, 1), **LSE),
    **{f"width{width}": cached(1, (130,), (5, 1), width) for width in (20, 80, 128, 256, 512)},
    "splits": cached(1, (700, 0, 129, 3), (4, 1), 128, **LSE),
    "more-splits-than-teams": cached(1, (900,), (2, 1), 512, page_size=None),
    "window": cached(3, (600, 2), (4, 1), causal=True, window_size=(140, -1)),
    "modified": cached(2, (140, 9), (6, 2), softcap=2.0, alibi_slopes=random(2, 6, dtype="f4")),
    "mask-by-head": dense(2, 300, (8, 2), attn_mask=random(8, 2, 300, dtype=np.bool_)),
    "packed": packed((1, 0, 4, 1), (300, 0, 20, 128), (8, 2), padding=2, causal=True),
}
PREFILL = {
    "dense": dense(70, 130, (2, 2), sequences=2),
    "causal": dense(140, 140, (3, 1), 128, is_causal=True),
    "bool-mask": dense(40, 70, (4, 1), attn_mask=random(4, 40, 70, dtype=np.bool_)),
    "float-mask": dense(40, 70, (4, 1), 128, attn_mask=random(40, 70, scale=2)),
    **{f"width{width}": dense(18, 70, (4, 1), width) for width in (20, 80, 264)},
    "narrow-values": dense(18, 70, (4, 1), 192, value=random(1, 1, 70, 64)),
    "group70": dense(5, 9, (70, 1), 16, is_causal=True),
    "cached": cached(37, (150, 20), (7, 1), causal=True, **LSE),
    "window": cached(50, (200,), (4, 1), 128, page_size=None, window_size=(70, 3)),
    "modified": cached(20, (70,), softcap=2.0, alibi_slopes=random(4, dtype="f4"), causal=True),
    "packed": packed((33, 1, 0, 5, 17), (150, 70, 3, 5, 9), (6, 2), padding=3, causal=True),
    "unpaged": packed((70, 3, 66), (70, 3, 66), (2, 2), page_size=None, return_attn_probs=True),
}


@pytest.mark.parametrize("name", DECODE)
@pytest.mark.parametrize("dtype", [np.float32, bfloat16], ids=name_of)
def test_decode(name, dtype, device):
    check(DECODE[name], device, dtype)


@pytest.mark.parametrize("name", PREFILL)
def test_prefill_in_float32(name, device):
    before = ops.dnn_info()
    check(PREFILL[name], device, np.float32)
    assert ops.dnn_info() == before


@pytest.mark.parametrize("queries", [1, 20])
@pytest.mark.parametrize("dtype", NARROW_FLOATS, ids=name_of)
def test_no_bit_depends_on_the_layout_of_a_cache(queries, dtype, device):
    case = cached(queries, (140,), q=random(1, queries, 4, 64, dtype=np.float32), causal=True)
    results = [check(case, device, dtype, layout)["out"] for layout in ("dense", "mixed")]
    assert_same_bits(*results)


@pytest.mark.parametrize("queries", [1, 20])
def test_a_nan_that_only_one_head_of_a_group_sees(queries, device):
    mask = np.ones((4, 1, 140), bool)
    mask[[0, 1, 3], 0, 133] = False
    case = dense(queries, 140, (4, 1), attn_mask=mask)
    expected = check(case, device)["out"]
    expected[:, 2] = np.nan
    arguments = case.draw()
    arguments["value"][:, :, 133] = np.nan
    result = Call(case.operator, arguments, device).invoke().numpy()
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize(("keys", "launches"), [(100, 1), (600, 2)])
def test_decode_is_one_launch_or_two_with_splits(keys, launches, device):
    call, expected = prepare(cached(1, (keys,), (8, 2)), device, bfloat16)
    with ops.capture() as graph:
        call.invoke()
    graph.replay()
    assert_launches(device, graph, launches)
    expected["out"].verify(call.read(expected)["out"])
