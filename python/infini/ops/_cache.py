"""The LRU cache of a compiled function, and the policy for recompiling after a miss."""

import contextlib
import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from infini import _core
from infini._core import Tensor
from infini.ops._cache_entry import CHANGES_ARGUMENT, CacheEntry
from infini.ops._call import Call, run_eagerly
from infini.ops._known import Unrecordable
from infini.ops._reachability import reachable_state

# After this many misses in a row, attempts to record back off exponentially.
RECOMPILE_LIMIT = 8
_MAX_BACKOFF = 1024  # In calls.
_KEYS_PER_RECORDING = 4  # How many keys' misses are remembered.
_VARYING_ARGUMENTS = "its arguments differ from call to call"


class CacheInfo(NamedTuple):
    hits: int  # Calls that found a recording,
    misses: int  # and that made one.
    evictions: int
    size: int
    max_size: int
    eager: int = 0  # Calls that did neither, and ran eagerly.
    reason: str = ""  # Why the last of those did.


class Outcome(NamedTuple):
    """Of a miss: a new entry or the fallback reason, and the result of an eager run, if any."""

    entry: CacheEntry | None
    reason: str = ""
    ran: tuple[Any] | tuple[()] = ()


@dataclass
class _Misses:
    """Of one key, since its last hit."""

    count: int = 0
    reason: str = _VARYING_ARGUMENTS

    def should_retry(self) -> bool:
        count = self.count
        return count <= RECOMPILE_LIMIT or count.bit_count() == 1 or count % _MAX_BACKOFF == 0


class _ThisThread(threading.local):
    is_watching = False


_this_thread = _ThisThread()


@contextlib.contextmanager
def _watching() -> Iterator[None]:
    """Compiled functions that are called meanwhile are about to be recorded with their caller."""
    before, _this_thread.is_watching = _this_thread.is_watching, True
    try:
        yield
    finally:
        _this_thread.is_watching = before


class Cache:
    """Hits take no lock: each step of theirs is atomic. Misses hold `lock`."""

    def __init__(
        self, function: Callable[..., Any], max_size: int, options: _core.GraphOptions
    ) -> None:
        if max_size < 1:
            raise ValueError(f"max_size is {max_size}, but must be at least 1")
        self.function, self.options = function, options
        self.lock = threading.RLock()
        self._max_size = max_size
        self._entries: OrderedDict[Hashable, CacheEntry] = OrderedDict()
        self._missed: OrderedDict[Hashable, _Misses] = OrderedDict()
        # By the key of a batched call: the key of its first size, or None if it cannot be padded.
        self._batches: OrderedDict[Hashable, Hashable] = OrderedDict()
        self._wasted_attempts = 0  # Attempts in a row that led to no replay, whatever their key.
        self._failure = ""  # Why the last attempt made no recording, if it did not.
        self._hits = self._misses = self._evictions = self._eager = 0
        self._reason = ""
        _caches.add(self)

    def info(self) -> CacheInfo:
        counts = self._hits, self._misses, self._evictions, len(self._entries)
        return CacheInfo(*counts, self._max_size, self._eager, self._reason)

    def clear(self) -> None:
        with self.lock:
            for table in (self._entries, self._missed, self._batches):
                table.clear()
            self._wasted_attempts = 0

    def find(self, call: Call, checks_aliases: bool = True) -> CacheEntry | None:
        entry = self._entries.get(call.key)
        if entry is None or entry.find_change():
            return None
        if checks_aliases and not entry.accepts(call):
            return None
        return self._count_hit(call.key, entry)

    def find_for_tensors(self, arguments: tuple[Any, ...]) -> CacheEntry | None:
        """As `find` for the commonest call, without the cost of a `Call`. It may miss others."""
        key = _core.key_of_tensors(arguments)
        entry = self._entries.get(key)
        if entry is None or not entry.holds_for(arguments):
            return None
        return self._count_hit(key, entry)

    def _count_hit(self, key: Hashable, entry: CacheEntry) -> CacheEntry:
        self._hits += 1
        entry.was_replayed = True
        try:  # noqa: SIM105 - `suppress` would cost more than the look-up.
            self._entries.move_to_end(key)
        except KeyError:
            pass  # Another thread has just dropped it.
        return entry

    def run_after_miss(self, call: Call) -> Any:
        if _this_thread.is_watching:
            return run_eagerly(self.function, *call.arguments)
        padded = Call(*call.arguments, batched=True) if _is_one_batch(call.tensors) else None
        if padded and (entry := self.find(padded)):
            try:
                return entry.run(call)
            except ValueError:  # It has no effects, and may only be unable to serve this size.
                self._hits -= 1
                padded = None
        with self.lock:
            entry = self.find(call) or (self.find(padded) if padded else None)
            outcome = Outcome(entry) if entry else self.record(call, padded)
        if outcome.ran:
            return outcome.ran[0]
        if outcome.entry is None:
            return run_eagerly(self.function, *call.arguments)
        try:
            return outcome.entry.run(call)
        except ValueError:
            if not outcome.entry.is_batched:
                raise
        return self.run_after_miss(call)

    def record(
        self,
        call: Call,
        padded: Call | None = None,
        run: Callable[[], Any] | None = None,
    ) -> Outcome:
        """With `lock` held. Unless the outcome has a result, the caller has yet to get one.

        If the function's code could change any state, it is first run eagerly, by `run` if that is
        given, and recorded only if it changed nothing.
        """
        misses = self._count_miss(call, padded)
        if misses.count == 1 and self._wasted_attempts >= RECOMPILE_LIMIT:
            outcome = Outcome(None, self._failure or _VARYING_ARGUMENTS)
        elif not misses.should_retry():
            outcome = Outcome(None, misses.reason)
        else:
            run = run or (lambda: run_eagerly(self.function, *call.arguments))
            outcome = self._attempt(call, padded, run)
            self._failure = outcome.reason
            misses.reason = outcome.reason or _VARYING_ARGUMENTS
            if outcome.entry is None:
                self._wasted_attempts += 1
            elif misses.count == 2:
                self._wasted_attempts = 0
        if outcome.entry is None:
            self._eager += 1
            self._reason = outcome.reason
        return outcome

    def record_without_running(self, call: Call) -> Outcome:
        with self.lock:
            if entry := self.find(call):
                return Outcome(entry)
            misses = self._missed.get(call.key)
            if misses and misses.count > RECOMPILE_LIMIT:
                return Outcome(None, misses.reason)
            return self._attempt(call, None, None)

    def _count_miss(self, call: Call, padded: Call | None) -> _Misses:
        misses = self._missed.setdefault(call.key, _Misses())
        self._missed.move_to_end(call.key)
        if len(self._missed) > _KEYS_PER_RECORDING * max(self._max_size, 64):
            self._missed.popitem(last=False)
        for each in filter(None, (call, padded)):
            if stale := self._entries.pop(each.key, None):
                self._note_drop(stale)
                if stale.was_replayed:
                    misses.count = 0
                if change := stale.find_change():
                    misses.reason = _core.printable(f"{change} differs from call to call")
        misses.count += 1
        return misses

    def _note_drop(self, entry: CacheEntry) -> None:
        self._wasted_attempts = 0 if entry.was_replayed else self._wasted_attempts + 1

    def _attempt(self, call: Call, padded: Call | None, run: Callable[[], Any] | None) -> Outcome:
        ran: tuple[Any] | tuple[()] = ()
        try:
            state = reachable_state(self.function, call.objects)
            guards = state.make_guards()
        except (Unrecordable, Exception) as obstacle:  # Such as a sparse tensor's address.
            return Outcome(None, str(obstacle))
        if run and (guards.places or state.has_custom_operator):
            with _watching():
                ran = (run(),)
            if guards.find_failure():
                return Outcome(None, guards.describe_change(), ran)
            if not call.is_unchanged():
                return Outcome(None, CHANGES_ARGUMENT, ran)

        def record(call: Call) -> CacheEntry:
            return CacheEntry(self.function, call, state, guards, self.options)

        if padded and self._should_pad(call, padded):
            # An error that the symbolic batch did not cause is raised again below.
            with contextlib.suppress(Exception, Unrecordable):
                entry = record(padded)
                if entry.runner.is_pure() and entry.accepts(call):
                    return Outcome(self._keep(padded, entry), "", ran)
            self._batches[padded.key] = None
        try:
            entry = record(call)
            if not call.batched and not entry.accepts(call):
                raise Unrecordable("it reads into Python the memory of a tensor that it was given")
            return Outcome(self._keep(call, entry), "", ran)
        except Unrecordable as obstacle:
            return Outcome(None, str(obstacle), ran)
        except Exception as error:
            if call.batched:  # A batcher rejects what cannot be batched.
                raise
            reason = f"recording it raised {type(error).__name__}: {error}"
            return Outcome(None, _core.printable(reason), ran)

    def _should_pad(self, exact: Call, padded: Call) -> bool:
        """From the second size of a batch on, one recording may serve all."""
        first = self._batches.setdefault(padded.key, exact.key)
        if len(self._batches) > self._max_size:
            self._batches.popitem(last=False)
        return first is not None and first != exact.key

    def _keep(self, call: Call, entry: CacheEntry) -> CacheEntry:
        self._misses += 1
        self._entries[call.key] = entry
        self._entries.move_to_end(call.key)
        if len(self._entries) > self._max_size:
            key, dropped = self._entries.popitem(last=False)
            self._evictions += 1
            self._note_drop(dropped)
            if dropped.was_replayed:
                self._missed.pop(key, None)
        return entry


def _is_one_batch(tensors: list[Tensor]) -> bool:
    """Row-major, because a kernel's rounding may depend on strides that padding would change."""
    rows = {tensor.shape[:1] for tensor in tensors}
    return len(rows) == 1 and rows != {()} and all(x.is_contiguous() for x in tensors)


_caches: "weakref.WeakSet[Cache]" = weakref.WeakSet()


def _renew_locks() -> None:
    """A forked child has none of the threads that may hold them."""
    for cache in _caches:
        cache.lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)
