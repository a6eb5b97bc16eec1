"""Unless a test sets one, the delay is endless: who shares a batch does not depend on timing."""

import asyncio
import concurrent.futures
import functools
import gc
import math
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from infini import ops

Batcher = functools.partial(ops.Batcher, max_delay_ms=math.inf)
PATIENCE = 60  # Seconds, after which a hang is a failure.


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def read(future, name=None):
    result = future.result(PATIENCE)
    return (result if name is None else result[name]).to("cpu").numpy()


def double(x):
    return x + x


def graph_of(function, device="cpu", shape=("batch", 4), dtype=ops.float32, pad=None, **options):
    with ops.capture(**options) as graph:
        graph.output(function(graph.input("x", shape, dtype, device=device, pad=pad)), "y")
    return graph


def test_requests_by_position_and_name_share_one_run(device):
    with ops.capture() as graph:
        a = graph.input("a", ("batch", 4), ops.float32, device=device)
        b = graph.input("b", ("batch", 1), ops.float32, device=device)
        graph.output(a * b, "product")
        graph.output(ops.transpose(a, 0, 1) + 1, "columns")
    a, b = random(5, 4), random(5, 1)
    with Batcher(graph, max_batch=5) as batcher:
        parts = {
            (0, 2): batcher.submit(np.asfortranarray(a[:2]), b[:2]),
            (2, 2): batcher.submit(a[2:2], b[2:2]),
            (2, 3): batcher.submit(b=b[2:3], a=a[2:3]),
            (3, 5): batcher.submit(ops.tensor(a[3:], device=device), b=b[3:]),
        }
        for (start, stop), future in parts.items():
            assert_array_equal(read(future, "product"), (a * b)[start:stop])
            assert_array_equal(read(future, "columns"), a[start:stop].T + 1)
        statistics = batcher.statistics()
    assert (statistics.batch_sizes, statistics.succeeded, statistics.cache_misses) == ({5: 1}, 4, 1)
    assert statistics.padding_waste == pytest.approx(1 / 6)
    assert 0 < statistics.mean_queue_ms <= statistics.max_queue_ms


def test_a_request_is_copied_at_once(device):
    x = ops.full((1, 4), 3.0, ops.float32, device=device)
    with Batcher(double) as batcher:
        future = batcher.submit(x)
        x[...] = 0
    assert_array_equal(read(future), [[6] * 4])


@pytest.mark.parametrize("wrap", [lambda function: function, ops.compile])
def test_a_function_groups_each_kind_of_request_apart(device, wrap):
    @wrap
    def scale(x, factor=2):
        return {"scaled": x * factor, "factor": factor}

    arrays = [random(1, 4), random(2, 3), random(2, 4), np.int32([[1, 2, 3, 4]])]
    with Batcher(scale) as batcher:
        futures = [batcher.submit(ops.tensor(x, device=device)) for x in arrays]
        tripled = batcher.submit(ops.tensor(arrays[0], device=device), factor=3)
    for x, future in zip(arrays, futures, strict=True):
        assert_array_equal(read(future, "scaled"), x * 2)
    assert_array_equal(read(tripled, "scaled"), arrays[0] * 3)
    assert tripled.result()["factor"] == 3
    assert batcher.statistics().batch_sizes == {1: 2, 2: 1, 3: 1}


def test_recordings_are_bounded_and_outlive_their_eviction():
    with Batcher(double, max_recordings=2) as batcher:
        futures = [(n, batcher.submit(random(1, n))) for n in (1, 2, 1, 3, 1, 2)]
    assert batcher._router.cache.info()[:4] == (2, 4, 2, 2)
    for n, future in futures:
        assert_array_equal(read(future), 2 * random(1, n))


def test_a_function_is_recorded_again_when_a_variable_that_it_reads_changes():
    factor = 2
    with Batcher(lambda x: x * factor) as batcher:
        first = batcher.submit(random(1, 4))
        factor = 4
        second = batcher.submit(random(1, 4))
    assert_array_equal(read(first), 2 * random(1, 4))
    assert_array_equal(read(second), 4 * random(1, 4))


@pytest.mark.parametrize("dtype", [ops.int32, ops.int64])
@pytest.mark.parametrize("on_device", [False, True])
def test_lengths_in_one_bucket_are_padded_together(device, dtype, on_device):
    with ops.capture(buckets={"seq": [4, 8]}) as graph:
        count = graph.input("count", ("batch",), dtype, device=device)
        x = graph.input("x", ("batch", "seq"), ops.float32, device=device, pad=-math.inf)
        graph.output(ops.softmax(x, dim=-1), "shares")
        graph.output(count + 0, "counted")
    arrays = [random(2, 3), random(1, 7), random(1, 4), random(1, 1), random(1, 5)]
    with Batcher(graph, lengths={"count": "seq"}) as batcher:
        futures = [batcher.submit(ops.tensor(x, device=device) if on_device else x) for x in arrays]
    for x, future in zip(arrays, futures, strict=True):
        assert_allclose(read(future, "shares"), np.exp(x) / np.exp(x).sum(1, keepdims=True), 1e-5)
        assert_array_equal(read(future, "counted"), [x.shape[1]] * len(x))
    assert batcher.statistics().batch_sizes == {2: 1, 4: 1}
    assert batcher.statistics().padding_waste == pytest.approx(9 / 32)


def test_an_extent_without_buckets_is_grouped_by_its_size():
    with Batcher(graph_of(double, shape=("batch", "seq"))) as batcher:
        futures = [(n, batcher.submit(random(1, n))) for n in (5, 6, 5)]
    for n, future in futures:
        assert_array_equal(read(future, "y"), 2 * random(1, n))
    assert batcher.statistics().batch_sizes == {1: 1, 2: 1}


def test_an_output_of_a_derived_length_keeps_its_true_size():
    graph = graph_of(lambda x: x[:, 1:] + 1, shape=("batch", "seq"))
    with Batcher(graph) as batcher:
        futures = [(n, batcher.submit(random(1, n))) for n in (5, 6, 5)]
    for n, future in futures:
        assert_array_equal(read(future, "y"), random(1, n)[:, 1:] + 1)


def test_an_output_without_rows_is_each_requests_own():
    with Batcher(lambda x: (x + x, ops.full((2,), 7.0, ops.float32))) as batcher:
        first, second = batcher.submit(random(1, 4)), batcher.submit(random(1, 4))
    first.result()[1][...] = 0
    assert_array_equal(second.result()[1].numpy(), [7, 7])


@pytest.mark.parametrize("bad", [{0}, {6}, {2, 3}, set(range(7))])
def test_a_token_out_of_range_fails_its_request_alone(device, bad):
    table = random(10, 4)
    weight = ops.tensor(table, device=device)
    graph = graph_of(lambda x: ops.embedding(x, weight), device, ("batch",), ops.int64)
    with Batcher(graph, max_batch=7) as batcher:
        futures = [batcher.submit(np.int64([100 + i if i in bad else i])) for i in range(7)]
        after = batcher.submit(np.int64([9]))
    for i, future in enumerate(futures):
        if i in bad:
            with pytest.raises(IndexError, match=f"holds {100 + i}"):
                future.result()
        else:
            assert_array_equal(read(future, "y"), table[[i]])
    assert_array_equal(read(after, "y"), table[[9]])
    assert batcher.statistics().failed == len(bad)
    ops.synchronize()  # No fault is left for anyone else.


def test_a_malformed_request_is_refused_alone(device):
    with ops.capture() as graph:
        a, b = (graph.input(name, ("batch", 4), ops.float32, device) for name in "ab")
        graph.output(a + b, "y")
    x = random(1, 4)
    with Batcher(graph, max_batch=4) as batcher:
        good = batcher.submit(x, x)
        for other, message in [
            (random(1, 5), r"b has shape \[1, 5\], but must have \[batch, 4\]"),
            (random(4), r"b has shape \[4\]"),
            (random(2, 4), "batch is 1 in this request"),
            (x.astype(np.float64), "b is float64, but must be float32"),
        ]:
            with pytest.raises(ValueError, match=message):
                batcher.submit(x, other)
        with pytest.raises(ValueError, match="5 rows, but max_batch is 4"):
            batcher.submit(random(5, 4), random(5, 4))
        for args, kwargs in [((x,), {}), ((x, x, x), {}), ((x,), {"a": x}), ((x, "text"), {})]:
            with pytest.raises(TypeError):
                batcher.submit(*args, **kwargs)
        with pytest.raises(ValueError, match="cannot be recorded"), ops.capture():
            batcher.submit(x, x)
    assert_array_equal(read(good, "y"), 2 * x)
    assert batcher.statistics().submitted == 1


def test_unfit_targets_are_refused_with_the_reason():
    def mix(x):
        return ops.softmax(x, dim=0)

    def overwrite(x):
        x += 1
        return x + x

    with pytest.raises(ValueError, match="softmax"):
        Batcher(graph_of(mix))
    with Batcher(mix) as batcher, pytest.raises(ValueError, match="softmax"):
        batcher.submit(random(1, 4))
    with pytest.raises(ValueError, match="writes its input x"):
        Batcher(graph_of(overwrite))
    with pytest.raises(ValueError, match="axis 0"):
        Batcher(graph_of(double, shape=(4, "batch")))
    with pytest.raises(ValueError, match="vector of int32 or int64"):
        Batcher(graph_of(double), lengths={"x": "seq"})
    with pytest.raises(ValueError, match="needs a graph"):
        Batcher(double, lengths={"x": "seq"})


@pytest.mark.parametrize("name", ["max_batch", "max_delay_ms", "max_queue", "timeout_ms"])
def test_a_negative_option_is_refused(name):
    with pytest.raises(ValueError, match=f"{name} is -1"):
        Batcher(double, **{name: -1})


def test_a_full_queue_cancellation_and_closing():
    x = random(1, 4)
    with Batcher(double, max_queue=2) as batcher:
        dropped, kept = batcher.submit(x), batcher.submit(x)
        with pytest.raises(ops.QueueFullError, match="2 requests are waiting"):
            batcher.submit(x)
        assert not dropped.running()
        assert dropped.cancel()
        assert dropped.cancelled()
        assert dropped.cancel()
        assert concurrent.futures.wait([dropped], PATIENCE).done == {dropped}
        last = batcher.submit(x)
    assert kept.done()
    assert not kept.cancel()
    assert_array_equal(read(last), 2 * x)
    with pytest.raises(ValueError, match="closed"):
        batcher.submit(x)
    statistics = batcher.statistics()
    assert (statistics.refused, statistics.cancelled, statistics.batch_sizes) == (1, 1, {2: 1})


def test_a_request_times_out_in_the_queue(device):
    x = random(1, 4)
    with Batcher(graph_of(double, device), timeout_ms=1) as batcher:
        patient = batcher.submit_within(math.inf, x)
        assert isinstance(batcher.submit(x).exception(PATIENCE), TimeoutError)
    assert_array_equal(read(patient, "y"), 2 * x)
    assert batcher.statistics().timed_out == 1


def test_after_time_outs_and_cancellations_a_single_request_runs_after_its_delay(device):
    x, endings = random(1, 4), []
    with Batcher(graph_of(double, device), max_delay_ms=1) as batcher:
        for turn in range(300):
            future = batcher.submit_within(0.001 if turn % 3 == 0 else math.inf, x)
            future.add_done_callback(endings.append)
            if turn % 3 == 1:
                future.cancel()
        assert_array_equal(read(future, "y"), 2 * x)
        assert_array_equal(read(batcher.submit(-x), "y"), -2 * x)
    statistics = batcher.statistics()
    assert statistics.succeeded + statistics.timed_out + statistics.cancelled == 301
    assert len(endings) == len(set(endings)) == 300


def test_asyncio_awaits_and_cancels():
    async def main(batcher):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(batcher.submit(random(1, 4)), 0.001)
        await asyncio.sleep(0)
        return await asyncio.gather(batcher.submit(random(1, 4)), batcher.submit(random(2, 4)))

    with Batcher(double, max_batch=3) as batcher:
        one, two = asyncio.run(main(batcher))
    assert_array_equal(one.numpy(), 2 * random(1, 4))
    assert_array_equal(two.numpy(), 2 * random(2, 4))
    assert batcher.statistics().cancelled == 1


def test_on_the_cpu_company_does_not_change_a_requests_bits():
    weight = ops.constant(random(24, 40))

    def layer(x):
        return ops.softmax(ops.linear(x, weight, None), dim=-1)

    rows = random(400, 1, 40)
    with (
        Batcher(layer, max_batch=7, max_delay_ms=0.2) as batcher,
        concurrent.futures.ThreadPoolExecutor(8) as clients,
    ):
        results = list(clients.map(lambda x: read(batcher.submit(x)), rows))
    assert_array_equal(results, [layer(x).numpy() for x in rows])


def test_a_callback_may_submit_and_close_but_not_wait():
    x = random(1, 4)
    seen = []
    finished = threading.Event()

    def callback(future):
        seen.append(batcher.submit(future.result()))
        try:
            seen[0].result()
        except ValueError as error:
            seen.append(str(error))
        batcher.close()
        finished.set()
        raise SystemExit

    with Batcher(double, max_batch=2) as batcher:
        batcher.submit(x).add_done_callback(callback)
        batcher.submit(x)
        assert finished.wait(PATIENCE)
    assert_array_equal(read(seen[0]), 4 * x)
    assert "cannot wait" in seen[1]


def test_a_dropped_batcher_drains_and_its_thread_ends():
    before = set(threading.enumerate())
    batcher = Batcher(double)
    (thread,) = set(threading.enumerate()) - before
    future = batcher.submit(random(1, 4))
    del batcher
    gc.collect()
    assert_array_equal(read(future), 2 * random(1, 4))
    thread.join(PATIENCE)
    assert not thread.is_alive()


def output_of(script):
    """Runs `script` in a process where one request waits in an open batcher."""
    prelude = """
        import math, os, sys, numpy as np
        from infini import ops
        x, bias = np.ones((1, 1), np.float32), np.float32([4])
        batcher = ops.Batcher(lambda x: x + bias, max_delay_ms=math.inf)
        future = batcher.submit(x)
    """
    source = textwrap.dedent(prelude) + textwrap.dedent(script)
    command = [sys.executable, "-W", "ignore", "-c", source]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_a_live_batcher_drains_at_exit():
    assert output_of("future.add_done_callback(lambda f: print(f.result().item()))") == ["5.0"]


def test_a_forked_child_is_refused_and_can_make_its_own():
    script = """
        if os.fork() == 0:
            for use in (lambda: batcher.submit(x), future.result, batcher.statistics):
                try:
                    use()
                except ValueError as error:
                    print("parent" in str(error))
            batcher.close()
            print(ops.Batcher(lambda x: x + x).submit(x).result().item())
            sys.exit()
        status = os.wait()[1]
        batcher.close()
        print(status, future.result().item())
    """
    assert output_of(script) == ["True", "True", "True", "2.0", "0", "5.0"]


def test_each_request_takes_effect_once_beside_a_bad_one(device):
    table = ops.constant(ops.tensor(random(4, 2), device=device))
    with ops.capture() as graph:
        steps = graph.state("steps", (1,), device=device)
        steps += 1
        ids = graph.input("ids", ("batch",), ops.int64, device=device)
        graph.output(ops.embedding(ids, table) * 0 + steps, "y")
    with Batcher(graph) as batcher:
        futures = [batcher.submit(np.array([i])) for i in (0, 1, 9, 2)]
    assert isinstance(futures.pop(2).exception(PATIENCE), IndexError)
    assert [read(future, "y")[0, 0] for future in futures] == [1, 2, 4]
    assert graph.get_state("steps").tolist() == [4]
