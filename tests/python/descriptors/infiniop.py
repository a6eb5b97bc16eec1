"""libinfiniop.so through ctypes. The numbers are the published ones, not read from our headers."""

import contextlib
import ctypes
import enum
from ctypes import byref, c_int, c_size_t, c_ssize_t, c_void_p
from pathlib import Path

import numpy as np

from arrays import bfloat16
from infini import _core, ops

PREFIX = Path(_core.__file__).parent
# Symbols are also looked up in the two libraries that this one needs.
lib = ctypes.CDLL(PREFIX / "lib/libinfiniop.so")

CPU = 0
DEVICES = {"cpu": CPU, "cuda": 1, "metax": 4, "musa": 5, "iluvatar": 6}
DTYPES = {
    np.bool_: 2,
    np.int8: 3,
    np.int16: 4,
    np.int32: 5,
    np.int64: 6,
    np.uint8: 7,
    np.uint16: 8,
    np.uint32: 9,
    np.uint64: 10,
    np.float16: 12,
    np.float32: 13,
    np.float64: 14,
    bfloat16: 19,
}


class Status(enum.IntEnum):
    SUCCESS = 0
    BAD_PARAM = 3
    NULL_POINTER = 4
    DEVICE_TYPE_NOT_SUPPORTED = 5
    DEVICE_NOT_FOUND = 6
    BAD_TENSOR_DTYPE = 10
    BAD_TENSOR_SHAPE = 11
    BAD_TENSOR_STRIDES = 12
    INSUFFICIENT_WORKSPACE = 13


def ok(status):
    assert status == 0, f"status {status}"


def number_of(device):
    return DEVICES[ops.Device(device).type]


def current_device():
    kind, index = c_int(-1), c_int(-1)
    ok(lib.infinirtGetDevice(byref(kind), byref(index)))
    return kind.value, index.value


@contextlib.contextmanager
def new_handle(kind, index=0):
    """The thread goes back to the CPU at once, since the handle must remember its device."""
    handle = c_void_p()
    ok(lib.infinirtSetDevice(kind, index))
    ok(lib.infiniopCreateHandle(byref(handle)))
    ok(lib.infinirtSetDevice(CPU, 0))
    yield handle
    ok(lib.infiniopDestroyHandle(handle))


@contextlib.contextmanager
def new_layout(shape, strides=None, dtype=np.float32):
    desc = c_void_p()
    extents = (c_size_t * len(shape))(*shape)
    steps = None if strides is None else (c_ssize_t * len(shape))(*strides)
    rank = c_size_t(len(shape))
    ok(
        lib.infiniopCreateTensorDescriptor(
            byref(desc), rank, extents, steps, DTYPES.get(dtype, dtype)
        )
    )
    extents[:] = [99] * len(shape)  # It must have made a copy.
    yield desc
    ok(lib.infiniopDestroyTensorDescriptor(desc))


def layout_of(tensor):
    dtype = np.dtype(str(tensor.dtype).split(".")[-1]).type
    return tensor.shape, tensor.stride(), dtype


class Descriptor:
    """Made from the result's layout and the inputs'. It outlives them, and its handle too."""

    def __init__(self, name, device, *layouts, index=0):
        self.name, self.device, self.desc = name, device, c_void_p()
        with contextlib.ExitStack() as stack:
            handle = stack.enter_context(new_handle(number_of(device), index))
            tensors = [stack.enter_context(new_layout(*layout)) for layout in layouts]
            create = lib[f"infiniopCreate{name}Descriptor"]
            self.status = Status(create(handle, byref(self.desc), *tensors))

    def __enter__(self):
        assert self.status == Status.SUCCESS
        size = c_size_t(99)
        ok(lib[f"infiniopGet{self.name}WorkspaceSize"](self.desc, byref(size)))
        self.workspace_size = size.value
        # At an odd address, since the interface asks for no alignment.
        self._workspace = ops.empty(size.value + 1, ops.uint8, device=self.device)[1:]
        return self

    def __exit__(self, *exception):
        ok(lib[f"infiniopDestroy{self.name}Descriptor"](self.desc))

    def run(self, *tensors, stream=None, name=None):
        """Takes tensors or addresses, the result first."""
        data = [c_void_p(t.data_ptr() if isinstance(t, ops.Tensor) else t) for t in tensors]
        workspace = c_void_p(self._workspace.data_ptr() if self.workspace_size else None)
        function = lib[f"infiniop{name or self.name}"]
        return Status(function(self.desc, workspace, c_size_t(self.workspace_size), *data, stream))


def describe(name, device, *tensors):
    return Descriptor(name, device, *map(layout_of, tensors))


def call(name, device, *tensors, stream=None):
    with describe(name, device, *tensors) as descriptor:
        assert descriptor.workspace_size == 0 or device != "cpu"
        ok(descriptor.run(*tensors, stream=stream))
        if stream is None:
            ops.synchronize()


class StreamCapture:
    """A stream that is capturing, through <infini/ops.h>."""

    def __init__(self, device):
        self._kind = number_of(device) + 1
        self.stream, self._handle, self._exec = c_void_p(), c_void_p(), c_void_p()

    def __enter__(self):
        ok(lib.infiniOpsCreateStream(self._kind, 0, byref(self.stream)))
        ok(lib.infiniOpsCreateHandle(byref(self._handle)))
        ok(lib.infiniOpsSetHandleStream(self._handle, self.stream))
        ok(lib.infiniOpsBeginCapture(self._handle))
        return self

    def __exit__(self, *exception):
        ok(lib.infiniOpsDestroyGraphExec(self._exec))
        ok(lib.infiniOpsDestroyHandle(self._handle))
        ok(lib.infiniOpsDestroyStream(self._kind, self.stream))

    def end(self):
        """Whether the capture gave a graph."""
        graph = c_void_p()
        if lib.infiniOpsEndCapture(self._handle, byref(graph)) != 0:
            return False
        ok(lib.infiniOpsInstantiateGraph(graph, None, byref(self._exec)))
        ok(lib.infiniOpsDestroyGraph(graph))
        return True

    def replay(self):
        ops.synchronize()
        ok(lib.infiniOpsLaunchGraph(self._handle, self._exec))
        ok(lib.infiniOpsSynchronize(self._handle))
