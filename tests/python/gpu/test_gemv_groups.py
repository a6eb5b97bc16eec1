"""GEMVs in one launch with the norm before them, and the rotary embedding and cache write after."""

import math
from functools import partial

import numpy as np
import pytest

from arrays import Guarded, assert_same_bits, bfloat16, name_of
from infini import ops

from .fused_support import assert_close, assert_launches, normal, replay_like_eager, silu, wide

EPS = 0.1


@pytest.fixture
def run(device):
    return partial(replay_like_eager, device)


def weights(count, columns, k, dtype=np.float32):
    return (normal(count, columns, k) / math.sqrt(k)).astype(dtype)


def rms_norm(x, scale):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + EPS) * scale


def mlp(x, scale, gate, up):
    x = ops.rms_norm(x, scale, EPS)
    return [ops.silu(ops.linear(x, gate)) * ops.linear(x, up)]


@pytest.mark.parametrize(
    ("rows", "k", "dtype", "weight_dtype", "view", "launches"),
    [
        (1, 4616, np.float32, bfloat16, "dense", 1),  # The norm alone has a larger block.
        (4, 300, bfloat16, bfloat16, "dense", 1),
        (3, 21, np.float32, np.float32, "padded", 1),
        (5, 21, np.float32, np.float32, "dense", 2),
        (1, 8200, np.float32, bfloat16, "dense", 2),
    ],
)
def test_a_norm_joins_gated_gemvs(run, rows, k, dtype, weight_dtype, view, launches):
    arrays = normal(rows, k, dtype=dtype), normal(k), *weights(2, 19, k, weight_dtype)
    (result,) = run(mlp, *arrays, launches=launches, view=view)
    x, scale, gate, up = wide(*arrays)
    x = rms_norm(x, scale)
    assert_close(result, silu(x @ gate.T) * (x @ up.T))


def test_a_norm_of_huge_numbers_joins_siblings_of_other_sizes(run):
    def function(x, bias, first, second):
        x = ops.layer_norm(x, None, bias, EPS)
        return [ops.linear(x, first, bias[:5]), ops.linear(x, second)]

    arrays = normal(2, 1, 24) * 1e30, normal(24), normal(5, 24), normal(37, 24)
    results = run(function, *arrays, launches=1)
    x, bias, first, second = wide(*arrays)
    x = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True) + bias
    assert_close(results[0], x @ first.T + bias[:5])
    assert_close(results[1], x @ second.T)


def test_a_warp_takes_several_tiles_of_a_wide_matrix(run):
    def function(x, scale, weight):
        return [ops.linear(ops.rms_norm(x, scale, EPS), weight)]

    arrays = normal(1, 8), normal(8), normal(8211, 8)
    x, scale, weight = wide(*arrays)
    assert_close(*run(function, *arrays, launches=1), rms_norm(x, scale) @ weight.T)


def norm_is_a_result(x, scale, weight):
    x = ops.rms_norm(x, scale, EPS)
    return [ops.linear(x, weight), x]


def input_is_updated(x, scale, weight):
    x += ops.linear(ops.rms_norm(x, scale, EPS), weight)
    return []


def input_changes_in_between(x, scale, weight):
    normalized = ops.rms_norm(x, scale, EPS)
    ops.softmax(x, out=x)
    ops.softmax(weight[:2] + x, out=weight[:2])
    return [ops.linear(normalized, weight)]


def rows_are_swapped(x, scale, weight):
    return [ops.linear(ops.rms_norm(x, scale, EPS)[::-1], weight)]


def input_dies(x, scale, weight):
    """The residual's memory is free for the sum, but other blocks still read it."""
    x = ops.softmax(x)
    return [ops.softmax(x + ops.linear(ops.rms_norm(x, scale, EPS), weight))]


@pytest.mark.parametrize(
    ("function", "launches"),
    [
        (norm_is_a_result, 2),
        (input_is_updated, 2),
        (input_changes_in_between, 5),
        (rows_are_swapped, 2),
        (input_dies, 3),
    ],
)
def test_a_norm_joins_only_where_no_bit_changes(run, function, launches):
    run(function, normal(2, 80), normal(80), normal(80, 80), launches=launches)


def test_rebound_weights_may_be_less_aligned(device):
    x, scale, values = normal(1, 264), normal(264), normal(2 * 5 * 264 + 1)
    x, scale, whole = (ops.tensor(each, device=device) for each in (x, scale, values))
    both, shifted = ops.zeros((2, 5, 264), device=device), whole[1:].reshape(2, 5, 264)
    with ops.capture() as graph:
        y = graph.output(*mlp(x, scale, *both))
    graph.replay()
    graph.rebind(both, shifted)
    graph.replay()
    assert_same_bits(y.numpy(), mlp(x, scale, *shifted.clone())[0].numpy())


HEAD, VALUE_HEAD, WIDTH, POSITIONS, SLOTS = 12, 6, 24, 7, 10


def project(x, scale, q, k, v, bias, positions, slots, cos_sin, keys, values, **options):
    x = ops.rms_norm(x, scale, EPS)
    query, key, value = ops.linear(x, q), ops.linear(x, k, bias), ops.linear(x, v)
    ops.rotary_embedding(positions, query, key, cos_sin, HEAD, **options)
    key, value = (each.reshape(len(x), 2, -1) for each in (key, value))
    ops.reshape_and_cache_flash(key, value, slots, None, None, "auto", keys, values)
    return ops.cast(query, ops.float64)  # Only the rotation of temporaries is fused.


def project_arrays(positions, slots, pairs=HEAD // 2, dtype=np.float32, cache_dtype=np.float32):
    angles = normal(POSITIONS, pairs)
    return [
        normal(len(slots), WIDTH, dtype=dtype),
        normal(WIDTH),
        *(weights(1, size, WIDTH, dtype)[0] for size in (3 * HEAD, 2 * HEAD, 2 * VALUE_HEAD)),
        normal(2 * HEAD),
        np.array(positions),
        np.array(slots, np.int32),
        np.concatenate([np.cos(angles), np.sin(angles)], -1),
        *(np.zeros((SLOTS // 2, 2, 2, size), cache_dtype) for size in (HEAD, VALUE_HEAD)),
    ]


def rotate(x, cos_sin, is_neox=True, rope_dim_offset=0, inverse=False):
    x = x.reshape(len(x), -1, HEAD).copy()
    cos, sin = np.split(cos_sin[:, None], 2, -1)
    channels = rope_dim_offset + np.arange(cos_sin.shape[-1])
    real, imaginary = channels.reshape(2, -1) if is_neox else channels.reshape(-1, 2).T
    turned = (x[..., real] + 1j * x[..., imaginary]) * (cos + (-1j if inverse else 1j) * sin)
    x[..., real], x[..., imaginary] = turned.real, turned.imag
    return x.reshape(len(x), -1)


@pytest.mark.parametrize(
    ("slots", "pairs", "options", "dtype", "cache_dtype"),
    [
        ([3], 6, {}, np.float32, np.float32),
        ([1, -1, 1, 9], 6, {"is_neox": False}, np.float32, np.float16),
        ([4, 0, 2], 3, {"rope_dim_offset": 5, "inverse": True}, bfloat16, bfloat16),
        ([4, 0], 2, {"rope_dim_offset": 3, "is_neox": False}, bfloat16, bfloat16),
        ([8, 7, 6, 5, 4, 8], 6, {}, np.float32, np.float32),
    ],
    ids=lambda value: name_of(value) if isinstance(value, type) else str(value),
)
def test_the_rotation_and_the_cache_write_join(device, slots, pairs, options, dtype, cache_dtype):
    positions = [5, 0, 6, 3, 1, 2][: len(slots)]
    arrays = project_arrays(positions, slots, pairs, dtype, cache_dtype)
    ours, theirs = ([Guarded(array, device) for array in arrays] for _ in range(2))
    expected = project(*(each.tensor for each in theirs), **options)
    with ops.capture() as graph:
        query = graph.output(project(*(each.tensor for each in ours), **options))
    graph.replay()
    assert_launches(device, graph, 2 if len(slots) <= 4 else 3)  # The last copies the query.
    assert_same_bits(query.numpy(), expected.numpy())
    keys, values = (each.read() for each in ours[-2:])
    assert_same_bits(keys, theirs[-2].read())
    assert_same_bits(values, theirs[-1].read())

    x, scale, q, k, v, bias, _, _, cos_sin = wide(*arrays[:-2])
    x = rms_norm(x, scale)
    assert_close(query.numpy().astype(dtype), rotate(x @ q.T, cos_sin[positions], **options))
    for cache, rows in (
        (keys, rotate(x @ k.T + bias, cos_sin[positions], **options)),
        (values, x @ v.T),
    ):
        exact = np.zeros((SLOTS, rows.shape[1]))
        for slot, row in zip(slots, rows, strict=True):
            if slot >= 0:
                exact[slot] = row
        assert_close(cache.reshape(exact.shape), exact)


@pytest.mark.parametrize(
    ("positions", "slots", "message"),
    [
        ([0, 7], [0, 1], "rotary_embedding: positions holds 7"),
        ([-1, 1], [0, 1], "rotary_embedding: positions holds -1"),
        ([0, 1], [10, 1], "reshape_and_cache_flash: slot_mapping holds 10"),
    ],
)
def test_a_bad_index_is_reported_and_skipped(device, positions, slots, message):
    arrays = project_arrays(positions, slots)
    ours, theirs = ([Guarded(array, device) for array in arrays] for _ in range(2))
    with ops.capture() as graph:
        graph.output(project(*(each.tensor for each in ours)))
    for call in graph.replay, lambda: project(*(each.tensor for each in theirs)):
        call()
        with pytest.raises(IndexError, match=message):
            ops.synchronize()
    assert_launches(device, graph, 2)
    for replayed, eager in zip(ours, theirs, strict=True):
        assert_same_bits(replayed.read(), eager.read())


def test_weights_inside_the_cache_keep_the_write_apart(run):
    def function(x, scale, q, k, _, bias, positions, slots, cos_sin, keys, values):
        v = keys.reshape(SLOTS, WIDTH)[:8]
        values = values[..., :4]
        return [project(x, scale, q, k, v, bias, positions, slots, cos_sin, keys, values)]

    arrays = project_arrays([1, 2], [0, 5])
    arrays[-2] = normal(*arrays[-2].shape)
    run(function, *arrays, launches=3)
