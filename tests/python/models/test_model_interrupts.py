"""Ctrl-C, signal handlers and forks, at each line that a call runs."""

import contextlib
import itertools
import os
import signal
import sys
import threading
from concurrent.futures import Future

import pytest
import tiny_models
import user_decoder
from decoding import decode

from infini import models, ops

SMALL = {"num_hidden_layers": 1}
SECONDS = 60  # Only catches a hang.


class Workload:
    """`run` gives `expected` on each model that `load` gives."""

    def __init__(self, folder, run):
        self.load, self.run = lambda: models.load(folder), run
        self.expected = run(self.load())


@pytest.fixture(params=["generate", "stream", "embed"])
def work(request, tmp_path):
    if request.param == "embed":
        tiny_models.bert(**SMALL).save(tmp_path)
        return Workload(tmp_path, lambda model: model.embed([[1, 2], [3]]).tolist())
    tiny_models.llama(repetition_penalty=0.8, **SMALL).save(tmp_path)
    if request.param == "generate":
        return Workload(tmp_path, lambda model: model.generate([[1, 2], [3]], 2))
    return Workload(tmp_path, lambda model: list(model.stream([1, 2], 3)))


@contextlib.contextmanager
def at_line(number, action, files=("infini/models/", "ops/_capture.py")):
    """Calls `action` before that line of those that the block runs. Yields whether it did."""
    lines, reached = itertools.count(), []

    def trace(frame, event, argument):
        if event == "line" and next(lines) == number:
            reached.append(frame.f_lineno)
            action()
        return trace if any(part in frame.f_code.co_filename for part in files) else None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        yield reached
    finally:
        sys.settrace(before)


def interrupt():
    raise KeyboardInterrupt


def in_a_thread(function):
    future = Future()

    def run():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def interrupted_runs(run, **options):
    """Yields after each run, the n-th of which is interrupted at its n-th line."""
    for number in itertools.count():
        try:
            with at_line(number, interrupt, **options) as reached:
                run()
        except KeyboardInterrupt:
            yield  # With the traceback and its frames alive, as at Python's prompt.
        if not reached:
            assert number > 20
            return


def test_an_interrupt_at_any_line_corrupts_no_later_call(work):
    model = work.load()
    work.run(model)
    for _ in interrupted_runs(lambda: work.run(model)):
        assert in_a_thread(lambda: work.run(model)).result(SECONDS) == work.expected


def test_an_interrupt_of_the_first_call_leaves_no_capture_open(work):
    made = []

    def first_call():
        made[:] = [work.load()]
        work.run(made[0])

    for _ in interrupted_runs(first_call, files=["ops/_capture.py"]):
        assert not ops.is_capturing()
        assert work.run(made[0]) == work.expected


def test_an_interrupt_at_any_line_corrupts_no_other_stream(tmp_path):
    model = models.load(tiny_models.llama(repetition_penalty=0.8, **SMALL).save(tmp_path))
    (expected,) = model.generate([[5, 6]], 8)
    stream = model.stream([5, 6], 8)
    first = next(stream)
    for _ in interrupted_runs(lambda: model.generate([[1]], 2)):
        assert [first, *stream] == expected
        stream = model.stream([5, 6], 8)
        first = next(stream)


def test_an_interrupted_step_of_a_session_is_taken_or_not():
    model = models.seeded_llama(tiny_models.LLAMA | SMALL)
    expected, session = decode(model, [1, 2], 3)[0], model.session(8)
    session.prefill([1, 2])
    for _ in interrupted_runs(session.step):
        taken = session.length - 2
        assert [session.step(), session.step()] == expected[1 + taken : 3 + taken]
        session.prefill([1, 2])


def test_a_call_in_a_signal_handler_works_or_is_refused(work):
    results, refusals = [], []

    def handler():
        try:
            results.append(work.run(model))
        except ops.NotSupportedError as error:
            refusals.append(str(error))

    def run_all():
        nonlocal model
        # A first call records its graph, and a later one only runs it.
        for files in (["ops/_capture.py"], ["infini/models/"]):
            for number in itertools.count():
                model = work.load() if "ops" in files[0] else model
                with at_line(number, handler, files) as reached:
                    results.append(work.run(model))
                if not reached:
                    break

    model = None
    in_a_thread(run_all).result(SECONDS)
    assert all(result == work.expected for result in results)
    assert refusals
    assert all("signal handler" in refusal for refusal in refusals)


@pytest.mark.parametrize("kind", ["generate", "embed"])
def test_a_signal_ends_a_long_call_and_leaves_no_work_behind(kind, tmp_path):
    """The handler raises once the call is under way, as Ctrl-C would."""
    if kind == "generate":
        model = models.seeded_llama(tiny_models.LLAMA | {"max_position_embeddings": 10**5})
        long, short = lambda: model.generate([[1]] * 8, 10**5 - 1), lambda: model.generate([[2]])
        counts = lambda: model.statistics()._asdict()  # noqa: E731
    else:
        model = models.load(tiny_models.bert().save(tmp_path))
        long, short = lambda: model.embed([[1] * 700] * 10**4), lambda: model.embed([[2]]).tolist()
        counts = model._backbone.batcher()[0].statistics

    def handler(*_):
        if counts().get("running") or counts()["waiting"]:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    expected, before = short(), signal.signal(signal.SIGALRM, handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
            long()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert not counts().get("running") and not counts()["waiting"]
    assert short() == expected


def test_a_call_during_a_capture_is_refused(work):
    model = work.load()
    with pytest.raises(ops.NotSupportedError, match="records a graph"), ops.capture():
        work.run(model)
    assert work.run(model) == work.expected


def holds_in_a_child(check):
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(SECONDS)
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@contextlib.contextmanager
def stopped_in(method, function, monkeypatch):
    """Another thread runs `function`, and stands at its first call of a graph's `method`."""
    arrived, resume, original = threading.Event(), threading.Event(), getattr(ops.Graph, method)

    def stopping(*arguments, **options):
        if not arrived.is_set():
            arrived.set()
            assert resume.wait(SECONDS)
        return original(*arguments, **options)

    monkeypatch.setattr(ops.Graph, method, stopping)
    future = in_a_thread(function)
    assert arrived.wait(SECONDS)
    try:
        yield future
    finally:
        resume.set()
        future.result(SECONDS)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_while_another_thread_records(work, monkeypatch):
    model = work.load()
    with stopped_in("output", lambda: work.run(model), monkeypatch) as other:
        assert holds_in_a_child(lambda: work.run(model) == work.expected)
    assert other.result() == work.expected


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_children_forked_while_another_thread_replays(work):
    model, stop = work.load(), threading.Event()

    def agrees():
        return work.run(model) == work.expected

    other = in_a_thread(lambda: all(agrees() for _ in iter(stop.is_set, True)))
    try:
        assert all(holds_in_a_child(agrees) for _ in range(20))
    finally:
        stop.set()
    assert other.result(SECONDS)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_reads_on_in_a_stream():
    model = models.seeded_llama(tiny_models.LLAMA | SMALL)
    (expected,), stream = model.generate([[1] * 20], 5), model.stream([1] * 20, 5)
    first = next(stream)
    assert holds_in_a_child(lambda: [first, *stream] == expected)
    assert [first, *stream] == expected


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_in_a_step_runs_only_the_requests_that_it_asks_about():
    arrived, resume = threading.Event(), threading.Event()

    def watch(step):
        if not arrived.is_set():
            arrived.set()
            assert resume.wait(SECONDS)

    def check():
        news = threading.Event()
        new = engine.submit([3], 5, notify=news.set)
        tokens = [own.result(), new.result()]
        counts = engine.statistics()
        is_idle = (counts.generated_tokens, counts.pages_used, counts.waiting) == (10, 0, 0)
        return is_idle and tokens == expected[1:] and news.wait(SECONDS)

    expected = [user_decoder.greedy([token], 5) for token in (1, 2, 3)]
    engine = models.Engine(user_decoder.step_graph(watch=watch))
    other, own = (engine.submit([token], 5, notify=int) for token in (1, 2))
    assert arrived.wait(SECONDS)
    try:
        assert holds_in_a_child(check)
    finally:
        resume.set()
    assert [other.result(), own.result()] == expected[:2]
