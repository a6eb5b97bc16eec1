"""Quantised constants, and the CPU's integer kernels for them."""

import gguf
import numpy as np
import pytest

from arrays import (
    NARROW_FLOATS,
    VIEWS,
    Guarded,
    assert_rounded_from,
    assert_same_bits,
    bfloat16,
)
from infini import ops
from quantized import FORMATS, as_int8, dequantized, gguf_type, random_blocks, with_scales

each_format = pytest.mark.parametrize("format", FORMATS)


def normal(*shape, seed=1):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def weight_and_values(format, *shape, seed=0):
    blocks = random_blocks(format, shape, seed)
    return ops.from_blocks(blocks, format, shape), dequantized(blocks, format)


def assert_product(actual, x, values, bias=0):
    """Within float32's rounding of the product with int8 activations."""
    x = as_int8(x)
    slack = 2e-6 * (np.abs(x) @ np.abs(values).T + np.abs(bias))
    assert_rounded_from(np.asarray(actual), x @ values.T + bias, slack)


def test_the_formats_have_ggufs_block_sizes():
    expected = {format: gguf.GGML_QUANT_SIZES[gguf_type(format)] for format in FORMATS}
    assert ops.weight_formats() == expected


@each_format
@pytest.mark.parametrize("shape", [(1, 256), (37, 512), (3, 21, 1280)], ids=str)
def test_blocks_keep_their_bytes_and_mean_what_gguf_says(format, shape):
    blocks = random_blocks(format, shape)
    weight = ops.from_blocks(blocks.tobytes(), format.upper(), shape)
    assert (weight.format, weight.shape, weight.dtype) == (format, shape, ops.float32)
    assert weight.is_constant
    assert_same_bits(ops.to_blocks(weight).numpy(), blocks)
    assert_same_bits(np.asarray(weight), dequantized(blocks, format))


@pytest.mark.parametrize("format", ["q8_0", "q4_0"])
@pytest.mark.parametrize("dtype", [*NARROW_FLOATS, np.float64])
@pytest.mark.parametrize("view", VIEWS)
def test_quantize_gives_ggufs_bytes(format, dtype, view):
    values = (normal(3, 19, 96) * np.logspace(-4, 3, 19)[:, None]).astype(dtype)
    values[0, 0, :32] = 0
    values[1, 1, :32] = np.arange(-127, 129, 8) / 2  # Ties.
    weight = ops.quantize(Guarded(values, "cpu", view).tensor, format)
    expected = gguf.quantize(values.astype(np.float32), gguf_type(format))
    assert_same_bits(ops.to_blocks(weight).numpy(), expected)


def test_a_large_weight_is_quantised_piece_by_piece():
    values = normal(1000, 1024)
    blocks = ops.to_blocks(ops.quantize(ops.constant(values), "q4_0"))
    assert_same_bits(blocks.numpy(), gguf.quantize(values, gguf_type("q4_0")))


@each_format
def test_a_rows_bits_depend_on_nothing_else(format, instruction_set, set_threads):
    weight, values = weight_and_values(format, 150, 1280)
    x, bias = normal(151, 1280) * np.logspace(-6, 6, 151, dtype=np.float32)[:, None], normal(150)
    whole = ops.linear(x, weight, bias).numpy()
    assert_product(whole, x, values, bias)
    for rows in (1, 2, 3, 4, 5, 6, 7, 8, 13, 16):
        set_threads(1 + rows % 3)
        assert_same_bits(ops.linear(x[rows : 2 * rows], weight, bias).numpy(), whole[rows:][:rows])


@each_format
@pytest.mark.parametrize("byte", [0x00, 0xFF, 0x80, 0x7F])
def test_extreme_codes_do_not_saturate(format, byte, instruction_set):
    blocks = with_scales(np.full_like(random_blocks(format, (16, 256)), byte), format, np.ones)
    weight = ops.from_blocks(blocks, format, (16, 256))
    signs = [np.resize(np.float32(pattern), 256) for pattern in ([1], [-1], [1, 1, -1, -1])]
    for x in (np.stack(signs), np.stack(signs * 4)):
        assert_product(ops.linear(x, weight), x, dequantized(blocks, format))


@pytest.mark.parametrize("dtype", NARROW_FLOATS)
@pytest.mark.parametrize("view", VIEWS)
def test_any_layout_and_dtype_of_the_activations(dtype, view):
    weight, values = weight_and_values("q5_0", 70, 1056)
    x = normal(2, 5, 1056).astype(dtype)
    out = Guarded(np.zeros((2, 5, 70), dtype), "cpu", view)
    ops.linear(Guarded(x, "cpu", view).tensor, weight, out=out.tensor)
    assert_product(out.read(), x, values)


def test_matmul_and_gemm_take_the_transposed_weight():
    weight, values = weight_and_values("q4_k", 64, 256)
    x = normal(3, 256)
    expected = ops.linear(x, weight).numpy()
    assert_same_bits(ops.matmul(x, weight.T).numpy(), expected)
    assert_same_bits(ops.matmul(x[0], weight.T).numpy(), expected[0])
    assert_product(ops.gemm(x, weight, alpha=0.5, trans_b=True), x, values / 2)
    wide = ops.broadcast_to(ops.tensor(x), (2, 3, 256))
    assert_same_bits(ops.matmul(wide, weight.T).numpy(), np.stack([expected] * 2))


@pytest.mark.parametrize(
    "use",
    [
        lambda w, x: ops.matmul(x[:, :64], w),
        lambda w, x: ops.matmul(w, x.T),
        lambda w, x: ops.linear(x, w[5:40]),
        lambda w, x: ops.linear(x[:, 32:96], w[:, 32:96]),
        lambda w, x: ops.matmul(x[:, :16], w.reshape(4, 16, 256)),
        lambda w, x: ops.embedding(np.array([3, 200]), w.T),
        lambda w, x: ops.sum(w, 0) + w[17] * x,
    ],
)
def test_other_uses_read_the_dequantised_values(use):
    weight, values = weight_and_values("q6_k", 64, 256)
    x = ops.tensor(normal(9, 256))
    expected = use(ops.tensor(values), x).numpy()
    assert_same_bits(use(weight, x).numpy(), expected)
    with ops.capture() as graph:
        replayed = graph.output(use(weight, x))
    graph.replay()
    assert_same_bits(replayed.numpy(), expected)


@each_format
@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
def test_embedding(format, dtype):
    table, values = weight_and_values(format, 70, 1280)
    indices = np.array([[0, 69, 16], [33, 33, 15]])
    out = Guarded(np.zeros((2, 3, 1280), dtype), "cpu", "stepped")
    ops.embedding(indices, table, out=out.tensor)
    assert_same_bits(out.read(), values[indices].astype(dtype))


@each_format
@pytest.mark.parametrize("columns", [50, 80])
def test_grouped_linear_is_linear_with_each_rows_expert(format, columns):
    blocks = random_blocks(format, (3, columns, 256))
    experts = ops.from_blocks(blocks, format, (3, columns, 256))
    x, indices = normal(200, 1, 256), np.random.default_rng(0).choice([0, 2, 2], (200, 2))
    out = ops.grouped_linear(x, experts, indices).numpy()
    for expert in (0, 2):
        alone = ops.linear(x[:, 0], ops.from_blocks(blocks[expert], format, (columns, 256)))
        rows, choices = np.nonzero(indices == expert)
        assert_same_bits(out[rows, choices], alone.numpy()[rows])


@pytest.mark.parametrize("rows", [1, 3, 16, 150])
@pytest.mark.parametrize("formats", [("q4_k", "q4_k", "q6_k"), ("q8_0", "q5_1", "iq4_xs")])
def test_a_fused_replay_is_bitwise_equal_to_eager(rows, formats, instruction_set):
    first, second, third = (
        weight_and_values(format, 256, 256, seed=seed)[0] for seed, format in enumerate(formats)
    )
    plain, gain = ops.constant(normal(256, 256)), ops.constant(normal(256))

    def layer(h, other):
        x = ops.rms_norm(h, gain)
        siblings = ops.linear(x, first), ops.linear(x, second, gain), ops.linear(other, third)
        gated = ops.silu(ops.linear(h, first)) * ops.linear(h, third)
        mixed = ops.linear(gated, plain) * ops.linear(gated, second)
        return *siblings, ops.linear(x, third) + h, mixed, ops.linear(x, first.clone())

    h, other = ops.zeros((rows, 256)), ops.zeros((rows, 256))
    with ops.capture() as graph:
        results = [graph.output(result) for result in layer(h, other)]
    for seed in (2, 3):
        h[...], other[...] = normal(2, rows, 256, seed=seed)
        graph.replay()
        for replayed, eager in zip(results, layer(h, other), strict=True):
            assert_same_bits(replayed.numpy(), eager.numpy())


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
@each_format
def test_a_value_that_is_not_finite_makes_only_its_row_nan(format, special, instruction_set):
    weight, values = weight_and_values(format, 20, 256)
    x = normal(5, 256)
    x[0] = 0
    x[1, 77] = special
    out = ops.linear(x, weight).numpy()
    assert np.isnan(out[1]).all()
    assert_product(np.delete(out, 1, 0), np.delete(x, 1, 0), values)


def test_calls_of_one_shape_do_not_share_another_formats_kernel():
    x = ops.tensor(normal(1, 32))
    for format in ("q4_0", "iq4_nl", "q8_0") * 3:
        weight, values = weight_and_values(format, 16, 32)
        assert_product(ops.linear(x, weight), x.numpy(), values)


def test_a_constant_of_one_stays_quantised():
    weight, values = weight_and_values("q5_k", 3, 256)
    assert ops.constant(weight).format == "q5_k"
    assert_same_bits(np.asarray(ops.constant(weight)), values)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: ops.quantize(normal(4, 48), "q8_0"), ValueError, "multiple of 32"),
        (lambda: ops.quantize(normal(32), "q8_0"), ValueError, r"shape is \[32\]"),
        (lambda: ops.quantize(normal(0, 32), "q8_0"), ValueError, "empty"),
        (lambda: ops.quantize(normal(4, 256), "q4_k"), ops.NotSupportedError, "q8_0 or q4_0"),
        (lambda: ops.quantize(normal(4, 32), "int8"), ops.NotSupportedError, "'int8'.*iq4_xs"),
        (lambda: ops.quantize(np.ones((4, 32), int), "q8_0"), ops.NotSupportedError, "int64"),
        (lambda: ops.quantize(np.full((1, 32), np.nan), "q8_0"), ValueError, "NaN"),
        (lambda: ops.quantize(np.full((1, 32), -np.inf), "q8_0"), ValueError, "infinity"),
        (lambda: ops.quantize(np.full((1, 32), 1e6), "q4_0"), ValueError, "too large"),
        (lambda: ops.from_blocks(bytes(35), "q8_0", (1, 32)), ValueError, "34 bytes, but 35"),
        (lambda: ops.from_blocks(bytes(144), "q4_k", (8, 32)), ValueError, "multiple of 256"),
        (lambda: ops.from_blocks(bytes(34), "q8_0", (2**60, 32)), ValueError, "overflows"),
        (lambda: ops.from_blocks(normal(34), "q8_0", (1, 32)), TypeError, "uint8"),
        (lambda: ops.to_blocks(ops.constant(normal(16, 32))), ValueError, "not quantised"),
        (
            lambda: ops.to_blocks(ops.quantize(normal(4, 32), "q8_0")[1:]),
            ValueError,
            "all the rows",
        ),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_compiled_function_quantises_what_it_is_given():
    step = ops.compile(lambda x, values: ops.linear(x, ops.quantize(values, "q8_0")))
    for seed in range(3):
        x, values = normal(2, 32), normal(4, 32, seed=seed)
        expected = ops.linear(x, ops.quantize(values, "q8_0")).numpy()
        assert_same_bits(step(ops.tensor(x), ops.tensor(values)).numpy(), expected)


def test_padding_does_not_turn_a_slice_into_the_whole_weight():
    weight, x = weight_and_values("q4_0", 16, 64)[0], normal(2, 64)
    with ops.capture(buckets={"n": [16]}) as graph:
        bias = graph.input("bias", ("n",), pad=0)
        graph.output(ops.linear(graph.input("x", x.shape), weight[: bias.shape[0]]) + bias, "y")
    for n in (5, 16):
        expected = ops.linear(x, weight[:n]) + ops.tensor(normal(n))
        assert_same_bits(graph.run(normal(n), x)["y"].numpy(), expected.numpy())
