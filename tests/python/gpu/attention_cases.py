"""Attention with the head sizes and groups of real models."""

import math

from operators.case import Case, distinct, random
from operators.cases.attention import FLASH, PACKED, SDPA, lengths, starts


def dense(queries, keys, heads=(4, 2), width=64, sequences=1, **options):
    arguments = {
        "query": random(sequences, heads[0], queries, width),
        "key": random(sequences, heads[1], keys, width),
        "value": random(sequences, heads[1], keys, width),
    }
    return Case(SDPA, enable_gqa=True, **arguments | options)


def _pages(names, keys, key_heads, width, page_size):
    each = math.ceil(max(keys) / page_size) + 1
    pages = len(keys) * each + 1
    caches = {name: random(pages, page_size, key_heads, width) for name in names}
    return caches | {"block_table": distinct(len(keys), each, below=pages)}


def cached(queries, keys, heads=(4, 2), width=64, page_size=16, **options):
    """`keys` has each sequence's length. A `page_size` of None gives a cache without pages."""
    names = "k_cache", "v_cache"
    arguments = {"q": random(len(keys), queries, heads[0], width), "cache_seqlens": lengths(*keys)}
    if page_size:
        arguments |= _pages(names, keys, heads[1], width, page_size)
    else:
        arguments |= {name: random(len(keys), max(keys) + 5, heads[1], width) for name in names}
    return Case(FLASH, **arguments | options)


def packed(queries, keys, heads=(4, 2), width=64, page_size=16, padding=0, **options):
    arguments = {
        "q": random(sum(queries) + padding, heads[0], width),
        "cu_seqlens_q": starts(*queries),
        "cu_seqlens_k": starts(*keys),
    }
    if page_size:
        arguments |= _pages("kv", keys, heads[1], width, page_size)
    else:
        arguments |= {name: random(sum(keys) + padding, heads[1], width) for name in "kv"}
    return Case(PACKED, **arguments | options)
