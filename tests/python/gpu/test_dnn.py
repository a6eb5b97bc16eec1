"""Attention and convolution through cuDNN, and through our kernels where it is absent."""

import ctypes
import math
import os
from contextlib import contextmanager

import numpy as np
import pytest

from arrays import NARROW_FLOATS, assert_same_bits, bfloat16, epsilon, is_float, name_of
from infini import _core, ops
from operators.case import random
from operators.cases.attention import lengths
from operators.cases.convolution import convolution, transposed
from operators.driver import Call, check, prepare
from operators.expected import wide

from .attention_cases import cached, dense, packed
from .test_fused import is_emulated

VALUES = "value", "v_cache", "v"


def has_dnn(device):
    """Planning asks the cache, so that shows whether the library was found."""
    before = ops.dnn_info()
    ops.conv2d(ops.zeros((1, 1, 1), device=device), ops.zeros((8, 1, 1, 1), device=device))
    found = ops.dnn_info() != before
    if is_emulated(device) and ops.Device(device).type == "cuda":
        assert found == ("INFINI_EMULATED_NO_DNN" not in os.environ)
    return found


@pytest.fixture
def dnn_device(device):
    if not has_dnn(device):
        pytest.skip("needs cuDNN")
    return device


VERIFIES = "INFINI_VERIFY_LIBRARIES" in os.environ  # That makes calls of its own.


@contextmanager
def executions(device, expected):
    """Only the emulated vendor can count them."""
    if not is_emulated(device) or VERIFIES:
        yield
        return
    expected *= has_dnn(device)
    count = ctypes.CDLL(_core.__file__).emuDnnExecutions
    before = count()
    yield
    assert count() - before == expected


def expect(case, arguments, device):
    """The reference. cuDNN alone may round each weight of the softmax to the operands' dtype."""
    expected = case.expect(arguments)["out"]
    if not has_dnn(device):
        return expected
    (name,) = arguments.keys() & VALUES
    sizes = abs(arguments[name])
    blended = case.expect(arguments | {name: sizes})["out"].values
    # Float16's weights below 2^-14 have an absolute error. No case has 256 keys.
    subnormal = 256 * 2.0**-25 * wide(sizes).max() * (expected.dtype == np.float16)
    rounding = epsilon(expected.dtype) / 2 * blended + subnormal * (blended > 0)
    return expected._replace(slack=expected.slack + rounding)


def attend(case, arguments, device):
    call = Call(case.operator, arguments, device)
    call.give_outputs(case.expect(arguments))
    call.invoke()
    return call.read(["out"])["out"]


def rows_that_were_rounded(case, arguments, result, device):
    """Our kernels redo what cuDNN gets wrong, which would hide a wrong call of it. But their
    results are those of a float32 call, and of a query's many channels some of cuDNN's differ."""
    widened = {
        name: each.astype(np.float32) if is_float(getattr(each, "dtype", np.bool_)) else each
        for name, each in arguments.items()
    }
    ours = Call(case.operator, widened, device).invoke().numpy().astype(result.dtype)
    differs = wide(ours) != wide(result)
    return differs.any((1, 3) if "query" in arguments else (-2, -1)).ravel()


ATTENTION = {
    "dense": dense(20, 70, sequences=2),
    "scaled": dense(20, 70, (2, 2), 128, scale=0.05),
    "causal": dense(70, 90, (4, 1), is_causal=True),
    "causal-tall": dense(70, 40, (4, 1), is_causal=True),
    "narrow-values": dense(20, 70, (4, 1), 192, value=random(1, 1, 70, 128)),
    "bool-mask": dense(20, 70, sequences=2, attn_mask=random(2, 1, 1, 70, dtype=np.bool_)),
    "float-mask": dense(20, 70, sequences=2, attn_mask=random(4, 20, 70, scale=2)),
    "cache": cached(20, (70, 9), page_size=None),
    "causal-cache": cached(20, (70, 33), page_size=None, causal=True),
    "pages": cached(20, (150, 33), causal=True),
    "window": cached(20, (150, 33), causal=True, window_size=(40, -1)),
    "llama": packed((40,), (150,), (8, 2), causal=True),
    "llama-batch": packed((20, 0, 33, 7), (150, 0, 40, 70), (4, 1), 128, causal=True),
    "mistral": packed((20, 33), (150, 40), causal=True, window_size=(30, 0)),
    "bert": packed((20, 70, 9), (20, 70, 9), (4, 4), page_size=None),
}


@pytest.mark.parametrize("name", ATTENTION)
@pytest.mark.parametrize("dtype", [np.float16, bfloat16], ids=name_of)
def test_attention(name, dtype, device):
    case = ATTENTION[name]
    arguments = case.draw(dtype)
    with executions(device, 1):
        result = attend(case, arguments, device)
    expect(case, arguments, device).verify(result)
    # The first causal query has one weight, which is exact.
    rounded = rows_that_were_rounded(case, arguments, result, device)[1:]
    assert rounded.all() if has_dnn(device) else not rounded.any()


def test_heads_that_are_slices_of_one_projection(device):
    case = ATTENTION["bert"]
    arguments = case.draw(bfloat16)
    joined = ops.tensor(np.concatenate([arguments[name] for name in "qkv"], 1), device=device)
    starts = ops.tensor(arguments["cu_seqlens_q"], device=device)
    with executions(device, 1):
        result = ops.flash_attn_varlen_func(
            joined[:, :4], joined[:, 4:8], joined[:, 8:], starts, starts
        ).numpy()
    expect(case, arguments, device).verify(result)
    assert rows_that_were_rounded(case, arguments, result, device).all() == has_dnn(device)


def test_a_step_with_decoding_sequences_masked_rows_and_padding(dnn_device):
    case = packed((1, 20, 9, 6, 4), (70, 33, 5, 0, 20), padding=3, causal=True)
    arguments = case.draw(bfloat16)
    result = attend(case, arguments, dnn_device)
    expect(case, arguments, dnn_device).verify(result)
    rounded = rows_that_were_rounded(case, arguments, result, dnn_device)
    assert np.flatnonzero(rounded).tolist() == list(range(1, 21))


@pytest.mark.parametrize("hidden", [False, -np.inf, -3e38])
def test_a_row_that_a_mask_hides(hidden, device):
    mask = np.ones((20, 70), bool if hidden is False else bfloat16)
    mask[7] = hidden
    case = dense(20, 70, attn_mask=mask)
    arguments = case.draw(bfloat16)
    with executions(device, 1):
        result = wide(attend(case, arguments, device))
    means = np.repeat(wide(arguments["value"]).mean(2), 2, 1)
    row = means if hidden == -3e38 else np.zeros_like(means)
    np.testing.assert_allclose(result[:, :, 7], row, rtol=epsilon(bfloat16), atol=1e-6)


@pytest.mark.parametrize("junk", [np.nan, np.inf])
def test_hidden_keys_and_pages_may_hold_anything(junk, device):
    table = np.array([[-1, 2**31 - 1, 3, 1, 4, -7]], np.int32)
    case = cached(20, (70,), block_table=table, causal=True, window_size=(10, -1))
    arguments = case.draw(bfloat16)
    expected = expect(case, arguments | {"block_table": table.clip(0, 4)}, device)
    for cache in (arguments["k_cache"], arguments["v_cache"]):
        cache[[0, 2, 5, 6]] = cache[3, :8] = cache[4, 6:] = junk
    with executions(device, 1):
        expected.verify(Call(case.operator, arguments, device).invoke().numpy())


@pytest.mark.parametrize("name", ["key", "value"])
def test_a_nan_reaches_only_the_queries_that_see_it(name, device):
    case = ATTENTION["causal"]
    arguments = case.draw(bfloat16)
    expected = expect(case, arguments, device)
    expected.values[:, :, 37:] = np.nan
    arguments[name][:, :, 37] = np.nan
    expected.verify(attend(case, arguments, device))


@pytest.mark.parametrize(
    ("name", "argument", "bad"),
    [
        ("pages", "block_table", -1),
        ("pages", "block_table", 2**31 - 1),
        ("pages", "cache_seqlens", 2**31 - 1),
        ("causal-cache", "cache_seqlens", -1),
        ("llama-batch", "block_table", 10**6),
        ("llama-batch", "cu_seqlens_q", 10**6),
        ("bert", "cu_seqlens_k", 10**6),
    ],
)
def test_a_bad_index_is_reported_and_never_reaches_the_library(name, argument, bad, device):
    case = ATTENTION[name]
    arguments = case.draw(bfloat16)
    expected = case.expect(arguments)
    arguments[argument].flat[1] = bad
    call = Call(case.operator, arguments, device)
    call.give_outputs(expected)
    with executions(device, 1), pytest.raises(IndexError, match=f"{argument}.* {bad}"):
        call.invoke()
        ops.synchronize()
    call.assert_canaries_intact()


OURS = {
    "few-queries": dense(15, 70),
    "decoding-batch": packed((1,) * 20, (9,) * 20, causal=True),
    "head-size": dense(20, 70, width=20),
    "wide-heads": dense(20, 9, (1, 1), 512),
    "negative-scale": dense(20, 70, scale=-0.1),
    "float32-mask": dense(20, 70, attn_mask=random(20, 70, dtype=np.float32)),
    "shared-keys": dense(20, 70, sequences=2).but(
        key=random(1, 2, 70, 64), value=random(1, 2, 70, 64)
    ),
    "page-size": cached(20, (70,), page_size=24),
    "two-sided-window": cached(20, (70,), window_size=(9, 9)),
    "softcap": cached(20, (70,), softcap=2.0),
    "alibi": cached(20, (70,), alibi_slopes=random(4, dtype=np.float32)),
    "lse": cached(20, (70,), return_softmax_lse=True),
    "leftpad": cached(20, (70,), page_size=None, cache_leftpad=lengths(9)),
    "batch-idx": cached(20, (70, 30), page_size=None, cache_batch_idx=lengths(1, 0)),
}


@pytest.mark.parametrize("name", OURS)
def test_attention_that_the_library_does_not_take(name, device):
    with executions(device, 0):
        check(OURS[name], device, bfloat16)


def test_a_call_without_an_engine_is_planned_once(dnn_device):
    if not is_emulated(dnn_device):
        pytest.skip("the real library takes it")
    before = ops.dnn_info()
    for _ in range(2):
        check(dense(20, 9, (1, 1), 256), dnn_device, bfloat16)
    after = ops.dnn_info()
    assert (after["misses"], after["hits"]) == (before["misses"] + 1, before["hits"] + 1)


def test_a_replay_reads_new_lengths_and_repeats_its_bits(device):
    case = packed((20, 33, 1), (70, 40, 50), causal=True)
    call, _ = prepare(case, device, bfloat16)
    with ops.capture() as graph:
        call.invoke()
    for seed in range(3):
        arguments = case.draw(bfloat16, seed)
        expected = expect(case, arguments, device)
        call.overwrite(arguments)
        graph.replay()
        counts = ops.dnn_info()
        first = call.read(["out"])["out"]
        expected.verify(first)
        graph.replay()
        assert_same_bits(call.read(["out"])["out"], first)
        assert ops.dnn_info() == counts


def test_a_rebind_between_misaligned_and_aligned_queries(device):
    case = ATTENTION["dense"]
    shape = case.draw()["query"].shape
    size = math.prod(shape)
    views = [
        ops.zeros(start + size, ops.bfloat16, device)[start:].reshape(shape) for start in (1, 8, 3)
    ]
    call, _ = prepare(case, device, bfloat16)
    call.tensors["query"] = views[0]
    with ops.capture() as graph:
        call.invoke()
    for seed, view in enumerate(views):
        arguments = case.draw(bfloat16, seed)
        call.overwrite(arguments)
        ops.copy(ops.tensor(arguments["query"], device=device), out=view)
        if seed > 0:
            graph.rebind(views[0], view)
        graph.replay()
        result = call.read(["out"])["out"]
        expect(case, arguments, device).verify(result)
        rounded = rows_that_were_rounded(case, arguments, result, device)
        assert rounded.any() == (seed == 1 and has_dnn(device))


@pytest.mark.skipif(VERIFIES, reason="verification looks plans up too")
def test_packed_calls_of_similar_sizes_share_a_plan(dnn_device):
    def run(tokens):
        case = packed((tokens,), (70,), causal=True)
        attend(case, case.draw(bfloat16), dnn_device)
        return ops.dnn_info()

    before, after = run(20), run(48)
    assert after == before | {"hits": before["hits"] + 1}


def test_idle_plans_are_evicted_and_a_graph_keeps_its_own(dnn_device):
    call, expected = prepare(CONVOLUTIONS["3x3"], dnn_device)
    with ops.capture() as graph:
        call.invoke()
    graph.replay()
    before = ops.dnn_info()
    weight = ops.zeros((8, 1, 1, 1), device=dnn_device)
    max_idle = 8 if is_emulated(dnn_device) else 256
    count = max_idle + 10
    for width in range(count):
        ops.conv2d(ops.zeros((1, 7, width + 1), device=dnn_device), weight)
    after = ops.dnn_info()
    assert after["misses"] - before["misses"] == count
    assert after["evictions"] - before["evictions"] >= count - max_idle
    ops.fill(call.tensors["out"], 0)
    graph.replay()
    expected["out"].verify(call.read(expected)["out"])


CONVOLUTIONS = {
    "3x3": convolution("", (2, 16, 9, 7), (24, 16, 3, 3), True, padding=(1, 1)),
    "rgb": convolution("", (1, 3, 20, 23), (16, 3, 7, 7), stride=(2, 2), padding=(3, 3)),
    "patches": convolution("", (2, 3, 17, 19), (8, 3, 8, 8), True, stride=(8, 8)),
    "groups": convolution("", (2, 16, 5, 6), (32, 8, 3, 1), True, groups=2, dilation=(2, 1)),
    "unbatched": convolution("", (8, 5, 6), (8, 8, 1, 1), True),
    "uneven-padding": convolution("", (1, 8, 5, 6), (8, 8, 2, 4), True, padding="same"),
    "1d": convolution("", (2, 8, 19), (16, 8, 3), True, padding=(1,)),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
@pytest.mark.parametrize("dtype", NARROW_FLOATS, ids=name_of)
@pytest.mark.parametrize("layout", ["dense", "mixed"])
def test_convolution(name, dtype, layout, device):
    with executions(device, 1):
        check(CONVOLUTIONS[name], device, dtype, layout)


def test_each_phase_of_a_transposed_convolution(device):
    case = transposed("", (2, 8, 5, 6), (8, 16, 4, 3), 16, stride=(2,), padding=(1,))
    with executions(device, 4):
        check(case, device)
