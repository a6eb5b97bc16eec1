"""The `embed` workload, for any engine that threads can ask for one sentence's vector."""

import functools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.common.arrays import Array, require_close
from benchmarks.cpu import numpy_bert

CLIENTS = 32
_REQUESTS = 6 * CLIENTS  # Of a round.
_CHECKED = slice(None, None, 11)
_FIRST, _LAST, _WORDS = 101, 102, (1000, 30000)  # [CLS], [SEP], and the ids of word pieces

_random = np.random.default_rng(0)
SENTENCES = [
    [_FIRST, *_random.integers(*_WORDS, size=length - 2).tolist(), _LAST]
    for length in _random.integers(8, 64, size=_REQUESTS, endpoint=True)
]
FLOP_PER_SENTENCE = sum(numpy_bert.flop(len(tokens)) for tokens in SENTENCES) / _REQUESTS


@functools.cache
def _expected() -> Array:
    return np.array(numpy_bert.embed(SENTENCES[_CHECKED]))


class Clients:
    """Each sends its next request when it has the answer to the last."""

    def __init__(self, embed: Callable[[list[int]], Array]) -> None:
        self._embed = embed
        self._threads = ThreadPoolExecutor(CLIENTS)
        self._vectors: list[Array] = []
        self._latencies: list[float] = []

    def rate(self) -> float:
        start = time.perf_counter()
        self._vectors = list(self._threads.map(self._request, SENTENCES))
        return _REQUESTS / (time.perf_counter() - start)

    def check(self) -> None:
        require_close(np.array(self._vectors[_CHECKED]), _expected())
        self._latencies.clear()  # Those of the warm-up.

    def remark(self) -> str:
        median, tail = 1e3 * np.percentile(self._latencies, (50, 99))
        return f"latency p50 {median:.0f} ms, p99 {tail:.0f} ms"

    def _request(self, tokens: list[int]) -> Array:
        start = time.perf_counter()
        vector = self._embed(tokens)
        self._latencies.append(time.perf_counter() - start)
        return vector
