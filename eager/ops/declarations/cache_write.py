"""KV cache."""

from generator.schema import InOut, Tensor, operator


@operator(
    checked=("slot_mapping",), mixes={"key": 2, "value": 2, "slot_mapping": 0}, skips="slot_mapping"
)
def reshape_and_cache_flash(
    key: Tensor,
    value: Tensor,
    slot_mapping: Tensor,
    k_scale: Tensor | None,
    v_scale: Tensor | None,
    kv_cache_dtype: str,
    key_cache: InOut,
    value_cache: InOut,
) -> None:
    """Writes `key` and `value` `[T, H, D]` into caches `[blocks, block_size, H, D]`.

    Token t goes to slot `slot_mapping[t]`, counted across blocks; a negative slot is skipped. The
    caches may have another float dtype. `kv_cache_dtype` must be `"auto"`, which uses no scales.
    """
