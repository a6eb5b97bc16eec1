"""Infinity, NaN, extreme magnitudes and rounding."""

import ml_dtypes
import numpy as np
import pytest

from arrays import FLOATS, INTEGERS, NARROW_FLOATS, assert_same_bits, bfloat16, epsilon, name_of
from infini import ops

from .case import Case, listed, random
from .cases import BY_NAME
from .driver import Call, check

pytestmark = pytest.mark.usefixtures("instruction_set")
narrow_floats = pytest.mark.parametrize("dtype", NARROW_FLOATS, ids=name_of)
floats = pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
halves = pytest.mark.parametrize("dtype", [np.float16, bfloat16], ids=name_of)

INF, NAN = np.inf, np.nan
SPECIALS = [0.0, -0.0, 1.0, -1.0, INF, -INF, NAN]
ACTIVATIONS = ["relu", "silu", "tanh", "gelu", "gelu-tanh"]


def run(function, *arrays, device, **options):
    return function(*[ops.tensor(array, device=device) for array in arrays], **options).numpy()


def row_with(width, background, changes):
    row = np.full(width, background, np.float64)
    row[list(changes)] = list(changes.values())
    return row


@floats
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_over_the_whole_range(name, dtype, device):
    limits = ml_dtypes.finfo(dtype)
    sizes = np.exp2(np.linspace(limits.minexp - 3, limits.maxexp - 0.1, 300))
    values = np.concatenate(
        [SPECIALS, sizes, -sizes, np.linspace(-110, 110, 441), np.linspace(-9, 9, 999)]
    )
    check(BY_NAME[name].but(input=listed(values)), device, dtype)


@floats
@pytest.mark.parametrize(
    ("operator", "reference"),
    [("add", np.add), ("sub", np.subtract), ("mul", np.multiply), ("div", np.divide)],
)
def test_arithmetic_follows_ieee(operator, reference, dtype, device):
    limits = ml_dtypes.finfo(dtype)
    values = np.array([*SPECIALS, limits.max, limits.smallest_subnormal], dtype)
    with np.errstate(all="ignore"):
        expected = reference(values[:, None], values)
    assert_same_bits(run(getattr(ops, operator), values[:, None], values, device=device), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64], ids=name_of)
def test_floor_division_floors_the_exact_quotient(dtype, device):
    values = np.array([*SPECIALS, 0.1, -0.1, 7.5], dtype)
    with np.errstate(all="ignore"):
        expected = values[:, None] // values
    result = run(ops.div, values[:, None], values, device=device, rounding_mode="floor")
    assert_same_bits(result, expected)


@pytest.mark.parametrize("mode", ["trunc", "floor"])
@pytest.mark.parametrize("dtype", INTEGERS, ids=name_of)
def test_integer_division_at_the_limits(dtype, mode, device):
    limits = np.iinfo(dtype)
    values = np.array([limits.min or 3, limits.max, -1 if limits.min else 2, 1], dtype)
    case = Case("div", input=listed(values[:, None]), other=listed(values), rounding_mode=mode)
    check(case, device, dtype)


@halves
def test_narrowing_rounds_halfway_values_to_even(dtype, device):
    finite = np.array(INF, dtype).view(np.uint16)
    bits = np.concatenate(
        [np.arange(9), np.arange(9, finite - 9, 61), np.arange(finite - 9, finite)]
    )
    below = bits.astype(np.uint16).view(dtype).astype(np.float64)
    step = np.maximum(np.exp2(np.floor(np.log2(below + 1e-300))), ml_dtypes.finfo(dtype).tiny)
    halfway = below + step * epsilon(dtype) / 2
    wanted = np.concatenate([bits, bits + bits % 2, bits + 1]).astype(np.uint16)
    wanted = np.concatenate([wanted, wanted | 0x8000]).view(dtype)
    for source in (np.float32, np.float64):
        middle = halfway.astype(source)
        values = np.concatenate([np.nextafter(middle, 0), middle, np.nextafter(middle, INF)])
        dense = ops.tensor(np.concatenate([values, -values]), device=device)
        assert_same_bits(ops.cast(dense, name_of(dtype)).numpy(), wanted)
        assert_same_bits(ops.cast(dense[::-2], name_of(dtype)).numpy(), wanted[::-2])


@halves
@pytest.mark.parametrize("count", [1, 67])
@pytest.mark.parametrize("bits", [0x7F800001, 0xFF800100, 0x7FFFFFFF, 0xFFFFFFFF], ids=hex)
def test_narrowing_keeps_nan_whatever_its_payload(bits, count, dtype, device):
    tensor = ops.tensor(np.full(count, bits, np.uint32).view(np.float32), device=device)
    assert_same_bits(ops.cast(tensor, name_of(dtype)).numpy(), np.full(count, NAN, dtype))


@pytest.mark.parametrize("to", [bfloat16, np.float32], ids=name_of)
@pytest.mark.parametrize(
    ("dtype", "base"), [(np.int64, 2**62), (np.int64, -(2**62)), (np.uint64, 2**63)]
)
def test_integers_beyond_float64_are_rounded_once(dtype, base, to, device):
    step = base >> ml_dtypes.finfo(to).nmant
    offsets = [half * step // 2 + nudge for half in (1, 3) for nudge in (-1, 0, 1)]
    steps = [0, 0, 1, 1, 2, 2] if base > 0 else [1, 0, 0, 2, 2, 1]
    values = np.array([base + offset for offset in offsets], dtype)
    expected = np.array([float(base + count * step) for count in steps]).astype(to)
    assert_same_bits(ops.cast(ops.tensor(values, device=device), name_of(to)).numpy(), expected)


@halves
def test_widening_is_exact_for_every_value(dtype, device):
    values = np.arange(2**16, dtype=np.uint16).view(dtype)
    result = ops.cast(ops.tensor(values, device=device), ops.float32).numpy()
    with np.errstate(invalid="ignore"):
        assert_same_bits(result, values.astype(np.float32))


@pytest.mark.parametrize("to", [*INTEGERS, np.bool_], ids=name_of)
def test_floats_become_integers_by_truncation_and_saturate(to, device):
    edges = [sign * 2.0**power for power in (7, 8, 15, 16, 31, 32, 63, 64) for sign in (1, -1)]
    values = listed([*SPECIALS, 0.9, -0.9, 126.9, 1e30, -1e30, *edges])
    for dtype in (np.float32, bfloat16, np.float64):
        check(Case("cast", input=values, dtype=name_of(to)), device, dtype)


@narrow_floats
@pytest.mark.parametrize("width", [3, 37, 1030, 4107])
def test_softmax_of_rows_with_infinity_or_nan(width, dtype, device):
    rows = [
        row_with(width, -INF, {}),
        row_with(width, 0, {0: NAN}),
        row_with(width, 0, {width - 1: NAN}),
        row_with(width, 0, {1: INF}),
        row_with(width, -INF, {width - 1: -60000}),
    ]
    result = run(ops.softmax, np.array(rows, dtype), device=device)
    assert_same_bits(result[:-1], np.full((4, width), NAN, dtype))
    assert_same_bits(result[-1], row_with(width, 0, {width - 1: 1}).astype(dtype))


@pytest.mark.parametrize("mean", [-250_000, 250_000, -3e38, 3e38])
def test_softmax_far_from_zero_sums_to_one(mean, device):
    result = check(Case("softmax", input=random(2, 37, mean=mean)), device)["out"]
    np.testing.assert_allclose(result.sum(-1, np.float64), 1, rtol=8 * epsilon(np.float32))


@floats
@pytest.mark.parametrize("width", [5, 37, 1100, 4107])
def test_argmax_takes_the_first_nan_or_else_the_first_maximum(width, dtype, device):
    middle, last = width // 2, width - 1
    rows_and_answers = [
        (row_with(width, 1, {0: NAN, middle: INF}), 0),
        (row_with(width, 1, {0: INF, middle: NAN, last: NAN}), middle),
        (row_with(width, INF, {last: NAN}), last),
        (row_with(width, NAN, {}), 0),
        (row_with(width, -INF, {}), 0),
        (row_with(width, -INF, {last: -60000}), last),
        (row_with(width, 1, {middle: 2, last: 2}), middle),
        (row_with(width, -1, {1: -0.0, last: 0.0}), 1),
    ]
    rows, answers = zip(*rows_and_answers, strict=True)
    assert run(ops.argmax, np.array(rows, dtype), device=device, dim=1).tolist() == list(answers)


@pytest.mark.parametrize("peak", [2, NAN])
def test_argmax_prefers_the_earlier_of_two_distant_places(peak, device):
    pairs = [(8, 256), (255, 2048), (300, 4096), (2047, 4104), (4095, 4096), (4100, 8200)]
    rows = np.array([row_with(8203, 1, dict.fromkeys(pair, peak)) for pair in pairs], np.float32)
    assert run(ops.argmax, rows, device=device, dim=1).tolist() == [first for first, _ in pairs]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64], ids=name_of)
def test_argmax_tells_apart_integers_that_no_float_does(dtype, device):
    top = np.iinfo(dtype).max
    assert run(ops.argmax, np.array([top - 1, top, 0], dtype), device=device) == 1


@pytest.mark.parametrize("operator", ["rms_norm", "layer_norm"])
@pytest.mark.parametrize(
    ("dtype", "size"),
    [
        (np.float16, 300),
        (np.float16, 60000),
        (np.float16, 1e-4),
        *[(dtype, size) for dtype in (bfloat16, np.float32) for size in (1e20, 3e38, 1e-20, 1e-39)],
    ],
)
def test_norms_neither_overflow_nor_underflow(operator, dtype, size, device):
    signs = np.repeat([1, -1], 35)
    rows, weight = (signs * size).astype(dtype), np.ones(70, dtype)
    result = run(getattr(ops, operator), rows, weight, device=device, eps=0.0)
    np.testing.assert_allclose(result.astype(np.float64), signs, rtol=4 * epsilon(dtype))


def test_layer_norm_where_the_distance_from_the_mean_overflows(device):
    check(Case("layer_norm", input=listed([3e38] * 20 + [-3e38]), bias=random(21)), device)


def test_layer_norm_keeps_a_small_variance_beside_a_large_mean(device):
    signs = np.resize([1, -1], 64)
    result = run(ops.layer_norm, (8192 + signs).astype(np.float32), device=device, eps=0.0)
    np.testing.assert_allclose(result, signs, rtol=4 * epsilon(np.float32))


@pytest.mark.parametrize("name", ["rms_norm-eps", "layer_norm-weight"])
def test_a_norm_keeps_nan_within_its_row(name, device):
    rows = [[1, 2, NAN, 4, 5], [1, 2, 3, 4, 5], [0, 0, 0, 0, 0]]
    check(BY_NAME[name].but(input=listed(rows)), device)


@halves
def test_matmuls_sum_in_float32(dtype, device):
    ones = np.ones((1, 4096), dtype)
    assert run(ops.linear, ones, ones, device=device).tolist() == [[4096]]
    large = np.array([[256, 256, 1]], dtype)
    assert run(ops.linear, large, np.array([[256, -256, 1]], dtype), device=device) == 1


@pytest.mark.parametrize("layout", ["dense", "transposed", "constant-dense"])
def test_matmuls_keep_infinity_and_nan_within_their_row(layout, device):
    rows = [row_with(21, 1, {20: INF}), row_with(21, 1, {}), row_with(21, 0, {3: NAN})]
    check(BY_NAME["linear"].but(input=listed(rows)), device, layout=layout)


def attention_operands(dtype, keys=70):
    draw = np.random.default_rng(0).normal
    return [draw(size=(length, 8)).astype(dtype) for length in (3, keys, keys)]


@narrow_floats
@pytest.mark.parametrize(
    "mask", [np.zeros(70, bool), np.full(70, -INF, np.float32)], ids=["bool", "float"]
)
def test_attention_gives_zeros_for_a_fully_masked_row(mask, dtype, device):
    query, key, value = (ops.tensor(each, device=device) for each in attention_operands(dtype))
    mask = ops.tensor(mask, device=device)
    result = ops.scaled_dot_product_attention(query, key, value, attn_mask=mask)
    assert_same_bits(result.numpy(), np.zeros((3, 8), dtype))


@pytest.mark.parametrize("hidden", [slice(0, 66), slice(5, 70), slice(0, 70, 2)], ids=str)
def test_masked_keys_and_values_may_hold_nan(hidden, device):
    def attend():
        tensors = [ops.tensor(each, device=device) for each in (query, key, value, mask)]
        return ops.scaled_dot_product_attention(*tensors[:3], attn_mask=tensors[3]).numpy()

    query, key, value = attention_operands(np.float32)
    mask = np.ones(70, bool)
    mask[hidden] = False
    clean = attend()
    assert np.isfinite(clean).all()
    key[hidden] = value[hidden] = NAN
    assert_same_bits(attend(), clean)


@pytest.mark.parametrize("position", [0, 63, 69])
def test_attention_does_not_hide_a_visible_nan(position, device):
    query, key, value = attention_operands(np.float32)
    key[position, 0] = NAN
    assert np.isnan(run(ops.scaled_dot_product_attention, query, key, value, device=device)).all()


# On a GPU, few queries share their keys among blocks, and many go in tiles.
many_keys = pytest.mark.parametrize(("queries", "keys"), [(1, 600), (18, 100)])


@many_keys
@pytest.mark.parametrize("visible", [slice(0), slice(3), slice(-3, None), slice(40, 50)], ids=str)
def test_long_masked_stretches_may_hold_nan(visible, queries, keys, device):
    mask = np.zeros(keys, bool)
    mask[visible] = True
    case = BY_NAME["scaled_dot_product_attention"].but(
        query=random(queries, 8), key=random(keys, 8), value=random(keys, 8), attn_mask=mask
    )
    clean = check(case, device)["out"]
    arguments = case.draw()
    arguments["key"][~mask] = arguments["value"][~mask] = NAN
    assert_same_bits(Call(case.operator, arguments, device).invoke().numpy(), clean)


@many_keys
@pytest.mark.parametrize("share", [0, 0.5, 1])
@pytest.mark.parametrize("alone", [False, True])
def test_one_nan_among_many_keys_shows(alone, share, queries, keys, device):
    _, key, value = attention_operands(np.float32, keys)
    position = int(share * (keys - 1))
    key[position, 0] = NAN
    mask = ops.tensor(np.arange(keys) == position, device=device) if alone else None
    query = np.ones((queries, 8), np.float32)
    result = run(ops.scaled_dot_product_attention, query, key, value, device=device, attn_mask=mask)
    assert np.isnan(result).all()


@pytest.mark.parametrize("offset", [-250_000, -3e38])
def test_a_finite_mask_hides_no_row(offset, device):
    _, key, value = attention_operands(np.float32)
    mask = ops.full((3, 70), offset, ops.float32, device)
    query = np.zeros((3, 8), np.float32)
    result = run(ops.scaled_dot_product_attention, query, key, value, device=device, attn_mask=mask)
    slack = 70 * epsilon(np.float32)
    np.testing.assert_allclose(result, np.tile(value.mean(0, np.float64), (3, 1)), atol=slack)


def test_attention_with_scores_beyond_the_range_of_exp(device):
    check(BY_NAME["scaled_dot_product_attention-rank2"].but(scale=100.0), device)
    check(BY_NAME["flash_attn_with_kvcache-page16"].but(softmax_scale=100.0), device)
    check(BY_NAME["flash_attn_with_kvcache-splits"].but(softmax_scale=100.0), device)
    check(BY_NAME["scaled_dot_product_attention-tiles"].but(scale=100.0), device)
