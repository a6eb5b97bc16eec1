"""What this library's functions cost above a replay, and for each new size."""

import ctypes
import time
from dataclasses import replace

import numpy as np

from benchmarks.common import layers, our_layers
from benchmarks.common.arrays import require_close
from benchmarks.common.contender import Contender, looped
from benchmarks.cpu.setting import Setting
from infini import ops

_SIZES_PER_ROUND = 16


def _graph_of(network: layers.Layers) -> ops.Graph:
    function = our_layers.function(network, our_layers.mlp_branch)
    with ops.capture(buckets={"batch": range(1, 100)}) as graph:
        graph.output(function(graph.input("x", ("batch", network.input.shape[1]))), "y")
    return graph


def run(setting: Setting) -> Contender:
    ops.set_num_threads(setting.threads)
    network = layers.mlp()
    graph, x = _graph_of(network), ops.tensor(network.input)
    return looped(
        "run(x)",
        {"run": graph.run, "x": x},
        lambda: require_close(graph.run(x)["y"].numpy(), network.expected),
    )


def compiled(setting: Setting) -> Contender:
    ops.set_num_threads(setting.threads)
    network = layers.mlp()
    function = ops.compile(our_layers.function(network, our_layers.mlp_branch))
    x = ops.tensor(network.input)

    def check() -> None:
        require_close(function(x).numpy(), network.expected)
        if function.cache_info().eager:
            raise RuntimeError(f"not every call was a replay: {function.cache_info()}")

    return looped("function(x)", {"function": function, "x": x}, check)


class _MallocInfo(ctypes.Structure):
    _fields_ = [(f"field{i}", ctypes.c_size_t) for i in range(10)]


def _heap_bytes() -> int:
    """glibc's count of what is in use, on the heap and in mappings of its own."""
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = _MallocInfo
    info = mallinfo()
    return int(info.field7 + info.field4)


class NewSizes:
    """Builds execs of a graph of 501 calls. Its rate is per second, or else per byte of heap."""

    def __init__(self, setting: Setting, counts_bytes: bool) -> None:
        ops.set_num_threads(setting.threads)
        short = layers.mlp()
        self._network = replace(short, weights=(short.weights * 21)[:167])
        self._graph = _graph_of(self._network)
        self._meter = _heap_bytes if counts_bytes else time.perf_counter

    def rate(self) -> float:
        graph = self._graph = _graph_of(self._network)
        graph.prepare(batch=_SIZES_PER_ROUND + 1)
        before = self._meter()
        for batch in range(1, _SIZES_PER_ROUND + 1):
            graph.prepare(batch=batch)
        return _SIZES_PER_ROUND / (self._meter() - before)

    def check(self) -> None:
        x = ops.tensor(np.repeat(self._network.input, 3, 0))
        eager = our_layers.function(self._network, our_layers.mlp_branch)(x)
        if self._graph.run(x)["y"].numpy().tobytes() != eager.numpy().tobytes():
            raise RuntimeError("the run differs from the eager calls")
