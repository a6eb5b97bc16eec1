"""On the CPU, results are bitwise invariant to threads, batching, chunking and placement."""

import numpy as np
import pytest

from arrays import NARROW_FLOATS, assert_same_bits, name_of
from infini import ops

from .case import Case, distinct, indices, random
from .cases.attention import cached, dense, lengths, packed, packed_pages
from .cases.cache_write import cache_write
from .cases.norm import residual_norm
from .cases.ranking import routing
from .cases.rotary import rotary
from .driver import check, prepare

narrow_floats = pytest.mark.parametrize("dtype", NARROW_FLOATS, ids=name_of)

# Each is large enough to be split among threads.
LARGE = [
    Case("add", input=random(301, 333), other=random(333), alpha=0.3),
    Case("silu", input=random(301, 333)),
    Case("silu_and_mul", input=random(101, 666)),
    Case("cast", input=random(301, 333), dtype="bfloat16"),
    Case("fill", input=random(301, 333), value=3.0),
    Case("arange", start=0.5, end=1e4, step=0.1),
    Case("cat", tensors=[random(301, 233), random(301, 100)], dim=1),
    Case("embedding", input=indices(301, below=50), weight=random(50, 333)),
    Case("linear", "one-row", input=random(1, 333), weight=random(701, 333), bias=random(701)),
    Case("linear", input=random(150, 133), weight=random(201, 133)),
    Case(
        "grouped_linear",
        input=random(40, 1, 133),
        weight=random(5, 101, 133),
        indices=indices(40, 2, below=5),
    ),
    Case("matmul", input=random(5, 9, 133), other=random(5, 133, 101)),
    Case("rms_norm", input=random(51, 1333), weight=random(1333)),
    Case("layer_norm", input=random(51, 1333)),
    Case("softmax", input=random(51, 1333)),
    Case("softmax", "one-row", input=random(100_003)),
    Case("argmax", input=random(101, 1333), dim=1),
    residual_norm("add_rms_norm", "", 51, 1333),
    residual_norm("fused_add_rms_norm", "", 51, 1333),
    Case("log_softmax", input=random(51, 1333)),
    Case("causal_softmax", input=random(2, 51, 733)),
    Case("amax", input=random(301, 333), dim=[0]),
    Case("amin", input=random(100_003)),
    Case("cumsum", input=random(301, 333), dim=1),
    Case("topk", input=random(51, 1333), k=20),
    routing("", k=4, gating_output=random(701, 64), renormalize=True),
    Case("gt", input=random(301, 333), other=0.5),
    Case("where", condition=random(333, dtype=np.bool_), input=random(301, 333), other=0.5),
    Case("index_select", input=random(301, 50), index=indices(333, below=50), dim=1),
    Case("index_add", input=random(9, 1333), index=indices(70, below=9), source=random(70, 1333)),
    Case("scatter", input=random(301, 9), index=indices(301, 70, below=9), src=2.0, dim=1),
    Case("sort", input=random(11, 1333)),
    Case("max_pool1d", input=random(2, 9, 2333), kernel_size=(3,), stride=(2,), padding=(1,)),
    Case("resize", input=random(2, 3, 11, 533), size=(23, 1100), mode="bicubic"),
    Case("pad", input=random(3, 101, 333), pad=(70, 5, 3, 90), mode="reflect"),
    Case("group_norm", input=random(2, 12, 43, 47), num_groups=3, weight=random(12)),
    Case("sum", dtypes=(np.float64,), input=random(301, 333), dim=[0]),
    Case("mean", dtypes=(np.float64,), input=random(301, 333), dim=[1]),
    packed(
        "",
        (1, 40, 0, 1, 2, 1),
        (300, 77, 9, 64, 130, 1),
        q=random(48, 9, 32),
        **packed_pages(16, 20, sequences=6, heads=3, width=32),
        causal=True,
        return_attn_probs=True,
    ),
    rotary("", positions=indices(301, below=20), query=random(301, 240), key=random(301, 120)),
    cache_write(
        "shared-slots",
        key=random(301, 4, 64),
        value=random(301, 4, 64),
        slot_mapping=indices(301, below=15),
        key_cache=random(3, 5, 4, 64),
        value_cache=random(3, 5, 4, 64),
    ),
    dense("", query=random(2, 2, 33, 32), key=random(2, 2, 150, 32), value=random(2, 2, 150, 32)),
    cached(
        "",
        q=random(2, 5, 8, 32),
        k=random(2, 5, 2, 32),
        v=random(2, 5, 2, 32),
        k_cache=random(40, 16, 2, 32),
        v_cache=random(40, 16, 2, 32),
        block_table=distinct(2, 20, below=40),
        cache_seqlens=lengths(300, 77),
        causal=True,
        return_softmax_lse=True,
    ),
    cached(
        "decode",
        q=random(2, 1, 9, 64),
        k_cache=random(100, 16, 3, 64),
        v_cache=random(100, 16, 3, 64),
        block_table=distinct(2, 50, below=100),
        cache_seqlens=lengths(799, 130),
        cache_leftpad=lengths(135, 0),
        return_softmax_lse=True,
    ),
    cached(
        "widest-heads",
        q=random(1, 13, 2, 512),
        k_cache=random(1, 140, 1, 512),
        v_cache=random(1, 140, 1, 509),
        window_size=(125, 3),
    ),
]


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


@pytest.mark.parametrize("layout", ["dense", "mixed", "constant-dense"])
@pytest.mark.parametrize("case", LARGE, ids=str)
def test_thread_count(case, layout, set_threads, instruction_set):
    set_threads(1)
    alone = check(case, "cpu", layout=layout)
    for threads, recorded in [(2, False), (3, True), (7, False)]:
        set_threads(threads)
        call, _ = prepare(case, "cpu", layout=layout)
        if recorded:
            with ops.capture() as graph:
                call.invoke()
            graph.replay()
        else:
            call.invoke()
        for name, result in call.read(alone).items():
            assert_same_bits(result, alone[name])


def assert_rows_stand_alone(function, rows):
    """Each row is bitwise equal in every batch, whatever its position and its neighbours."""
    together = function(rows).numpy()
    for count in (1, 2, 3, 5, 8, 9, 24, 25, 145):
        assert_same_bits(function(rows[3 : 3 + count]).numpy(), together[3 : 3 + count])
    assert_same_bits(function(rows[7]).numpy(), together[7])
    assert_same_bits(function(rows[:6].reshape(2, 3, -1)).numpy()[1], together[3:6])
    among_nan = np.full_like(rows[:13], np.nan)
    among_nan[11] = rows[0]
    assert_same_bits(function(among_nan).numpy()[11], together[0])


@narrow_floats
@pytest.mark.parametrize("columns", [1, 15, 16, 83, 112])
@pytest.mark.parametrize("matmul", ["linear", "matmul", "matmul-transposed", "linear-sliced"])
def test_batch_of_a_matmul_with_a_constant(matmul, columns, dtype, instruction_set):
    matrix = normal(columns, 270, dtype=dtype, seed=1)
    weight, flipped = ops.constant(matrix), ops.constant(matrix.T)
    bias = ops.constant(matrix[:, 0])
    functions = {
        "linear": lambda rows: ops.linear(rows, weight, bias),
        "matmul": lambda rows: ops.matmul(rows, flipped),
        "matmul-transposed": lambda rows: ops.matmul(rows, weight.T),
        "linear-sliced": lambda rows: ops.linear(rows, weight[columns // 2 :]),
    }
    assert_rows_stand_alone(functions[matmul], normal(300, 270))


@pytest.mark.parametrize("columns", [15, 83, 112])
def test_batch_of_a_grouped_linear_with_a_constant(columns, instruction_set):
    experts = ops.constant(normal(3, columns, 270, seed=1))

    def function(rows):
        return ops.grouped_linear(rows, experts, np.asarray(rows[..., :3].argmax(-1)))

    assert_rows_stand_alone(function, normal(300, 270))


@narrow_floats
@pytest.mark.parametrize(
    "name", ["add", "silu", "gelu", "tanh", "silu_and_mul", "rms_norm", "layer_norm", "softmax"]
)
def test_batch_of_a_row_operator(name, dtype, instruction_set):
    weight = ops.constant(normal(74, dtype=dtype, seed=1))
    options = {
        "add": {"other": weight, "alpha": 0.3},
        "rms_norm": {"weight": weight},
        "layer_norm": {"weight": weight, "bias": weight},
    }.get(name, {})
    function = getattr(ops, name)
    assert_rows_stand_alone(lambda rows: function(rows, **options), normal(150, 74, dtype=dtype))


TOKENS = 270  # Three blocks of keys.
QUERY, KEY, VALUE = (
    normal(1, TOKENS, heads, 24, seed=seed) for seed, heads in enumerate([4, 2, 2])
)


def attend_in_chunks(chunk, dtype, page_size=TOKENS, spare_pages=0, **options):
    """Appends and attends `chunk` tokens at a time, in shuffled pages of a cache full of NaN."""
    pages = -(-TOKENS // page_size) + spare_pages
    caches = np.full((2, pages, page_size, 2, 24), np.nan, dtype)
    table = np.random.default_rng(pages).permutation(pages).astype(np.int32)[None]
    pieces = [
        ops.flash_attn_with_kvcache(
            QUERY[:, start : start + chunk],
            *caches,
            k=KEY[:, start : start + chunk],
            v=VALUE[:, start : start + chunk],
            cache_seqlens=np.array([start], np.int32),
            block_table=table,
            causal=True,
            **options,
        ).numpy()
        for start in range(0, TOKENS, chunk)
    ]
    result = np.concatenate(pieces, axis=1)
    assert np.isfinite(result).all()
    return result


ATTENTION_OPTIONS = {
    "plain": {},
    "window": {"window_size": (70, -1)},
    "biased": {"alibi_slopes": normal(4) / 8, "softcap": 3.0},
    "rotary": {"rotary_cos": normal(TOKENS, 8), "rotary_sin": normal(TOKENS, 8, seed=1)},
}


@narrow_floats
@pytest.mark.parametrize("options", ATTENTION_OPTIONS)
def test_chunking_and_paging_of_a_prompt(options, dtype, instruction_set):
    options = ATTENTION_OPTIONS[options]
    whole = attend_in_chunks(TOKENS, dtype, **options)
    for chunk, page_size, spare_pages in [(1, 16, 0), (7, 1, 9), (64, 5, 200), (149, 256, 1)]:
        assert_same_bits(attend_in_chunks(chunk, dtype, page_size, spare_pages, **options), whole)


def test_neighbours_in_cached_attention(instruction_set):
    query = QUERY[:, :1]
    alone = ops.flash_attn_with_kvcache(query, KEY[:, :131], VALUE[:, :131]).numpy()
    batch = [np.full((3, *each.shape[1:]), np.nan, np.float32) for each in (query, KEY, VALUE)]
    for tensor, own in zip(batch, (query, KEY, VALUE), strict=True):
        tensor[1] = own[0]
    result = ops.flash_attn_with_kvcache(*batch, cache_seqlens=np.array([150, 131, 2], np.int32))
    assert_same_bits(result.numpy()[1:2], alone)


@pytest.mark.parametrize("length", [1, 7, 64, 127, 128, 129, 259])
@pytest.mark.parametrize("hidden_by", ["bool", "float", "causal"])
def test_padded_length_in_dense_attention(hidden_by, length, instruction_set):
    def attend(operands, **options):
        return ops.scaled_dot_product_attention(
            *operands, enable_gqa=True, is_causal=hidden_by == "causal", **options
        ).numpy()

    padded = [each.swapaxes(1, 2).copy() for each in (QUERY, KEY, VALUE)]
    exact = attend([each[:, :, :length] for each in padded])
    for each in padded:
        each[:, :, length:] = np.nan
    real = np.arange(TOKENS) < length
    masks = {"bool": real, "float": np.where(real, 0, -np.inf).astype(np.float32), "causal": None}
    assert_same_bits(attend(padded, attn_mask=masks[hidden_by])[:, :, :length], exact)


@narrow_floats
@pytest.mark.parametrize("queries", [1, 50])
@pytest.mark.parametrize("junk", [np.nan, np.inf])
def test_junk_behind_a_mask(junk, queries, dtype, instruction_set):
    """Whole blocks of keys are hidden, and parts of others."""
    query = QUERY[:, :queries].swapaxes(1, 2)
    key, value = (each.swapaxes(1, 2).astype(dtype) for each in (KEY, VALUE))
    positions = np.arange(TOKENS)
    visible = (positions > 130) & (positions < 250) & (positions % 3 > 0)

    def attend():
        return ops.scaled_dot_product_attention(
            query, key, value, attn_mask=visible, enable_gqa=True
        ).numpy()

    clean = attend()
    assert np.isfinite(clean).all()
    key[:, :, ~visible] = value[:, :, ~visible] = junk
    assert_same_bits(attend(), clean)


def test_a_later_nan_does_not_reach_a_causal_query(instruction_set):
    def attend(value):
        return ops.flash_attn_with_kvcache(QUERY, KEY, value, causal=True).numpy()

    poisoned = VALUE.copy()
    poisoned[:, 133] = np.nan
    result = attend(poisoned)
    assert_same_bits(result[:, :133], attend(VALUE)[:, :133])
    assert np.isnan(result[:, 133:]).all()
