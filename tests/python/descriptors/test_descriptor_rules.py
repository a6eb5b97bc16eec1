"""What all descriptors share: devices, statuses, overlap, threads and capture."""

from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int, c_size_t, c_void_p

import numpy as np
import pytest
from infiniop import (
    CPU,
    Descriptor,
    Status,
    StreamCapture,
    call,
    current_device,
    describe,
    lib,
    new_handle,
    new_layout,
    number_of,
    ok,
)

from infini import ops

MATRIX = ((2, 3),)
CAMBRICON, KUNLUN, TYPE_COUNT = 2, 7, 11


def on_new_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def device_count(kind):
    count = c_int(-1)
    ok(lib.infinirtGetDeviceCount(kind, byref(count)))
    return count.value


def test_each_thread_starts_on_cpu_0_and_keeps_its_own_choice(device):
    chosen = (number_of(device), 7 if device == "cpu" else ops.device_count(device) - 1)

    def choose():
        first = current_device()
        ok(lib.infinirtInit())
        ok(lib.infinirtSetDevice(*chosen))
        return first, current_device(), on_new_thread(current_device)

    assert on_new_thread(choose) == ((CPU, 0), chosen, (CPU, 0))


def test_counts_devices(device):
    assert [device_count(kind) for kind in (CPU, CAMBRICON, KUNLUN)] == [1, 0, 0]
    assert device_count(number_of(device)) == ops.device_count(device)
    assert lib.infinirtGetDeviceCount(number_of(device), None) == Status.NULL_POINTER
    status = lib.infinirtGetDeviceCount(TYPE_COUNT, byref(c_int()))
    assert status == Status.DEVICE_TYPE_NOT_SUPPORTED


def test_a_refused_device_changes_nothing(device):
    for kind in (CAMBRICON, KUNLUN, TYPE_COUNT, -1):
        assert lib.infinirtSetDevice(kind, 0) == Status.DEVICE_TYPE_NOT_SUPPORTED
    if device != "cpu":
        kind = number_of(device)
        assert lib.infinirtSetDevice(kind, device_count(kind)) == Status.DEVICE_NOT_FOUND
    assert current_device() == (CPU, 0)


def test_get_device_needs_one_pointer():
    kind, index = c_int(-1), c_int(-1)
    ok(lib.infinirtGetDevice(byref(kind), None))
    ok(lib.infinirtGetDevice(None, byref(index)))
    assert (kind.value, index.value) == (CPU, 0)
    assert lib.infinirtGetDevice(None, None) == Status.NULL_POINTER


def test_a_descriptor_runs_on_the_device_of_its_handle(device):
    chosen = 7 if device == "cpu" else ops.device_count(device) - 1
    x = ops.full((2, 3), 4.0, device=device if device == "cpu" else f"{device}:{chosen}")
    kind, index = c_int(-1), c_int(-1)
    with Descriptor("Mul", device, MATRIX, MATRIX, MATRIX, index=chosen) as mul:
        ok(lib.infiniopGetDescriptorDeviceType(mul.desc, byref(kind)))
        ok(lib.infiniopGetDescriptorDeviceId(mul.desc, byref(index)))
        ok(mul.run(x, x, x))
    assert (kind.value, index.value) == (number_of(device), chosen)
    assert x.tolist() == [[16] * 3] * 2


@pytest.mark.parametrize(
    ("c", "a", "b", "status"),
    [
        # Each of these four also has the faults of those after it.
        (((2, 3), (0, 1), np.int8), ((3, 2),), ((2, 3), None, np.float16), "DTYPE"),
        (((2, 3), (0, 1)), ((3, 2),), ((2, 3), None, np.float16), "SHAPE"),
        (((2, 3), (0, 1)), MATRIX, ((2, 3), None, np.float16), "STRIDES"),
        (MATRIX, MATRIX, ((2, 3), None, np.float16), "DTYPE"),
        (MATRIX, MATRIX, ((1, 3),), "SHAPE"),
        (MATRIX, MATRIX, ((3,),), "SHAPE"),
        (((1, 3), (3, 0)), ((1, 3),), ((1, 3),), "STRIDES"),
        (((2, 3), (1, 1)), MATRIX, MATRIX, "STRIDES"),
        (MATRIX, ((2, 3), (2**62, 2**62)), MATRIX, "STRIDES"),
        (*[((1,) * 17,)] * 3, "SHAPE"),
        (*[((2**40, 2**40),)] * 3, "SHAPE"),
    ],
)
def test_creation_gives_the_first_fault(c, a, b, status, device):
    descriptor = Descriptor("Add", device, c, a, b)
    assert (descriptor.status, descriptor.desc.value) == (Status[f"BAD_TENSOR_{status}"], None)


def test_equal_writes_only_bool(device):
    assert Descriptor("Equal", device, MATRIX, MATRIX, MATRIX).status == Status.BAD_TENSOR_DTYPE


@pytest.mark.parametrize("stride", [0, 2**63 - 1])
def test_an_axis_of_extent_one_may_have_any_stride_and_nothing_needs_no_data(stride, device):
    x = ops.full((1, 3), 2.0, device=device)
    with Descriptor("Add", device, ((1, 3), (stride, 1)), ((1, 3),), ((1, 3),)) as add:
        ok(add.run(x, x, x))
    assert x.tolist() == [[4, 4, 4]]
    with Descriptor("Add", device, *[((3, 0),)] * 3) as add:
        ok(add.run(None, None, None))


def test_null_is_refused_except_in_destroy():
    new, none = byref(c_void_p()), c_size_t(0)
    with (
        new_handle(CPU) as handle,
        new_layout((2,)) as t,
        Descriptor("Add", "cpu", *[MATRIX] * 3) as add,
    ):
        data = c_void_p(64)
        statuses = {
            lib.infiniopCreateHandle(None),
            lib.infiniopCreateTensorDescriptor(None, none, None, None, 13),
            lib.infiniopCreateTensorDescriptor(new, c_size_t(1), None, None, 13),
            lib.infiniopCreateAddDescriptor(None, new, t, t, t),
            lib.infiniopCreateAddDescriptor(handle, None, t, t, t),
            lib.infiniopCreateAddDescriptor(handle, new, None, t, t),
            lib.infiniopCreateAddDescriptor(handle, new, t, t, None),
            lib.infiniopGetAddWorkspaceSize(None, byref(none)),
            lib.infiniopGetAddWorkspaceSize(add.desc, None),
            lib.infiniopGetDescriptorDeviceType(None, byref(c_int())),
            lib.infiniopGetDescriptorDeviceId(add.desc, None),
            lib.infiniopAdd(None, None, none, data, data, data, None),
            add.run(None, 64, 64),
            add.run(64, 64, None),
        }
    assert statuses == {Status.NULL_POINTER}
    for name in ("Handle", "TensorDescriptor", "AddDescriptor"):
        ok(lib[f"infiniopDestroy{name}"](None))


def test_a_refused_run_writes_nothing(device):
    x = ops.full((2, 3), 3.0, device=device)
    with describe("Add", device, x, x, x) as add:
        assert add.run(x, x, x, name="Mul") == Status.BAD_PARAM
        assert add.run(x, x, name="Abs") == Status.BAD_PARAM
        assert add.run(x, x, x.data_ptr() + 1) == Status.BAD_PARAM
    assert x.tolist() == [[3] * 3] * 2


def test_an_integer_division_by_zero_is_refused():
    a, b, c = (ops.tensor(np.array(values, np.int32)) for values in ([6, 7], [2, 0], [9, 9]))
    with describe("FloorDivide", "cpu", c, a, b) as divide:
        assert divide.run(c, a, b) == Status.BAD_PARAM
    assert c.tolist() == [9, 9]


@pytest.mark.parametrize("side", [5, 200])
@pytest.mark.parametrize(
    ("result", "input"),
    [
        (lambda m: m.T, lambda m: m),
        (lambda m: m[1:], lambda m: m[:-1]),
        (lambda m: m[:, 1:4:2], lambda m: m[:, 0:4:2]),
        (lambda m: m[::-1], lambda m: m),
    ],
    ids=["transposed", "shifted", "interleaved", "reversed"],
)
def test_any_overlap_gives_the_out_of_place_answer(result, input, side, device):
    expected = np.arange(side * side, dtype=np.float32).reshape(side, side)
    memory = ops.tensor(expected, device=device)
    result(expected)[...] = 2 * input(expected)
    call("Add", device, result(memory), input(memory), input(memory))
    np.testing.assert_array_equal(memory.numpy(), expected)


def test_a_bool_result_may_lie_on_its_input(device):
    a = np.arange(4096, dtype=np.float32) % 3
    x, zeros = ops.tensor(a, device=device), ops.zeros(4096, device=device)
    with Descriptor("Equal", device, (a.shape, None, np.bool_), (a.shape,), (a.shape,)) as equal:
        ok(equal.run(x.data_ptr() + 8192, x, zeros))
        np.testing.assert_array_equal(x.numpy().view(np.uint8)[8192:12288], a == 0)


def test_threads_share_a_descriptor(device):
    shape = (300, 200) if device == "cpu" else (3, 20)

    def count_up(step):
        total, steps = ops.zeros(shape, device=device), ops.full(shape, step, ops.float32, device)
        for _ in range(50):
            ok(add.run(total, total, steps))
        return np.unique(total.numpy()).tolist()

    with Descriptor("Add", device, *[(shape,)] * 3) as add, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_up, [1.0, 2.0, 3.0, 4.0])) == [[50], [100], [150], [200]]


def test_only_the_capturing_stream_is_recorded(device):
    x, y = ops.full(4, 3.0, device=device), ops.full(4, 1.0, device=device)
    with StreamCapture(device) as capture, describe("Add", device, x, x, x) as add:
        ok(add.run(x, x, y, stream=capture.stream))
        call("Mul", device, x, x, x, stream=capture.stream)
        ok(add.run(y, y, y))
        assert capture.end()
        assert (x.tolist(), y.tolist()) == ([3] * 4, [2] * 4)
        capture.replay()
        assert (x.tolist(), y.tolist()) == ([25] * 4, [2] * 4)
        ok(add.run(x, x, y, stream=capture.stream))
        ops.synchronize(capture.stream.value)
        assert x.tolist() == [27] * 4


def test_a_failed_call_invalidates_its_capture(device):
    x = ops.zeros(4, device=device)
    with StreamCapture(device) as capture, describe("Add", device, x, x, x) as add:
        ok(add.run(x, x, x, stream=capture.stream))
        assert add.run(x, x, None, stream=capture.stream) == Status.NULL_POINTER
        assert not capture.end()
