"""What a `with ops.capture()` block records, owns and refuses."""

import gc
import weakref

import numpy as np
import pytest

from infini import ops


@pytest.fixture
def x(device):
    return ops.tensor([1.0, 2.0], device=device)


def test_capture_runs_nothing_and_each_replay_runs_once(x):
    with ops.capture() as graph:
        assert ops.is_capturing()
        x += 1
        y = graph.output(x @ x)
    assert not ops.is_capturing()
    assert x.tolist() == [1, 2]
    for _ in range(3):
        graph.replay()
    assert (x.tolist(), y.item()) == ([4, 5], 41)
    assert graph.operators == ("add", "matmul")


def test_an_empty_recording_can_be_detected(x):
    with ops.capture() as graph:
        x.reshape(2, 1)
    graph.replay()
    assert len(graph) == 0


def test_one_recording_serves_a_loop_over_positions(device):
    table = ops.arange(300, dtype=ops.float32, device=device).reshape(300, 1)
    position, total = ops.zeros(1, ops.int64, device), ops.zeros((1, 1), device=device)
    with ops.capture() as graph:
        total += ops.embedding(position, table)
        position += 1
    for _ in range(300):
        graph.replay()
    assert total.item() == sum(range(300))


@pytest.mark.parametrize(
    "make",
    [
        lambda device: ops.zeros(2, device=device),
        lambda device: ops.tensor([0.0, 0.0], device=device),
        lambda device: ops.arange(2.0, device=device)[:1].broadcast_to(2).contiguous(),
    ],
    ids=["zeros", "tensor", "arange"],
)
def test_a_tensor_made_in_the_block_starts_afresh_at_each_replay(x, device, make):
    with ops.capture() as graph:
        total = make(device)
        total += x
        graph.output(total)
    graph.replay()
    graph.replay()
    assert total.tolist() == [1, 2]


def test_copies_follow_their_source_but_a_constant_does_not(x, device):
    with ops.capture() as graph:
        sources = (x.clone(), ops.tensor(x, device=device), x.to("int8"), ops.constant(x) + 0)
        copies = [graph.output(source) for source in sources]
    x *= 2
    graph.replay()
    assert [copy.tolist() for copy in copies] == [[2, 4], [2, 4], [2, 4], [1, 2]]


def test_an_output_brings_its_views_along(x):
    with ops.capture() as graph:
        y = x * 2
        earlier_view = y[1:]
        graph.output(y[:1])
        earlier_view += 1
        assert graph.output(x).data_ptr() == x.data_ptr()
    graph.replay()
    assert (y.tolist(), earlier_view.tolist()) == ([2, 5], [5])


@pytest.mark.parametrize(
    "use",
    [ops.Tensor.numpy, ops.Tensor.data_ptr, ops.Tensor.__dlpack__, ops.relu, ops.constant],
)
def test_a_temporary_has_no_contents_outside(x, use):
    with ops.capture() as graph:
        temporary = x + 1
    graph.replay()
    with pytest.raises(ValueError, match=r"graph\.output"):
        use(temporary)
    assert "not computed" in repr(temporary)


def test_a_temporary_belongs_to_one_capture(x):
    with ops.capture():
        temporary = x + 1
    with pytest.raises(ValueError, match=r"graph\.output"), ops.capture():
        x += temporary


def test_reading_an_unwritten_temporary_is_refused(x, device):
    with pytest.raises(ValueError, match="nothing has written"), ops.capture():
        x += ops.empty(2, device=device)


@pytest.mark.parametrize(
    "read", [float, np.asarray, ops.Tensor.tolist, ops.Tensor.__dlpack__, ops.constant]
)
def test_reading_what_the_capture_has_written_is_refused(x, read):
    with ops.capture():
        x[0] = 5
        assert x[1].item() == 2
        with pytest.raises(ValueError, match="open capture writes"):
            read(x[0])


@pytest.mark.parametrize("read", [int, bool, ops.Tensor.item, ops.Tensor.tolist])
def test_writing_what_the_capture_has_read_into_python_is_refused(x, device, read):
    position = ops.zeros((), ops.int64, device)
    with pytest.raises(ValueError, match="first value"), ops.capture():
        x[int(read(position))] = 0
        position += 1


def test_attributes_are_copied(x):
    parts = [x, x]
    with ops.capture() as graph:
        y = graph.output(ops.div(ops.cat(parts), 2, "".join(["fl", "oor"])))
    parts.clear()
    graph.replay()
    assert y.tolist() == [0, 1, 0, 1]


def test_a_graph_keeps_its_tensors_alive_and_no_longer():
    array = np.ones(4, np.float32)
    alive = weakref.ref(array)
    with ops.capture() as graph:
        y = graph.output(ops.add(array, 1))
    del array
    assert alive() is not None
    graph.replay()
    del graph
    assert alive() is None and y.tolist() == [2] * 4


def test_a_graph_owns_its_scratch(x, device):
    def record(source):
        with ops.capture() as graph:
            return graph, graph.output(ops.softmax(source * 0) * 2)

    graph, y = record(x)
    larger, _ = record(ops.zeros(1024, device=device))
    larger.replay()
    del larger
    canaries = [ops.full(2**power, 7.0, device=device) for power in range(11)]
    graph.replay()
    assert y.tolist() == [1, 1]
    assert all((canary.numpy() == 7).all() for canary in canaries)


def test_temporaries_share_the_arena(device):
    def arena_bytes(optimize):
        with ops.capture(optimize=optimize) as graph:
            y = ops.zeros(256, device=device)
            for _ in range(20):
                y = ops.softmax(y)
        return graph.arena_bytes

    assert arena_bytes(True) <= 4 * 1024 < 20 * 1024 <= arena_bytes(False)


def test_a_replay_inside_a_capture_is_recorded(x):
    with ops.capture() as inner:
        x += x * 2
    with ops.capture() as outer:
        inner.replay()
        x -= 1
        inner.replay()
    del inner
    assert x.tolist() == [1, 2]
    outer.replay()
    assert x.tolist() == [6, 15]


def test_collecting_an_old_graph_in_a_capture_is_harmless(x):
    with ops.capture() as old:
        x *= 0
    old.cycle = old
    with ops.capture() as graph:
        del old
        gc.collect()
        x += 1
    graph.replay()
    assert x.tolist() == [2, 3]


@pytest.mark.parametrize("swallowed", [False, True])
@pytest.mark.parametrize(
    ("fail", "message"),
    [
        (lambda x: ops.add(x, x, x[:1]), "add"),
        (lambda x: ops.softmax(x, dim="last"), "softmax"),
        (lambda x: x @ x[:1], "matmul"),
        (lambda x: ops.synchronize(), "synchronised"),
    ],
)
def test_a_failed_call_leaves_no_graph_and_the_next_capture_works(x, fail, message, swallowed):
    with pytest.raises((ValueError, TypeError), match=message), ops.capture() as failed:
        x *= 0
        try:
            fail(x)
        except (ValueError, TypeError):
            if not swallowed:
                raise
    with pytest.raises(ValueError, match="failed"):
        failed.replay()
    with ops.capture() as graph:
        x += 1
    graph.replay()
    assert x.tolist() == [2, 3]


def test_an_exception_releases_what_was_recorded():
    array = np.ones(2)
    alive = weakref.ref(array)
    with pytest.raises(KeyError), ops.capture() as graph:
        ops.add(array, 1, array)
        raise KeyError
    del array
    assert alive() is None and not ops.is_capturing()
    with pytest.raises(ValueError, match="failed"):
        graph.replay()


def test_a_graph_is_used_in_order(x):
    with ops.capture() as graph:
        with pytest.raises(ValueError, match="not finished"):
            graph.replay()
        with pytest.raises(ValueError, match="already capturing"), ops.capture():
            pass
        x += 1
    with pytest.raises(ValueError, match=r"not being captured; declare .* inside"):
        graph.output(x)
    with pytest.raises(ValueError, match="once"), graph:
        pass
    assert len(graph) == 1


def test_a_fault_in_the_data_is_reported_and_the_graph_lives_on(x, device):
    index = ops.full(1, 2, ops.int64, device)
    with ops.capture() as graph:
        y = graph.output(ops.embedding(index, x.reshape(2, 1)))
    with pytest.raises(IndexError, match="embedding"):
        graph.replay()
        ops.synchronize()
    index[0] = 1
    graph.replay()
    assert y.item() == 2
