"""Futures for a batcher's requests, and the thread that completes them."""

import atexit
import contextlib
import itertools
import os
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from typing import Any, TypeAlias

from infini import _core
from infini._core import Tensor
from infini.ops._custom import is_in_custom_op
from infini.ops._types import TensorLike

# Makes a request's result from the runner's outputs.
Rebuild: TypeAlias = Callable[[list[Tensor]], Any]


def _check_not_in_custom_op() -> None:
    if is_in_custom_op():
        raise ValueError(
            "a custom operator cannot wait for a batcher, which could deadlock; wait before"
            " calling the operator, and pass it the result"
        )


class Request(Future[Any]):
    """The future of one request. It can also be awaited."""

    def __init__(self, completion: "CompletionThread") -> None:
        super().__init__()
        self._completion = completion
        self._ticket: _core.Ticket | None = None  # Until it ends.

    def cancel(self) -> bool:
        """Takes the request out of the queue, unless it has started or ended."""
        ticket = self._ticket
        if ticket is not None and (ticket.cancel() or ticket.is_cancelled()):
            return super().cancel()
        return self.cancelled()

    def running(self) -> bool:
        ticket = self._ticket
        return ticket is not None and ticket.has_started() and not self.done()

    def result(self, timeout: float | None = None) -> Any:
        self._check_no_deadlock()
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._check_no_deadlock()
        return super().exception(timeout)

    def __await__(self) -> Generator[Any, None, Any]:
        import asyncio  # Slow to import, and loaded already if anyone awaits.

        return asyncio.wrap_future(self).__await__()

    def _check_no_deadlock(self) -> None:
        if self._completion.is_inherited and not self.done():
            self._completion.require_this_process()
        if self._completion.is_current_thread() and not self.done():
            raise ValueError(
                "a callback cannot wait for a request to its own batcher, which would deadlock;"
                " use add_done_callback on that request"
            )
        _check_not_in_custom_op()

    def _complete(self, ticket: _core.Ticket, rebuild: Rebuild) -> None:
        try:
            if ticket.is_cancelled():
                super().cancel()
                self.set_running_or_notify_cancel()  # Wakes `concurrent.futures.wait`.
                return
            try:
                result = rebuild(ticket.outputs())
            except BaseException as error:  # A custom operator may raise anything.
                # Without this frame, which would hold the request in a cycle.
                frames = error.__traceback__
                self.set_exception(error.with_traceback(frames and frames.tb_next))
            else:
                self.set_result(result)
        finally:
            self._ticket = None


class CompletionThread:
    """Owns a native batcher, and completes its futures on a thread until it is stopped."""

    def __init__(self, batcher: _core.Batcher) -> None:
        self.batcher = batcher
        self.is_inherited = False  # By a forked child, which has none of the threads.
        self._keys = itertools.count()
        self._pending: dict[int, tuple[Request, Rebuild]] = {}
        self._thread = threading.Thread(target=self._run, name="infini-batcher", daemon=True)
        _completion_threads.add(self)
        self._thread.start()

    def submit(
        self,
        endpoint: _core.Endpoint,
        inputs: Sequence[TensorLike],
        timeout_ms: float,
        rebuild: Rebuild,
    ) -> Request:
        key = next(self._keys)
        request = Request(self)
        self._pending[key] = request, rebuild
        try:
            request._ticket = self.batcher.submit(endpoint, inputs, timeout_ms, key)
        except BaseException:
            self._pending.pop(key, None)
            raise
        if key not in self._pending:  # It has ended already.
            request._ticket = None
        return request

    def stop(self) -> None:
        if not self.is_inherited:
            self.batcher.stop()

    def close(self) -> None:
        _check_not_in_custom_op()
        self.stop()
        if not self.is_inherited and not self.is_current_thread():
            self._thread.join()

    def is_current_thread(self) -> bool:
        return threading.current_thread() is self._thread

    def require_this_process(self) -> None:
        if self.is_inherited:
            raise ValueError("this batcher belongs to the parent process; make one after forking")

    def _run(self) -> None:
        while self._complete_finished():
            pass
        _completion_threads.discard(self)

    def _complete_finished(self) -> bool:
        """A function of its own, so that no local keeps a request alive while it waits."""
        ended = self.batcher.take_ended()
        for key, ticket in ended:
            # An interrupt in `submit` may have dropped it.
            if pending := self._pending.pop(key, None):
                request, rebuild = pending
                # A future lets a callback's SystemExit through, which must not end this thread.
                with contextlib.suppress(BaseException):
                    request._complete(ticket, rebuild)
        return bool(ended)


_completion_threads: set[CompletionThread] = set()


@atexit.register
def _drain_all() -> None:
    """No batch may be running when the interpreter exits."""
    while _completion_threads:
        _completion_threads.pop().close()


def _disown_all() -> None:
    for completion in _completion_threads:
        completion.is_inherited = True
    _completion_threads.clear()


os.register_at_fork(after_in_child=_disown_all)
