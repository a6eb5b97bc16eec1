"""Rotary position embedding."""

import numpy as np

from ..case import Case, indices, random


def rotary(label, **changes):
    arguments = {
        "positions": indices(3, below=20),
        "query": random(3, 2 * 12),
        "key": random(3, 12),
        "cos_sin_cache": random(20, 12),
        "head_size": 12,
    }
    return Case("rotary_embedding", label, **arguments | changes)


CASES = [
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
]

FORMS = [
    "rotary_embedding positions query key cos_sin_cache head_size is_neox",
    "rotary_embedding positions query key cos_sin_cache head_size is_neox rope_dim_offset inverse",
]

REFUSALS = [
    ("rotary_embedding", {"positions": random(3)}, "positions .*float32"),
    ("rotary_embedding", {"query": random(3, 25)}, "query .*3, 25"),
    ("rotary_embedding", {"key": random(2, 12)}, "key .*2, 12"),
    ("rotary_embedding", {"cos_sin_cache": random(20, 7)}, "cos_sin_cache .*7"),
    ("rotary_embedding", {"head_size": 0}, "head_size .*0"),
    ("rotary_embedding", {"rope_dim_offset": 1}, "rope_dim_offset 1"),
    ("rotary_embedding-partial", {"rope_dim_offset": -1}, "rope_dim_offset -1"),
]
