"""The paged key and value cache, and attention over it."""

from dataclasses import dataclass

from infini import ops

PAGE_SIZE = 16


@dataclass(frozen=True)
class Batch:
    """`S` new tokens for each of `B` sequences, and where they belong.

    All of it is tensors, so that one recording serves every position.
    """

    tokens: ops.Tensor  # int64 [B, S]
    positions: ops.Tensor  # int64 [B, S]
    slots: ops.Tensor  # int64 [B * S], counted across pages
    lengths: ops.Tensor  # int32 [B], with the new tokens
    block_table: ops.Tensor  # int32 [B, pages]


class LayerCache:
    """One layer's keys and values."""

    def __init__(
        self, pages: int, heads: int, head_size: int, dtype: ops.DTypeLike, device: ops.DeviceLike
    ) -> None:
        self._keys = ops.zeros((pages, PAGE_SIZE, heads, head_size), dtype, device=device)
        self._values = ops.zeros(self._keys.shape, dtype, device=device)
        self.nbytes = self._keys.nbytes + self._values.nbytes

    def attend(
        self,
        batch: Batch,
        query: ops.Tensor,
        key: ops.Tensor,
        value: ops.Tensor,
        *,
        scale: float | None = None,
        window: int | None = None,
    ) -> ops.Tensor:
        """Stores `key` and `value`, then attends causally. All are `[B, S, heads * head_size]`.

        A token sees the last `window` tokens, itself among them.
        """
        heads, head_size = self._keys.shape[2:]
        key, value = key.reshape(-1, heads, head_size), value.reshape(-1, heads, head_size)
        ops.reshape_and_cache_flash(
            key, value, batch.slots, None, None, "auto", self._keys, self._values
        )
        attended: ops.Tensor = ops.flash_attn_with_kvcache(
            query.reshape(*batch.tokens.shape, -1, head_size),
            self._keys,
            self._values,
            cache_seqlens=batch.lengths,
            block_table=batch.block_table,
            softmax_scale=scale,
            causal=True,
            window_size=(-1, -1) if window is None else (window - 1, 0),
        )
        return attended.reshape(query.shape)
