"""`ops.compile`: traces a function, replays it behind guards, and falls back to eager."""

import copy
import functools
import types
from collections.abc import Callable
from typing import Any, Generic, TypeVar, overload

from infini import _core
from infini.ops._cache import Cache, CacheInfo
from infini.ops._cache_entry import CacheEntry
from infini.ops._call import Call, run_eagerly
from infini.ops._options import PassNames, graph_options
from infini.ops._profile import Profile
from infini.ops._reachability import Wrapper

__all__ = ["CacheInfo", "Compiled", "compile"]

Result = TypeVar("Result")


class Compiled(Wrapper, Generic[Result]):
    """A function that replays its recordings. See `ops.compile`."""

    def __init__(
        self, function: Callable[..., Result], max_size: int, options: _core.GraphOptions
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._cache = Cache(function, max_size, options)
        self._takes_self = hasattr(type(function), "__get__") and not isinstance(
            function, types.MethodType | staticmethod | functools.partial
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Result:
        result: Result
        if not kwargs and (entry := self._cache.find_for_tensors(args)):
            result = entry.run_on(args)
            return result
        if _core.is_capturing():
            result = run_eagerly(self._function, args, kwargs)
            return result
        call = Call(args, kwargs)
        entry = self._cache.find(call)
        result = entry.run(call) if entry else self._cache.run_after_miss(call)
        return result

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Result]:
        is_bound = instance is not None and self._takes_self
        return types.MethodType(self, instance) if is_bound else self

    def __deepcopy__(self, memo: dict[int, Any]) -> "Compiled[Result]":
        """The copy of a model calls its own method, and has no recordings yet."""
        function = copy.deepcopy(self._function, memo)
        return Compiled(function, self.cache_info().max_size, self._cache.options)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """As `Graph.explain` for these arguments, or else why they run eagerly. Runs nothing."""
        entry, reason, _ = self._cache.record_without_running(Call(args, kwargs))
        return entry.runner.explain() if entry else f"Runs eagerly: {reason}."

    def to_dot(self, /, *args: Any, **kwargs: Any) -> str:
        """As `Graph.to_dot`, for the recording that these arguments use. Runs nothing."""
        return self._entry_for(Call(args, kwargs)).runner.to_dot()

    def profile(self, /, *args: Any, **kwargs: Any) -> Profile:
        """Calls the function once, with all its effects, and times each step."""
        call = Call(args, kwargs)
        return Profile(self._entry_for(call).runner, call.tensors, 1, None)

    def cache_info(self) -> CacheInfo:
        """The cache's hits, misses and evictions, and how often and why calls ran eagerly."""
        return self._cache.info()

    def cache_clear(self) -> None:
        """Drops the recordings, and all that they keep alive."""
        self._cache.clear()

    def _entry_for(self, call: Call) -> CacheEntry:
        entry, reason, _ = self._cache.record_without_running(call)
        if entry is None:
            raise ValueError(f"there is no graph, since the function runs eagerly: {reason}")
        return entry


@overload
def compile(
    function: Callable[..., Result],
    *,
    max_size: int = ...,
    optimize: bool = ...,
    disable: PassNames = ...,
) -> Compiled[Result]: ...
@overload
def compile(
    *, max_size: int = ..., optimize: bool = ..., disable: PassNames = ...
) -> Callable[[Callable[..., Result]], Compiled[Result]]: ...
def compile(
    function: Callable[..., Any] | None = None,
    *,
    max_size: int = 64,
    optimize: bool = True,
    disable: PassNames = (),
) -> Any:
    """Replays the function's operator calls wherever guards prove that the result is the same.

    It is recorded once for each layout of its tensors and value of its other arguments, and again
    when Python state that it can reach has changed. The contents of tensors are read at each call.
    A function that changes Python state, or uses native code such as `random` or `print`, runs
    eagerly: `explain` and `cache_info` say why.

    If only axis 0 of the tensors changes, and the function writes nothing that outlives it, one
    more recording serves all sizes. Where it is batch-independent, the batch is padded and trimmed.

    Args:
        function: Takes and returns tensors and plain values, also in tuples, lists and dicts.
        max_size: How many recordings to keep. The least recently used one is dropped.
        optimize, disable: As for `ops.capture`.
    """
    options = graph_options(optimize, disable)
    if function is None:
        return functools.partial(Compiled, max_size=max_size, options=options)
    return Compiled(function, max_size, options)
