"""Embedding: the batcher packs the texts of all threads into shared replays."""

import os

import numpy as np

from infini import _core, ops
from infini.models._request import require_no_capture
from infini.models._step_graph import closing_captures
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
_MAX_QUEUE = 2**31  # Each text in it has a thread that waits.
_NORM_EPS = 1e-12


class Embedder:
    def __init__(self, network: Bert, pooling: PoolingConfig) -> None:
        self.network = network
        self.pooling = pooling
        self.width = min(
            network.dimensions.hidden_size, pooling.max_width or network.dimensions.hidden_size
        )
        # By process, since a forked child cannot use its parent's.
        self._batchers: dict[int, tuple[_core.Batcher, _core.Endpoint]] = {}

    def embed(self, token_lists: list[list[int]]) -> Array:
        """A row for each list. There is at least one, and all are checked."""
        require_no_capture()
        batcher, endpoint = self.batcher()
        requests = [(np.array(tokens, np.int64), np.arange(len(tokens))) for tokens in token_lists]
        outputs = batcher.run_all(endpoint, requests)
        return np.array([rows[0, : self.width].numpy() for (rows,) in outputs])

    def batcher(self) -> tuple[_core.Batcher, _core.Endpoint]:
        """It is made at its first use, under no lock that Ctrl-C or a fork could leave held."""
        if os.getpid() not in self._batchers:
            with closing_captures():
                endpoint = _core.Endpoint.ragged(self._record()._runner(), "starts")
            batcher = _core.Batcher(
                _MAX_STEP_TOKENS, 0, _MAX_QUEUE
            )  # A lone call waits for nobody.
            self._batchers.setdefault(os.getpid(), (batcher, endpoint))
        return self._batchers[os.getpid()]

    def _record(self) -> ops.Graph:
        device = self.network.device
        with ops.capture(buckets={"tokens": _BUCKETS}, max_execs=_MAX_EXECS) as graph:
            tokens = graph.input("tokens", ("tokens",), ops.int64, device=device, pad=0)
            positions = graph.input("positions", ("tokens",), ops.int64, device=device, pad=0)
            starts = graph.input("starts", (_MAX_STEP_TEXTS + 1,), ops.int32, device=device)
            hidden = self.network.hidden_states(tokens, positions, starts)
            # Either way, a text's vector is the first row that it gets back.
            vectors = hidden if self.pooling.mode == "cls" else self._mean(hidden, starts)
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
