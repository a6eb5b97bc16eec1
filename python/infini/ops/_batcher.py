"""Dynamic batching: requests from many threads are joined into one run."""

import math
import weakref
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple, Self

from infini import _core
from infini._core import Tensor
from infini.ops._cache import Cache
from infini.ops._cache_entry import CacheEntry
from infini.ops._call import Call, run_eagerly
from infini.ops._capture import Graph
from infini.ops._compile import Compiled
from infini.ops._futures import CompletionThread, Rebuild, Request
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
    padding_waste: float  # The fraction of padding in the inputs that were run.
    mean_queue_ms: float
    max_queue_ms: float
    cache_hits: int
    cache_misses: int
    cache_evictions: int
    eager: int = 0  # Requests that ran alone, eagerly. The other counts leave them out.
    reason: str = ""  # Why the last of those did.


class _Route(NamedTuple):
    """Where a request goes, and how its result is made."""

    endpoint: _core.Endpoint
    rebuild: Rebuild
    inputs: Sequence[TensorLike]


class _EagerResult(NamedTuple):
    """A request that ran eagerly."""

    result: Any = None
    error: Exception | None = None


class _GraphRouter:
    def __init__(self, graph: Graph, lengths: Mapping[str, str], starts: str | None) -> None:
        if starts is None:
            self._endpoint = _core.Endpoint(graph._runner(), dict(lengths))
        elif lengths:
            raise ValueError("a batcher fills either lengths or starts, but not both")
        else:
            self._endpoint = _core.Endpoint.ragged(graph._runner(), starts)
        outputs = self._endpoint.output_names()

        def by_name(tensors: list[Tensor]) -> dict[str, Tensor]:
            return dict(zip(outputs, tensors, strict=True))

        self._rebuild = by_name
        self._names = self._endpoint.input_names()
        self._reads = graph._reads

    def find(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Route:
        named = self._names[len(args) :]
        if len(args) > len(self._names) or kwargs.keys() != set(named):
            raise TypeError(
                f"a request has the inputs {self._names}, but got {len(args)} by position"
                f" and {list(kwargs)} by name; pass each input once"
            )
        if self._reads:
            self._reads.require_unchanged()
        return _Route(self._endpoint, self._rebuild, (*args, *[kwargs[name] for name in named]))


class _FunctionRouter:
    """Records the function once for all requests that differ only along axis 0.

    If it cannot be replayed, requests call it one at a time, on their own threads.
    """

    def __init__(self, function: Callable[..., Any], max_size: int) -> None:
        options = _core.GraphOptions()
        if isinstance(function, Compiled):
            options, function = function._cache.options, function._function
        self.cache = Cache(function, max_size, options)
        self.eager, self.reason = 0, ""
        # An endpoint goes when its recording is dropped.
        self._endpoints: MutableMapping[CacheEntry, _core.Endpoint] = weakref.WeakKeyDictionary()

    def find(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Route | _EagerResult:
        call = Call(args, kwargs, batched=True)
        # A request is a copy, so it is no alias of anything.
        entry = self.cache.find(call, checks_aliases=False)
        if entry is None:
            with self.cache.lock:
                entry = self.cache.find(call, checks_aliases=False)
                if entry is None:
                    entry, reason, ran = self.cache.record(call, run=lambda: self._run(call))
                    if entry is None or ran:
                        return self._complete(call, entry, reason, *ran)
        return _Route(self._endpoint(entry), entry.rebuild, call.tensors)

    def _complete(
        self, call: Call, entry: CacheEntry | None, reason: str, ended: _EagerResult | None = None
    ) -> _EagerResult:
        if entry:
            self._endpoint(entry)  # Raises for a function that cannot be batched.
        self.eager += 1
        self.reason = reason or "it ran once before it was recorded, to see that it changes nothing"
        return ended or self._run(call)

    def _endpoint(self, entry: CacheEntry) -> _core.Endpoint:
        endpoint = self._endpoints.get(entry)
        if endpoint is None:
            endpoint = self._endpoints.setdefault(entry, _core.Endpoint(entry.runner, {}))
        return endpoint

    def _run(self, call: Call) -> _EagerResult:
        """On copies of the tensors, as a batch would."""
        try:
            return _EagerResult(run_eagerly(self.cache.function, *call.arguments, copies=True))
        except Exception as error:
            return _EagerResult(error=error)


class Batcher:
    """Joins requests from many threads along axis 0, and runs them as one.

    Args:
        target: A graph with a named extent on axis 0 of every input, or a function of tensors.
            It must be batch-independent: no row may affect another.
        max_batch: A batch runs once it has this many rows,
        max_delay_ms: or its oldest request has waited for this long.
        max_queue: How many requests may wait. Past that, `submit` raises `QueueFullError`.
        timeout_ms: How long a request may wait to start, before it ends with `TimeoutError`.
        lengths: Inputs of a graph that the batcher fills, each with the extent whose true size
            it gets for every row. Requests leave them out.
        starts: For ragged joining, the int32 input of a graph that the batcher fills with the row
            at which each request begins. The graph must keep those sequences apart.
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
        starts: str | None = None,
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
            self._router = _GraphRouter(target, lengths or {}, starts)
        elif not callable(target):
            kind = _core.printable(type(target).__name__)
            raise TypeError(f"a batcher takes a graph or a function, not {kind}")
        elif starts is not None:
            raise ValueError(f"starts needs a graph; capture one with the input '{starts}'")
        elif lengths:
            raise ValueError(
                f"lengths needs a graph, since a function is padded only along axis 0; capture a"
                f" graph with the inputs {list(lengths)}, or leave lengths out"
            )
        else:
            self._router = _FunctionRouter(target, max_recordings)
        self._timeout_ms = timeout_ms
        self._is_closed = False
        self._completion = CompletionThread(_core.Batcher(max_batch, max_delay_ms, max_queue))
        weakref.finalize(self, self._completion.stop)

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
        counts = BatcherStatistics(**self._completion.batcher.statistics())
        if isinstance(self._router, _GraphRouter):
            return counts
        return counts._replace(eager=self._router.eager, reason=self._router.reason)

    def close(self) -> None:
        """Rejects new requests, runs those that wait without further delay, and waits for all."""
        self._completion.close()
        self._is_closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _submit(self, timeout_ms: float, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Request:
        self._completion.require_this_process()
        if _core.is_capturing():
            raise ValueError(
                "a request to a batcher cannot be recorded; submit it outside the capture"
            )
        if self._is_closed:
            raise ValueError("the batcher is closed; create a new one to submit more requests")
        route = self._router.find(args, kwargs)
        if isinstance(route, _Route):
            return self._completion.submit(route.endpoint, route.inputs, timeout_ms, route.rebuild)
        request = Request(self._completion)
        if route.error:
            request.set_exception(route.error)
        else:
            request.set_result(route.result)
        return request
