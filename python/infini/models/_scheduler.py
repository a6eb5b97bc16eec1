"""Continuous batching: which sequences take part in each step."""

import itertools
from collections.abc import Iterator

from infini.models._decode_step import DecodeStep
from infini.models._decoder import Decoder
from infini.models._limits import Limits
from infini.models._packed_step import PackedStep, ScheduledTokens, step_tokens
from infini.models._request_queue import RequestQueue
from infini.models._sequence import Sequence
from infini.models.architectures._kv_cache import PAGE_SIZE, pages_for
from infini.models.architectures._network import Network

_MIN_DEFAULT_CACHE_TOKENS = 8192
_INITIAL_PAGES = 16


class _Steps:
    """The two recordings on one cache. Each is made when it is first needed."""

    def __init__(self, decoder: Decoder, max_batch: int, penalty: float) -> None:
        self.decoder = decoder
        self._penalty = penalty
        self._packed = PackedStep(decoder, max_batch, penalty=penalty)
        self._step_tokens = step_tokens(decoder.network.device)
        self._decode: DecodeStep | None = None

    def run(self, sequences: list[Sequence]) -> None:
        if len(sequences) == 1 and sequences[0].uncached == 1:
            self._decode = self._decode or DecodeStep(self.decoder, penalty=self._penalty)
            self._decode.run(sequences[0])
        else:
            self._packed.run(_schedule_tokens(sequences, self._step_tokens))


class Scheduler:
    """Runs the sequences of all threads over one paged KV cache, which grows up to its limit.

    Admission is first come, first served, and reserves all the pages that a sequence may need. So
    there is no preemption and no starvation.
    """

    def __init__(self, network: Network, limits: Limits, repetition_penalty: float = 1.0) -> None:
        self.network = network
        self.limits = limits
        self._penalty = repetition_penalty
        default = max(network.dimensions.context_length, _MIN_DEFAULT_CACHE_TOKENS)
        self._max_pages = pages_for(limits.cache_tokens or default)
        self.cache_tokens = self._max_pages * PAGE_SIZE
        self._queue = RequestQueue[Sequence]()
        self._waiting, self._running = self._queue.waiting, self._queue.running
        self._steps: _Steps | None = None

    def finish(self, sequences: list[Sequence]) -> None:
        """Returns once all have their tokens."""
        try:
            self._waiting.extend(sequences)
            for sequence in sequences:
                self._await_length(sequence, sequence.max_length)
        finally:
            for sequence in sequences:
                sequence.abandoned = True

    def stream(self, sequence: Sequence) -> Iterator[int]:
        """The new tokens. It advances in every step until it finishes, or the stream is closed."""
        sequence.thread = None
        try:
            self._waiting.append(sequence)
            for position in itertools.count(sequence.prompt_length):
                self._await_length(sequence, position + 1)
                if position == len(sequence.tokens):
                    return
                yield sequence.tokens[position]
        finally:
            # No lock: the garbage collector may close a stream at any point.
            sequence.abandoned = True

    def _await_length(self, sequence: Sequence, length: int) -> None:
        """Returns once the sequence has that many tokens, or has finished with fewer."""
        self._queue.run_until(
            lambda: len(sequence.tokens) >= length or sequence.finished, self._advance
        )
        if sequence.error:
            raise sequence.error

    def _advance(self) -> None:
        self._running[:] = [sequence for sequence in self._running if not sequence.finished]
        while self._waiting and len(self._running) < self.limits.max_batch:
            first = self._waiting[0]
            if not (first.finished or first in self._running or self._admit(first)):
                break
            self._waiting.popleft()
        if self._steps and self._running:
            self._steps.run(self._running)

    def _admit(self, sequence: Sequence) -> bool:
        """Reserves the sequence's pages, and returns whether it leaves the waiting queue."""
        count = pages_for(sequence.max_length)
        needed = count + sum(len(other.pages) for other in self._running)
        if needed > self._max_pages:
            return False
        try:
            self._grow_to(needed)
        except MemoryError as error:
            if self.network.tp.world_size > 1:
                raise  # Other ranks may have had the memory, and so take another step.
            if self._running:
                return False
            sequence.error = error
            return True
        taken = {page for other in self._running for page in other.pages}
        free = itertools.filterfalse(taken.__contains__, itertools.count())
        sequence.pages = list(itertools.islice(free, count))
        self._running.append(sequence)
        return True

    def _grow_to(self, pages: int) -> None:
        old = self._steps.decoder if self._steps else None
        if old and old.pages >= pages:
            return
        # At least doubled, since a new cache needs new recordings.
        pages = min(max(pages, 2 * old.pages if old else _INITIAL_PAGES), self._max_pages)
        new = Decoder(self.network, pages, self.limits.cache_dtype)
        if old and self._running:
            new.copy_pages(old)
        self._steps = _Steps(new, self.limits.max_batch, self._penalty)


def _schedule_tokens(sequences: list[Sequence], max_tokens: int) -> ScheduledTokens:
    """Chunked prefill: one token for each decode, then prompts fill the budget, oldest first."""
    scheduled = {sequence: 1 for sequence in sequences if sequence.uncached == 1}
    budget = max(max_tokens - len(scheduled), max_tokens // 2)
    for sequence in sequences:
        if budget and sequence not in scheduled:
            scheduled[sequence] = min(sequence.uncached, budget)
            budget -= scheduled[sequence]
    return scheduled
