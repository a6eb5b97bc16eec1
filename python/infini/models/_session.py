"""Decoding one sequence, a token at a time."""

from collections import abc

import numpy as np
import numpy.typing as npt

from infini import ops
from infini.models._arguments import checked_count, checked_tokens
from infini.models._step_graph import cache_names, record_step
from infini.models.architectures._kv_cache import (
    PAGE_SIZE,
    KVCache,
    SingleSequence,
    page_shape,
    pages_for,
)
from infini.models.architectures._network import Network

# Finer than the default buckets, since a padding row costs as much as a real one.
_BUCKETS = [*range(1, 8), *range(8, 16, 2), *range(16, 48, 4), *range(48, 257, 8)]
_BUCKETS += [*range(384, 1024, 128), *range(1024, 2049, 256)]
_NO_TOKEN = -1


class Session:
    """A KV cache, and the recordings that fill it and decode greedily on it. See `Model.session`.

    It runs the bare network, with no repetition penalty and no end-of-sequence token. Use it from
    one thread at a time.

    Attributes:
        capacity: How many tokens the cache holds.
        cache_bytes: The size of the cache.
        graph: The recorded decode step. It advances its own inputs, so a step sends nothing to the
            device.
    """

    def __init__(self, network: Network, capacity: int, cache_dtype: ops.DType) -> None:
        size, device = network.dimensions, network.device
        if checked_count("capacity", capacity, 1) > size.context_length:
            raise ValueError(f"capacity is {capacity}, but the context is {size.context_length}")
        pages = pages_for(capacity)
        self.capacity = min(pages * PAGE_SIZE, size.context_length)
        self._network, self._cache_dtype = network, cache_dtype
        self._table = network.position_table(self.capacity)
        shape = (pages, *page_shape(size.num_kv_heads, size.head_size))
        self._caches = [
            KVCache(ops.zeros(shape, cache_dtype, device), ops.zeros(shape, cache_dtype, device))
            for _ in range(size.num_layers)
        ]
        self.cache_bytes = sum(cache.keys.nbytes + cache.values.nbytes for cache in self._caches)

        # The pages are in order, so a token's slot is its position.
        self._pages = np.arange(pages, dtype=np.int32)[None]
        self._block_table = ops.tensor(self._pages, device=device)
        self._token = ops.zeros(1, ops.int64, device)
        self._position = ops.zeros(1, ops.int64, device)
        self._length = ops.zeros(1, ops.int32, device)
        self._tokens: list[int] = []  # The prompt, then each new token.
        self._loaded = 0  # How many of those the three tensors above stand for.
        self._chunk: ops.Graph | None = None
        with ops.capture() as self.graph:
            self._logits = self._replayed_logits = self.graph.output(self._decode())

    @property
    def length(self) -> int:
        """The tokens in the cache. The newest choice is not among them until the next step."""
        return max(len(self._tokens) - 1, 0)

    def prefill(self, prompt: abc.Sequence[int], *, chunk_size: int | None = None) -> int:
        """Starts over with `prompt`, a replay for each chunk. Returns the first new token.

        By default a chunk has 128 tokens on a CPU, and 2,048 on a GPU.
        """
        tokens = checked_tokens(prompt, self._network.dimensions.vocab_size)
        if chunk_size is None:
            chunk_size = 128 if ops.Device(self._network.device).type == "cpu" else 2048
        checked_count("chunk_size", chunk_size, 1)
        if len(tokens) > self.capacity:
            raise ValueError(
                f"the prompt has {len(tokens)} tokens, but the session holds {self.capacity}"
            )
        self._tokens, self._loaded = [], 0
        for start in range(0, len(tokens), chunk_size):
            self._logits = self._feed(tokens[start : start + chunk_size], start)
        self._choose(self._logits)
        self._tokens = [*tokens, self._chosen()]
        return self._tokens[-1]

    def step(self, token: int | None = None, *, replay: bool = True) -> int:
        """Feeds in the newest token, or `token` in its place, and returns the next.

        It is one replay, or else the same calls eagerly.
        """
        self._require_prefill()
        if self.length == self.capacity:
            raise ValueError(f"the session is full: it holds {self.capacity} tokens")
        if token is not None:
            self._loaded = 0
            self._tokens[-1:] = checked_tokens([token], self._network.dimensions.vocab_size)
        loaded, self._loaded = self._loaded, 0  # In case this is interrupted.
        if loaded != len(self._tokens):
            self._token[...] = self._tokens[-1]
            self._position[...] = self.length
            self._length[...] = self.length + 1
        if replay:
            self.graph.replay()
        self._logits = self._replayed_logits if replay else self._decode()
        self._tokens.append(self._chosen())
        self._loaded = len(self._tokens)
        return self._tokens[-1]

    def logits(self) -> npt.NDArray[np.float32]:
        """A copy of the scores, `[vocab_size]`, from which the newest token was chosen."""
        self._require_prefill()
        return self._logits.numpy().flatten()

    def _feed(self, tokens: list[int], start: int) -> ops.Tensor:
        self._chunk = self._record_chunk() if self._chunk is None else self._chunk
        positions = np.arange(start, start + len(tokens))
        return self._chunk.run(
            tokens=np.array(tokens, np.int64),
            positions=positions,
            slots=positions,
            block_table=self._pages,
            query_starts=np.array([0, len(tokens)], np.int32),
            key_starts=np.array([0, start + len(tokens)], np.int32),
            last_rows=np.array([len(tokens) - 1], np.int64),
        )["logits"]

    def _record_chunk(self) -> ops.Graph:
        network = self._network
        graph = record_step(
            network, self._table, 1, self._cache_dtype, buckets={"tokens": _BUCKETS}
        )
        for (keys, values), cache in zip(cache_names(network), self._caches, strict=True):
            graph.bind_state(keys, cache.keys)
            graph.bind_state(values, cache.values)
        return graph

    def _decode(self) -> ops.Tensor:
        position = self._position
        batch = SingleSequence(self._token, position, position, self._block_table, self._length)
        hidden = self._network.hidden_states(batch, self._caches, self._table)
        logits = self._network.logits(hidden)
        self._choose(logits)
        for counter in (self._position, self._length):
            counter += 1
        return logits

    def _choose(self, logits: ops.Tensor) -> None:
        token = self._token
        ops.argmax(logits, -1, out=token)
        # A row with any NaN gets such a token, which would be made up.
        ops.masked_fill(token, ops.isnan(ops.index_select(logits[0], token)), _NO_TOKEN, out=token)
        self._network.tp.broadcast_from_rank0(token)

    def _chosen(self) -> int:
        if (token := int(self._token.item())) == _NO_TOKEN:
            raise OverflowError(
                "the model's logits are NaN; if its values do not fit float16, load it with dtype"
                " bfloat16 or float32"
            )
        return token

    def _require_prefill(self) -> None:
        if not self._tokens:
            raise ValueError("the session has no prompt yet; call prefill first")
