"""The paged KV cache, and paged attention."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from infini import ops

PAGE_SIZE = 16


def pages_for(tokens: int) -> int:
    return math.ceil(tokens / PAGE_SIZE)


def page_shape(heads: int, head_size: int) -> tuple[int, int, int]:
    return PAGE_SIZE, heads, head_size


@dataclass(frozen=True)
class Batch(ABC):
    """`T` new tokens, and where they belong.

    All of it is tensors, so that one recording serves every position.
    """

    tokens: ops.Tensor  # int64 [T]
    positions: ops.Tensor  # int64 [T]
    slots: ops.Tensor  # int64 [T], counted across pages; -1 for padding
    block_table: ops.Tensor  # int32 [sequences, pages]

    @abstractmethod
    def attend(self, query: ops.Tensor, keys: ops.Tensor, values: ops.Tensor, **mask: Any) -> Any:
        """Attention of `query`, `[T, heads, head_size]`, to the pages of each token's sequence."""


@dataclass(frozen=True)
class SingleSequence(Batch):
    length: ops.Tensor  # int32 [1], with the new tokens

    def attend(self, query: ops.Tensor, keys: ops.Tensor, values: ops.Tensor, **mask: Any) -> Any:
        return ops.flash_attn_with_kvcache(
            query.reshape(1, *query.shape),
            keys,
            values,
            cache_seqlens=self.length,
            block_table=self.block_table,
            **mask,
        )


@dataclass(frozen=True)
class PackedSequences(Batch):
    """The new tokens of several sequences, one sequence after the other."""

    query_starts: ops.Tensor  # int32 [sequences + 1]: cu_seqlens_q
    key_starts: ops.Tensor  # cu_seqlens_k: cached and new tokens

    def attend(self, query: ops.Tensor, keys: ops.Tensor, values: ops.Tensor, **mask: Any) -> Any:
        starts = self.query_starts, self.key_starts
        return ops.flash_attn_varlen_func(
            query, keys, values, *starts, block_table=self.block_table, **mask
        )


@dataclass(frozen=True)
class KVCache:
    """One layer's keys and values. Both are `[pages, *page_shape]`."""

    keys: ops.Tensor
    values: ops.Tensor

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
        """Stores `key` and `value`, then attends causally. All are `[T, heads * head_size]`.

        A token sees the last `window` tokens, itself among them.
        """
        head_size = self.keys.shape[-1]
        key, value = split_heads(key, head_size), split_heads(value, head_size)
        ops.reshape_and_cache_flash(
            key, value, batch.slots, None, None, "auto", self.keys, self.values
        )
        attended: ops.Tensor = batch.attend(
            split_heads(query, head_size),
            self.keys,
            self.values,
            softmax_scale=scale,
            causal=True,
            window_size=(-1, -1) if window is None else (window - 1, 0),
        )
        return attended.reshape(query.shape)


def split_heads(x: ops.Tensor, head_size: int) -> ops.Tensor:
    """From `[T, heads * head_size]` to `[T, heads, head_size]`."""
    return x.reshape(x.shape[0], x.shape[1] // head_size, head_size)
