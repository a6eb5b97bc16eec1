"""Decoding one sequence, a token at a time."""

from collections import abc

import numpy as np
import numpy.typing as npt

from infini import ops
from infini.models._arguments import checked_count, checked_tokens
from infini.models._decode_step import DecodeStep
from infini.models._decoder import Decoder
from infini.models._packed_step import PackedStep, step_tokens
from infini.models._sequence import Sequence
from infini.models.architectures._kv_cache import pages_for
from infini.models.architectures._network import Network


class Session:
    """A KV cache, and the recordings that fill it and decode greedily on it. See `Model.session`.

    It runs the bare network, with no repetition penalty and no end-of-sequence token. Use it from
    one thread at a time.

    Attributes:
        capacity: How many tokens the cache holds.
        cache_bytes: The size of the cache.
        graph: The recorded decode step.
    """

    def __init__(self, network: Network, capacity: int, cache_dtype: ops.DType) -> None:
        context_length = network.dimensions.context_length
        if checked_count("capacity", capacity, 1) > context_length:
            raise ValueError(f"capacity is {capacity}, but the context is {context_length}")
        self._decoder = Decoder(network, pages_for(capacity), cache_dtype)
        self._chunk = PackedStep(self._decoder, max_batch=1, returns_logits=True)
        self._step = DecodeStep(self._decoder)
        self._sequence: Sequence | None = None
        self._logits = self._step.logits
        self.capacity = self._decoder.max_length
        self.cache_bytes = self._decoder.cache_bytes
        self.graph = self._step.graph

    @property
    def length(self) -> int:
        """The tokens in the cache. The newest choice is not among them until the next step."""
        return self._sequence.position if self._sequence else 0

    def prefill(self, prompt: abc.Sequence[int], *, chunk_size: int | None = None) -> int:
        """Starts over with `prompt`, a replay for each chunk. Returns the first new token.

        By default a chunk has 128 tokens on a CPU, and 2,048 on a GPU.
        """
        tokens = checked_tokens(prompt, self._decoder.network.dimensions.vocab_size)
        if chunk_size is None:
            chunk_size = step_tokens(self._decoder.network.device)
        checked_count("chunk_size", chunk_size, 1)
        if len(tokens) > self.capacity:
            raise ValueError(
                f"the prompt has {len(tokens)} tokens, but the session holds {self.capacity}"
            )
        self._sequence = None
        sequence = Sequence(tokens, self.capacity + 1, pages=list(range(self._decoder.pages)))
        while sequence.new_count == 0:
            self._logits = self._chunk.run({sequence: min(sequence.uncached, chunk_size)})["logits"]
        self._sequence = sequence
        return sequence.tokens[-1]

    def step(self, *, replay: bool = True) -> int:
        """Feeds in the newest token and returns the next, by a replay or by eager calls."""
        sequence = self._require_prefill()
        if sequence.position == self.capacity:
            raise ValueError(f"the session is full: it holds {self.capacity} tokens")
        self._step.run(sequence, replay=replay)
        self._logits = self._step.logits
        return sequence.tokens[-1]

    def logits(self) -> npt.NDArray[np.float32]:
        """A copy of the scores, `[vocab_size]`, from which the newest token was chosen."""
        self._require_prefill()
        return self._logits.numpy().flatten()

    def _require_prefill(self) -> Sequence:
        if self._sequence is None:
            raise ValueError("the session has no prompt yet; call prefill first")
        return self._sequence
