"""Extents of zero, at the edges of vectors, tiles and blocks, and beyond 32 bits."""

import mmap

import numpy as np
import pytest

from arrays import NARROW_FLOATS, assert_same_bits, name_of
from infini import ops

from .case import Case, distinct, indices, random
from .cases.attention import (
    appended,
    cached,
    dense,
    lengths,
    long_cache,
    packed,
    packed_pages,
    paged,
)
from .cases.cache_write import cache_write
from .cases.norm import residual_norm
from .cases.rotary import rotary
from .driver import check


def around(*sizes):
    return [size + offset for size in sizes for offset in (-1, 0, 1)]


def with_each_zero(*shape):
    return [(*shape[:axis], 0, *shape[axis + 1 :]) for axis in range(len(shape))]


def row_cases(*shape):
    width = shape[-1]
    return [
        Case("add", input=random(*shape), other=random(*shape)),
        Case("mul", input=random(*shape), other=random(width)),
        Case("div", input=random(*shape), other=3.0),
        Case("gelu", input=random(*shape)),
        Case("silu_and_mul", input=random(*shape[:-1], 2 * width)),
        Case("cast", input=random(*shape), dtype="float16"),
        Case("copy", src=random(*shape)),
        Case("fill", input=random(*shape), value=2.0),
        Case("arange", start=0.5, end=width + 0.5),
        Case("cat", tensors=[random(*shape)] * 2, dim=-1),
        Case("embedding", input=indices(*shape[:-1], below=17), weight=random(17, width)),
        Case("rms_norm", input=random(*shape), weight=random(width)),
        Case("layer_norm", input=random(*shape), weight=random(width), bias=random(width)),
        Case("softmax", input=random(*shape)),
        Case("log_softmax", input=random(*shape)),
        Case("causal_softmax", input=random(*shape[:-1], min(width, 3), width)),
        residual_norm("add_rms_norm", "", *shape),
        residual_norm("fused_add_rms_norm", "", *shape),
        Case("cumsum", input=random(*shape), dim=-1),
        Case("topk", input=random(*shape), k=min(width, 9)),
        Case("sort", input=random(*shape)),
        Case("pad", input=random(*shape), pad=(1, 2)),
        Case("le", input=random(*shape), other=random(width)),
        Case("where", condition=random(width, dtype=np.bool_), input=random(*shape), other=0),
        Case("index_select", input=random(17, *shape[1:]), index=indices(shape[0], below=17)),
        Case("sum", input=random(*shape), dim=[-1]),
        Case("mean", input=random(*shape), dim=[0]),
    ]


def matmul_cases(m, n, k):
    return [
        Case("linear", input=random(m, k), weight=random(n, k), bias=random(n)),
        Case("matmul", input=random(m, k), other=random(k, n)),
        Case("gemm", a=random(k, m), b=random(n, k), alpha=0.5, trans_a=True, trans_b=True),
        Case(
            "grouped_linear",
            input=random(m, k),
            weight=random(2, n, k),
            indices=indices(m, below=2),
        ),
    ]


def attention_cases(batch, heads, queries, keys, width, value_width):
    return [
        dense(
            "",
            query=random(batch, heads, queries, width),
            key=random(batch, heads, keys, width),
            value=random(batch, heads, keys, value_width),
        ),
        cached(
            "",
            q=random(batch, queries, heads, width),
            k_cache=random(batch, keys, heads, width),
            v_cache=random(batch, keys, heads, value_width),
            causal=True,
            return_softmax_lse=True,
        ),
    ]


def check_all(cases, device, layouts=("dense",), dtypes=(np.float32,)):
    for case in cases:
        for dtype in dtypes:
            for layout in layouts:
                check(case, device, dtype, layout)


@pytest.mark.parametrize("shape", with_each_zero(2, 3, 4), ids=str)
def test_empty_rows(shape, device):
    check_all(row_cases(*shape), device, ("dense", "padded", "constant-dense"), NARROW_FLOATS[:2])


def test_argmax_of_no_rows(device):
    check(Case("argmax", input=random(0, 3), dim=1), device)


@pytest.mark.parametrize("extents", with_each_zero(3, 17, 18), ids=str)
def test_empty_matmuls(extents, device):
    check_all(matmul_cases(*extents), device, ("dense", "constant-dense"), NARROW_FLOATS[:2])


def test_matmuls_of_no_batches(device):
    check(Case("matmul", input=random(0, 3, 4), other=random(1, 4, 5)), device)
    check(Case("matmul", input=random(0), other=random(0)), device)


@pytest.mark.parametrize("extents", with_each_zero(2, 2, 3, 5, 4, 6), ids=str)
def test_empty_attention(extents, device):
    check_all(attention_cases(*extents), device, ("dense", "transposed"))


@pytest.mark.parametrize(
    "case",
    [
        rotary("no-tokens", positions=indices(0, below=9), query=random(0, 24), key=random(0, 12)),
        rotary("no-heads", query=random(3, 0, 12)),
        rotary("no-angles", cos_sin_cache=random(20, 0)),
        cache_write("no-slots", slot_mapping=indices(0, below=9)),
        cached("no-new-keys", **appended(0), cache_seqlens=lengths(12, 0)),
        cached("no-queries", q=random(2, 0, 2, 10), **appended(), cache_seqlens=lengths(9, 0)),
        cached("no-pages", **paged(4, 0)),
        packed("no-sequences", (), ()),
        packed("only-padding", (), (), padding=7, return_attn_probs=True),
        packed("no-queries", queries=(0, 0, 0)),
        packed("no-keys", keys=(0, 0, 0)),
        packed("no-pages", keys=(0, 0, 0), **packed_pages(4, 0)),
        packed("no-heads", q=random(10, 0, 10)),
        packed("no-channels", v=random(18, 2, 0), return_attn_probs=True),
    ],
    ids=str,
)
def test_empty_cache_work(case, device):
    check(case, device)


@pytest.mark.parametrize("width", [1, *around(4, 8, 16, 32, 64, 256, 1024), 2049, 4107])
def test_row_widths(width, device, instruction_set):
    cases = [*row_cases(2, width), Case("argmax", input=random(2, width), dim=1)]
    check_all(cases, device, dtypes=NARROW_FLOATS)
    check_all(cases, device, ("mixed",))


@pytest.mark.parametrize(
    "extents",
    [
        *[(m, 17, 5) for m in (*range(1, 10), *around(16, 24, 32, 144))],
        *[(2, n, 5) for n in (1, *around(16, 32, 48, 64, 96, 128))],
        *[(2, 17, k) for k in (1, *around(8, 16, 32, 128, 256))],
    ],
    ids=str,
)
def test_matmul_extents(extents, device, instruction_set):
    layouts = ("dense", "constant-dense")
    check_all(matmul_cases(*extents), device, layouts, NARROW_FLOATS[:2])


@pytest.mark.parametrize("dtype", NARROW_FLOATS, ids=name_of)
@pytest.mark.parametrize("rows", [1, 6, 7, 24, 25, 150])
def test_matmuls_of_several_tiles_and_blocks(rows, dtype, instruction_set):
    layouts = ("dense", "mixed", "constant-dense", "constant-transposed")
    check_all(matmul_cases(rows, 150, 270), "cpu", layouts, (dtype,))


@pytest.mark.parametrize("rows", [*range(1, 14), 17, 25])
def test_matmuls_of_every_block_of_sums(rows, instruction_set):
    """Float32 rows, into tiles of four, three, two and one panels of each dtype."""
    cases = [
        Case("linear", input=random(rows, 9, dtype=np.float32), weight=random(n, 9), bias=random(n))
        for n in (48, 112)
    ]
    check_all(cases, "cpu", ("constant-dense", "transposed", "padded"), NARROW_FLOATS)


@pytest.mark.parametrize("k", [*around(256, 512), 1100])
@pytest.mark.parametrize("rows", [10, 40])
def test_alpha_and_bias_apply_once_however_k_is_split(rows, k, instruction_set):
    layouts = ("dense", "transposed", "reversed", "constant-dense")
    check_all(matmul_cases(rows, 112, k), "cpu", layouts, NARROW_FLOATS)


@pytest.mark.parametrize("extents", [(288, 83, 131), (289, 83, 131), (290, 96, 7)], ids=str)
def test_matmuls_tall_enough_to_copy_the_matrix_once(extents, instruction_set):
    layouts = ("dense", "transposed", "mixed", "reversed", "constant-dense")
    check_all(matmul_cases(*extents), "cpu", layouts, NARROW_FLOATS)


@pytest.mark.parametrize("rows", range(1, 9))
def test_gemv_with_more_k_than_a_warp_reads_at_once(rows, device):
    operands = {"weight": random(5, 1035), "bias": random(5)}
    cases = [
        Case("linear", input=random(rows, 1035), **operands),
        Case("linear", "mixed", input=random(rows, 1035, dtype=np.float32), **operands),
    ]
    check_all(cases, device, dtypes=NARROW_FLOATS)


def test_batched_matmuls_of_several_tiles_each_way(device):
    cases = [
        Case("matmul", input=random(2, 66, 35, dtype=np.float32), other=random(2, 35, 131)),
        Case("linear", input=random(131, 35), weight=random(66, 35), bias=random(66)),
    ]
    check_all(cases, device, ("dense", "transposed"), (np.float16,))


@pytest.mark.parametrize("trans_a", [False, True])
@pytest.mark.parametrize("trans_b", [False, True])
@pytest.mark.parametrize(
    ("a_batch", "b_batch"), [((), ()), ((3,), (3,)), ((3,), ()), ((), (3,))], ids=str
)
def test_aligned_matmuls(a_batch, b_batch, trans_a, trans_b, device):
    a = random(*a_batch, *((24, 16) if trans_a else (16, 24)))
    b = random(*b_batch, *((40, 24) if trans_b else (24, 40)))
    case = Case("gemm", a=a, b=b, alpha=0.5, trans_a=trans_a, trans_b=trans_b)
    check_all([case], device, dtypes=NARROW_FLOATS)


@pytest.mark.parametrize("keys", [1, *around(8, 32, 64, 128, 256)])
def test_key_counts(keys, device, instruction_set):
    check_all(attention_cases(1, 1, 2, keys, 8, 8), device)


@pytest.mark.parametrize("width", [1, *around(8, 16, 32, 64, 128, 256), 511, 512])
def test_head_sizes(width, device, instruction_set):
    check_all(attention_cases(1, 1, 2, 5, width, width), device, dtypes=NARROW_FLOATS)
    heads = {"query": random(3, 2, width), "key": None, "head_size": width}
    check(rotary("", **heads, cos_sin_cache=random(20, width // 2 * 2)), device)


@pytest.mark.parametrize(("width", "value_width"), [(128, 128), (129, 8), (8, 129), (200, 200)])
def test_wide_heads_with_many_queries(width, value_width, device):
    check_all(attention_cases(1, 1, 17, 33, width, value_width), device)


@pytest.mark.parametrize(("queries", "keys"), [(4, 33), (5, 31), (16, 32), (17, 65), (35, 20)])
def test_query_counts(queries, keys, device):
    plain, causal = attention_cases(2, 2, queries, keys, 9, 17)
    check_all([plain, plain.but(is_causal=True), causal], device, dtypes=NARROW_FLOATS)


@pytest.mark.parametrize("window", [(-1, -1), (20, 0), (3, 40)], ids=str)
def test_a_prompt_of_several_tiles_with_every_option(window, device):
    case = cached(
        "",
        q=random(2, 19, 2, 10),
        **paged(7, 11, heads=1),
        **appended(19, heads=1),
        cache_seqlens=lengths(55, 2),
        cache_leftpad=lengths(3, 1),
        alibi_slopes=random(2, 2, dtype=np.float32, scale=0.1),
        window_size=window,
        softcap=3.0,
        return_softmax_lse=True,
    )
    check_all([case], device, ("dense", "mixed"))


@pytest.mark.parametrize("window", [(-1, -1), (5, 0), (300, 1)], ids=str)
@pytest.mark.parametrize("used", [(0, 1), (128, 129), (384, 385), (700, 257)], ids=str)
def test_a_long_cache_at_any_length(used, window, device):
    case = cached(
        "",
        q=random(2, 2, 1, 10),
        **long_cache(700),
        cache_seqlens=lengths(*used),
        window_size=window,
        return_softmax_lse=True,
    )
    check(case, device)


def test_a_long_paged_cache_with_appended_keys(device):
    case = cached(
        "",
        q=random(2, 1, 2, 10),
        **paged(16, 33, heads=1),
        **appended(1, heads=1),
        cache_seqlens=lengths(527, 300),
        cache_leftpad=lengths(2, 140),
        alibi_slopes=random(2, dtype=np.float32, scale=0.02),
        causal=True,
    )
    check_all([case], device, dtypes=NARROW_FLOATS)


@pytest.mark.parametrize(("keys", "width"), [(260, 300), (16500, 4)])
def test_many_keys_for_one_query(keys, width, device):
    check_all(attention_cases(1, 1, 1, keys, 4, width), device)


@pytest.mark.parametrize("page_size", [2, 7, *around(64)])
def test_windows_and_padding_that_cross_pages_and_blocks(page_size, device):
    pages_each = -(-140 // page_size)
    case = cached(
        "",
        q=random(2, 3, 1, 4),
        k_cache=random(2 * pages_each, page_size, 1, 4),
        v_cache=random(2 * pages_each, page_size, 1, 4),
        block_table=distinct(2, pages_each, below=2 * pages_each),
        cache_seqlens=lengths(139, 129),
        cache_leftpad=lengths(3, 70),
        window_size=(75, 1),
    )
    check(case, device)


def sparse_zeros(count, dtype):
    """Takes memory only where it is written."""
    size = count * np.dtype(dtype).itemsize
    return np.frombuffer(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE), dtype)


@pytest.mark.slow
def test_strides_beyond_32_bits():
    wide = sparse_zeros(2**31 + 64, np.float16)
    rows = np.lib.stride_tricks.as_strided(wide, (2, 32), (2**32 + 6, 2))
    rows[...] = np.random.default_rng(0).normal(size=rows.shape)
    near = rows.copy()
    calls = [
        lambda x: ops.add(x, x),
        lambda x: ops.softmax(x, dim=0),
        lambda x: ops.rms_norm(x, x[1]),
        lambda x: ops.argmax(x, dim=0),
        lambda x: ops.linear(x, x),
        lambda x: ops.embedding(np.array([1, 0]), x),
        lambda x: ops.grouped_linear(x, x[:, None], np.array([1, 0])),
        lambda x: ops.scaled_dot_product_attention(x, x, x),
        lambda x: ops.flash_attn_with_kvcache(*[x[None, :, None]] * 3),
    ]
    for call in calls:
        assert_same_bits(call(rows).numpy(), call(near).numpy())
    ops.add(near, near, rows)
    assert_same_bits(rows, near + near)


@pytest.mark.slow
def test_more_elements_than_32_bits_count(device):
    values = ops.full((2**31 + 70,), 3, ops.uint8, device)
    values[-2] = 9
    ops.add(values, values, values)
    assert ops.argmax(values).item() == 2**31 + 68
    assert values[-3:].tolist() == [6, 18, 6]
    assert values.numpy().min() == 6
