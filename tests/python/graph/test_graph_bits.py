"""A request's result is bitwise invariant to mode, batch, neighbours and thread count."""

import numpy as np
import pytest

from infini import ops


@pytest.mark.parametrize("weight_dtype", [ops.float32, ops.bfloat16], ids=str)
def test_a_row_gives_the_same_bits_in_any_batch(instruction_set, set_threads, weight_dtype):
    rng = np.random.default_rng(0)
    up, down, gain = (
        ops.constant(ops.tensor(rng.normal(size=shape) / 8, ops.float32).to(weight_dtype))
        for shape in [(600, 130), (130, 300), (130,)]
    )

    def block(x):
        hidden = ops.silu_and_mul(ops.linear(ops.rms_norm(x, gain), up))
        return ops.softmax(x + ops.linear(hidden, down))

    row = rng.normal(size=(1, 130)).astype(np.float32)
    alone = block(ops.tensor(row)).numpy().tobytes()
    compiled = ops.compile(block)
    for rows, threads in [(1, 1), (2, 3), (7, 2), (33, 1), (33, 4)]:
        set_threads(threads)
        batch = np.full((rows, 130), np.nan, np.float32)
        batch[rows // 2] = row
        assert compiled(batch)[rows // 2].numpy().tobytes() == alone


def test_neighbours_in_one_bucket_change_no_bit(device):
    rng = np.random.default_rng(0)
    weight = ops.constant(ops.tensor(rng.normal(size=(40, 40)), ops.float32, device))
    with ops.capture(buckets={"batch": [8]}) as graph:
        x = graph.input("x", ("batch", 40), device=device)
        graph.output(ops.softmax(ops.linear(x, weight)), "y")
    batch = rng.normal(size=(8, 40)).astype(np.float32)
    alone = graph.run(batch[:1])["y"].numpy().tobytes()
    assert graph.run(batch)["y"][0].numpy().tobytes() == alone
    batch[1:] = np.nan
    assert graph.run(batch[:5])["y"][0].numpy().tobytes() == alone
