"""What Python does in a `with ops.capture()` block: reading contents, and awaiting."""

import asyncio

import numpy as np
import pytest

from infini import ops

STALE = "read into Python during the capture"


@pytest.fixture
def x(device):
    return ops.tensor([3.0, 4.0], device=device)


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x[0].item() + 2,
        lambda x: float(x[0]) + 2,
        lambda x: x.tolist()[0] + 2,
        lambda x: x.numpy()[0] + 2,
        lambda x: 5 if x[0] else 0,
        np.linalg.norm,
    ],
)
def test_a_replay_refuses_contents_that_were_read_and_have_changed(x, read):
    with ops.capture() as graph:
        y = graph.output(x * float(read(x)))
    graph.replay()
    x[0] = 0
    for use in (graph.replay, graph.profile):
        with pytest.raises(ValueError, match=STALE):
            use()
    x[0] = 3
    graph.replay()
    assert y.tolist() == [15, 20]


def test_only_the_elements_that_were_read_must_stay(x):
    with ops.capture() as graph:
        y = graph.output(x * x[0].item())
    x[1] = 5
    graph.replay()
    assert y.tolist() == [9, 15]


def test_an_array_that_was_copied_must_stay():
    array = np.float32([1, 2])
    with ops.capture() as graph:
        y = graph.output(ops.tensor(array) + ops.tensor(np.float32([1, 1])))
    graph.replay()
    assert y.tolist() == [2, 3]
    array += 1
    with pytest.raises(ValueError, match=STALE):
        graph.replay()


def test_writing_what_was_exported_is_refused(x):
    with pytest.raises(ValueError, match="first value"), ops.capture():
        x /= float(np.linalg.norm(x))


def test_what_was_read_cannot_be_rebound(x):
    with ops.capture() as graph:
        graph.output(x * x[1].item())
    with pytest.raises(ValueError, match=STALE):
        graph.rebind(x, x.clone())


def test_an_outer_graph_takes_on_the_reads_of_an_inner_one(x):
    with ops.capture() as inner:
        inner.output(x * x[0].item())
    with ops.capture() as outer:
        inner.replay()
    x += 1
    with pytest.raises(ValueError, match=STALE):
        outer.replay()


def test_runs_requests_and_saves_check_the_reads_too(tmp_path):
    scale, rows = ops.tensor(2.0), np.float32([1, 2])
    with ops.capture() as graph:
        graph.output(graph.input("x", ("batch",)) * scale.item(), "y")
    assert graph.run(rows)["y"].tolist() == [2, 4]
    with ops.Batcher(graph) as batcher:
        scale += 1
        for use, argument in [
            (graph.run, rows),
            (batcher.submit, rows),
            (graph.save, tmp_path / "g"),
        ]:
            with pytest.raises(ValueError, match=STALE):
                use(argument)


def test_a_graph_that_read_its_state_cannot_be_saved(tmp_path):
    with ops.capture() as graph:
        scale = graph.state("scale", 2)
        graph.output(graph.input("x", (2,)) * scale[1].item(), "y")
    with pytest.raises(ValueError, match="'scale' was read into Python"):
        graph.save(tmp_path / "g")
    assert not list(tmp_path.iterdir())


def test_other_tasks_go_on_during_an_await(device):
    mine, theirs = ops.zeros(1, device=device), ops.zeros(1, device=device)

    async def advance(counter):
        await asyncio.sleep(0)
        counter += 1

    async def record(counter):
        with ops.capture() as graph:
            await advance(counter)
            await advance(counter)
        return graph

    async def run_eagerly():
        await advance(theirs)
        return ops.is_capturing(), theirs.item()

    async def main():
        return await asyncio.gather(record(mine), run_eagerly(), record(mine))

    first, seen, second = asyncio.run(main())
    assert (seen, mine.item(), len(first), len(second)) == ((False, 1), 0, 2, 2)
    first.replay()
    assert (mine.item(), theirs.item()) == (2, 1)


def test_a_callback_of_the_event_loop_is_not_recorded(x):
    async def main():
        with ops.capture() as graph:
            asyncio.get_running_loop().call_soon(ops.add, x, 1, x)
            await asyncio.sleep(0)
        return graph

    assert (len(asyncio.run(main())), x.tolist()) == (0, [4, 5])


def test_a_replay_takes_no_count(x):
    with ops.capture() as graph:
        x += 1
    with pytest.raises(TypeError, match="no count"):
        graph.replay(6)
    assert x.tolist() == [3, 4]
