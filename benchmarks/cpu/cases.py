"""The data of `call`, `stream` and `gemm`, and the results that they must give."""

from dataclasses import dataclass

import numpy as np

from benchmarks.common.arrays import Array, require_close, seeded, zeros

GEMM_SIZE = 1024
GEMM_FLOP = 2 * GEMM_SIZE**3


@dataclass(frozen=True)
class Case:
    """`out` is there for the contenders that can write into a given array."""

    inputs: tuple[Array, ...]
    out: Array
    expected: Array

    def check(self) -> None:
        require_close(self.out, self.expected)
        self.out[...] = 0  # So that the next set-up cannot pass on this one's result.


def call() -> Case:
    a, b = seeded(0, 2, 16)
    return Case((a, b), zeros(16), a.astype(np.float64) + b)


def stream() -> Case:
    a, b, c = (seeded(seed, 2**24) for seed in range(3))
    return Case((a, b, c), zeros(*a.shape), np.maximum(a.astype(np.float64) * b + c, 0) * a + b)


def gemm() -> Case:
    x, weight = seeded(0, 2, GEMM_SIZE, GEMM_SIZE)
    return Case((x, weight), zeros(*x.shape), x.astype(np.float64) @ weight.T)
