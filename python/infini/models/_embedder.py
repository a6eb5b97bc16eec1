"""Dynamic batching for an encoder: the texts of all threads are packed into shared replays."""

import itertools
from dataclasses import dataclass

import numpy as np

from infini import ops
from infini.models._request_queue import Request, RequestQueue
from infini.models.architectures._bert import Bert
from infini.models.architectures._kv_cache import split_heads
from infini.models.loading._pooling_config import PoolingConfig
from infini.models.loading._weights import Array

# Enough rows for full matmul throughput. A longer text has a step to itself.
_MAX_STEP_TOKENS = 576
_MAX_STEP_TEXTS = 64
# Finer than the default buckets, since a padding row costs as much as a real one.
_BUCKETS = [*range(2, 48, 2), *range(48, _MAX_STEP_TOKENS + 1, 6)]
_MAX_EXECS = 128  # For every bucket, and some longer texts.
_NORM_EPS = 1e-12


@dataclass(eq=False)
class _Text(Request):
    tokens: list[int]
    vector: Array | None = None

    @property
    def finished(self) -> bool:
        return self.vector is not None or self.abandoned


class Embedder:
    def __init__(self, network: Bert, pooling: PoolingConfig) -> None:
        self.network = network
        self.pooling = pooling
        self.width = min(
            network.dimensions.hidden_size, pooling.max_width or network.dimensions.hidden_size
        )
        self._queue = RequestQueue[_Text]()
        self._waiting = self._queue.waiting
        self._graph: ops.Graph | None = None

    def embed(self, token_lists: list[list[int]]) -> Array:
        """A row for each list. There is at least one, and all are checked."""
        texts = [_Text(tokens) for tokens in token_lists]
        try:
            self._waiting.extend(texts)
            self._queue.run_until(lambda: texts[-1].finished, self._advance)  # They end in order.
        finally:
            for text in texts:
                text.abandoned = True
        return np.array([text.vector for text in texts])

    def _advance(self) -> None:
        texts = self._next_texts()
        lengths = [len(text.tokens) for text in texts] + [0] * (_MAX_STEP_TEXTS - len(texts))
        starts = np.array([0, *itertools.accumulate(lengths)], np.int32)
        self._graph = self._record() if self._graph is None else self._graph
        outputs = self._graph.run(
            tokens=np.array([token for text in texts for token in text.tokens], np.int64),
            positions=np.array([at for length in lengths for at in range(length)], np.int64),
            starts=starts,
            first_rows=starts[:-1] % starts[-1],  # An absent text takes row 0.
        )
        for text, vector in zip(texts, outputs["vectors"].numpy(), strict=False):
            text.vector = vector[: self.width]

    def _next_texts(self) -> list[_Text]:
        """The oldest that fit a step. They stay queued until it has succeeded."""
        while self._waiting[0].finished:
            self._waiting.popleft()
        texts, budget = [self._waiting[0]], _MAX_STEP_TOKENS - len(self._waiting[0].tokens)
        # By index, since other threads may append meanwhile.
        for index in range(1, min(len(self._waiting), _MAX_STEP_TEXTS)):
            budget -= len(self._waiting[index].tokens)
            if budget < 0:
                break
            texts.append(self._waiting[index])
        return texts

    def _record(self) -> ops.Graph:
        device = self.network.device
        with ops.capture(buckets={"tokens": _BUCKETS}, max_execs=_MAX_EXECS) as graph:
            tokens = graph.input("tokens", ("tokens",), ops.int64, device=device, pad=0)
            positions = graph.input("positions", ("tokens",), ops.int64, device=device, pad=0)
            starts = graph.input("starts", (_MAX_STEP_TEXTS + 1,), ops.int32, device=device)
            first_rows = graph.input("first_rows", (_MAX_STEP_TEXTS,), ops.int32, device=device)
            hidden = self.network.hidden_states(tokens, positions, starts)
            if self.pooling.mode == "cls":
                vectors = ops.index_select(hidden, first_rows)
            else:
                vectors = self._mean(hidden, starts)
            graph.output(_normalize(vectors) if self.pooling.normalize else vectors, "vectors")
        return graph

    def _mean(self, hidden: ops.Tensor, starts: ops.Tensor) -> ops.Tensor:
        # A query of zeros weighs all tokens of its text alike, so it gets their mean.
        size, device = self.network.dimensions, self.network.device
        queries = ops.zeros((_MAX_STEP_TEXTS, size.num_heads, size.head_size), device=device)
        one_each = ops.arange(_MAX_STEP_TEXTS + 1, dtype=ops.int32, device=device)
        values = split_heads(hidden, size.head_size)
        means: ops.Tensor = ops.flash_attn_varlen_func(queries, values, values, one_each, starts)
        return means.reshape(_MAX_STEP_TEXTS, size.hidden_size)


def _normalize(vectors: ops.Tensor) -> ops.Tensor:
    """L2 normalisation, through RMS norm: a row's L2 norm is its RMS times sqrt(width)."""
    width = vectors.shape[1]
    scale = ops.full(width, width**-0.5, ops.float32, device=vectors.device)
    return ops.rms_norm(vectors, scale, _NORM_EPS**2 / width)
