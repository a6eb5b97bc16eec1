"""Reductions and draws that are large enough for blocks to share them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from infini import ops
from operators.references.sampling import chance_of, token_probabilities
from operators.test_sampling import draw

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("shape", "dim"),
    [((100_003,), [0]), ((3, 40_000), [1]), ((700, 130), [0, 1]), ((3, 2, 33_000), [0, 2])],
)
@pytest.mark.parametrize("step", [1, -2])
def test_a_large_reduction(shape, dim, step, device):
    x = RNG.normal(size=(*shape[:-1], shape[-1] * abs(step))).astype(np.float32)
    ours, x, axes = ops.tensor(x, device=device)[..., ::step], x[..., ::step], tuple(dim)
    assert_allclose(ops.sum(ours, dim).numpy(), x.sum(axes, np.float64), 1e-7)
    assert_allclose(ops.mean(ours, dim).numpy(), x.mean(axes, np.float64), 1e-7)
    assert_array_equal(ops.amin(ours, dim).numpy(), x.min(axes))
    assert_array_equal(ops.sum(ours > 0, dim).numpy(), (x > 0).sum(axes))


@pytest.mark.parametrize("best", [9, np.nan])
def test_argmax_takes_the_first_of_equals_in_different_blocks(best, device):
    x = np.zeros((2, 70_000), np.float32)
    x[0, [20_000, 69_999]] = x[1, [69_999, 40_000]] = best
    assert ops.argmax(ops.tensor(x, device=device), 1).tolist() == [20_000, 40_000]


@pytest.mark.parametrize("spread", [0, 0.01, 8])
@pytest.mark.parametrize("order", ["shuffled", "sorted"])
def test_draws_whose_best_tokens_are_apart_or_together(spread, order, device):
    """10,000 tokens make 157 groups, so `top_k` is on both sides of that."""
    logits = (RNG.normal(size=10_000) * spread).astype(np.float32)
    logits = np.sort(logits) if order == "sorted" else logits
    settings = [(1, k, p) for k in (0, 2, 156, 157, 400) for p in (0.3, 0.9999, 1)]
    state = RNG.integers(2**63, size=(len(settings), 2))
    drawn = draw(logits, settings, state, device)
    for token, (_, k, p), words in zip(drawn, settings, state, strict=True):
        probabilities = token_probabilities(logits, 1, k, np.float32(p))
        before = probabilities[:token].sum()
        assert probabilities[token] > 0
        assert before - 1e-6 <= chance_of(*words) <= before + probabilities[token] + 1e-6
