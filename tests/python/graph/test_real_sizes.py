"""What holds at a graph's examples need not hold at the sizes that it is given."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_named_extents import construct, random

from infini import ops

POSITIONS = ops.constant(np.arange(64))


def padded(function, pad, device="cpu", shape=("batch", "seq")):
    with ops.capture(buckets={"seq": [64]}) as graph:
        graph.output(function(graph.input("x", shape, device=device, pad=pad)), "y")
    return graph


def run(graph, x):
    return graph.run(x)["y"].to("cpu").numpy()


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


@pytest.mark.parametrize(
    ("function", "pad", "reference"),
    [
        (lambda x: (x * 1)[:, 16:], 0, lambda x: x[:, 16:]),
        (lambda x: x[:, ::3] + 1, 0, lambda x: x[:, ::3] + 1),
        (lambda x: x[:, 0] * 1, 7, lambda x: x[:, 0]),
        (lambda x: ops.sum(ops.exp(x), 1), -math.inf, lambda x: np.exp(x).sum(1)),
        (lambda x: ops.sum(x - 1, 1), 1, lambda x: (x - 1).sum(1)),
        (lambda x: ops.amin(-x, 1), -math.inf, lambda x: -x.max(1)),
        (lambda x: ops.argmax(x, 1), -math.inf, lambda x: x.argmax(1)),
        (lambda x: ops.cumsum(x, 1), 7, lambda x: x.cumsum(1)),
        (lambda x: ops.softmax(x - ops.amax(x, 1, True)), -math.inf, softmax),
        (lambda x: ops.sum(ops.where(x < 50, x, 0.0), 1), 99, lambda x: x.sum(1)),
        (lambda x: ops.cat([x[:, :1], x], 1), 7, lambda x: np.hstack([x[:, :1], x])),
        (lambda x: (x[:, None] @ x[:, :, None])[:, 0, 0], 0, lambda x: (x * x).sum(1)),
    ],
)
def test_padding_that_changes_nothing_is_used(device, function, pad, reference):
    graph, x = padded(function, pad, device), random(5, 20)
    assert_allclose(run(graph, x), reference(x), 1e-5, 1e-6)
    assert "seq = 20, padded to 64" in graph.explain(seq=20)


@pytest.mark.parametrize(
    ("function", "pad", "reference"),
    [
        (lambda x: x[:, -1] * 1, 0, lambda x: x[:, -1]),
        (lambda x: x[:, ::-1] * 1, 0, lambda x: x[:, ::-1]),
        (lambda x: x[:, x.shape[1] // 2 :] * 1, 0, lambda x: x[:, 10:]),
        (lambda x: ops.mean(x, 1), 0, lambda x: x.mean(1)),
        (lambda x: ops.sum(x + 1, 1), 0, lambda x: (x + 1).sum(1)),
        (lambda x: ops.sum(x[:, :-1], 1), 0, lambda x: x[:, :-1].sum(1)),
        (lambda x: ops.softmax(x), 0, softmax),
        (lambda x: ops.amax(x, 1), 9, lambda x: x.max(1)),
        (lambda x: ops.cat([x, x], 1), 0, lambda x: np.hstack([x, x])),
        (lambda x: (x * 1).reshape(-1), 0, lambda x: x.reshape(-1)),
        (lambda x: ops.sum(x * ops.log(ops.abs(x)), 1), 0, lambda x: (x * np.log(abs(x))).sum(1)),
    ],
)
def test_padding_that_would_show_is_not_used(device, function, pad, reference):
    graph, x = padded(function, pad, device), random(5, 20)
    assert_allclose(run(graph, x), reference(x), 1e-5, 1e-6)
    assert "seq = 20, not padded: " in graph.explain(seq=20)


def masked_sum(values, x):
    return ops.sum(values * (x != 0).to(values.dtype), 1)


def variance_in_half(x):
    half = x.to(ops.float16)
    return masked_sum(ops.square(half - half[:, :1]), x)


REST_IS_NAN = ops.constant(np.float32([1, 1, 1] + [np.nan] * 61))


@pytest.mark.parametrize(
    "function",
    [
        variance_in_half,
        lambda x: x @ REST_IS_NAN[: x.shape[1]],
        lambda x: ops.sum(ops.tanh(x / (x[:, :1] * 0)), 1),
        lambda x: ops.amin(ops.reciprocal(x * -x[:, :1]), 1),
        lambda x: masked_sum(ops.causal_softmax(x[:, :, None] / x[:, None])[:, :, 0], x),
        lambda x: ops.div(x.to(ops.int32) * 2, x.to(ops.int32), "floor"),
        lambda x: ops.embedding(x.to(ops.int64) - 300, REST_IS_NAN[:, None]),
    ],
)
def test_padding_that_would_become_nan_or_fail_a_call_is_not_used(function):
    x = np.float32([[300, 301, 302]] * 5)
    assert_allclose(run(padded(function, 0), x), function(ops.tensor(x)).numpy(), equal_nan=False)


def test_a_finite_table_may_be_cut_to_a_padded_size():
    table = random(64)
    constant, x = ops.constant(table), random(2, 5)
    graph = padded(lambda x: x @ constant[: x.shape[1]], 0)
    assert_allclose(run(graph, x), x @ table[:5], 1e-5, 1e-6)
    assert "padded to 64" in graph.explain(seq=5)


def attend(x, mask):
    scores = np.where(mask, x @ x.swapaxes(-1, -2) / math.sqrt(x.shape[-1]), -np.inf)
    return softmax(scores) @ x


@pytest.mark.parametrize("masked_by", ["causal", "mask", None])
def test_attention_is_padded_if_it_hides_the_padded_keys(masked_by):
    with ops.capture(buckets={"seq": [64]}) as graph:
        y = graph.input("x", ("batch", "seq", 4), pad=1)
        keep = graph.input("keep", ("batch", 1, "seq"), ops.bool, pad=False)
        options = {"causal": {"is_causal": True}, "mask": {"attn_mask": keep}, None: {}}
        for _ in range(2):
            y = ops.scaled_dot_product_attention(y, y, y, **options[masked_by])
        graph.output(y, "y")
    x, mask = random(2, 5, 4), np.tri(5, dtype=bool) if masked_by == "causal" else True
    got = graph.run(x, np.ones((2, 1, 5), bool))["y"].numpy()
    assert_allclose(got, attend(attend(x, mask), mask), 1e-4, 1e-6)
    assert ("padded to 64" in graph.explain(seq=5)) == (masked_by is not None)


@pytest.mark.parametrize("offset", [0, 1])
def test_an_index_into_the_padding_is_out_of_range(device, offset):
    with ops.capture(buckets={"seq": [8]}) as graph:
        x = graph.input("x", ("batch", "seq"), device=device, pad=0)
        at = graph.input("at", ("batch",), ops.int64, device)
        graph.output(ops.gather(x, (at - offset if offset else at)[:, None], 1), "y")
    x = np.float32([[1, 2, 3]])
    assert graph.run(x, np.array([2 + offset]))["y"].item() == 3
    assert ("seq = 3, padded to 8" in graph.explain(seq=3)) == (offset == 0)
    with pytest.raises(IndexError, match=r"holds 3, which is outside \[0, 3\)"):
        graph.run(x, np.array([3 + offset]))["y"].item()
    with ops.Batcher(graph) as batcher:
        assert isinstance(batcher.submit(x, np.array([3 + offset])).exception(), IndexError)


def test_padding_is_not_written_to_a_state():
    with ops.capture(buckets={"seq": [8]}) as graph:
        x = graph.input("x", (1, "seq"), pad=0)
        graph.state("kept", (1, 32))[:, : x.shape[1]] = x
    graph.run(np.full((1, 8), 2, np.float32))
    graph.run(np.ones((1, 3), np.float32))
    assert graph.get_state("kept").tolist()[0][:9] == [1] * 3 + [2] * 5 + [0]


@pytest.mark.parametrize("table", [lambda: POSITIONS, lambda: ops.arange(64)])
def test_a_mask_made_from_the_batchers_lengths_lets_requests_share_a_batch(table):
    with ops.capture(buckets={"seq": [8]}) as graph:
        x = graph.input("x", ("batch", "seq"), pad=5)
        count = graph.input("count", ("batch",), ops.int64)
        is_real = table()[: x.shape[1]] < count[:, None]
        graph.output(ops.sum(ops.where(is_real, x, 0.0), 1), "y")
    with ops.Batcher(graph, lengths={"count": "seq"}, max_delay_ms=math.inf) as batcher:
        futures = [batcher.submit(np.ones((1, seq), np.float32)) for seq in (2, 5)]
    assert [future.result()["y"].item() for future in futures] == [2, 5]
    assert batcher.statistics().batches == 1
    # Only the batcher's count is sure to stop short of the padding.
    assert graph.run(np.ones((1, 3), np.float32), np.array([7]))["y"].item() == 3


def in_fours():
    with ops.capture() as graph:
        graph.extent("seq", examples=(4, 8))
        x = graph.input("x", ("batch", "seq"))
        graph.output(ops.softmax(x.reshape(-1, 4)).reshape(x.shape), "y")
    return graph


def test_requests_whose_rows_would_mix_are_refused_or_run_apart():
    requests = [random(2, 6), random(2, 6)]
    with ops.Batcher(in_fours(), max_delay_ms=math.inf) as batcher:
        with pytest.raises(ValueError, match=r"shape \[1, 6\] cannot become"):
            batcher.submit(random(1, 6))
        futures = [batcher.submit(x) for x in requests]
    for x, future in zip(requests, futures, strict=True):
        assert_allclose(future.result()["y"].numpy(), softmax(x.reshape(-1, 4)).reshape(2, 6), 1e-5)
    assert (batcher.statistics().batch_sizes, batcher.statistics().reruns) == ({2: 2}, 0)


def test_a_slice_whose_bound_lies_past_a_million():
    compiled = ops.compile(lambda x: x[-1_920_000:] * 2)
    for size in (1000, 2_000_000, 1500):
        x = np.arange(size, dtype=np.float32)
        assert_array_equal(compiled(ops.tensor(x)).numpy(), x[-1_920_000:] * 2)


def test_a_table_of_any_length_can_be_batched():
    table = ops.constant(np.arange(1_000_003, dtype=np.float32)[:, None])
    with ops.Batcher(lambda ids: ops.embedding(ids, table), max_delay_ms=math.inf) as batcher:
        futures = [batcher.submit(np.array([i])) for i in (7, 1_000_002)]
    assert [future.result().item() for future in futures] == [7, 1_000_002]


def clear_head(x):
    head = x[:, :32].contiguous()
    head *= 0
    return head + 1


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_view_that_would_be_a_copy_is_not_written(tmp_path, is_loaded):
    graph = construct(clear_head, ("batch", "seq"))
    if is_loaded:
        graph.save(tmp_path / "graph")
        graph = ops.load(tmp_path / "graph")
    x = np.ones((2, 40), np.float32)
    with pytest.raises(ValueError, match=r"seq = 40: .* gave a view .* use clone\(\)"):
        graph.run(x)
    assert x.all()
    graph.run(x[:1])  # One row's head is contiguous, so eager calls clear it too.
    assert x.sum(1).tolist() == [8, 40]


def test_a_copy_that_would_be_a_view_is_refused_only_if_a_write_shows_it():
    def bump(x, reads_again):
        doubled = x * 2
        copy = doubled.T.contiguous()
        copy += 1
        return doubled * 1 if reads_again else copy

    one = np.ones((1, 2), np.float32)
    assert run(construct(lambda x: bump(x, False), ("batch", 2)), one).tolist() == [[3], [3]]
    with pytest.raises(ValueError, match="gave a copy"):
        run(construct(lambda x: bump(x, True), ("batch", 2)), one)


def clear_and_sum_head(x):
    y = x + 1
    head = y[:, :32].contiguous()
    head *= 0
    return ops.sum(y[:, :32].contiguous(), 1)


def bump_after_two_choices(x):
    flat = (x + 1)[:, 1:].reshape(-1)
    kept = flat.contiguous()
    flat += 5
    return kept


@pytest.mark.parametrize(
    ("function", "seq"), [(clear_and_sum_head, 40), (bump_after_two_choices, 2)]
)
def test_one_choice_of_view_or_copy_changes_the_next(function, seq):
    with pytest.raises(ValueError, match=r"use clone\(\)"):
        construct(function, ("batch", "seq")).run(random(2, seq))


def test_a_strided_input_is_written_only_through_what_is_a_view_of_it():
    def bump(view):
        view += 1
        return view * 1

    x = np.zeros((4, 3), np.float32)
    with pytest.raises(ValueError, match="gave a view"):
        construct(lambda x: bump(x.contiguous()), ("batch", 4)).run(x.T)
    construct(lambda x: bump(x.reshape(-1, 2, 2)), ("batch", 4)).run(x.T)
    assert (x == 1).all()


def test_a_copy_of_an_input_stays_one_except_in_a_compiled_function():
    def double_first(x):
        first = x[:, 0].contiguous()
        first *= 2
        return first * 1

    x = np.ones((1, 4), np.float32)
    with ops.Batcher(double_first) as batcher:
        assert batcher.submit(x).result().item() == 2
    assert run(construct(double_first, ("batch", 4)), x).item() == 2
    compiled = ops.compile(double_first)
    for rows in (np.ones((3, 4), np.float32), np.ones((5, 4), np.float32), x):
        compiled(ops.from_dlpack(rows))
    assert x.tolist() == [[2, 1, 1, 1]]


def test_results_that_overlap_only_at_some_sizes_are_refused_there():
    def normalize(x):
        both, size = ops.zeros((64, 4)), x.shape[0]
        ops.add_rms_norm(x, x, ops.full(4, 1.0), out=both[:size], residual_out=both[20 : 20 + size])
        return both

    graph = construct(normalize, ("seq", 4))
    assert run(graph, np.ones((2, 4), np.float32))[20:23, 0].tolist() == [2, 2, 0]
    with pytest.raises(ValueError, match="would both be written, but overlap"):
        graph.run(random(30, 4))


def test_a_size_that_is_too_small_is_named():
    graph = construct(lambda x: ops.zeros((x.shape[0] - 2,)) + 1, ("seq",))
    with pytest.raises(ValueError, match="seq is 1, but this graph needs seq >= 2"):
        graph.run(random(1))


def test_a_step_that_changes_its_sign_is_refused():
    graph = construct(lambda x: x[:: x.shape[0] - 5] * 1, ("seq",))
    with pytest.raises(ValueError, match="had the other sign"):
        graph.run(random(4))


def test_control_characters_in_names_are_shown_as_text():
    graph = construct(lambda x: x * 2, ("a\x1b[2J\n",))
    assert graph.explain().startswith("a\\x1b[2J\\n = ")
    with pytest.raises(ValueError) as error:
        graph.run(random(2, 2))
    assert "a\\x1b[2J" in str(error.value) and str(error.value).isprintable()
