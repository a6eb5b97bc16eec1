"""Ranges, guards, sizes as numbers, cases, sized states and nested runs."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_named_extents import construct, random
from test_real_sizes import run

from infini import ops


@pytest.fixture(params=["recorded", "loaded"])
def finish(request, device, tmp_path):
    def through_a_file(graph):
        graph.save(tmp_path / "graph", state=True)
        return ops.load(tmp_path / "graph", device)

    return through_a_file if request.param == "loaded" else lambda graph: graph


@pytest.mark.parametrize("buckets", [None, {"seq": [8, 64]}])
@pytest.mark.parametrize(
    "text",
    [
        "x / seq",
        "x * seq**-0.5",
        "seq - x",
        "x + batch * seq % 5",
        "x + arange(1 - seq, 1)",
        "x[:, :1] + arange(1 - seq, seq)",
        "x + arange(seq)",
        "x + arange(seq, 0, -1)",
        "x[:, :1] * arange(0, seq / 2, 0.25)",
        "x + arange(batch)[:, None]",
        "x[:, : math.ceil(seq / 3)] * 1",
        "x[:, -1] / (seq + 1)",
    ],
)
def test_a_size_is_a_number(device, finish, text, buckets):
    def evaluate(x, arange):
        names = {"x": x, "batch": x.shape[0], "seq": x.shape[1], "arange": arange, "math": math}
        return eval(text, names)

    with ops.capture(buckets=buckets) as graph:
        x = graph.input("x", ("batch", "seq"), device=device, pad=0)
        graph.output(evaluate(x, lambda *a: ops.arange(*a, dtype="float32", device=device)), "y")
    graph = finish(graph)
    for shape in [(1, 1), (5, 3), (7, 5), (2, 33)]:
        x = random(*shape)
        assert_allclose(run(graph, x), evaluate(x, np.arange), 1e-6, 1e-6)


def test_a_size_is_an_integer_argument():
    graph = construct(lambda x: ops.topk(x, x.shape[0] // 2)[0], ("n",))
    assert graph.outputs[0].shape == ("n // 2",)
    assert run(graph, np.float32([3, 9, 1, 7, 5])).tolist() == [9, 7]


def test_a_range_of_positions_is_padded_and_a_divisor_is_not():
    def explained(function):
        with ops.capture(buckets={"seq": [8]}) as graph:
            x = graph.input("x", ("seq", 2), pad=0)
            graph.input("other", ())
            graph.output(function(x, x.shape[0]), "y")
        return graph.explain(seq=5)

    assert "padded to 8" in explained(lambda x, n: x + ops.arange(n, dtype="float32")[:, None])
    assert "not padded: div (call 0) takes seq as its other" in explained(lambda x, n: x / n)


def test_guards_are_shown_and_refuse_sizes(finish, device):
    with ops.capture() as graph:
        seq = graph.extent("seq", min=2, max=40, multiple_of=2)
        x = graph.input("x", ("batch", seq), device=device)
        graph.input("fixed", (1,), device=device)
        graph.require(x.shape[0], "<", seq)
        graph.require(seq, ">", 0)
        graph.output(x[:, 1:] + 1, "y")
    graph = finish(graph)
    assert graph.guards == ("seq >= 2", "seq <= 40", "seq % 2 == 0", "seq >= batch + 1")
    assert [port.guards for port in graph.inputs] == [graph.guards, ()]
    assert "guards=('seq >= 2'," in repr(graph.inputs)
    assert graph.outputs[0].shape == ("batch", "seq - 1")
    for shape, message in [
        ((0, 0), "^seq is 0, but this graph needs seq >= 2$"),
        ((1, 42), "needs seq <= 40"),
        ((1, 5), "needs seq % 2 == 0"),
        ((4, 4), "batch is 4 and seq is 4, but"),
    ]:
        with pytest.raises(ValueError, match=message):
            graph.run(random(*shape), random(1))
    # Its bucket, 6, would fail the guard.
    assert graph.run(np.zeros((5, 6), np.float32), random(1))["y"].tolist() == [[1] * 5] * 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min": 5, "max": 4}, "no size"),
        ({"min": -1}, "min is -1"),
        ({"multiple_of": 0}, "multiple_of 0"),
        ({"examples": (4, 9), "max": 8}, "outside its range"),
    ],
)
def test_a_bad_range_is_refused(options, message):
    with pytest.raises(ValueError, match=message), ops.capture() as graph:
        graph.extent("n", **options)


def test_a_graph_has_up_to_32_extents():
    with ops.capture() as graph:
        graph.output(ops.cat([graph.input(f"x{i}", (f"n{i}",)) for i in range(32)]), "y")
    parts = [random(i % 5) for i in range(32)]
    assert_array_equal(graph.run(*parts)["y"].numpy(), np.concatenate(parts))
    with pytest.raises(ValueError, match="at most 32"), ops.capture() as graph:
        for i in range(33):
            graph.extent(f"n{i}")


def scaled(factor, device="cpu", **limits):
    with ops.capture() as graph:
        x = graph.input("x", ("batch", graph.extent("seq", **limits)), device=device)
        graph.output(x * factor, "y")
    return graph


def test_the_first_case_whose_guards_hold_runs(finish, device):
    graph = scaled(2, device, min=4, max=9)
    graph.add_case(scaled(3, device, min=1, max=1))
    graph.add_case(scaled(5, device, min=6))
    graph = finish(graph)
    for seq, factor in [(1, 3), (4, 2), (9, 2), (10, 5)]:
        assert run(graph, np.ones((5, seq), np.float32)).tolist() == [[factor] * seq] * 5
    with pytest.raises(ValueError, match="needs seq >= 4 or seq == 1 or seq >= 6"):
        graph.run(random(1, 2))
    with ops.Batcher(graph, max_delay_ms=math.inf) as batcher:
        futures = [batcher.submit(np.ones((1, seq), np.float32)) for seq in (1, 4, 1, 4)]
    assert [future.result()["y"].tolist()[0][0] for future in futures] == [3, 2, 3, 2]


def test_cases_must_take_and_give_the_same():
    graph = scaled(2, min=4)
    with pytest.raises(ValueError, match=r"rank 2 .* where another has .* rank 1"):
        graph.add_case(construct(lambda x: x[0] * 1, ("batch", "seq")))
    assert run(graph, np.ones((1, 4), np.float32)).tolist() == [[2] * 4]


def test_binding_a_state_sets_its_extent(finish, device):
    with ops.capture() as graph:
        history = graph.state("history", (graph.extent("capacity", min=1), 2), device=device)
        history[1:] = history[:-1].clone()
        history[0] = graph.input("x", (2,), device=device)
        graph.output(ops.sum(history, 0) / history.shape[0], "y")
    assert graph.get_state("history").shape == (1, 2)
    graph.bind_state("history", ops.full((4, 2), 1.0, device=device))
    graph = finish(graph)
    assert run(graph, np.float32([5, 9])).tolist() == [2, 3]
    assert run(graph, np.float32([1, 1])).tolist() == [2, 3]
    graph.bind_state("history", ops.zeros((2, 2), device=device))
    assert run(graph, np.float32([6, 8])).tolist() == [3, 4]
    with pytest.raises(ValueError, match=r"row-major float32 \[capacity, 2\]"):
        graph.bind_state("history", ops.zeros((2, 3), device=device))


def test_a_graph_runs_inside_one_with_other_extents(finish, device):
    with ops.capture() as inner:
        rows = inner.input("rows", (inner.extent("n", max=400), 2), device=device)
        inner.output(rows[::-1] / rows.shape[0], "y")
    with ops.capture() as outer:
        x = outer.input("x", ("batch", "seq", 2), device=device)
        outer.output(inner.run(x.reshape(-1, 2))["y"].reshape(x.shape) + 1, "y")
    outer = finish(outer)
    for shape in [(1, 1, 2), (5, 3, 2)]:
        x = random(*shape)
        assert_allclose(run(outer, x), x[::-1, ::-1] / (x.size // 2) + 1, 1e-6)
    assert outer.guards == ("batch * seq <= 400",)
    with pytest.raises(ValueError, match=r"needs batch \* seq <= 400"):
        outer.run(random(30, 30, 2))


@pytest.mark.parametrize("rows", [4, 5])
def test_the_caller_may_give_the_outputs(device, rows):
    with ops.capture() as graph:
        x = graph.input("x", ("batch", 2), device=device)
        graph.output(x[:, ::-1] + 1, "y")
        graph.output(x * 2, "unwanted")
    x = random(rows, 2)
    given, wide = ops.tensor(x, device=device), ops.zeros((rows, 4), device=device)
    for out in (np.zeros_like(x), wide[:, ::2], given):
        graph.run_into({"y": out}, given)
        assert_array_equal(ops.tensor(out).numpy(), x[:, ::-1] + 1)
    with pytest.raises(ValueError, match="but its tensor is"):
        graph.run_into({"y": wide}, x)
    with pytest.raises(TypeError, match="some of the outputs"):
        graph.run_into({"z": wide}, x)


def test_a_run_that_fails_leaves_the_given_output_as_it_was():
    table = ops.constant(random(3, 2))
    with ops.capture() as graph:
        ids = graph.input("ids", ("batch",), ops.int64)
        graph.output(ids + 1, "next")
        graph.output(ops.embedding(ids, table), "rows")
    out = np.zeros(2, np.int64)
    with pytest.raises(IndexError):
        graph.run_into({"next": out}, np.array([1, 3]))
    assert out.tolist() == [0, 0]


def test_a_folded_weight_gives_eager_bits_at_every_size():
    weight = ops.constant(random(48, 40))

    def layer(x):
        return ops.linear(x, weight * 2)

    graph = construct(layer, ("batch", 40))
    for rows in (1, 4, 8, 32):
        x = ops.tensor(random(rows, 40))
        assert_array_equal(run(graph, x), layer(x).numpy())


def test_one_recording_of_a_compiled_function_serves_rows_that_see_each_other():
    def centre(x):
        return x - ops.sum(x, 0) / x.shape[0]

    compiled = ops.compile(centre)
    for rows in (3, 4, 5, 9, 1):
        x = ops.tensor(random(rows, 2))
        assert_array_equal(compiled(x).numpy(), centre(x).numpy())
    assert compiled.cache_info().misses == 2


def test_an_inlined_case_refuses_the_sizes_of_an_earlier_one():
    inner = scaled(2, max=4)
    inner.add_case(scaled(3))
    outer = construct(lambda x: inner.run(x)["y"], ("batch", "seq"))
    assert run(outer, np.ones((1, 5), np.float32)).tolist() == [[3] * 5]
    with pytest.raises(ValueError, match="needs seq >= 5"):
        outer.run(random(1, 4))


def test_outputs_that_share_memory_do_so_inside_another_graph():
    with ops.capture() as inner:
        y = inner.input("x", ("n",)) * 2
        inner.output(y, "all")
        inner.output(y[1:], "tail")

    def function(x):
        results = inner.run(x)
        results["all"] += 1
        return results["tail"]

    x = ops.full((3,), 1.0)
    assert run(construct(function, ("n",)), x).tolist() == function(x).tolist() == [3, 3]


def test_an_axis_on_which_cases_differ_has_no_formula():
    graph = scaled(2, min=2)
    graph.add_case(scaled(3, min=1, max=1))
    assert graph.outputs[0].shape == ("batch", "seq")
    graph.add_case(construct(lambda x: ops.cat([x, x], 1), ("batch", "seq")))
    assert graph.outputs[0].shape == ("batch", "?")


def test_a_difference_of_extents_is_not_taken_for_fixed():
    with pytest.raises(TypeError, match="comparison needs a fixed size"):
        construct(lambda x: x * (2 if x.shape[1] - x.shape[0] > 0 else 3), ("past", "total"))


@pytest.mark.parametrize("step", [np.uint8(20), np.float16(0.1), np.float32(0.1), np.int64(3)])
@pytest.mark.filterwarnings("ignore")
def test_a_numpy_scalar_wraps_and_rounds_as_it_does_eagerly(step):
    def function(x):
        return x * (x.shape[0] * step + step)

    compiled = ops.compile(function)
    for rows in (3, 12, 13, 29):
        x = ops.full((rows, 1), 1.0, ops.float64)
        assert compiled(x).tolist() == function(x).tolist()
