"""Decoding one sequence, a token at a time."""

import math
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from infini import ops
from infini.models._arguments import checked_count, checked_tokens
from infini.models._cache import PAGE_SIZE, Batch, LayerCache
from infini.models._network import Network


class Session:
    """A KV cache, and the one recording that decodes greedily on it. See `Model.session`.

    Use it from one thread at a time.

    Attributes:
        capacity: How many tokens the cache holds.
        length: How many it holds now. The newest choice is not among them until the next step.
        cache_bytes: The size of the cache.
        graph: The recorded decode step.
    """

    def __init__(self, network: Network, capacity: int, cache_dtype: ops.DType) -> None:
        size, device = network.dimensions, network.device
        if checked_count("capacity", capacity, 1) > size.context_length:
            raise ValueError(f"capacity is {capacity}, but the context is {size.context_length}")
        pages = math.ceil(capacity / PAGE_SIZE)
        self.capacity = min(pages * PAGE_SIZE, size.context_length)
        self.length = 0
        self._network = network
        self._position_table = network.position_table(self.capacity)
        self._caches = [
            LayerCache(pages, size.kv_heads, size.head_size, cache_dtype, device)
            for _ in range(size.layers)
        ]
        self.cache_bytes = sum(cache.nbytes for cache in self._caches)
        # The sequence owns all pages in order, so a token's slot equals its position.
        self._block_table = ops.tensor([list(range(pages))], ops.int32, device=device)
        self._next = self._batch([0], start=0)
        with ops.capture() as self.graph:
            self._replayed_logits = self.graph.output(self._decode())
        self._logits = self._replayed_logits

    def prefill(self, prompt: Sequence[int], *, chunk_size: int = 128) -> int:
        """Starts over with `prompt`, eagerly and in chunks. Returns the first new token."""
        tokens = checked_tokens(prompt, self._network.dimensions.vocab_size)
        checked_count("chunk_size", chunk_size, 1)
        if len(tokens) > self.capacity:
            raise ValueError(
                f"the prompt has {len(tokens)} tokens, but the session holds {self.capacity}"
            )
        self.length = 0
        for start in range(0, len(tokens), chunk_size):
            hidden = self._hidden_states(self._batch(tokens[start : start + chunk_size], start))
        self._logits = self._choose(hidden)
        self._next.positions[...] = len(tokens)
        self._next.slots[...] = len(tokens)
        self._next.lengths[...] = len(tokens) + 1
        self.length = len(tokens)
        return int(self._next.tokens.item())

    def step(self, *, replay: bool = True) -> int:
        """Feeds in the newest token and returns the next, by a replay or by eager calls."""
        self._require_prefill()
        if self.length == self.capacity:
            raise ValueError(f"the session is full: it holds {self.capacity} tokens")
        if replay:
            self.graph.replay()
            self._logits = self._replayed_logits
        else:
            self._logits = self._decode()
        self.length += 1
        return int(self._next.tokens.item())

    def logits(self) -> npt.NDArray[np.float32]:
        """A copy of the scores, `[vocab_size]`, from which the newest token was chosen."""
        self._require_prefill()
        return self._logits.numpy().flatten()

    def _decode(self) -> ops.Tensor:
        """One whole step, which leaves `_next` ready for the following one."""
        logits = self._choose(self._hidden_states(self._next))
        for counter in (self._next.positions, self._next.slots, self._next.lengths):
            counter += 1
        return logits

    def _hidden_states(self, batch: Batch) -> ops.Tensor:
        return self._network.hidden_states(batch, self._caches, self._position_table)

    def _choose(self, hidden: ops.Tensor) -> ops.Tensor:
        logits = self._network.logits(hidden[:, -1])
        ops.argmax(logits, dim=-1, keepdim=True, out=self._next.tokens)
        return logits

    def _batch(self, tokens: list[int], start: int) -> Batch:
        device, end = self._network.device, start + len(tokens)
        positions = list(range(start, end))
        return Batch(
            tokens=ops.tensor([tokens], ops.int64, device=device),
            positions=ops.tensor([positions], ops.int64, device=device),
            slots=ops.tensor(positions, ops.int64, device=device),
            lengths=ops.tensor([end], ops.int32, device=device),
            block_table=self._block_table,
        )

    def _require_prefill(self) -> None:
        if self.length == 0:
            raise ValueError("the session has no prompt yet; call prefill first")
