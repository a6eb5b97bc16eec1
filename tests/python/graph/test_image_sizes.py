"""Convolutions, poolings, resizes, pads and scatters on named extents, padded and batched."""

import numpy as np
import pytest
from test_named_extents import random

from infini import ops

KERNEL = ops.constant(random(4, 4, 3))


def positions(x):
    return ops.argsort(x)[..., :2]


ALONG_THE_LAST_AXIS = {
    "conv1d": lambda x: ops.conv1d(x, KERNEL, stride=2, padding=1),
    "transposed": lambda x: ops.convolution(x, KERNEL, None, 3, 2, 2, True, 1),
    "max_pool": lambda x: ops.max_pool1d(x, 3, 2, 1, ceil_mode=True),
    "avg_pool": lambda x: ops.avg_pool1d(x, 2, 3, 1, ceil_mode=True),
    "adaptive": lambda x: ops.adaptive_avg_pool1d(x, x.shape[2] // 2),
    "resize-size": lambda x: ops.resize(x, 2 * x.shape[2] + 1, mode="linear"),
    "resize-scale": lambda x: ops.resize(x, scale_factor=0.75),
    "pad": lambda x: ops.pad(x, (2, -x.shape[2] % 4), "replicate"),
    "group_norm": lambda x: ops.group_norm(x, 2),
    "sort": lambda x: ops.sort(x)[0],
    "scatter": lambda x: ops.scatter(x, positions(x), 7.0, 2),
}


def record(function, **options):
    with ops.capture(**options) as graph:
        graph.output(function(graph.input("x", ("batch", 4, "n"), pad=0.0)), "y")
    return graph


def assert_equals_eager(graph, function, batch, n):
    x = ops.tensor(random(batch, 4, n))
    got, expected = graph.run(x)["y"].numpy(), function(x).numpy()
    assert (got.shape, got.tobytes()) == (expected.shape, expected.tobytes())
    return got.shape


@pytest.mark.parametrize("name", ALONG_THE_LAST_AXIS)
def test_the_formula_rounds_as_the_operator_does(name):
    function = ALONG_THE_LAST_AXIS[name]
    graph = record(function)
    (port,) = graph.outputs
    for n in range(3, 16):
        shape = assert_equals_eager(graph, function, 5, n)
        assert tuple(eval(str(axis), {"batch": 5, "n": n}) for axis in port.shape) == shape
    assert graph.cache_info().filler_rows == 13


@pytest.mark.parametrize("name", ALONG_THE_LAST_AXIS)
def test_only_a_convolution_runs_across_zero_padding(name):
    function = ALONG_THE_LAST_AXIS[name]
    graph = record(function, buckets={"n": [16]})
    for n in (9, 10, 11):
        assert_equals_eager(graph, function, 2, n)
    assert graph.cache_info().misses == (1 if name in ("conv1d", "transposed") else 3)


def test_a_scale_whose_product_rounds_still_gives_the_right_size():
    def function(x):
        y = ops.resize(x, scale_factor=0.7)
        return y.reshape(y.shape[0], 4 * y.shape[2])

    graph = record(function)
    for n in (10, 30, 90, 91):  # In float64, 90 * 0.7 is below 63.
        assert assert_equals_eager(graph, function, 2, n) == (2, 4 * int(n * 0.7))


@pytest.mark.parametrize("value", [1.0, np.inf])
@pytest.mark.parametrize("write", ["pad", "scatter"])
def test_an_infinity_that_is_written_to_padding_stays_out_of_a_matmul(write, value):
    def function(x):
        rows = x[0].T
        if write == "pad":
            marked = ops.pad(rows, (0, 1), value=value)
        else:
            marked = ops.scatter(rows, ops.zeros(rows.shape, ops.int64), value, 1)
        return ops.matmul(rows.T, marked)

    with ops.capture(buckets={"n": [16]}) as graph:
        graph.output(function(graph.input("x", (1, 4, "n"), pad=0.0)), "y")
    for n in (9, 10):
        x = ops.tensor(abs(random(1, 4, n)))
        np.testing.assert_allclose(graph.run(x)["y"].numpy(), function(x).numpy(), rtol=1e-5)
    assert graph.cache_info().misses == (1 if value == 1 else 2)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: ops.scatter(x, ops.zeros((1, 4, 1), ops.int64), 1.0, 2),
        lambda x: ops.index_copy(x, ops.zeros((1,), ops.int64), x[:1], 0),
        lambda x: ops.pad(x, (0, 0, 0, 0, 1, -1)),
        lambda x: ops.sort(x, 0)[0],
    ],
)
def test_a_call_that_tells_rows_apart_is_not_batched(function):
    with pytest.raises(ValueError, match=r"batch|row's index"):
        ops.Batcher(record(function))


def test_a_scatter_in_place_follows_a_rebind():
    cache, other, rows = ops.zeros((3, 2)), ops.full((3, 2), 5.0), ops.full((1, 2), 1.0)
    out, index = ops.zeros((3, 2)), ops.tensor([1])
    with ops.capture() as graph:
        ops.index_add(cache, index, rows, out=out)
    for source, target, expected in [(other, other, 6), (other, other, 7), (other, out, 8)]:
        graph.rebind(cache, source)
        graph.rebind(out, target)
        graph.replay()
        assert target.tolist() == [[5, 5], [expected] * 2, [5, 5]]
