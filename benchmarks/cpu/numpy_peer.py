"""NumPy's contenders. They work in place wherever they can."""

import math
from collections.abc import Callable

import numpy as np

from benchmarks.common import layers
from benchmarks.common.arrays import EPS, require_close, zeros
from benchmarks.common.contender import Contender, looped
from benchmarks.cpu import cases
from benchmarks.cpu.setting import Setting


def _looped(run: Callable[[], object], check: Callable[[], None], amount: float = 1) -> Contender:
    return looped("run()", {"run": run}, check, amount=amount)


def call(_: Setting) -> Contender:
    case = cases.call()
    a, b = case.inputs
    return looped("add(a, b, out)", {"add": np.add, "a": a, "b": b, "out": case.out}, case.check)


def chain(_: Setting) -> Contender:
    network = layers.chain()
    hidden, gate, divisor = zeros(3, network.input.size)
    one = np.ones_like(hidden)  # A Python number would be converted at every call.

    def run() -> None:
        hidden[:] = network.input[0]
        for first, second in network.weights:
            np.multiply(hidden, 1 / math.sqrt(float(hidden.dot(hidden)) / hidden.size + EPS), gate)
            np.multiply(np.multiply(gate, first, gate), second, gate)
            np.add(np.exp(np.negative(gate, divisor), divisor), one, divisor)
            np.add(hidden, np.divide(gate, divisor, gate), hidden)

    return _looped(run, lambda: require_close(hidden, network.expected))


def mlp(_: Setting) -> Contender:
    network = layers.mlp()
    hidden, branch, zero = zeros(3, network.input.size)

    def run() -> None:
        hidden[:] = network.input[0]
        for weight, bias in network.weights:
            np.add(weight.dot(hidden, branch), bias, branch)
            np.add(hidden, np.maximum(branch, zero, out=branch), hidden)

    return _looped(run, lambda: require_close(hidden, network.expected))


def stream(_: Setting) -> Contender:
    case = cases.stream()
    (a, b, c), out = case.inputs, case.out

    def run() -> None:
        np.add(np.multiply(a, b, out), c, out)
        np.add(np.multiply(np.maximum(out, 0, out=out), a, out), b, out)

    return _looped(run, case.check)


def gemm(_: Setting) -> dict[str, Contender]:
    case = cases.gemm()
    x, weight = case.inputs
    transposed = np.ascontiguousarray(weight.T)
    return {
        "weight as given": _looped(
            lambda: np.matmul(x, weight.T, case.out), case.check, cases.GEMM_FLOP
        ),
        "weight transposed beforehand": _looped(
            lambda: np.matmul(x, transposed, case.out), case.check, cases.GEMM_FLOP
        ),
    }
