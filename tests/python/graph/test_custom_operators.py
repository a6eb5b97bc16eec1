"""Python functions as operators: eager, recorded, batched and saved."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from infini import ops


def like(x, *_):
    return x.shape, x.dtype


def register(function, shape_rule=like, **traits):
    return ops.custom_op(shape_rule, name=f"test.{function.__name__}", replace=True, **traits)(
        function
    )


def running_max(x):
    return np.maximum.accumulate(x.numpy(), axis=-1)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def test_it_runs_between_other_calls_at_every_replay(device):
    custom = register(running_max)
    x = ops.tensor(normal(3, 5), device=device)
    with ops.capture() as graph:
        y = graph.output(custom(custom(x * 2) * -1) + 1)
    assert graph.operators == ("mul", "test.running_max", "mul", "test.running_max", "add")
    for seed in range(3):
        x[...] = ops.tensor(normal(3, 5, seed=seed), device=device)
        graph.replay()
        expected = 1 - 2 * normal(3, 5, seed=seed)[:, :1].repeat(5, 1)
        np.testing.assert_array_equal(y.numpy(), expected)
        np.testing.assert_array_equal((custom(custom(x * 2) * -1) + 1).numpy(), expected)


def test_every_kind_of_argument_reaches_a_replay():
    seen = []

    def kinds(
        xs: list[ops.Tensor],
        flag: bool,
        count: int,
        scale: float,
        text: str,
        axes: list[int],
        dtype: ops.DType,
        mask: ops.Tensor | None = None,
    ):
        seen.append(([x.tolist() for x in xs], flag, count, scale, text, axes, dtype, mask))

    custom = register(kinds, None)
    xs, axes = [ops.tensor([1]), ops.tensor([2, 3])], [4, -5]
    with ops.capture() as graph:
        custom(xs, True, -(2**40), 0.1, "naïve", axes, dtype=ops.int8)
    axes.clear()
    assert not seen
    graph.replay()
    assert seen == [([[1], [2, 3]], True, -(2**40), 0.1, "naïve", [4, -5], ops.int8, None)]


def test_several_results_may_be_written_in_place_of_being_returned(device):
    def halves(x, low, high):
        low[...], high[...] = x[:2], x[2:].to(ops.int32)

    custom = register(
        halves, lambda x: (((2,), x.dtype), ((1,), ops.int32)), results=("low", "high")
    )
    low, high = custom(ops.tensor([1.0, 2.0, 3.5], device=device))
    assert (low.tolist(), high.tolist()) == ([1, 2], [3])


@pytest.mark.parametrize("strided", [False, True])
def test_strides_and_overlap_are_dealt_with(strided, device):
    strides = []

    def mirrored(x, out):
        strides.append(x.stride())
        for column in range(3):
            out[:, column] = x[:, 2 - column]

    x = ops.tensor(normal(3, 3), device=device)
    register(mirrored, strided=strided)(x.T, out=x.T)
    np.testing.assert_array_equal(x.numpy(), normal(3, 3)[::-1])
    register(mirrored, strided=strided)(x.T)
    assert strides[1] == ((1, 3) if strided else (3, 1))


def test_it_reads_a_packed_constant():
    weight = normal(40, 24)
    np.testing.assert_array_equal(
        register(running_max)(ops.constant(weight)).numpy(), np.maximum.accumulate(weight, -1)
    )


def test_only_what_it_declares_can_be_written():
    def bump(x):
        x += 1

    x = ops.zeros((2,))
    with pytest.raises(ValueError, match="read-only"):
        register(bump, None)(x)
    register(bump, None, updates="x")(x[::-1])
    assert x.tolist() == [1, 1]


@pytest.mark.parametrize(("pure", "calls"), [(False, 2), (True, 1)])
def test_equal_calls_are_merged_only_if_pure(pure, calls):
    seen = []

    def counted(x):
        seen.append(x)
        return x

    custom, x = register(counted, pure=pure), ops.tensor([1.0])
    with ops.capture() as graph:
        y = graph.output(custom(x) + custom(x))
    graph.replay()
    assert (len(seen), y.tolist()) == (calls, [2])


def test_calls_with_effects_keep_their_order_and_are_never_dropped(device):
    seen = []

    def note(x, label: int):
        seen.append((label, x.item()))
        return x

    custom, x = register(note), ops.zeros((), device=device)
    fixed = ops.constant(ops.full((), 7.0, device=device))
    with ops.capture() as graph:
        custom(x + 5, 0)
        x += 1
        custom(fixed, 1)
        custom(x, 2)
    graph.replay()
    graph.replay()
    assert seen == [(0, 5), (1, 7), (2, 1), (0, 6), (1, 7), (2, 2)]


def test_its_error_reaches_the_caller_and_the_next_replay_works(device):
    error = KeyError("mine")

    def fails_at_one(x):
        if x.item() == 1:
            raise error

    custom = register(fails_at_one, None)
    before, after = ops.zeros((), device=device), ops.zeros((), device=device)
    with ops.capture() as graph:
        before += 1
        custom(before)
        after += 1
    with pytest.raises(KeyError) as raised:
        graph.replay()
    assert raised.value is error
    assert (before.item(), after.item()) == (1, 0)
    graph.replay()
    assert (before.item(), after.item()) == (2, 1)


def test_a_result_that_breaks_the_shape_rule_is_refused():
    def shorter(x):
        return x[1:]

    out = ops.zeros((3,))
    with pytest.raises(ValueError, match=r"returned float32 \(2,\).* states float32 \(3,\)"):
        register(shorter)(ops.full((3,), 1.0), out=out)
    assert out.tolist() == [0, 0, 0]


def test_the_shape_rule_refuses_a_call_before_it_is_recorded():
    custom = register(running_max, lambda x: ((x.shape[1],), x.dtype))
    with pytest.raises(ValueError, match=r"^test.running_max: .*IndexError"), ops.capture():
        custom(ops.zeros((3,)))


def batched(custom, device="cpu"):
    with ops.capture() as graph:
        graph.output(custom(graph.input("x", ("batch", 5), device=device) * 2), "y")
    return graph


def test_a_batcher_joins_only_calls_that_go_by_rows(device):
    with pytest.raises(ValueError, match=r"test\.running_max"):
        ops.Batcher(batched(register(running_max), device))
    graph = batched(register(running_max, pure=True, by_rows="x"), device)
    requests = normal(20, 1, 5)
    with ops.Batcher(graph) as batcher:
        futures = [batcher.submit(ops.tensor(x, device=device)) for x in requests]
        answers = [future.result()["y"].numpy() for future in futures]
    np.testing.assert_array_equal(answers, np.maximum.accumulate(2 * requests, -1))


def test_in_a_batch_its_error_reaches_only_the_request_that_caused_it():
    def positive(x):
        if (x.numpy() < 0).any():
            raise ArithmeticError("negative")
        return x

    graph = batched(register(positive, pure=True, by_rows="x"))
    with ops.Batcher(graph, max_batch=3, max_delay_ms=10_000) as batcher:
        first, bad, last = (batcher.submit(np.full((1, 5), n, np.float32)) for n in (1, -1, 3))
        assert isinstance(bad.exception(), ArithmeticError)
        assert (first.result()["y"][0, 0].item(), last.result()["y"][0, 0].item()) == (2, 6)


def test_threads_share_a_graph_that_calls_python():
    graph = batched(register(running_max))
    requests = normal(200, 2, 5)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda x: graph.run(x)["y"].numpy(), requests))
    np.testing.assert_array_equal(answers, np.maximum.accumulate(2 * requests, -1))


def test_replaying_the_graph_that_is_calling_it_is_refused():
    def again(x):
        graph.replay()

    with ops.capture() as graph:
        register(again, None)(ops.zeros(()))
    with pytest.raises(ValueError, match="graph"):
        graph.replay()


def test_a_tensor_that_it_keeps_outlives_the_graph():
    kept = []

    def keep(x):
        kept.append(x.numpy())

    x = ops.full((1 << 20,), 2.0)
    with ops.capture() as graph:
        register(keep, None)(x * 3)
    graph.replay()
    del graph
    gc.collect()
    assert (kept[0] == 6).all()


def test_a_graph_keeps_the_operator_that_it_recorded():
    graph = batched(register(running_max))
    with pytest.raises(ValueError, match="has that name already"):
        ops.custom_op(like, name="test.running_max")(running_max)
    ops.custom_op(like, name="test.running_max", replace=True)(lambda x: x * 0)
    x = ops.full((1, 5), 1.0)
    assert graph.run(x)["y"].tolist() == [[2] * 5]
    assert ops.find_op("test.running_max")(x).tolist() == [[0] * 5]


def test_a_saved_graph_needs_it_registered_again(tmp_path):
    batched(register(running_max)).save(tmp_path / "graph")
    y = ops.load(tmp_path / "graph").run(normal(2, 5))["y"]
    np.testing.assert_array_equal(y.numpy(), np.maximum.accumulate(2 * normal(2, 5), -1))
    command = [sys.executable, "-m", "infini", "inspect", tmp_path / "graph"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "no operator 'test.running_max'; if it is a custom one, register it" in done.stderr


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (running_max, {"name": "relu"}, "a built-in operator has that name"),
        (running_max, {"name": 'a"]; b'}, "ASCII letters"),
        (running_max, {"by_rows": "x"}, "pure"),
        (running_max, {"updates": "y"}, r"no input named y; .* from \['x'\]"),
        (lambda x, stream: x, {}, "every operator takes stream"),
        (lambda x, k=2: x, {}, "k must be annotated"),
        (lambda *xs: xs, {}, "given by name"),
        (lambda out, x: None, {}, "take them all last"),
    ],
)
def test_a_bad_definition(function, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ops.custom_op(like, **{"name": "test.bad"} | options)(function)
    with pytest.raises(ValueError, match="no operator"):
        ops.find_op("test.bad")
