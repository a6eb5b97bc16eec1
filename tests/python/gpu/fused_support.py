"""What the tests of fused kernels share."""

import ctypes
import os

import numpy as np

from arrays import Guarded, assert_same_bits, epsilon
from infini import _core, ops


def is_emulated(device):
    return ops.device_name(device).startswith("Emulated")


def fuses(device):
    return ops.Device(device).type == "cuda" and "INFINI_EMULATED_NO_COMPILER" not in os.environ


# With one of these, the counts of launches differ.
SWITCHED_OFF = os.environ.keys() & {
    "INFINI_NO_NATIVE_GRAPHS",
    "INFINI_EMULATED_NO_COMPILER",
    "INFINI_EMULATED_NO_BLAS",
}


def assert_launches(device, graph, expected):
    """Only the emulated vendor can count them, in the graph that was instantiated last."""
    if is_emulated(device) and ops.Device(device).type == "cuda" and not SWITCHED_OFF:
        launches = ctypes.CDLL(_core.__file__).emuLastNodeCount()
        assert launches == expected, graph.explain()


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def wide(*arrays):
    return [array.astype(np.float64) for array in arrays]


def silu(x):
    return x / (1 + np.exp(-x))


def assert_close(actual, exact):
    """Allows for a few roundings, of numbers as large as the largest result."""
    slack = 16 * epsilon(actual.dtype) * np.abs(exact).max()
    np.testing.assert_allclose(*wide(actual, exact), rtol=0, atol=slack, equal_nan=False)


def replay_like_eager(device, function, *arrays, launches, view="dense"):
    """Replays `function` on copies of arrays, compares with eager, and gives its results."""
    ours, theirs = ([Guarded(array, device, view) for array in arrays] for _ in range(2))
    expected = function(*(each.tensor for each in theirs))
    with ops.capture() as graph:
        results = [graph.output(y) for y in function(*(each.tensor for each in ours))]
    graph.replay()
    assert_launches(device, graph, launches)
    for result, eager in zip(results, expected, strict=True):
        assert_same_bits(result.numpy(), eager.numpy())
    for argument, eager in zip(ours, theirs, strict=True):
        assert_same_bits(argument.read(), eager.read())
    return [result.numpy() for result in results]
