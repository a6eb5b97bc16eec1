"""Graphs that are constructed with named extents, and run at sizes they were not recorded at."""

import numpy as np
import pytest

from infini import ops

RNG = np.random.default_rng(0)
TABLE = RNG.normal(size=(40, 8)).astype(np.float32)


def random(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def construct(function, shape, device="cpu", **options):
    with ops.capture(**options) as graph:
        graph.output(function(graph.input("x", shape, device=device)), "y")
    return graph


def heads(x, lib):
    batch, seq, width = x.shape
    split = x.reshape(batch, seq, 2, width // 2)
    return (split[:, :, 1] * 2).reshape(batch * seq, -1)


def assigned(x, lib):
    batch, seq, _ = x.shape
    wide = lib.zeros((batch, 2 * seq + 1, 8))
    wide[:, 1 : seq + 1] = x
    wide[:, -seq:] += x[:, ::-1]
    return wide


def truncated(x, lib):
    head, tail = x[:, :20] * 2, x[:, 20:] * 3
    head[:, :4] = x[:, -4:]
    return lib.cat([head.reshape(head.shape), lib.zeros(tail.shape) + tail], 1)


def merged_twice(x, lib):
    flat = x.reshape(-1, 8)
    return lib.zeros((flat.shape[0] + 1, 8))[1:] + flat


class NumPy:
    table = TABLE
    zeros = staticmethod(lambda shape: np.zeros(shape, np.float32))
    cat = staticmethod(np.concatenate)


class Ours:
    def __init__(self, device):
        self.table = ops.constant(ops.tensor(TABLE, device=device))
        self.zeros = lambda shape: ops.zeros(shape, device=device)
        self.cat = ops.cat


@pytest.mark.parametrize(
    "function",
    [
        heads,
        assigned,
        truncated,
        merged_twice,
        lambda x, lib: x + lib.table[: x.shape[1]],
        lambda x, lib: x[:, -1] - x[:, 0],
        lambda x, lib: x[:, x.shape[1] // 2] * 1,
        lambda x, lib: x[:, :20] * 2,  # All of x at the examples, but not at every size.
        lambda x, lib: x.T.reshape(8, -1) + 1,
        lambda x, lib: lib.cat([x, x[:1], x * 3], 0),
        lambda x, lib: x[:, None] * x[:, :, None],
        lambda x, lib: x[..., ::2],
    ],
)
def test_any_size_gives_numpys_answer(device, function):
    ours = Ours(device)
    graph = construct(lambda x: function(x, ours), ("batch", "seq", 8), device)
    for batch, seq in [(1, 1), (5, 3), (2, 33), (11, 17)]:
        x = random(batch, seq, 8)
        expected = function(x, NumPy)
        assert graph.output_shapes(batch=batch, seq=seq) == {"y": expected.shape}
        assert np.array_equal(graph.run(x=x)["y"].numpy(), expected)


def test_the_block_runs_once_and_results_outlive_later_runs():
    calls = []
    graph = construct(lambda x: calls.append(x.shape) or x + 1, ("batch", 2))
    results = [graph.run(np.full((n, 2), n, np.float32))["y"] for n in (4, 4, 1, 0)]
    assert calls == [("batch", 2)]
    assert [y.tolist() for y in results] == [[[n + 1] * 2] * n for n in (4, 4, 1, 0)]


def test_ports_describe_the_graph():
    with ops.capture() as graph:
        x = graph.input("x", ("batch", "seq"), ops.int32)
        graph.output(x.T, "turned")
        graph.output(x.reshape(-1), "flat")
    assert graph.inputs == (("x", ("batch", "seq"), ops.int32, "cpu"),)
    assert [port.shape for port in graph.outputs] == [("seq", "batch"), ("batch * seq",)]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x + ops.zeros((4, 8)), "broadcast"),
        (lambda x: x + ops.zeros((11, 8)), "with batch = 13"),
        (lambda x: x.reshape(2, -1, 8), "cannot become"),
        (lambda x: ops.matmul(x, x), "matmul"),
    ],
)
def test_a_shape_error_comes_at_its_line(mistake, message):
    reached = []
    with pytest.raises(ValueError, match=message) as caught:
        construct(lambda x: reached.append(mistake(x)), ("batch", 8))
    assert not reached
    assert "batch = 11" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    "freeze",
    [
        lambda x: int(x.shape[0]),
        lambda x: range(x.shape[0]),
        lambda x: x.shape[0] == 1,
        lambda x: x.shape[0] > 1,
        lambda x: float(x.shape[0] * 0.5),
        lambda x: {x.shape[0]},
        lambda x: np.zeros(x.shape),
        lambda x: x.numel(),
        lambda x: x.stride(),
        lambda x: x.is_contiguous(),
        len,
        list,
    ],
)
def test_an_extent_cannot_be_frozen(freeze):
    with pytest.raises(TypeError):
        construct(lambda x: (freeze(x), x)[1], ("batch", 8))


def test_a_size_that_is_the_same_at_both_examples_still_varies():
    graph = construct(
        lambda x: ops.sum(ops.zeros(x[:4].shape) + x[:4], 0) / x[:4].shape[0], ("n", 1)
    )
    assert graph.run([[1], [2], [3], [6], [9]])["y"].tolist() == [3]
    assert graph.run([[1], [2]])["y"].tolist() == [1.5]


def test_such_a_size_may_be_frozen_and_is_then_a_guard():
    graph = construct(lambda x: ops.sum(x[:4], 0) / len(x[:4]), ("batch", 1))
    assert graph.run([[1], [2], [3], [6], [9]])["y"].tolist() == [3]
    with pytest.raises(ValueError, match="batch is 2, but this graph needs batch >= 4"):
        graph.run([[1], [2]])


def test_examples_admit_a_graph_that_takes_only_some_sizes():
    with ops.capture() as graph:
        x = graph.input("x", (graph.extent("n", examples=(4, 6)),))
        graph.output(ops.sum(x.reshape(-1, 2), 1), "pairs")
    assert graph.run([1, 2, 3, 4, 5, 6, 7, 8])["pairs"].tolist() == [3, 7, 11, 15]
    with pytest.raises(ValueError, match="with n = 3"):
        graph.run([1, 2, 3])


def test_an_extent_of_another_graph_is_refused():
    leaked = []
    construct(lambda x: leaked.append(x.reshape(-1).shape[0]) or x, ("batch", 2))
    with pytest.raises(ValueError, match="belongs to another graph"):
        construct(lambda x: ops.zeros(leaked[0]), ("rows", 2))


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ({"x": random(2, 3)}, TypeError, r"takes the inputs \['x', 'y'\]"),
        ({"x": random(2, 3), "z": random(2)}, TypeError, "takes the inputs"),
        ({"x": random(2, 4), "y": random(2)}, ValueError, r"must be float32 \[batch, 3\]"),
        ({"x": np.zeros((2, 3)), "y": random(2)}, ValueError, "x is float64"),
        ({"x": random(2, 3), "y": random(5)}, ValueError, "batch is already 2"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(inputs, error, message):
    with ops.capture() as graph:
        x, y = graph.input("x", ("batch", 3)), graph.input("y", ("batch",))
        graph.output(x * y[:, None], "z")
    with pytest.raises(error, match=message):
        graph.run(**inputs)


def test_names_are_unique_and_outputs_need_one():
    with pytest.raises(ValueError, match="named 'x' already"), ops.capture() as graph:
        graph.output(graph.input("x", (1,)), "x")
    with pytest.raises(ValueError, match="'stream' is a keyword"), ops.capture() as graph:
        graph.input("stream", (1,))
    with pytest.raises(ValueError, match="needs a name"), ops.capture() as graph:
        graph.output(graph.input("x", (1,)) + 1)


def test_state_lasts_and_can_be_bound_and_reset(device):
    with ops.capture() as graph:
        total = graph.state("total", 2, device=device)
        total += ops.sum(graph.input("x", ("batch", 2), device=device), 0)
    for rows in (1, 5):
        graph.run(np.ones((rows, 2), np.float32))
    assert total.tolist() == [6, 6]

    other = ops.full(2, 100.0, device=device)
    graph.bind_state("total", other)
    for rows in (1, 3):
        graph.run(np.ones((rows, 2), np.float32))
    assert (total.tolist(), graph.get_state("total").tolist()) == ([6, 6], [104, 104])
    with pytest.raises(ValueError, match="but the recording is for"):
        graph.bind_state("total", ops.zeros(3, device=device))
    graph.reset_state()
    assert other.tolist() == [0, 0]


def test_outputs_that_view_a_state_or_an_input_are_new_tensors(device):
    with ops.capture() as graph:
        total, x = graph.state("total", 1, device=device), graph.input("x", (1,), device=device)
        total += x
        graph.output(total, "sum")
        graph.output(x, "term")
    one = ops.full(1, 1.0, device=device)
    first = graph.run(one)
    one *= 5
    assert graph.run(one)["sum"].tolist() == [6]
    assert (first["sum"].tolist(), first["term"].tolist()) == ([1], [1])


def test_a_run_inside_a_capture_is_recorded(device):
    inner = construct(lambda x: x * 2, ("batch", 2), device)
    x = ops.zeros((5, 2), device=device)
    with ops.capture() as outer:
        y = outer.output(inner.run(x)["y"] + 1)
    x[...] = 3
    outer.replay()
    assert y.tolist() == [[7, 7]] * 5
