"""Writes to a paged KV cache."""

import numpy as np

from arrays import FLOATS

from ..case import Case, distinct, indices, listed, random

CACHE = "reshape_and_cache_flash"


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


CASES = [
    cache_write(""),
    cache_write("skipped", slot_mapping=listed([14, -1, 0, -7], np.int32)),
    cache_write("duplicates", slot_mapping=listed([6, 2, 6, 6], np.int64)),
    cache_write("spare-tokens", slot_mapping=distinct(2, below=15)),
    cache_write("scales", k_scale=random(dtype=np.float32), v_scale=random(2, dtype=np.float32)),
    cache_write(
        "narrowed", key=random(4, 2, 9, dtype=np.float32), value=random(4, 2, 9, dtype=np.float32)
    ),
    cache_write("value-width", value=random(4, 2, 3), value_cache=random(3, 5, 2, 3)),
]

FORMS = [
    "reshape_and_cache_flash key value slot_mapping k_scale v_scale kv_cache_dtype key_cache"
    " value_cache",
]

REFUSALS = [
    (CACHE, {"kv_cache_dtype": "fp8"}, "kv_cache_dtype .*fp8"),
    (CACHE, {"slot_mapping": indices(5, below=9)}, "slot_mapping .*5"),
    (CACHE, {"key_cache": random(3, 5, 2, 8)}, "key_cache .*3, 5, 2, 8"),
    (CACHE, {"value_cache": random(2, 5, 2, 9)}, "value_cache .*2, 5, 2, 9"),
]
