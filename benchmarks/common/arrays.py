"""Seeded data, and the comparison of results."""

import math
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]

EPS = 1e-6
_CACHE_LINE = 64


def zeros(*shape: int) -> Array:
    """Float32, and aligned to a cache line as each library would align its own."""
    size = 4 * math.prod(shape)
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    memory[:] = 0
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(np.float32).reshape(shape)


def seeded(seed: int, *shape: int, scale: float = 1) -> Array:
    values = zeros(*shape)
    np.random.default_rng(seed).standard_normal(dtype=np.float32, out=values)
    values *= scale
    return values


def require_close(result: Array, expected: Array, tolerance: float = 1e-4) -> None:
    error = np.abs(result.astype(np.float64) - expected).max() / np.abs(expected).max()
    if not error <= tolerance:
        raise ValueError(f"wrong result: off by {error:.2g} of the largest value")


def rms_norm(x: Array, weight: Array, eps: float = EPS) -> Array:
    normed: Array = x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + eps) * weight
    return normed


def silu(x: Array) -> Array:
    gated: Array = x / (1 + np.exp(-x))
    return gated


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    shares: Array = powers / powers.sum(axis=-1, keepdims=True)
    return shares
