"""What `/metrics` shows."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from infini.models import Model

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 1000)
# By the name of a member of the engine's statistics.
_GAUGES = {
    "running": ("sequences_running", "Sequences in the batch"),
    "waiting": ("sequences_waiting", "Sequences in the queue"),
    "pages_total": ("cache_pages", "Pages that the KV cache may have"),
    "pages_used": ("cache_pages_used", "Pages that sequences hold"),
    "pages_cached": ("cache_pages_cached", "Pages kept only for their prefix"),
}
_COUNTERS = {
    "prompt_tokens": "Tokens of prompts",
    "cached_tokens": "Tokens of prompts that the prefix cache had",
    "generated_tokens": "Tokens generated",
    "preemptions": "Sequences that gave up their pages, to be computed again",
    "steps": "Steps of the engine",
    "prefix_hits": "Pages found in the prefix cache",
    "prefix_misses": "Pages sought in vain in the prefix cache",
    "prefix_evictions": "Pages evicted from the prefix cache",
}


class Metrics:
    def __init__(self, decoder: Model | None, in_progress: Callable[[], int]) -> None:
        registry = self.registry = CollectorRegistry()
        self.requests = Counter(
            "infiniops_requests",
            "Requests that ended; the status is 499 if the client left",
            ("path", "status"),
            registry=registry,
        )
        self.duration = Histogram(
            "infiniops_request_seconds",
            "Duration of requests that succeeded",
            ("path",),
            buckets=_SECONDS,
            registry=registry,
        )
        self.first_token = Histogram(
            "infiniops_first_token_seconds",
            "From a request's arrival to its first token",
            buckets=_SECONDS,
            registry=registry,
        )
        Gauge(
            "infiniops_requests_in_progress", "What counts against the limit", registry=registry
        ).set_function(in_progress)
        if decoder is not None:
            registry.register(_EngineCollector(decoder))


class _EngineCollector(Collector):
    def __init__(self, model: Model) -> None:
        self._model = model

    def collect(self) -> Iterator[Metric]:
        statistics = self._model.statistics()
        for member, (name, meaning) in _GAUGES.items():
            yield GaugeMetricFamily(f"infiniops_{name}", meaning, getattr(statistics, member))
        for member, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"infiniops_{member}", meaning, getattr(statistics, member))
        finished = CounterMetricFamily("infiniops_sequences", "Sequences ended", labels=["reason"])
        for reason, count in statistics.finished.items():
            finished.add_metric([reason], count)
        yield finished
