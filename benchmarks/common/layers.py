"""The data of `chain` and `mlp`: two residual networks of small operators."""

from dataclasses import dataclass

import numpy as np

from benchmarks.common.arrays import Array, rms_norm, seeded, silu

CHAIN_LINKS = 50


@dataclass(frozen=True)
class Layers:
    """A residual network: its input, two weights for each layer, and its output in float64."""

    input: Array
    weights: list[tuple[Array, Array]]
    expected: Array


def chain(links: int = CHAIN_LINKS) -> Layers:
    x = seeded(0, 1, 256)
    weights = [(first, second) for first, second in seeded(1, links, 2, 256, scale=1 / 2)]
    hidden = x.astype(np.float64)
    for first, second in weights:
        hidden = hidden + silu(rms_norm(hidden, first) * second)
    return Layers(x, weights, hidden)


def mlp() -> Layers:
    x = seeded(0, 1, 64)
    weights = list(zip(seeded(1, 8, 64, 64, scale=1 / 8), seeded(2, 8, 64), strict=True))
    hidden = x.astype(np.float64)
    for weight, bias in weights:
        hidden = hidden + np.maximum(hidden @ weight.T + bias, 0)
    return Layers(x, weights, hidden)
