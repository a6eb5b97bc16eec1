"""The generation engine, on any step graph."""

import atexit
import math
import weakref
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypedDict

from infini import _core, ops
from infini.models._arguments import checked_count, checked_number, checked_tokens
from infini.models._limits import DEFAULT_PREFIX_CACHE_TOKENS
from infini.models._notifier import Listener, forget_listeners
from infini.models._request import Request, require_no_capture
from infini.models._sampling import Sampling, checked_sampling
from infini.models._statistics import EngineStatistics

_MAX_COUNT = 2**63


class RequestOptions(TypedDict, total=False):
    stop_tokens: Iterable[int] | None
    timeout: float | None
    logprobs: int | None
    masked: bool
    notify: Callable[[], None] | None
    max_waiting: int | None
    background: bool


class Engine:
    """Continuous batching of token ids, over a paged KV cache of its own. Threads may share it.

    Args:
        step: A graph that meets the contract in docs/generation.md.
        cache_tokens: The most that the cache grows to. By default, the context or 8,192,
            whichever is more.
        prefix_cache_tokens: How many tokens of finished requests the cache may grow for. 0 turns
            prefix caching off.
        step_tokens: How many tokens a step is filled up to with chunks of prompts. By default, 128
            on a CPU and 2,048 on a GPU.
    """

    def __init__(
        self,
        step: ops.Graph,
        *,
        cache_tokens: int | None = None,
        prefix_cache_tokens: int = DEFAULT_PREFIX_CACHE_TOKENS,
        step_tokens: int | None = None,
    ) -> None:
        if not isinstance(step, ops.Graph):
            raise TypeError(f"an engine takes a graph, not {type(step).__name__}")
        self._step = step
        self._native = _core.Engine(
            step._saveable().recording(),
            _optional_count("cache_tokens", cache_tokens, 1),
            min(checked_count("prefix_cache_tokens", prefix_cache_tokens, 0), _MAX_COUNT),
            _optional_count("step_tokens", step_tokens, 1),
        )
        self._vocab_size = self._native.vocab_size()

    def submit(
        self,
        prompt: Iterable[int],
        max_new_tokens: int | None = None,
        sampling: Sampling | None = None,
        *,
        stop_tokens: Iterable[int] | None = None,
        timeout: float | None = None,
        logprobs: int | None = None,
        masked: bool = False,
        notify: Callable[[], None] | None = None,
        max_waiting: int | None = None,
        background: bool = True,
    ) -> Request:
        """Starts to continue `prompt`, and returns at once.

        Args:
            max_new_tokens: By default, as many as fit the context and the cache.
            sampling: By default greedy, with the model's repetition penalty.
            stop_tokens: Each ends the request, as its last token. By default, the model's.
            timeout: In seconds, from now to the last token.
            logprobs: If given, each token gets its log-probability and that many of the best.
            masked: Whether it waits for `Request.allow` before each token. It stalls no other.
            notify: Is called on a thread of its own when `Request.poll` has something new.
            max_waiting: If this many requests are waiting, `ops.QueueFullError` is raised.
            background: If false, and without `notify`, it advances only while some thread waits.
        """
        require_no_capture()
        if self._step._reads:
            self._step._reads.require_unchanged()
        tokens = checked_tokens(prompt, self._vocab_size)
        if not isinstance(sampling := Sampling() if sampling is None else sampling, Sampling):
            raise TypeError(f"sampling must be a Sampling, not {type(sampling).__name__}")
        if sampling.repetition_penalty is None:
            sampling = replace(sampling, repetition_penalty=self._native.repetition_penalty())
        if notify is not None and not callable(notify):
            raise TypeError(f"notify must be a function, not {type(notify).__name__}")
        stops = None if stop_tokens is None else list(stop_tokens)
        if timeout is not None and not checked_number("timeout", timeout) >= 0:
            raise ValueError(f"timeout is {timeout}, but must be 0 or more")
        listener = None if notify is None else Listener(notify)
        if background or listener:
            _with_threads.add(self._native)
        generation = self._native.submit(
            tokens,
            _optional_count("max_new_tokens", max_new_tokens, 0),
            checked_sampling(**vars(sampling)),
            stops and checked_tokens(stops, self._vocab_size),
            math.inf if timeout is None else 1e3 * timeout,
            _optional_count("logprobs", logprobs, 0),
            bool(masked),
            bool(background),
            listener.key if listener else None,
            _optional_count("max_waiting", max_waiting, 0),
        )
        return Request(generation, len(tokens), listener)

    def statistics(self) -> EngineStatistics:
        return EngineStatistics(**self._native.statistics())


def _optional_count(name: str, value: int | None, minimum: int) -> int | None:
    return None if value is None else min(checked_count(name, value, minimum), _MAX_COUNT)


_with_threads: weakref.WeakSet[_core.Engine] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """No step may be running when the interpreter exits."""
    forget_listeners()
    for engine in list(_with_threads):
        engine.close()
