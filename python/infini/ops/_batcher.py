"""Joining requests from many threads into one run."""

import math
import weakref
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple, Self

from infini import _core
from infini._core import Tensor
from infini.ops._capture import Graph
from infini.ops._compile import compile_afresh
from infini.ops._futures import Courier, Rebuild, Request
from infini.ops._recording import Call, Recording
from infini.ops._types import TensorLike


class BatcherStatistics(NamedTuple):
    """What a batcher has done so far."""

    submitted: int
    refused: int  # By a full queue, and so not submitted.
    waiting: int
    succeeded: int
    failed: int
    timed_out: int
    cancelled: int
    batches: int
    batch_sizes: dict[int, int]  # How many batches had each number of rows.
    reruns: int  # Runs of a part of a batch that had failed.
    padding_waste: float  # The share of filler in the inputs that were run.
    mean_queue_ms: float
    max_queue_ms: float
    cache_hits: int
    cache_misses: int
    cache_evictions: int


class _Route(NamedTuple):
    """Where a request goes, and how its result is made."""

    endpoint: _core.Endpoint
    rebuild: Rebuild


class _GraphRouter:
    def __init__(self, graph: Graph, lengths: Mapping[str, str]) -> None:
        endpoint = _core.Endpoint(graph._runner(), dict(lengths))
        outputs = endpoint.output_names()

        def by_name(tensors: list[Tensor]) -> dict[str, Tensor]:
            return dict(zip(outputs, tensors, strict=True))

        self._route = _Route(endpoint, by_name)
        self._names = endpoint.input_names()

    def find(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[_Route, Sequence[TensorLike]]:
        named = self._names[len(args) :]
        if len(args) > len(self._names) or kwargs.keys() != set(named):
            raise TypeError(
                f"a request has the inputs {self._names}, but got {len(args)} by position"
                f" and {list(kwargs)} by name"
            )
        return self._route, (*args, *[kwargs[name] for name in named])


class _FunctionRouter:
    """Records the function once for all requests that differ only along axis 0."""

    def __init__(self, function: Callable[..., Any], max_size: int) -> None:
        self._recordings = compile_afresh(function, max_size)
        # An endpoint goes when its recording is dropped.
        self._endpoints: MutableMapping[Recording, _core.Endpoint] = weakref.WeakKeyDictionary()

    def find(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[_Route, Sequence[TensorLike]]:
        call = Call(args, kwargs, batched=True)
        recording = self._recordings._recording_for(call)
        endpoint = self._endpoints.get(recording)
        if endpoint is None:
            endpoint = self._endpoints.setdefault(recording, _core.Endpoint(recording.runner, {}))
        return _Route(endpoint, recording.rebuild), call.tensors


class Batcher:
    """Joins requests from many threads along axis 0, and runs them as one.

    Args:
        target: A graph with a named extent on axis 0 of every input, or a function of tensors.
            It must keep rows apart.
        max_batch: A batch leaves once it has this many rows,
        max_delay_ms: or its oldest request has waited for this long.
        max_queue: How many requests may wait. Past that, `submit` raises `QueueFullError`.
        timeout_ms: How long a request may wait to start, before it ends with `TimeoutError`.
        lengths: Inputs of a graph that the batcher fills, each with the extent whose true size
            it gets for every row. Requests leave them out.
        max_recordings: How many recordings of a function to keep: one for each kind of request.
    """

    def __init__(
        self,
        target: Graph | Callable[..., Any],
        *,
        max_batch: int = 32,
        max_delay_ms: float = 2,
        max_queue: int = 1024,
        timeout_ms: float = math.inf,
        lengths: Mapping[str, str] | None = None,
        max_recordings: int = 64,
    ) -> None:
        counts = {"max_batch": max_batch, "max_queue": max_queue, "max_recordings": max_recordings}
        for name, count in counts.items():
            if count < 1:
                raise ValueError(f"{name} is {count}, but must be at least 1")
        if not timeout_ms >= 0:
            raise ValueError(f"timeout_ms is {timeout_ms}, but must be 0 or more")
        self._router: _GraphRouter | _FunctionRouter
        if isinstance(target, Graph):
            self._router = _GraphRouter(target, lengths or {})
        elif not callable(target):
            raise TypeError(f"a batcher takes a graph or a function, not {type(target).__name__}")
        elif lengths:
            raise ValueError("lengths needs a graph: a function is padded only along axis 0")
        else:
            self._router = _FunctionRouter(target, max_recordings)
        self._timeout_ms = timeout_ms
        self._courier = Courier(_core.Batcher(max_batch, max_delay_ms, max_queue))
        weakref.finalize(self, self._courier.stop)

    def submit(self, /, *args: Any, **kwargs: Any) -> Request:
        """Copies a request's tensors, and gives a `concurrent.futures.Future` that can be awaited.

        Its result is what the function returns, or the graph's outputs by name, for these rows.
        """
        return self._submit(self._timeout_ms, args, kwargs)

    def submit_within(self, timeout_ms: float, /, *args: Any, **kwargs: Any) -> Request:
        """As `submit`, with a time-out of its own."""
        return self._submit(timeout_ms, args, kwargs)

    def statistics(self) -> BatcherStatistics:
        """The counts of requests, batch sizes, padding waste, queue time and cache counts."""
        return BatcherStatistics(**self._courier.batcher.statistics())

    def close(self) -> None:
        """Refuses new requests, runs those that wait without further delay, and waits for all."""
        self._courier.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _submit(self, timeout_ms: float, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Request:
        self._courier.require_this_process()
        if _core.is_capturing():
            raise ValueError("a request to a batcher cannot be recorded by a capture")
        route, inputs = self._router.find(args, kwargs)
        return self._courier.submit(route.endpoint, inputs, timeout_ms, route.rebuild)
