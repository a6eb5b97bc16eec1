"""Captures, replays and compiled functions among several Python threads."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from infini import ops

HANG = 120  # Seconds.


@pytest.fixture
def pool():
    with ThreadPoolExecutor(4) as pool:
        yield pool


def test_other_threads_go_on_during_a_capture(pool, device):
    mine, theirs = ops.zeros(1, device=device), ops.zeros(1, device=device)

    def run_record_and_replay():
        ops.add(theirs, 1, theirs)
        with ops.capture() as graph:
            ops.mul(theirs, 5, theirs)
        graph.replay()
        return theirs.item()

    with ops.capture() as graph:
        mine += 1
        assert pool.submit(run_record_and_replay).result(HANG) == 5
    pool.submit(graph.replay).result(HANG)
    assert (mine.item(), theirs.item(), len(graph)) == (1, 5, 1)


def test_a_temporary_is_refused_on_another_thread(pool, device):
    with ops.capture():
        temporary = ops.zeros(1, device=device)
        with pytest.raises(ValueError, match="temporary"):
            pool.submit(ops.relu, temporary).result(HANG)


def test_replays_of_one_graph_are_serialised(pool, device):
    total = ops.zeros(1 << 16 if device == "cpu" else 64, device=device)
    with ops.capture() as graph:
        total[:] = (total + 1)[::-1] * 1
    for future in [pool.submit(graph.replay) for _ in range(100)]:
        future.result(HANG)
    assert (total.numpy() == 100).all()


def test_threads_share_one_recording_of_a_function(pool, device):
    size = 1 << 16 if device == "cpu" else 64
    triple = ops.compile(lambda x: x * 2 + x)
    results = pool.map(lambda k: triple(ops.full(size, k, ops.float32, device)), range(60))
    assert all((result.numpy() == 3 * k).all() for k, result in enumerate(results))
    assert triple.cache_info()[:2] == (59, 1)


def test_a_hit_does_not_wait_for_another_threads_recording(pool, device, trust):
    recording, finish = threading.Event(), threading.Event()

    def wait():
        recording.set()
        assert finish.wait(HANG)

    trust(wait)

    @ops.compile
    def double(x, waits):
        if waits:
            wait()
        return x * 2

    x = ops.full(1, 1.0, device=device)
    double(x, False)
    slow = pool.submit(double, x, True)
    assert recording.wait(HANG)
    assert double(x, False).item() == 2
    finish.set()
    assert slow.result(HANG).item() == 2
    assert double.cache_info()[:2] == (1, 2)


def test_another_thread_can_use_an_array_that_a_recording_uses(pool, trust):
    array = np.float32([3, 4])

    def use_array():
        array[0] += 3
        copy = pickle.loads(pickle.dumps(array))
        return [np.concatenate([array, copy]), array * 2, array.astype(int), array[::-1].copy()]

    seen = []

    def pause():
        seen.extend(pool.submit(use_array).result(HANG))

    trust(pause)
    add = ops.compile(lambda x: (pause(), x + array)[1])
    assert (add(ops.zeros(2)).tolist(), add.cache_info().misses) == ([6, 4], 1)
    assert [each.tolist() for each in seen] == [[6, 4, 6, 4], [12, 8], [6, 4], [4, 6]]
    assert {type(each) for each in seen} == {np.ndarray}
