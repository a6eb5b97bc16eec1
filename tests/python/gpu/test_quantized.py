"""Quantised constants on a GPU, against the `gguf` package's dequantiser in float64."""

import ctypes

import gguf
import numpy as np
import pytest

from arrays import (
    FLOATS,
    NARROW_FLOATS,
    VIEWS,
    Guarded,
    assert_rounded_from,
    assert_same_bits,
    bfloat16,
    name_of,
)
from infini import _core, models, ops
from models import tiny_models
from models.decoding import decode
from operators.expected import dot_slack
from quantized import FORMATS, dequantized, gguf_type, random_blocks, with_scales

from .fused_support import (
    SWITCHED_OFF,
    assert_close,
    is_emulated,
    normal,
    replay_like_eager,
    silu,
    wide,
)
from .test_gemv_groups import EPS, mlp, rms_norm
from .test_streams import foreign_capture

formats = pytest.mark.parametrize("format", FORMATS)
narrow_floats = pytest.mark.parametrize("dtype", NARROW_FLOATS, ids=name_of)


def constant(device, format, *shape, seed=0, scales=None):
    """The constant and its values."""
    blocks = random_blocks(format, shape, seed)
    if scales is not None:
        blocks = with_scales(blocks, format, scales)
    with np.errstate(invalid="ignore"):
        return ops.from_blocks(blocks, format, shape, device), dequantized(blocks, format)


def assert_product(result, x, values, bias=0, alpha=1):
    """Within the bound for float32 sums. `values` broadcasts to `[..., N, K]`."""
    x, values, bias = wide(x, values, np.asarray(bias))
    with np.errstate(invalid="ignore"):
        products = alpha * x[..., None, :] * values
        exact, magnitude = products.sum(-1) + bias, abs(products).sum(-1) + abs(bias)
    assert_rounded_from(result, exact, dot_slack(magnitude, x.shape[-1]))


def as_multiplied(values, x):
    """More than 8 rows meet the values rounded to 16 bits."""
    return (
        values if x[..., 0].size <= 8 else values.astype(bfloat16 if x.dtype == bfloat16 else "e")
    )


def linear(device, x, weight, values, view="dense"):
    bias = normal(len(values))
    out = Guarded(np.zeros((*x.shape[:-1], len(values)), x.dtype), device, view)
    rows = Guarded(x, device, view)
    ops.linear(rows.tensor, weight, ops.tensor(bias, device=device), out=out.tensor)
    assert_product(out.read(), x, values, bias)
    return out.read()


@formats
def test_blocks_keep_their_bytes_and_have_ggufs_values(device, format):
    blocks = random_blocks(format, (2, 3, 768))
    weight, values = (
        ops.from_blocks(blocks, format, (2, 3, 768), device),
        dequantized(blocks, format),
    )
    assert (weight.format, weight.device) == (format, ops.Device(device))
    assert_same_bits(ops.to_blocks(weight).numpy(), blocks)
    assert_same_bits(ops.to_blocks(weight.to("cpu").to(device)).numpy(), blocks)
    assert_same_bits(weight.numpy(), values)
    assert_same_bits(weight[1, 1:, 5::7].numpy(), values[1, 1:, 5::7])


@pytest.mark.parametrize("format", ["q8_0", "q4_0"])
def test_quantize_gives_the_cpus_blocks(device, format):
    source = normal(2, 5, 96, dtype=bfloat16)
    ours, cpus = (ops.quantize(ops.tensor(source, device=each), format) for each in (device, "cpu"))
    assert ours.device == ops.Device(device)
    assert_same_bits(ops.to_blocks(ours).numpy(), ops.to_blocks(cpus).numpy())


@formats
def test_embedding(device, format):
    table, values = constant(device, format, 7, 512)
    ids = np.array([[6, 0], [3, 3]])
    for dtype, view in zip(FLOATS, VIEWS, strict=False):
        out = Guarded(np.zeros((2, 2, 512), dtype), device, view)
        ops.embedding(ops.tensor(ids, device=device), table, out=out.tensor)
        assert_same_bits(out.read(), values[ids].astype(dtype))
    with pytest.raises(IndexError, match="embedding: input holds 7"):
        ops.embedding(ops.tensor([7], device=device), table).numpy()


@formats
@pytest.mark.parametrize(("rows", "k"), [(1, 2304), (6, 1280), (9, 256)])
def test_linear(device, format, rows, k):
    weight, values = constant(device, format, 11, k)
    for dtype in NARROW_FLOATS:
        x = normal(rows, k, dtype=dtype)
        linear(device, x, weight, as_multiplied(values, x))


@pytest.mark.parametrize("shape", [(1, 1120), (3, 1120), (2, 5, 96)], ids=str)
def test_any_layout_of_the_rows_and_the_result(device, shape):
    weight, values = constant(device, "q5_0", 5, shape[-1])
    x = normal(*shape)
    if x.ndim == 3:  # Its matrices may or may not be joined to one of 10 rows.
        weight, values = constant(device, "q5_0", 5, shape[-1], scales=np.ones)
    results = [linear(device, x, weight, values, view) for view in VIEWS]
    for result in results if x.ndim == 2 else ():
        assert_same_bits(result, results[0])


@pytest.mark.parametrize("rows", [2, 9])
def test_gemm_and_matmul_take_the_transposed_weight(device, rows):
    weight, values = constant(device, "q4_1", 13, 64)
    x = normal(rows, 64)
    ours, values = ops.tensor(x, device=device), as_multiplied(values, x)
    assert_product(ops.matmul(ours, weight.T).numpy(), x, values)
    assert_product(ops.gemm(ours, weight, alpha=-2, trans_b=True).numpy(), x, values, alpha=-2)
    batch = ops.gemm(ours[None], weight.reshape(1, 13, 64), trans_b=True)
    assert_product(batch.numpy()[0], x, values)


def rotated(x, table):
    x = x * 1
    ops.rotary_embedding(ops.tensor([3, 60], device=x.device), x, None, table, 64)
    return x


OTHER_USES = {
    "untransposed": lambda x, w: ops.matmul(x, w),
    "untransposed, many rows": lambda x, w: ops.matmul(ops.cat([x] * 5), w),
    "batch": lambda x, w: ops.matmul(x[:, :32], w.reshape(2, 32, 64)),
    "transposed batch": lambda x, w: ops.gemm(x[:, None], w.reshape(2, 32, 64), trans_b=True),
    "transposed weight": lambda x, w: ops.linear(x, w.T),
    "some rows": lambda x, w: ops.linear(x, w[5:20]),
    "input": lambda x, w: ops.linear(w, x),
    "transposed table": lambda x, w: ops.embedding(ops.argmax(x, 1), w.T),
    "angles": rotated,
    "sum": lambda x, w: x + w[7],
}


@pytest.mark.parametrize("use", OTHER_USES)
def test_other_uses_read_the_values(device, use):
    weight, values = constant(device, "q4_0", 64, 64)
    x = ops.tensor(normal(2, 64), device=device)
    expected = OTHER_USES[use](x, ops.tensor(values, device=device)).numpy()
    assert_same_bits(OTHER_USES[use](x, weight).numpy(), expected)
    with ops.capture() as graph:
        y = graph.output(-OTHER_USES[use](x, weight))
    graph.replay()
    assert_same_bits(y.numpy(), -expected)


@narrow_floats
@pytest.mark.parametrize("format", ["q8_0", "q4_k", "q6_k"])
@pytest.mark.parametrize("scale", [2.0**-24, 60000.0])
def test_values_at_the_ends_of_float16s_range(device, scale, format, dtype):
    weight, values = constant(device, format, 9, 256, scales=lambda size: np.full(size, scale))
    x = (normal(9, 256) * (2.0**-20 if scale > 1 else 2.0**8)).astype(dtype)
    is_too_large = scale > 1 and dtype != bfloat16
    values = values if is_too_large else as_multiplied(values, x)
    assert np.isfinite(linear(device, x, weight, values)).all()


@pytest.mark.parametrize("rows", [4, 9])
def test_infinities_and_nan_reach_only_their_own_rows_and_columns(device, rows):
    scales = [[1], [np.inf], [np.nan], [0.5]]
    weight, values = constant(device, "q4_0", 4, 32, scales=lambda _: scales)
    x = normal(rows, 32)
    x[1, 3], x[2, 0] = np.nan, np.inf
    assert np.isfinite(linear(device, x, weight, values)[np.ix_([0, 3], [0, 3])]).all()


def test_a_weight_of_several_slices(device):
    """Values beyond float16 make the slices float32, and so they have half the elements."""
    blocks = with_scales(random_blocks("q4_0", (97, 1024)), "q4_0", lambda size: np.full(size, 4e4))
    order = np.arange(8197) % 97
    weight = ops.from_blocks(blocks[order], "q4_0", (8197, 1024), device)
    x, bias = np.sign(normal(9, 1024)), np.arange(8197, dtype=np.float32) * 4e4
    x[:, 16:] *= np.arange(1008) % 64 == 0  # So that the sums are exact.
    result = ops.linear(ops.tensor(x, device=device), weight, ops.tensor(bias, device=device))
    exact = np.matmul(*wide(x, dequantized(blocks, "q4_0").T))[:, order] + bias
    assert_rounded_from(result.numpy(), exact)


def test_the_workspace_is_bounded(device):
    blocks = np.zeros((32768, 2048 // 32 * 18), np.uint8)
    weight = ops.from_blocks(blocks, "q4_0", (32768, 2048), device)

    def workspace_bytes(rows):
        x, out = (ops.empty((rows, size), ops.bfloat16, device) for size in (2048, 32768))
        with ops.capture() as graph:
            ops.linear(x, weight, out=out)
        return int(graph.explain().split("Arena: ")[1].split()[0])

    assert workspace_bytes(8) < 1 << 20
    assert workspace_bytes(9) < (32 + 33) << 20  # A slice, and the library's own.


@pytest.mark.parametrize(
    ("rows", "dtype", "pair", "launches"),
    [
        (1, np.float32, ("q4_k", "q6_k"), 1),
        (1, bfloat16, ("q8_0", "iq4_xs"), 1),
        (3, np.float16, ("q5_0", "q4_1"), 1),
        (4, np.float32, ("q5_k", "iq4_nl"), 1),
        (7, bfloat16, ("q4_0", "q5_1"), 2),
        (9, np.float32, ("q4_0", "q8_0"), 10),
    ],
)
def test_a_norm_and_an_epilogue_join_the_gemvs(device, rows, dtype, pair, launches):
    (gate, gates), (up, ups) = (constant(device, format, 19, 1280) for format in pair)
    x, scale = normal(rows, 1280, dtype=dtype), normal(1280) / 32
    (result,) = replay_like_eager(
        device, lambda *arrays: mlp(*arrays, gate, up), x, scale, launches=launches
    )
    gates, ups = (as_multiplied(values, x) for values in (gates, ups))
    x = rms_norm(*wide(x, scale))
    assert_close(result, silu(x @ gates.T) * (x @ ups.T))


@pytest.mark.parametrize(("angles", "launches"), [("plain", 1), ("quantised", 4)])
def test_the_rotation_and_the_cache_write_join_the_gemvs(device, angles, launches):
    names = "q4_0", "q8_0", "q4_0"
    q, k, v = (constant(device, format, 64, 96, seed=i)[0] for i, format in enumerate(names))
    table, values = constant(device, "q8_0", 5, 32)
    table = table if angles == "quantised" else ops.tensor(values, device=device)

    def function(x, scale, slots, keys, values):
        x = ops.rms_norm(x, scale, EPS)
        query, key, value = (ops.linear(x, weight) for weight in (q, k, v))
        ops.rotary_embedding(slots, query, key, table, 32)
        key, value = (each.reshape(2, 2, 32) for each in (key, value))
        ops.reshape_and_cache_flash(key, value, slots, None, None, "auto", keys, values)
        return [ops.cast(query, ops.float64)]

    caches = np.zeros((2, 5, 1, 2, 32), np.float32)
    arrays = normal(2, 96), normal(96), np.array([4, 1]), *caches
    replay_like_eager(device, function, *arrays, launches=launches + 1)


@formats
def test_grouped_linear(device, format):
    """With few rows each reads its own expert, and more are sorted. Both are linear's sums."""
    experts, values = constant(device, format, 3, 7, 1280)
    x, ids = normal(7, 1, 1280), np.array([[2, 0]] * 6 + [[2, 2]])
    rows, indices = ops.tensor(x, device=device), ops.tensor(ids, device=device)
    many = ops.grouped_linear(rows, experts, indices).numpy()
    assert_product(many, x, values[ids])
    assert_same_bits(ops.grouped_linear(rows[5:], experts, indices[5:]).numpy(), many[5:])


@pytest.mark.parametrize("rows", [3, 300])
def test_grouped_linear_skips_bad_indices_and_follows_them_in_a_replay(device, rows):
    experts, values = constant(device, "q4_0", 5, 3, 32)
    x, ids = normal(rows, 32, dtype=bfloat16), np.zeros(rows, np.int32)
    indices, out = ops.tensor(ids, device=device), ops.zeros((rows, 3), ops.bfloat16, device)
    inputs = ops.tensor(x, device=device)
    with ops.capture() as graph:
        ops.grouped_linear(inputs, experts, indices, out)
    graph.replay()
    assert_product(out.numpy(), x, values[ids])

    ids = np.random.default_rng(0).choice(np.int32([0, 1, 3, 4, -1, 5]), rows)
    ids[0], is_good = 5, np.arange(rows) > 0
    is_good &= (ids >= 0) & (ids < 5)
    ops.copy(ops.tensor(ids, device=device), out=indices)
    ops.fill(out, 7, out=out)
    graph.replay()
    with pytest.raises(IndexError, match=r"grouped_linear: indices holds (5|-1)"):
        ops.synchronize()
    assert_product(out.numpy()[is_good], x[is_good], values[ids[is_good]])
    assert (out.numpy()[~is_good] == 7).all()


@pytest.mark.parametrize("is_captured", [False, True])
def test_its_memory_outlives_work_on_another_stream(device, stream, is_captured):
    weight, values = constant(device, "q8_0", 3, 64)
    x, out = ops.tensor(normal(1, 64), device=device), ops.zeros((1, 3), device=device)
    ops.synchronize()
    if is_captured:
        with foreign_capture(device, stream) as launch:
            ops.linear(x, weight, out=out, stream=stream)
    else:
        ops.linear(x, weight, out=out, stream=stream)
    del weight
    others = [constant(device, "q8_0", 3, 64, seed=1) for _ in range(20)]
    launch() if is_captured else ops.synchronize(stream)
    assert_product(out.numpy(), normal(1, 64), values)
    del others


def saved(model, folder):
    """Q8_0 holds its matrices exactly."""
    for name, tensor in model.tensors.items():
        if tensor.ndim > 1:
            model.tensors[name] = dequantized(gguf.quantize(tensor, gguf_type("q8_0")), "q8_0")
    return model.save(folder)


@pytest.mark.parametrize("make", [tiny_models.llama, tiny_models.qwen3_moe])
def test_a_quantised_decoder_has_the_logits_of_its_values(device, make, tmp_path):
    folder = saved(make(intermediate_size=64), tmp_path)
    tokens, logits = decode(models.load(folder, quantize="q8_0", device=device), steps=4)
    plain_tokens, plain_logits = decode(models.load(folder), steps=4)
    assert tokens == plain_tokens
    np.testing.assert_allclose(logits, plain_logits, rtol=0, atol=1e-4, equal_nan=False)


def test_a_quantised_layer_decodes_in_five_launches(device, tmp_path_factory):
    if not is_emulated(device) or ops.Device(device).type != "cuda" or SWITCHED_OFF:
        pytest.skip("only the emulated vendor counts launches")

    def launches(layers):
        checkpoint = tiny_models.llama(intermediate_size=64, num_hidden_layers=layers)
        folder = checkpoint.save(tmp_path_factory.mktemp("llama"))
        model = models.load(folder, quantize="q8_0", dtype="bfloat16", device=device)
        model.session(16).graph.replay()
        return ctypes.CDLL(_core.__file__).emuLastNodeCount()

    assert launches(3) - launches(1) == 2 * 5
