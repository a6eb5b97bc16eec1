"""Attention: dense, over a KV cache, and over packed variable-length sequences."""

import numpy as np

from arrays import bfloat16

from ..case import Case, distinct, indices, listed, random, random_float64, random_int32

SDPA = "scaled_dot_product_attention"
FLASH = "flash_attn_with_kvcache"
PACKED = "flash_attn_varlen_func"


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


def packed(label, queries=(3, 1, 6), keys=(5, 7, 6), padding=0, **changes):
    arguments = {
        "q": random(sum(queries) + padding, 2, 10),
        "k": random(sum(keys) + padding, 2, 10),
        "v": random(sum(keys) + padding, 2, 10),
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

CASES = [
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
    packed("padded", padding=3, **WITH_PROBS),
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
    packed("pages-narrowed", padding=1, **packed_pages(4, 2, dtype=bfloat16), **WITH_PROBS),
    packed("splits", (1, 5), (259, 7), padding=1, **packed_pages(256, 2, sequences=2, heads=1)),
]

FORMS = [
    "scaled_dot_product_attention query key value out",
    "scaled_dot_product_attention query key value attn_mask dropout_p is_causal scale enable_gqa"
    " out",
    "flash_attn_with_kvcache q k_cache v_cache out",
    "flash_attn_with_kvcache q k_cache v_cache k v rotary_cos rotary_sin cache_seqlens"
    " cache_batch_idx cache_leftpad block_table alibi_slopes softmax_scale causal window_size"
    " softcap rotary_interleaved num_splits return_softmax_lse out softmax_lse",
    "flash_attn_varlen_func q k v cu_seqlens_q cu_seqlens_k max_seqlen_q max_seqlen_k out",
    "flash_attn_varlen_func q k v cu_seqlens_q cu_seqlens_k alibi_slopes block_table max_seqlen_q"
    " max_seqlen_k dropout_p softmax_scale causal window_size softcap deterministic"
    " return_attn_probs out softmax_lse s_dmask",
]

REFUSALS = [
    (PACKED, {"q": random(1, 10, 2, 10)}, "q .*rank"),
    (PACKED, {"k": random(18, 2, 9)}, "k .*9"),
    (PACKED, {"v": random(17, 2, 10)}, "v .*17"),
    (PACKED, {"q": random(10, 3, 10)}, "q .*3 heads"),
    (PACKED, {"cu_seqlens_q": random_int32(0)}, "cu_seqlens_q .*empty"),
    (PACKED, {"cu_seqlens_k": lengths(0, 5)}, "cu_seqlens_k .*2"),
    (PACKED, {"cu_seqlens_k": random(4)}, "cu_seqlens_k .*float32"),
    (PACKED, {"block_table": random_int32(3, 2)}, "k .*rank 4"),
    (PACKED, {"alibi_slopes": random(2, 2)}, "alibi_slopes .*2, 2"),
    (PACKED, {"dropout_p": 0.1}, "dropout_p .*0.1"),
    (f"{PACKED}-pages", {"block_table": random_int32(2, 3)}, "block_table .*2, 3"),
    (f"{PACKED}-padded", {"return_attn_probs": False}, "softmax_lse .*return_attn_probs"),
    (SDPA, {"dropout_p": 0.2}, "dropout_p .*0.2"),
    (SDPA, {"query": random_float64(2, 2, 3, 9)}, "query .*float64"),
    (SDPA, {"key": random(2, 2, 7, 8)}, "key .*2, 2, 7, 8"),
    (SDPA, {"value": random(2, 2, 6, 9)}, "value .*2, 2, 6, 9"),
    (SDPA, {"value": random(2, 2, 7, 513)}, "value .*513"),
    (SDPA, {"attn_mask": random(3, 6)}, "attn_mask .*3, 6"),
    (SDPA, {"attn_mask": random_int32(3, 7)}, "attn_mask .*int32"),
    (f"{SDPA}-groups", {"enable_gqa": False}, "enable_gqa"),
    (f"{SDPA}-groups", {"query": random(2, 3, 2, 9)}, "query .*3 heads"),
    (FLASH, {"q": random(2, 3, 3, 10)}, "q .*3 heads"),
    (FLASH, {"q": random(2, 3, 2, 513)}, "q .*513"),
    (FLASH, {"q": random(2, 3, 2, 8)}, "k_cache .*10"),
    (FLASH, {"q": random(3, 3, 2, 10)}, "k_cache .*2 sequences"),
    (FLASH, {"v_cache": random(2, 11, 2, 10)}, "v_cache .*2, 11, 2, 10"),
    (FLASH, {"cache_seqlens": 13}, "cache_seqlens 13"),
    (FLASH, {"cache_seqlens": -1}, "cache_seqlens -1"),
    (FLASH, {"cache_seqlens": lengths(1, 2, 3)}, "cache_seqlens .*3"),
    (FLASH, {"cache_leftpad": random(2)}, "cache_leftpad .*float32"),
    (FLASH, appended(), "cache_seqlens"),
    (FLASH, angles(2), "rotary_cos"),
    (FLASH, {"alibi_slopes": random(3)}, "alibi_slopes .*3"),
    (FLASH, {"alibi_slopes": random_float64(2)}, "alibi_slopes .*float64"),
    (FLASH, {"window_size": (1,)}, "window_size .*1"),
    (FLASH, {"window_size": (-2, 0)}, "window_size .*-2"),
    (FLASH, {"softcap": -1.0}, "softcap .*-1"),
    (FLASH, {"softcap": np.inf}, "softcap .*inf"),
    (FLASH, {"softcap": 1e39}, r"softcap .*1e\+39"),
    (f"{FLASH}-lengths", {"return_softmax_lse": False}, "softmax_lse"),
    (f"{FLASH}-append", {"v": None}, "k and v"),
    (f"{FLASH}-append", {"v": random(2, 2, 2, 10)}, "v .*2, 2, 2, 10"),
    (f"{FLASH}-append", {"cache_seqlens": 10}, "cache_seqlens 10"),
    (f"{FLASH}-rotary", {"rotary_sin": None}, "rotary_sin"),
    (f"{FLASH}-rotary", angles(6), "rotary_cos .*6"),
    (f"{FLASH}-page5", {"block_table": indices(1, 3, below=7)}, "block_table .*1, 3"),
    (f"{FLASH}-page5", {"cache_batch_idx": lengths(0, 1)}, "cache_batch_idx"),
]
