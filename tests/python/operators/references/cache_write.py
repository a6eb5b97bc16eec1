"""Writes to a paged KV cache."""

from ..expected import Expected, wide


def reshape_and_cache_flash(
    key, value, slot_mapping, k_scale, v_scale, kv_cache_dtype, key_cache, value_cache
):
    def written(cache, rows):
        values = wide(cache)
        for slot, row in zip(slot_mapping.tolist(), rows, strict=False):
            if slot >= 0:
                values[divmod(slot, cache.shape[1])] = wide(row)
        return Expected(values, cache.dtype, 0)

    return {"key_cache": written(key_cache, key), "value_cache": written(value_cache, value)}
