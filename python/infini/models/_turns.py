"""Sharing steps between threads, with no thread of its own."""

import threading
from collections.abc import Callable


class Turns:
    """Of the threads that wait for a result, one at a time runs a step for all.

    So a lone caller waits for nobody, and what arrives during a step joins the next one.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._stepping: int | None = None  # The thread's identifier.

    def run_until(self, done: Callable[[], bool], step: Callable[[], None]) -> None:
        """An error in a step goes to the thread that ran it. The others then try again."""
        me = threading.get_ident()
        while not done():
            try:
                with self._changed:
                    self._changed.wait_for(lambda: self._stepping is None or done())
                    if done():
                        return
                    self._stepping = me
                step()
            finally:
                if self._stepping == me:
                    with self._changed:
                        self._stepping = None
                        self._changed.notify_all()
