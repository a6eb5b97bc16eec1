"""Token sampling."""

import numpy as np

from ..expected import Expected, output, wide


def token_probabilities(logits, temperature, top_k, top_p, joint=False):
    """Of one row, by sorting it."""
    logits = wide(logits)
    probabilities = np.zeros(len(logits))
    if not temperature > 0 or not np.isfinite(logits.max()):
        probabilities[logits.argmax()] = 1
        return probabilities
    best = np.argsort(-logits, kind="stable")[: top_k if top_k > 0 else None]
    weights = np.exp((logits[best] - logits.max()) / temperature)
    if 0 < top_p < 1:
        total = np.exp((logits - logits.max()) / temperature).sum() if joint else weights.sum()
        weights = weights[: np.searchsorted(weights.cumsum(), top_p * total) + 1]
    probabilities[best[: len(weights)]] = weights / weights.sum()
    return probabilities


def chance_of(seed, counter, stream=0):
    counter = int(counter) % 2**64 + (stream << 64)
    generator = np.random.Philox(key=int(seed) % 2**64, counter=counter)
    return np.random.Generator(generator).random()


def sample(logits, temperature, top_k, top_p, state):
    rows = zip(logits, temperature.tolist(), top_k.tolist(), top_p.tolist(), state, strict=True)
    tokens = [
        np.searchsorted(token_probabilities(*row).cumsum(), chance_of(*words), side="right")
        for *row, words in rows
    ]
    advanced = state + np.array([0, 1], state.dtype)
    return output(np.array(tokens), np.int64) | {"state": Expected(advanced, state.dtype)}


def top_k_top_p_sampling_from_logits(
    logits,
    top_k,
    top_p,
    indices=None,
    filter_apply_order="top_k_first",
    deterministic=True,
    check_nan=False,
    seed=None,
    offset=None,
):
    tokens = []
    for i, row in enumerate(logits if indices is None else logits[indices]):
        joint = filter_apply_order == "joint"
        shares = token_probabilities(row, 1, int(top_k[i]), float(top_p[i]), joint)
        tokens.append(np.searchsorted(shares.cumsum(), chance_of(seed, offset or 0, i), "right"))
    return output(np.array(tokens), np.int32)
