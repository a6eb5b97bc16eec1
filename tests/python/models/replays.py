"""Watching, and holding up, the runs of every graph."""

import threading

from infini import ops
from infini.models._request_queue import _Claim


class Replays:
    """`inputs` has those of each run so far, none for a replay. `before` gets a run's index."""

    def __init__(self, monkeypatch):
        self.inputs = []
        self.graph = None  # The last to run.
        self.before = lambda index: None
        for method in ("run", "replay"):
            monkeypatch.setattr(ops.Graph, method, self._watched(getattr(ops.Graph, method)))

    def _watched(self, method):
        def watched(graph, **inputs):
            self.graph = graph
            self.inputs.append(inputs)
            self.before(len(self.inputs) - 1)
            return method(graph, **inputs)

        return watched

    def fail_at(self, failing, error):
        def before(index):
            if index == failing:
                raise error

        self.before = before

    def hold_first_until_waiting(self, monkeypatch, threads):
        """The first run goes on once that many other threads wait to run a step."""
        waiting, waiters, wait = threading.Semaphore(0), set(), _Claim.wait

        def announced(claim):
            if threading.get_ident() not in waiters:
                waiters.add(threading.get_ident())
                waiting.release()
            wait(claim)

        def before(index):
            assert index or all(waiting.acquire(timeout=60) for _ in range(threads))

        monkeypatch.setattr(_Claim, "wait", announced)
        self.before = before
