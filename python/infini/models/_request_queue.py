"""A request queue with no worker thread: the waiting callers elect a leader to run each step."""

import os
import threading
import traceback
import weakref
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from infini import ops

# Waiters are woken when a step ends. They also poll, since Ctrl-C can skip the wake-up.
_POLL_SECONDS = 0.05


@dataclass(eq=False, kw_only=True)
class Request:
    """Work that steps advance. `thread` waits for it, unless any may, as for a stream."""

    thread: int | None = field(default_factory=threading.get_ident)
    abandoned: bool = False


AnyRequest = TypeVar("AnyRequest", bound=Request)


class _Claim:
    """A thread's claim to run the next step, which holds while `attempt` runs.

    Ctrl-C can skip any line, also one that releases a lock. But the interpreter itself marks a
    generator as not running, however it is left. So the attempt is a generator.
    """

    def __init__(self, attempt: Callable[["_Claim"], Generator["_Claim", None, None]]) -> None:
        self.thread = threading.get_ident()
        self.attempt = attempt(self)
        self.unfinished = threading.Lock()
        self.unfinished.acquire()

    @property
    def holds(self) -> bool:
        return self.attempt.gi_running  # type: ignore[attr-defined, no-any-return]

    def wait(self) -> None:
        if self.unfinished.acquire(timeout=_POLL_SECONDS):
            self.unfinished.release()


class RequestQueue(Generic[AnyRequest]):
    """Of the threads that wait for a result, one at a time runs a step for all (flat combining).

    A single caller waits for nobody, and what arrives during a step joins the next one. A step
    that is cut short at any point, by an exception or a fork, must be able to run again.

    Attributes:
        waiting: Any thread appends to it, and only a step takes from it.
        running: Only a step touches it.
    """

    def __init__(self) -> None:
        self.waiting: deque[AnyRequest] = deque()
        self.running: list[AnyRequest] = []
        self._claims: dict[_Claim, None] = {}  # In order of arrival. The first that holds wins.
        _all_queues.add(self)

    def run_until(self, done: Callable[[], bool], step: Callable[[], None]) -> None:
        """An error in a step goes to the thread that ran it. The others then try again."""

        def attempt(claim: _Claim) -> Generator[_Claim, None, None]:
            self._claims[claim] = None
            if (winner := self._first_claim()) is not claim:
                yield winner
            elif not done():
                step()

        while not done():
            if winner := self._run(_Claim(attempt)):
                winner.wait()

    def _run(self, claim: _Claim) -> _Claim | None:
        """Returns the claim that came first, unless this one did."""
        if any(other.thread == claim.thread and other.holds for other in list(self._claims)):
            raise ops.NotSupportedError(
                "the model was called in the middle of its own step, as by a signal handler; call"
                " it after the interrupted call has returned, or from another thread"
            )
        if ops.is_capturing():
            raise ops.NotSupportedError(
                "a model cannot run while its thread records a graph: in ops.capture, in"
                " ops.compile, or in a signal handler that interrupted a recording"
            )
        try:
            return next(claim.attempt, None)
        except BaseException as error:
            if ops.is_capturing():  # Interrupted at the edge of a `with`; its frames keep it open.
                traceback.clear_frames(error.__traceback__)
            raise
        finally:
            self._claims.pop(claim, None)
            claim.unfinished.release()
            claim.attempt.close()  # It refers to the claim.

    def _first_claim(self) -> _Claim:
        while True:
            first, *_ = list(self._claims)  # A copy, since other threads change it meanwhile.
            if first.holds:
                return first
            self._claims.pop(first, None)

    def forget_other_threads(self) -> None:
        me = threading.get_ident()
        self._claims = {claim: None for claim in self._claims if claim.thread == me}
        for request in (*self.waiting, *self.running):
            if request.thread not in (me, None):
                request.abandoned = True


_all_queues: weakref.WeakSet[RequestQueue[Any]] = weakref.WeakSet()


def _after_fork() -> None:
    for queue in _all_queues:
        queue.forget_other_threads()


os.register_at_fork(after_in_child=_after_fork)
