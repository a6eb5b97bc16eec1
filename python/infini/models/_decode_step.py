"""The recorded decode step for a batch of one sequence."""

from typing import Any

import numpy as np

from infini import ops
from infini.models._decoder import Decoder
from infini.models._overflow import checked, mark_overflow
from infini.models._penalty import penalize, seen_tokens
from infini.models._sampling import SAMPLING_ARGUMENTS
from infini.models._sequence import Sequence, sampling_arguments
from infini.models.architectures._kv_cache import PAGE_SIZE, SingleSequence, pages_for


class DecodeStep:
    """It advances its own inputs, so a step sends nothing to the device.

    On a CPU it is bitwise equal to `PackedStep`, so a sequence may switch between the two.

    Attributes:
        graph: The recording.
        logits: Of the last step, `[1, vocab_size]`.
    """

    def __init__(self, decoder: Decoder, *, penalty: float = 1.0) -> None:
        self._decoder = decoder
        self._penalty = penalty
        device, pages = decoder.network.device, pages_for(decoder.max_length)
        self._token = ops.zeros(1, ops.int64, device)
        self._position = ops.zeros(1, ops.int64, device)
        self._length = ops.zeros(1, ops.int32, device)
        self._block_table = ops.zeros((1, pages), ops.int32, device)
        self._slots = ops.zeros(pages * PAGE_SIZE, ops.int64, device)  # By position.
        self._sampling: dict[str, Any] = {
            name: ops.zeros((1, *row_shape), dtype, device)
            for name, (row_shape, dtype) in SAMPLING_ARGUMENTS.items()
        }
        if penalty != 1:
            vocab_size = decoder.network.dimensions.vocab_size
            self._all_tokens = ops.arange(vocab_size, dtype=ops.int64, device=device)
            self._seen = ops.zeros((1, vocab_size), ops.bool, device)
        # The sequence that those tensors describe, and its position at that point.
        self._ready_for: tuple[Sequence, int] | None = None
        with ops.capture() as self.graph:
            self.logits = self._replayed_logits = self.graph.output(self._decode())

    def run(self, sequence: Sequence, *, replay: bool = True) -> None:
        """Feeds in the sequence's one uncached token, and appends the next."""
        ready_for, self._ready_for = self._ready_for, None  # In case this is interrupted.
        if ready_for != (sequence, sequence.position):
            self._load(sequence)
        if replay:
            self.graph.replay()
        self.logits = self._replayed_logits if replay else self._decode()
        sequence.tokens.append(checked(int(self._token.item())))
        sequence.cached = sequence.position
        self._ready_for = sequence, sequence.position

    def _decode(self) -> ops.Tensor:
        slot = ops.index_select(self._slots, self._position)
        batch = SingleSequence(self._token, self._position, slot, self._block_table, self._length)
        hidden = self._decoder.hidden_states(batch)
        logits = self._decoder.network.logits(hidden)
        if self._penalty != 1:
            ops.logical_or(self._seen, ops.eq(self._all_tokens, self._token), out=self._seen)
            logits = penalize(logits, self._seen, self._penalty)
        ops.sample(logits, **self._sampling, out=self._token)
        mark_overflow(self._token, logits, hidden.dtype)
        self._decoder.network.tp.broadcast_from_rank0(self._token)
        for counter in (self._position, self._length):
            counter += 1
        return logits

    def _load(self, sequence: Sequence) -> None:
        device, pages = self._token.device, np.array(sequence.pages, np.int64)
        slots = (pages[:, None] * PAGE_SIZE + np.arange(PAGE_SIZE)).ravel()
        self._token[...] = sequence.tokens[-1]
        self._position[...] = sequence.position
        self._length[...] = sequence.position + 1
        self._block_table[0, : len(pages)] = ops.tensor(pages, ops.int32, device)
        self._slots[: len(slots)] = ops.tensor(slots, device=device)
        for name, values in sampling_arguments([sequence]).items():
            self._sampling[name][...] = ops.tensor(values, device=device)
        if self._penalty != 1:
            seen = seen_tokens([sequence], self._seen.shape[1])
            self._seen[...] = ops.tensor(seen, device=device)
