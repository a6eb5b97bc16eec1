"""A mixture of experts, at named extents."""

import math

import numpy as np
import pytest

from arrays import assert_same_bits
from infini import ops


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.fixture(params=["plain", "q8_0"])
def mixture(request, device):
    weights = ops.tensor(normal(4, 5, 32), device=device)
    experts = ops.constant(weights) if request.param == "plain" else ops.quantize(weights, "q8_0")

    def mixture(x):
        _, chosen = ops.topk(x[..., :4], 2)
        return ops.sum(ops.grouped_linear(x[..., None, :], experts, chosen), [-2])

    return mixture


def test_padded_rows_change_nothing(mixture, device):
    with ops.capture(buckets={"batch": [16]}) as graph:
        graph.output(mixture(graph.input("x", ("batch", "seq", 32), device=device)), "y")
    assert graph.outputs[0].shape == ("batch", "seq", 5)
    for shape in ((1, 1, 32), (3, 1, 32), (2, 5, 32)):
        x = ops.tensor(normal(*shape), device=device)
        assert_same_bits(graph.run(x)["y"].numpy(), mixture(x).numpy())
    assert graph.cache_info().filler_rows > 0


def test_requests_are_batched(mixture, device):
    with ops.capture() as graph:
        graph.output(mixture(graph.input("x", ("batch", 32), device=device)), "y")
    requests = [ops.tensor(normal(rows, 32), device=device) for rows in (1, 2, 4)]
    with ops.Batcher(graph, max_batch=7, max_delay_ms=math.inf) as batcher:
        futures = [batcher.submit(x) for x in requests]
        for future, x in zip(futures, requests, strict=True):
            assert_same_bits(future.result()["y"].numpy(), mixture(x).numpy())


def test_padding_never_becomes_a_bad_index(device):
    weights, x = ops.tensor(normal(2, 3, 8), device=device), ops.tensor(normal(1, 8), device=device)
    with ops.capture(buckets={"n": [8]}) as graph:
        ids = graph.input("ids", (1, "n"), ops.int64, device, pad=0)
        graph.output(ops.grouped_linear(x[None], weights, ids - 1), "y")
    y = graph.run(ops.tensor([[1, 2, 2]], device=device))["y"].numpy()
    np.testing.assert_allclose(y[0], normal(2, 3, 8)[[0, 1, 1]] @ normal(1, 8)[0], atol=1e-5)
