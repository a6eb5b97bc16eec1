"""The thread that calls requests' `notify`, so that no step waits for Python."""

import itertools
import os
import sys
import threading
import weakref
from collections.abc import Callable

from infini import _core

_keys = itertools.count()
_listeners: weakref.WeakValueDictionary[int, "Listener"] = weakref.WeakValueDictionary()
_threads: dict[int, threading.Thread] = {}  # By process, since a forked child has none.


class Listener:
    """While it lives, `notify` is called after each update that the engine posts under `key`."""

    def __init__(self, notify: Callable[[], None]) -> None:
        self.notify = notify
        self.key = next(_keys)
        _listeners[self.key] = self
        if os.getpid() not in _threads:
            thread = threading.Thread(target=_run, name="infini-notifier", daemon=True)
            if _threads.setdefault(os.getpid(), thread) is thread:
                thread.start()


def _run() -> None:
    while True:
        for key in dict.fromkeys(_core.take_updates()):
            _notify(key)


def _notify(key: int) -> None:
    """A function of its own, so that no local keeps a listener alive while the thread waits."""
    try:
        if listener := _listeners.get(key):
            listener.notify()
    except BaseException as error:  # It must not end the thread that all requests share.
        sys.excepthook(type(error), error, error.__traceback__)


def forget_listeners() -> None:
    _listeners.clear()
