"""One runner on several streams, and inside other libraries' captures."""

import ctypes
import functools
from contextlib import contextmanager

import pytest

from infini import _core, ops

from .fused_support import is_emulated

# CUDA's names, and the emulated vendor's.
CALLS = {
    "cuStreamBeginCapture_v2": "_Z21emuStreamBeginCaptureP9EmuStream20emuStreamCaptureMode",
    "cuStreamEndCapture": "_Z19emuStreamEndCaptureP9EmuStreamPP8EmuGraph",
    "cuGraphInstantiateWithFlags": "_Z28emuGraphInstantiateWithFlagsPP12EmuGraphExecP8EmuGraphj",
    "cuGraphLaunch": "_Z14emuGraphLaunchP12EmuGraphExecP9EmuStream",
}


def call_on(device, name, *arguments):
    if is_emulated(device):
        assert ctypes.CDLL(_core.__file__)[CALLS[name]](*arguments) == 0
    else:
        assert ctypes.CDLL("libcuda.so.1")[name](*arguments) == 0


@contextmanager
def foreign_capture(device, stream):
    """Yields a function that launches the graph on the null stream, as torch's replay would."""
    call = functools.partial(call_on, device)
    graph, executable = ctypes.c_void_p(), ctypes.c_void_p()
    call("cuStreamBeginCapture_v2", ctypes.c_void_p(stream), 0)
    try:
        yield lambda: call("cuGraphLaunch", executable, None)
    finally:  # An open capture would fail every later test.
        call("cuStreamEndCapture", ctypes.c_void_p(stream), ctypes.byref(graph))
    call("cuGraphInstantiateWithFlags", ctypes.byref(executable), graph, ctypes.c_uint64(0))


@pytest.fixture
def run(device):
    """Runs a graph that needs an arena, and returns how many blocks were newly allocated."""
    with ops.capture() as graph:
        x = graph.input("x", (64, 96), device=device)
        graph.output(ops.softmax(ops.softmax(ops.softmax(x, 0), 1), 0), "y")
    x, y = ops.zeros((64, 96), device=device), ops.zeros((64, 96), device=device)
    graph.run_into({"y": y}, x)
    ops.synchronize()

    def run(stream, count="misses"):
        before = ops.allocator_info()
        graph.run_into({"y": y}, x, stream=stream)
        return sum(ops.allocator_info()[key] - before[key] for key in count.split())

    return run


def test_two_streams_in_turn_reuse_their_memory(run, stream):
    allocated = [run(each) for each in [stream, None] * 4]
    assert allocated[2:] == [0] * 6


def test_each_foreign_graph_has_temporaries_of_its_own(run, device, stream):
    if ops.Device(device).type != "cuda":
        pytest.skip("other vendors may reject an allocation during a capture")
    for _ in range(2):
        with foreign_capture(device, stream):
            taken = [run(stream, "hits misses") for _ in range(2)]
        assert taken[0] > 0
        assert taken[1] == 0


@pytest.mark.parametrize("recorded", [False, True])
def test_a_bad_index_in_a_foreign_graph_is_reported_on_any_stream(recorded, device, stream):
    index, table = ops.full((1,), 99, device=device), ops.zeros((3, 2), device=device)
    out = ops.zeros((1, 2), device=device)
    with ops.capture() as graph:
        ops.embedding(index, table, out=out)
    ops.synchronize()
    with foreign_capture(device, stream) as launch:
        if recorded:
            graph.replay(stream=stream)
        else:
            ops.embedding(index, table, out=out, stream=stream)
    launch()
    with pytest.raises(IndexError):
        ops.synchronize()
    ops.synchronize()
