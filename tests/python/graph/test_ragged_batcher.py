"""A batcher that lays sequences end to end."""

import numpy as np
import pytest

from infini import ops

NEVER = {"max_delay_ms": 1e9}  # Only a full batch or closing dispatches.
TABLE = np.random.default_rng(0).standard_normal((20, 8), np.float32)


def encoder(device="cpu", sequences=3):
    table = ops.constant(ops.tensor(TABLE, device=device))
    with ops.capture(buckets={"rows": [8, 16]}) as graph:
        starts = graph.input("starts", (sequences + 1,), ops.int32, device)
        ids = graph.input("ids", ("rows",), ops.int64, device, pad=0)
        x = ops.embedding(ids, table).reshape(ids.shape[0], 1, 8)
        graph.output(ops.flash_attn_varlen_func(x, x, x, starts, starts), "attended")
        graph.output(starts[1:] - starts[:-1], "length")
    return graph


def assert_answer(future, ids):
    x = TABLE[ids].astype(np.float64)
    weights = np.exp(x @ x.T / np.sqrt(8))
    expected = weights @ x / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(future.result()["attended"].numpy()[:, 0], expected, atol=1e-5)
    assert future.result()["length"].tolist() == [len(ids)]


def test_a_batch_is_full_by_its_requests_or_its_rows_and_a_long_request_runs_alone(device):
    requests = [np.arange(length) + length % 3 for length in (1, 2, 4, 5, 4, 15, 6, 2)]
    with ops.Batcher(encoder(device), starts="starts", max_batch=10, **NEVER) as batcher:
        futures = list(map(batcher.submit, requests))
    for future, ids in zip(futures, requests, strict=True):
        assert_answer(future, ids)
    assert batcher.statistics().batch_sizes == {7: 1, 9: 1, 15: 1, 8: 1}


def test_a_bad_request_fails_alone(device):
    requests = [np.array(ids) for ids in ([1, 2], [20], [3, 4, 5])]
    with ops.Batcher(encoder(device), starts="starts", **NEVER) as batcher:
        first, bad, last = map(batcher.submit, requests)
    assert isinstance(bad.exception(), IndexError)
    assert_answer(first, requests[0])
    assert_answer(last, requests[2])


@pytest.mark.parametrize(
    ("shape", "result", "starts", "message"),
    [
        (("rows",), lambda x: x + 1, "absent", "starts names absent"),
        (("rows",), lambda x: x + 1, "x", "must be a vector of int32"),
        (("rows", "width"), lambda x: x + 1, "starts", "needs just one"),
        ((2, "rows"), lambda x: x + 1, "starts", "needs rows on axis 0"),
        (("rows",), ops.sum, "starts", "needs rows or 3 on axis 0"),
        (("rows",), lambda x: x[1:] + 1, "starts", "needs rows or 3 on axis 0"),
    ],
)
def test_a_graph_that_does_not_fit_is_refused(shape, result, starts, message):
    with ops.capture() as graph:
        graph.input("starts", (4,), ops.int32)
        graph.output(result(graph.input("x", shape)), "y")
    with pytest.raises(ValueError, match=message):
        ops.Batcher(graph, starts=starts)


def test_starts_needs_a_graph_and_excludes_lengths():
    with pytest.raises(ValueError, match="starts needs a graph"):
        ops.Batcher(ops.relu, starts="starts")
    with pytest.raises(ValueError, match="not both"):
        ops.Batcher(encoder(), starts="starts", lengths={"ids": "rows"})
