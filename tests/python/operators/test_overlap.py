"""An output that shares memory with an input gets the answer that a separate one would."""

import numpy as np
import pytest

from arrays import assert_same_bits
from infini import ops

CALLS = {
    "add": lambda x, **out: ops.add(x, x, **out),
    "add-row": lambda x, **out: ops.add(x, x[0], **out),
    "mul-column": lambda x, **out: ops.mul(x, x[:, :1], **out),
    "relu": lambda x, **out: ops.relu(x, **out),
    "copy": lambda x, **out: ops.copy(x, **out),
    "cast": lambda x, **out: ops.cast(x, x.dtype, **out),
    "fill": lambda x, **out: ops.fill(x, x[1, 1], **out),
    "cat": lambda x, **out: ops.cat([x[2:], x[:2]], **out),
    "linear": lambda x, **out: ops.linear(x, x, x[0], **out),
    "matmul": lambda x, **out: ops.matmul(x, x, **out),
    "rms_norm": lambda x, **out: ops.rms_norm(x, x[0], **out),
    "layer_norm": lambda x, **out: ops.layer_norm(x, x[0], x[1], **out),
    "softmax": lambda x, **out: ops.softmax(x, **out),
    "softmax-columns": lambda x, **out: ops.softmax(x, dim=0, **out),
    "log_softmax": lambda x, **out: ops.log_softmax(x, **out),
    "causal_softmax": lambda x, **out: ops.causal_softmax(x, **out),
    "cumsum": lambda x, **out: ops.cumsum(x, 1, **out),
    "cumsum-columns": lambda x, **out: ops.cumsum(x, 0, **out),
    "where": lambda x, **out: ops.where(x > 0, x, x[0], **out),
    "index_select": lambda x, **out: ops.index_select(x, ops.argmax(x, dim=0), dim=1, **out),
    "scatter": lambda x, **out: ops.scatter(x, ops.argsort(x)[:, :5], x, 1, **out),
    "index_add": lambda x, **out: ops.index_add(x, ops.argmax(x, dim=0), x, **out),
    "group_norm": lambda x, **out: ops.group_norm(x, 1, x[0], **out),
    "pad": lambda x, **out: ops.pad(x, (2, -2, -1, 1), **out),
    "sum": lambda x, **out: ops.sum(x.broadcast_to(3, *x.shape), dim=0, **out),
    "attention": lambda x, **out: ops.scaled_dot_product_attention(x, x, x, **out),
}

# From a flat buffer whose square at offset 1 is the input.
TARGETS = {
    "itself": lambda flat, n: flat[1:-1].reshape(n, n),
    "transposed": lambda flat, n: flat[1:-1].reshape(n, n).T,
    "reversed": lambda flat, n: flat[1:-1].reshape(n, n)[::-1],
    "one-ahead": lambda flat, n: flat[2:].reshape(n, n),
    "one-behind": lambda flat, n: flat[:-2].reshape(n, n),
}


def buffer(count, device, dtype=np.float32):
    # Sixteenths, whose products sum exactly: a GPU picks its order by layout and alignment.
    values = np.round(np.random.default_rng(0).normal(size=count) * 16) / 16
    return ops.tensor(values.astype(dtype), device=device)


def check_overlap(call, target, side, device, recorded=False):
    flat = buffer(side * side + 2, device)
    input, out = TARGETS["itself"](flat, side), target(flat, side)
    expected = flat.numpy().copy()
    target(expected, side)[...] = call(input).numpy()
    if recorded:
        with ops.capture() as graph:
            call(input, out=out)
        graph.replay()
    else:
        call(input, out=out)
    assert_same_bits(flat.numpy(), expected)


@pytest.mark.parametrize("recorded", [False, True], ids=["eager", "replayed"])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("call", CALLS)
def test_output_over_its_input(call, target, recorded, device):
    check_overlap(CALLS[call], TARGETS[target], 19, device, recorded)


@pytest.mark.parametrize("side", [91, 200])
@pytest.mark.parametrize("call", CALLS)
def test_output_over_an_input_of_several_chunks(call, side):
    for target in TARGETS.values():
        check_overlap(CALLS[call], target, side, "cpu")


@pytest.mark.parametrize("target", TARGETS)
def test_output_over_an_input_of_several_blocks(target, device):
    check_overlap(CALLS["add"], TARGETS[target], 91, device)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("call", [ops.softmax, ops.layer_norm], ids=["softmax", "layer_norm"])
def test_long_rows_in_place(call, dtype, device):
    rows = buffer((2, 1100), device, dtype)
    expected = call(rows).numpy()
    call(rows, out=rows)
    assert_same_bits(rows.numpy(), expected)


@pytest.mark.parametrize("start", [0, 7, 19])
def test_silu_and_mul_into_part_of_its_input(start, device):
    input = buffer((3, 38), device)
    expected = ops.silu_and_mul(input).numpy()
    ops.silu_and_mul(input, input[:, start : start + 19])
    assert_same_bits(input.numpy()[:, start : start + 19], expected)


@pytest.mark.parametrize("crossed", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_add_rms_norm_into_its_inputs(dtype, crossed, device):
    rows = buffer((7, 1100), device, dtype)
    input, residual, weight = rows[:3], rows[3:6], rows[6]
    expected = [each.numpy() for each in ops.add_rms_norm(input, residual, weight)]
    results = (residual, input) if crossed else (input, residual)
    ops.add_rms_norm(input, residual, weight, *results)
    for result, wanted in zip(results, expected, strict=True):
        assert_same_bits(result.numpy(), wanted)


def test_topk_into_its_input(device):
    rows = buffer((3, 19), device)
    expected = -np.sort(-rows.numpy())
    ops.topk(rows, 19, values=rows, indices=ops.empty((3, 19), ops.int64, device=device))
    np.testing.assert_array_equal(rows.numpy(), expected)


def test_embedding_into_its_table(device):
    table = buffer((3, 5), device)
    expected = table.numpy()[[2, 0, 1]]
    ops.embedding(ops.tensor([2, 0, 1], device=device), table, table)
    assert_same_bits(table.numpy(), expected)


def test_grouped_linear_into_its_input(device):
    rows, experts = buffer((3, 5), device), buffer((2, 5, 5), device)
    indices = ops.tensor([1, 0, 1], device=device)
    expected = ops.grouped_linear(rows, experts, indices).numpy()
    ops.grouped_linear(rows, experts, indices, rows[::-1])
    assert_same_bits(rows.numpy()[::-1], expected)


def test_cached_attention_into_its_query(device):
    query, cache = buffer((2, 3, 2, 8), device), buffer((2, 9, 2, 8), device)
    expected = ops.flash_attn_with_kvcache(query, cache, cache).numpy()
    ops.flash_attn_with_kvcache(query, cache, cache, query[:, ::-1])
    assert_same_bits(query.numpy()[:, ::-1], expected)


def test_interleaved_slices_of_one_projection_rotate_in_place(device):
    fused, angles = buffer((3, 32), device), buffer((4, 8), device)
    positions = ops.tensor([3, 0, 2], device=device)
    query, key = fused[:, :16].clone(), fused[:, 16:24].clone()
    ops.rotary_embedding(positions, query, key, angles, 8)
    expected = np.hstack([query.numpy(), key.numpy(), fused.numpy()[:, 24:]])
    ops.rotary_embedding(positions, fused[:, :16], fused[:, 16:24], angles, 8)
    assert_same_bits(fused.numpy(), expected)


def test_cache_rows_move_within_interleaved_caches(device):
    both = buffer((1, 4, 2, 1, 8), device)
    expected = both.numpy()[:, [0, 0, 1, 2]]
    keys, values = both[:, :, 0], both[:, :, 1]
    slots = ops.tensor([1, 2, 3], device=device)
    ops.reshape_and_cache_flash(keys[0], values[0], slots, None, None, "auto", keys, values)
    assert_same_bits(both.numpy(), expected)


def test_an_output_whose_elements_overlap_is_refused(device):
    row = ops.zeros((4,), device=device)
    with pytest.raises(ValueError, match=r"^relu: out .*overlap"):
        ops.relu(ops.full((3, 4), 1.0, device=device), row.broadcast_to(3, 4))
    assert not row.numpy().any()


def test_two_written_tensors_that_overlap_are_refused(device):
    heads, angles = buffer((1, 12), device), buffer((1, 8), device)
    before = heads.numpy().copy()
    with pytest.raises(ValueError, match=r"^rotary_embedding: query and key .*overlap"):
        ops.rotary_embedding(ops.tensor([0], device=device), heads[:, :8], heads[:, 4:], angles, 8)
    assert_same_bits(heads.numpy(), before)
