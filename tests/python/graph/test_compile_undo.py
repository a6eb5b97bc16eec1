"""A recording undoes its own changes to Python's state, and leaves those of other threads."""

import collections
import concurrent.futures
import contextlib
import copy
import operator
import sys
import threading
import types

import numpy as np
import pytest
from state_holders import HOLDERS

from infini import ops


@pytest.fixture
def meanwhile(trust):
    """Makes a function that has another thread do some work, once, during a recording."""
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()

        def make(work):
            pending = [work]

            def let_it_run():
                if ops.is_capturing() and pending:
                    pool.submit(pending.pop()).result()

            trust(let_it_run)
            return let_it_run

        yield make


@pytest.fixture(params=["alone", "among threads"])
def company(request):
    if request.param != "alone":
        request.getfixturevalue("meanwhile")


@pytest.mark.parametrize("explains", [False, True])
@pytest.mark.parametrize(
    "scale",
    [ops.full(1, 2.0), np.float32([2]), ops.full(1000, 2.0), None],
    ids=["tensor", "array", "large", "cut short"],
)
def test_another_threads_changes_stay(meanwhile, scale, explains):
    queue, state = [], types.SimpleNamespace(served=0)

    def work():
        queue.append("request")
        state.served += 1

    let_it_run = meanwhile(work)

    @ops.compile
    def step(x):
        state.served = state.served
        y = x * 1
        y += len(queue) * 0
        let_it_run()
        return y * (x if scale is None else scale)[0].item()

    x = ops.tensor([2.0])
    if explains:
        step.explain(x)
    else:
        assert step(x).tolist() == [4]
    assert (queue, state.served) == (["request"], 1)


@pytest.mark.parametrize("kind", [list, collections.deque, set, dict])
def test_only_its_own_items_leave_a_container_that_both_add_to(meanwhile, kind):
    log = {"old": 0} if kind is dict else kind(["old"])

    def add(item):
        if kind is dict:
            log[item] = 0
        elif kind is set:
            log.add(item)
        else:
            log.append(item)

    let_it_run = meanwhile(lambda: add("theirs"))
    ops.compile(lambda: (add("ours"), let_it_run(), add("ours too"))).explain()
    assert sorted(log) == ["old", "theirs"]


def test_a_busy_thread_loses_nothing():
    queue, count, done = [], 0, threading.Event()

    def produce():
        nonlocal count
        while not done.wait(0.0001):
            queue.append(count)
            count += 1

    def step(x):
        parts = [len(queue)]
        for _ in range(50):
            x += 1
            parts.append(x)

    thread, interval = threading.Thread(target=produce), sys.getswitchinterval()
    with contextlib.ExitStack() as stack:
        stack.callback(sys.setswitchinterval, interval)
        sys.setswitchinterval(1e-5)
        thread.start()
        stack.callback(thread.join)
        stack.callback(done.set)
        x = ops.zeros(1 << 20)
        while count < 500:
            ops.compile(step).explain(x)
    assert queue == list(range(count))


@pytest.mark.parametrize("holder", HOLDERS)
def test_to_explain_leaves_all_state_as_it_was(holder, company):
    get, put = holder(1)
    advance = ops.compile(lambda: put(get() + 1))
    assert advance.explain().startswith("Runs eagerly") and get() == 1
    advance()
    assert get() == 2


def repeat_never(items):
    items *= 0


def take_out_one(items):
    items -= {1}


def move_first(items):
    items["a"] = items.pop("a")


@pytest.mark.parametrize(
    ("original", "change"),
    [
        ([1, 2], repeat_never),
        ([1, 2], lambda items: items.reverse()),
        ([1, 2], lambda items: list(map(items.append, "ab"))),
        ([1, 2], lambda items: items.__setitem__(0, 3)),
        ([1, 2], lambda items: operator.delitem(items, 0)),
        ({1, 2}, take_out_one),
        ({"a": 1, "b": 2}, move_first),
        (collections.OrderedDict(a=1, b=2), lambda items: items.move_to_end("a")),
        (collections.defaultdict(int), lambda items: items[0]),
        (collections.deque([1, 2], maxlen=2), lambda items: items.append(3)),
    ],
)
def test_to_explain_leaves_a_container_as_it_was(original, change, company):
    items = copy.copy(original)
    assert ops.compile(lambda: change(items)).explain() == "Runs eagerly: it changes items."
    assert repr(items) == repr(original)


def test_a_change_is_undone_if_the_recording_ends_before_the_function_undoes_it(company):
    scopes = []

    @ops.compile
    def step(x):
        scopes.append("step")
        value = x.item()
        scopes.pop()
        return value

    assert ([step(ops.tensor(2.0)) for _ in range(3)], scopes) == ([2] * 3, [])
