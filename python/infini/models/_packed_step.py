"""One recorded step, for any mix of chunked prefill and decode."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from infini import ops
from infini.models._decoder import Decoder
from infini.models._overflow import checked, mark_overflow
from infini.models._penalty import penalize, seen_tokens
from infini.models._sampling import SAMPLING_ARGUMENTS
from infini.models._sequence import Sequence, sampling_arguments
from infini.models.architectures._kv_cache import PAGE_SIZE, PackedSequences, pages_for
from infini.models.loading._weights import Array

# How many of its uncached tokens each sequence feeds in.
ScheduledTokens: TypeAlias = Mapping[Sequence, int]

# Finer than the default buckets, since a padding row costs as much as a real one.
_BUCKETS = [*range(1, 8), *range(8, 16, 2), *range(16, 48, 4), *range(48, 257, 8)]
# Each size is an exec, with its own CUDA graph, so long chunks have few.
_GPU_BUCKETS = [*_BUCKETS, *range(384, 1024, 128), *range(1024, 2049, 256)]


def step_tokens(device: ops.DeviceLike) -> int:
    """The token budget of a step: enough for full matmul throughput. More would delay decodes."""
    return 128 if _is_cpu(device) else 2048


def _is_cpu(device: ops.DeviceLike) -> bool:
    return ops.Device(device).type == "cpu"


class PackedStep:
    """The recording that advances up to `max_batch` sequences at once.

    Two extents vary: `tokens` are fed in, and `choices` of them, each the last of its sequence, go
    on through the LM head. All that a step reads besides the cache comes from its sequences, so
    one that was interrupted can simply run again.
    """

    def __init__(
        self,
        decoder: Decoder,
        max_batch: int,
        *,
        penalty: float = 1.0,
        returns_logits: bool = False,
    ) -> None:
        self._decoder = decoder
        self._table_shape = max_batch, pages_for(decoder.max_length)
        self._penalty = penalty
        self._returns_logits = returns_logits
        self._graph: ops.Graph | None = None

    def run(self, scheduled: ScheduledTokens) -> Mapping[str, ops.Tensor]:
        """Feeds the tokens in, and appends a new one to each sequence that has none left."""
        last_rows, row = {}, -1
        for sequence, count in scheduled.items():
            row += count
            if count == sequence.uncached:
                last_rows[sequence] = row
        # The LM head needs a row even in the middle of a prefill. That sample is dropped.
        sampled = last_rows or {next(iter(scheduled)): 0}
        inputs: dict[str, Any] = self._batch_inputs(scheduled) | sampling_arguments(sampled)
        if self._penalty != 1:
            inputs["seen"] = seen_tokens(sampled, self._decoder.network.dimensions.vocab_size)
        self._graph = self._record() if self._graph is None else self._graph
        outputs = self._graph.run(**inputs, last_rows=np.array([*sampled.values()], np.int64))
        tokens = list(map(checked, outputs["chosen"].numpy().tolist()[: len(last_rows)]))
        for sequence, token in zip(last_rows, tokens, strict=True):
            sequence.tokens.append(token)
        for sequence, count in scheduled.items():
            sequence.cached += count
        return outputs

    def _record(self) -> ops.Graph:
        network, starts_shape = self._decoder.network, (self._table_shape[0] + 1,)
        buckets = _BUCKETS if _is_cpu(network.device) else _GPU_BUCKETS
        with ops.capture(buckets={"tokens": buckets, "choices": _BUCKETS}) as graph:

            def declare(
                name: str, shape: tuple[int | str, ...], dtype: ops.DType, pad: int | None = None
            ) -> ops.Tensor:
                return graph.input(name, shape, dtype, device=network.device, pad=pad)

            batch = PackedSequences(
                declare("tokens", ("tokens",), ops.int64, pad=0),
                declare("positions", ("tokens",), ops.int64, pad=0),
                declare("slots", ("tokens",), ops.int64, pad=-1),
                declare("block_table", self._table_shape, ops.int32),
                declare("query_starts", starts_shape, ops.int32),
                declare("key_starts", starts_shape, ops.int32),
            )
            hidden = self._decoder.hidden_states(batch)
            last_rows = declare("last_rows", ("choices",), ops.int64, pad=0)
            logits = network.logits(ops.index_select(hidden, last_rows))
            if self._penalty != 1:
                seen = declare("seen", ("choices", network.dimensions.vocab_size), ops.bool, pad=0)
                logits = penalize(logits, seen, self._penalty)
            sampling: dict[str, Any] = {
                name: declare(name, ("choices", *row_shape), dtype, pad=0)
                for name, (row_shape, dtype) in SAMPLING_ARGUMENTS.items()
            }
            # Each sequence counts its own draws, so the advanced RNG state is discarded.
            sampling["state"] = sampling["state"].clone()
            chosen = ops.sample(logits, **sampling)
            mark_overflow(chosen, logits, hidden.dtype)
            network.tp.broadcast_from_rank0(chosen)
            graph.output(chosen, "chosen")
            if self._returns_logits:
                graph.output(logits, "logits")
        return graph

    def _batch_inputs(self, scheduled: ScheduledTokens) -> dict[str, Array]:
        tokens, positions, slots = [], list[int](), list[int]()
        query_starts, key_starts = [0], [0]
        block_table = np.zeros(self._table_shape, np.int32)
        for row, (sequence, count) in enumerate(scheduled.items()):
            fed, pages = range(sequence.cached, sequence.cached + count), sequence.pages
            tokens += sequence.tokens[fed.start : fed.stop]
            positions += fed
            slots += (pages[at // PAGE_SIZE] * PAGE_SIZE + at % PAGE_SIZE for at in fed)
            block_table[row, : len(pages)] = pages
            query_starts.append(len(tokens))
            key_starts.append(key_starts[-1] + fed.stop)
        absent = len(block_table) - len(scheduled)  # They count as sequences of no tokens.
        return {
            "tokens": np.array(tokens, np.int64),
            "positions": np.array(positions, np.int64),
            "slots": np.array(slots, np.int64),
            "block_table": block_table,
            "query_starts": np.array(query_starts + query_starts[-1:] * absent, np.int32),
            "key_starts": np.array(key_starts + key_starts[-1:] * absent, np.int32),
        }
