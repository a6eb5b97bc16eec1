"""DLPack on a GPU, with our own tensors at the other end."""

import ctypes
import subprocess
import sys

import numpy as np
import pytest

from arrays import VIEWS, Guarded, assert_same_bits
from infini import ops

CPU, CUDA, OTHER, MANAGED = 1, 2, 12, 13
NULL_STREAM = 1
VALUES = np.arange(6, dtype=np.float32).reshape(2, 3)


class Producer:
    """Offers a tensor through DLPack alone, and notes each stream that it is asked for."""

    def __init__(self, tensor):
        self.tensor = tensor
        self.streams = []

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, *, stream=None, **options):
        self.streams.append(stream)
        return self.tensor.__dlpack__(stream=stream, **options)


class UnversionedProducer(Producer):
    def __dlpack__(self, *, stream=None):
        return super().__dlpack__(stream=stream)


@pytest.mark.parametrize("kind", [Producer, UnversionedProducer])
@pytest.mark.parametrize("view", VIEWS)
def test_an_import_shares_memory_and_names_the_null_stream(view, kind, device):
    guarded = Guarded(VALUES, device, view)
    producer = kind(guarded.tensor)
    imported = ops.from_dlpack(producer)
    assert producer.streams == [NULL_STREAM]
    assert imported.device == ops.Device(device)
    ops.add(imported, imported, imported)
    assert_same_bits(guarded.read(), 2 * VALUES)


def test_the_index_of_the_device_is_kept(device, other_device):
    tensor = ops.tensor(VALUES, device=other_device)
    kind = OTHER if ops.Device(device).type == "musa" else CUDA
    assert tensor.__dlpack_device__() == (kind, ops.Device(other_device).index)
    assert ops.from_dlpack(Producer(tensor)).device == ops.Device(other_device)


def test_a_call_asks_for_its_own_stream_and_sees_unfinished_work(device, stream):
    out = ops.zeros((4, 3), device=device)
    ops.synchronize()
    producer = Producer(ops.tensor(VALUES, device=device) * 2)
    ops.cat([producer, producer], out=out, stream=stream)
    ops.add(producer, producer, out[2:], stream=stream)
    ops.synchronize(stream)
    assert producer.streams == [stream] * 4
    assert_same_bits(out.numpy(), np.concatenate([2 * VALUES, 4 * VALUES]))


@pytest.mark.parametrize("copy", [None, True])
def test_an_export_orders_the_stream_that_it_is_given(copy, device, stream):
    tensor, out = ops.tensor(VALUES, device=device), ops.zeros((2, 3), device=device)
    ops.synchronize()
    ops.add(tensor, tensor, tensor)
    imported = ops.from_dlpack(tensor.__dlpack__(stream=stream, copy=copy))
    assert (imported.data_ptr() == tensor.data_ptr()) == (not copy)
    ops.copy(imported, out=out, stream=stream)
    ops.synchronize(stream)
    assert_same_bits(out.numpy(), 2 * VALUES)


@pytest.mark.parametrize("number", [None, -1, NULL_STREAM])
def test_a_capsule_keeps_its_memory(number, device):
    capsule = ops.tensor(VALUES, device=device).__dlpack__(stream=number)
    ops.full((2, 3), -1.0, device=device)
    assert_same_bits(ops.from_dlpack(capsule).numpy(), VALUES)


def test_an_import_during_a_capture_outlives_its_producer(device):
    producer = Producer(ops.tensor(VALUES, device=device))
    with ops.capture() as graph:
        result = graph.output(ops.mul(producer, 2.0))
    assert producer.streams == [NULL_STREAM]
    del producer
    ops.full((2, 3), -1.0, device=device)
    graph.replay()
    assert_same_bits(result.numpy(), 2 * VALUES)


def test_an_import_during_a_capture_sees_unfinished_work(device, stream):
    producer = Producer(ops.tensor(VALUES, device=device) * 2)
    with ops.capture() as graph:
        result = graph.output(ops.mul(producer, 2.0))
    graph.replay(stream=stream)
    ops.synchronize(stream)
    assert_same_bits(result.numpy(), 4 * VALUES)


def test_a_constant_is_exported_as_a_copy(device):
    fixed = ops.constant(ops.tensor(VALUES, device=device))
    imported = ops.from_dlpack(Producer(fixed))
    assert imported.device == ops.Device(device)
    ops.add(imported, imported, imported)
    assert_same_bits(imported.numpy(), 2 * VALUES)
    assert_same_bits(fixed.numpy(), VALUES)


def words_of(capsule, name):
    """The 32-bit words of the structure in a capsule."""
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.cast(get_pointer(capsule, name), ctypes.POINTER(ctypes.c_int32))


@pytest.mark.parametrize("copy", [None, True])
@pytest.mark.parametrize("view", VIEWS)
def test_numpy_can_ask_for_a_copy_on_the_host(view, copy, device):
    tensor = Guarded(VALUES, device, view).tensor
    ops.add(tensor, tensor, tensor)
    array = np.from_dlpack(tensor, device="cpu", copy=copy)
    assert_same_bits(array, 2 * VALUES)
    array[...] = 0
    assert_same_bits(tensor.numpy(), 2 * VALUES)


def test_an_export_to_the_host_says_that_it_is_a_copy(device):
    capsule = ops.zeros(3, device=device).__dlpack__(dl_device=(CPU, 0), max_version=(1, 0))
    words = words_of(capsule, b"dltensor_versioned")
    flags, device_type = words[6], words[10]
    assert (flags, device_type) == (2, CPU)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"dl_device": (CPU, 0), "copy": False}, BufferError, "only reach the host as a copy"),
        ({"dl_device": (CPU, 0), "stream": NULL_STREAM}, ValueError, "stream must be None"),
        ({"dl_device": (CUDA, 99)}, BufferError, "on another device"),
    ],
)
def test_other_moves_are_refused(options, error, message, device):
    with pytest.raises(error, match=message):
        ops.zeros(3, device=device).__dlpack__(**options)


class ManagedProducer(Producer):
    """Calls its memory managed, as CuPy does with its managed allocator."""

    def __dlpack_device__(self):
        return MANAGED, self.tensor.device.index

    def __dlpack__(self, *, stream=None):
        capsule = super().__dlpack__(stream=stream)
        words_of(capsule, b"dltensor")[2] = MANAGED
        return capsule


def test_managed_memory_is_imported_onto_its_gpu(device):
    if ops.Device(device).type != "cuda":
        pytest.skip("only CUDA has managed memory")
    producer = ManagedProducer(ops.tensor(VALUES, device=device))
    imported = ops.from_dlpack(producer)
    assert (imported.device, producer.streams) == (ops.Device(device), [NULL_STREAM])
    ops.add(imported, imported, imported)
    assert_same_bits(producer.tensor.numpy(), 2 * VALUES)


# The binding remembers torch once it has seen it, so a mock of it needs a process of its own.
FOREIGN_CAPTURE = """
import ctypes, sys, types
from infini import _core, ops

x = ops.tensor([1.0], device="cuda")
if ops.device_name("cuda").startswith("Emulated"):
    library = ctypes.CDLL(_core.__file__)
    names = ["_Z24emuStreamCreateWithFlagsPP9EmuStreamj",
             "_Z21emuStreamBeginCaptureP9EmuStream20emuStreamCaptureMode",
             "_Z19emuStreamEndCaptureP9EmuStreamPP8EmuGraph",
             "_Z28emuGraphInstantiateWithFlagsPP12EmuGraphExecP8EmuGraphj",
             "_Z14emuGraphLaunchP12EmuGraphExecP9EmuStream"]
else:
    library = ctypes.CDLL("libcuda.so.1")
    names = ["cuStreamCreate", "cuStreamBeginCapture_v2", "cuStreamEndCapture",
             "cuGraphInstantiateWithFlags", "cuGraphLaunch"]
create, begin, end, instantiate, launch = (library[name] for name in names)
stream, graph, executable = (ctypes.c_void_p() for _ in range(3))
assert create(ctypes.byref(stream), 1) == 0

current = 0
sys.modules["torch"] = types.SimpleNamespace(
    cuda=types.SimpleNamespace(is_initialized=lambda: True),
    _C=types.SimpleNamespace(_cuda_getCurrentRawStream=lambda index: current),
)
if sys.argv[1] == "producer":
    assert begin(stream, 0) == 0
    current = stream.value
    ops.add(x, x, x)
    capsule = x.__dlpack__()
else:
    ops.add(x, x, x)
    assert begin(stream, 0) == 0
    capsule = x.__dlpack__(stream=stream.value)
ops.mul(imported := ops.from_dlpack(capsule), 3.0, imported, stream=stream.value)
assert end(stream, ctypes.byref(graph)) == 0
assert instantiate(ctypes.byref(executable), graph, ctypes.c_uint64(0)) == 0
assert launch(executable, stream) == 0
current = stream.value
print(x.item())
"""


@pytest.mark.parametrize("captured", ["producer", "consumer"])
def test_an_export_leaves_a_foreign_capture_valid(captured, device):
    if device != "cuda:0":
        pytest.skip("only NVIDIA's calls for a capture are known here")
    command = [sys.executable, "-c", FOREIGN_CAPTURE, captured]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout == "6.0\n", done.stderr
