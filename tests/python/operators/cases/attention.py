"""The cases of rotation, cache writes and attention."""

import numpy as np

from arrays import FLOATS, bfloat16

from .case import Case, distinct, indices, listed, random


def rotary(label, **changes):
    arguments = {
        "positions": indices(3, below=20),
        "query": random(3, 2 * 12),
        "key": random(3, 12),
        "cos_sin_cache": random(20, 12),
        "head_size": 12,
    }
    return Case("rotary_embedding", label, **arguments | changes)


def cache_write(label, dtypes=FLOATS, **changes):
    arguments = {
        "key": random(4, 2, 9),
        "value": random(4, 2, 9),
        "slot_mapping": distinct(4, below=15, dtype=np.int64),
        "k_scale": None,
        "v_scale": None,
        "kv_cache_dtype": "auto",
        "key_cache": random(3, 5, 2, 9),
        "value_cache": random(3, 5, 2, 9),
    }
    return Case("reshape_and_cache_flash", label, dtypes, **arguments | changes)


def dense(label, **changes):
    arguments = {
        "query": random(2, 2, 3, 9),
        "key": random(2, 2, 7, 9),
        "value": random(2, 2, 7, 9),
    }
    return Case("scaled_dot_product_attention", label, **arguments | changes)


def cached(label, **changes):
    arguments = {
        "q": random(2, 3, 2, 10),
        "k_cache": random(2, 12, 2, 10),
        "v_cache": random(2, 12, 2, 10),
    }
    return Case("flash_attn_with_kvcache", label, **arguments | changes)


def lengths(*values):
    return listed(values, np.int32)


def starts(*counts, dtype=np.int32):
    """Running sums of lengths, which other seeds rotate."""
    return lambda draw: np.cumsum([0, *np.roll(counts, draw.seed)], dtype=dtype)


def packed(label, queries=(3, 1, 6), keys=(5, 7, 6), filler=0, **changes):
    arguments = {
        "q": random(sum(queries) + filler, 2, 10),
        "k": random(sum(keys) + filler, 2, 10),
        "v": random(sum(keys) + filler, 2, 10),
        "cu_seqlens_q": starts(*queries),
        "cu_seqlens_k": starts(*keys),
        "max_seqlen_q": max(queries, default=0),
        "max_seqlen_k": max(keys, default=0),
    }
    return Case("flash_attn_varlen_func", label, **arguments | changes)


def packed_pages(page_size, pages_each, sequences=3, heads=2, width=10, dtype=None):
    pages = sequences * pages_each + 1
    return {
        "k": random(pages, page_size, heads, width, dtype=dtype),
        "v": random(pages, page_size, heads, width, dtype=dtype),
        "block_table": distinct(sequences, pages_each, below=pages),
    }


def paged(page_size, pages_each, heads=2, dtype=None):
    pages = 2 * pages_each + 1
    return {
        "k_cache": random(pages, page_size, heads, 10, dtype=dtype),
        "v_cache": random(pages, page_size, heads, 10, dtype=dtype),
        "block_table": distinct(2, pages_each, below=pages),
    }


def appended(tokens=3, heads=2):
    return {"k": random(2, tokens, heads, 10), "v": random(2, tokens, heads, 10)}


def angles(pairs):
    return {"rotary_cos": random(16, pairs, scale=0.7), "rotary_sin": random(16, pairs, scale=0.7)}


def long_cache(capacity, sequences=2):
    return {name: random(sequences, capacity, 1, 10) for name in ("k_cache", "v_cache")}


UNEVEN = {"cache_seqlens": lengths(9, 4)}
WITH_PROBS = {"return_attn_probs": True}
WITH_LSE = {"return_softmax_lse": True}

ATTENTION = [
    rotary(""),
    rotary("neighbours", is_neox=False),
    rotary("no-key", key=None),
    rotary("partial", cos_sin_cache=random(20, 6), rope_dim_offset=3),
    rotary("partial-neighbours", cos_sin_cache=random(20, 4), is_neox=False, rope_dim_offset=8),
    rotary("inverse", inverse=True),
    rotary("float32-angles", cos_sin_cache=random(20, 12, dtype=np.float32)),
    rotary(
        "batch",
        positions=indices(2, 3, below=20, dtype=np.int32),
        query=random(2, 3, 2, 12),
        key=random(2, 3, 24),
    ),
    cache_write(""),
    cache_write("skipped", slot_mapping=listed([14, -1, 0, -7], np.int32)),
    cache_write("duplicates", slot_mapping=listed([6, 2, 6, 6], np.int64)),
    cache_write("spare-tokens", slot_mapping=distinct(2, below=15)),
    cache_write("scales", k_scale=random(dtype=np.float32), v_scale=random(2, dtype=np.float32)),
    cache_write(
        "narrowed", key=random(4, 2, 9, dtype=np.float32), value=random(4, 2, 9, dtype=np.float32)
    ),
    cache_write("value-width", value=random(4, 2, 3), value_cache=random(3, 5, 2, 3)),
    dense(""),
    dense("causal", is_causal=True),
    dense(
        "causal-tall",
        query=random(1, 1, 5, 9),
        key=random(1, 1, 3, 9),
        value=random(1, 1, 3, 9),
        is_causal=True,
    ),
    dense("scale", scale=-0.9),
    dense("value-width", value=random(2, 2, 7, 17)),
    dense("groups", query=random(2, 4, 2, 9), enable_gqa=True),
    dense("shared-keys", key=random(1, 1, 7, 9), value=random(1, 1, 7, 9)),
    dense("bool-mask", attn_mask=random(2, 1, 3, 7, dtype=np.bool_)),
    dense("byte-mask", attn_mask=listed([1, 0, 2, 0, 0, 255, 1], np.uint8)),
    dense("row-mask", attn_mask=listed([[True], [False], [True]], np.bool_)),
    dense("float-mask", attn_mask=random(3, 7, scale=2)),
    dense("infinite-mask", attn_mask=listed([-np.inf, 0.5, 0, -np.inf, 1, 2, 0]), is_causal=True),
    dense("rank3", query=random(2, 3, 9), key=random(2, 7, 9), value=random(2, 7, 9)),
    dense("rank2", query=random(3, 9), key=random(70, 9), value=random(70, 5)),
    dense(
        "tiles",
        query=random(2, 18, 9),
        key=random(2, 35, 9),
        value=random(2, 35, 9),
        attn_mask=random(18, 35, dtype=np.bool_),
    ),
    dense(
        "mixed",
        query=random(2, 2, 3, 9, dtype=np.float32),
        value=random(2, 2, 7, 9, dtype=bfloat16),
    ),
    cached(""),
    cached("length", cache_seqlens=7, softmax_scale=0.8, num_splits=2),
    cached("lengths", **UNEVEN, **WITH_LSE),
    cached("int64-lengths", cache_seqlens=listed([12, 1], np.int64)),
    cached("causal", **UNEVEN, causal=True),
    cached("masked-rows", cache_seqlens=lengths(0, 2), causal=True, **WITH_LSE),
    cached("groups", q=random(2, 1, 6, 10), **UNEVEN),
    cached("value-width", v_cache=random(2, 12, 2, 17)),
    cached("float32-query", q=random(2, 1, 2, 10, dtype=np.float32), **UNEVEN),
    cached("window", **UNEVEN, window_size=(2, 1)),
    cached("window-left", **UNEVEN, window_size=(0, -1)),
    cached("window-right", **UNEVEN, window_size=[-1, 1]),
    cached("window-causal", **UNEVEN, window_size=(3, 5), causal=True),
    cached("window-huge", window_size=(2**63 - 1, 2**63 - 1)),
    cached("softcap", softcap=0.7, **WITH_LSE),
    cached("alibi", **UNEVEN, alibi_slopes=random(2, dtype=np.float32), **WITH_LSE),
    cached("alibi-each", alibi_slopes=random(2, 2, dtype=np.float32), causal=True, softcap=2.0),
    cached("leftpad", **UNEVEN, cache_leftpad=lengths(3, 4), causal=True),
    cached("spare-sequences", q=random(1, 3, 2, 10)),
    cached(
        "batch-idx",
        q=random(3, 1, 2, 10),
        cache_batch_idx=lengths(1, 1, 0),
        cache_seqlens=lengths(3, 12, 5),
    ),
    cached("append", **appended(), **UNEVEN, causal=True),
    cached("append-at-number", **appended(1), cache_seqlens=0),
    cached("append-batch-idx", **appended(), **UNEVEN, cache_batch_idx=lengths(1, 0)),
    cached("rotary", **appended(), **UNEVEN, **angles(5), causal=True),
    cached(
        "rotary-halves",
        **appended(),
        **UNEVEN,
        **angles(3),
        rotary_interleaved=False,
        window_size=(4, -1),
    ),
    cached("rotary-not-causal", **appended(2), **UNEVEN, **angles(4), cache_leftpad=lengths(2, 1)),
    cached("splits", q=random(2, 1, 1, 10), **long_cache(260), cache_seqlens=lengths(259, 3)),
    cached("page1", **paged(1, 9), **UNEVEN),
    cached("page5", **paged(5, 3)),
    cached("page16", q=random(2, 1, 2, 10), **paged(16, 5, 1), cache_seqlens=lengths(65, 16)),
    cached("page256", q=random(2, 1, 1, 10), **paged(256, 1, 1), cache_seqlens=lengths(70, 3)),
    cached("page-append", **paged(5, 3), **appended(), **UNEVEN, causal=True),
    cached("page-append-narrowed", **paged(4, 3, dtype=bfloat16), **appended(), **UNEVEN),
    cached(
        "everything",
        q=random(2, 3, 2, 10),
        **paged(3, 4, heads=1),
        **appended(heads=1),
        **angles(4),
        **UNEVEN,
        **WITH_LSE,
        cache_leftpad=lengths(1, 4),
        alibi_slopes=random(2, 2, dtype=np.float32),
        softmax_scale=0.4,
        causal=True,
        window_size=(5, -1),
        softcap=3.0,
        rotary_interleaved=False,
    ),
    packed(""),
    packed("causal", causal=True, softmax_scale=0.8, deterministic=True, dropout_p=0.0),
    packed("filler", filler=3, **WITH_PROBS),
    packed("empty-sequences", (0, 2, 0, 0, 5, 1, 0), (0, 3, 2, 0, 4, 0, 0), **WITH_PROBS),
    packed("masked-rows", keys=(1, 0, 2), causal=True, **WITH_PROBS),
    packed(
        "int64-starts",
        cu_seqlens_q=starts(3, 1, 6, dtype=np.int64),
        cu_seqlens_k=starts(5, 7, 6, dtype=np.int64),
    ),
    packed("groups", q=random(10, 6, 10), causal=True),
    packed("value-width", v=random(18, 2, 17)),
    packed("window", window_size=(2, 1), softcap=0.7),
    packed("alibi", alibi_slopes=random(2, dtype=np.float32)),
    packed("alibi-each", alibi_slopes=random(3, 2, dtype=np.float32), causal=True),
    packed(
        "tiles", (17, 4, 33), (17, 9, 66), k=random(92, 1, 10), v=random(92, 1, 10), causal=True
    ),
    packed("pages", **packed_pages(3, 3), causal=True),
    packed("pages-narrowed", filler=1, **packed_pages(4, 2, dtype=bfloat16), **WITH_PROBS),
    packed("splits", (1, 5), (259, 7), filler=1, **packed_pages(256, 2, sequences=2, heads=1)),
]
