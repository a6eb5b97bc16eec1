"""What devices say of themselves, their faults, and compiled functions on them."""

import subprocess
import sys

import numpy as np
import pytest

from infini import ops


def test_each_counted_device_has_a_name_and_computes(device):
    assert ops.device_count(device) > ops.Device(device).index
    for index in range(ops.device_count(device)):
        name = f"{ops.Device(device).type}:{index}"
        assert ops.device_name(name) not in ("", ops.device_name("cpu"))
        result = ops.arange(3, device=name) * 2
        assert (result.device, result.tolist()) == (ops.Device(name), [0, 2, 4])


@pytest.mark.parametrize("use", [ops.device_name, lambda name: ops.zeros(1).to(name)])
def test_a_device_beyond_the_count_is_refused(use, device):
    count = ops.device_count(device)
    with pytest.raises(ValueError, match=rf"no device \w+:{count}; the machine has {count}"):
        use(f"{ops.Device(device).type}:{count}")


def test_freed_memory_is_used_again(device):
    size = 3 << 20
    tensor = ops.empty(size, ops.uint8, device)
    held = ops.allocator_info()
    del tensor
    idle = ops.allocator_info()
    assert idle["idle_bytes"] >= held["idle_bytes"] + size
    for _ in range(5):
        ops.empty(size, ops.uint8, device)
    assert ops.allocator_info() == idle | {"hits": idle["hits"] + 5}


def test_an_input_may_be_dropped_before_its_call_has_run(device):
    result = ops.full(100, 2.0, device=device) * 3
    reusers = [ops.tensor(np.full(100, -1, np.float32), device=device) for _ in range(3)]
    assert result.tolist() == [6] * 100
    assert [each.tolist() for each in reusers] == [[-1] * 100] * 3


@pytest.mark.parametrize(
    "wait",
    [lambda _: ops.synchronize(), ops.Tensor.numpy, ops.Tensor.tolist, repr, lambda x: x.to("cpu")],
    ids=["synchronize", "numpy", "tolist", "repr", "to"],
)
def test_a_fault_is_raised_once_and_spares_other_elements(wait, device):
    table = ops.tensor([[1.0], [2.0]], device=device)
    out = ops.full((3, 1), -1.0, device=device)
    ops.embedding(ops.tensor([1, 7, 0], device=device), table, out=out)
    with pytest.raises(IndexError, match=r"embedding: input .*7"):
        wait(out)
    wait(out)
    assert out[::2].tolist() == [[2], [1]]


def test_a_fault_is_raised_by_its_own_stream(device, stream):
    table, index = ops.zeros((2, 1), device=device), ops.tensor([7], device=device)
    out = ops.zeros((1, 1), device=device)
    ops.synchronize()
    ops.embedding(index, table, out=out, stream=stream)
    ops.synchronize()
    with pytest.raises(IndexError, match=r"embedding: input .*7"):
        ops.synchronize(stream)


def test_a_compiled_function_keeps_earlier_results(device):
    weight = np.arange(12, dtype=np.float32).reshape(3, 4) - 5
    packed = ops.constant(ops.tensor(weight, device=device))
    layer = ops.compile(lambda x: ops.relu(ops.linear(x, packed)) + 1)
    inputs = [np.arange(8, dtype=np.float32).reshape(2, 4) - shift for shift in range(4)]
    results = [layer(ops.tensor(each, device=device)) for each in inputs]
    for each, result in zip(inputs, results, strict=True):
        assert result.device == ops.Device(device)
        assert result.tolist() == (np.maximum(each @ weight.T, 0) + 1).tolist()
    assert layer.cache_info()[:2] == (3, 1)


def test_a_compiled_function_records_once_for_each_device(device, other_device):
    square = ops.compile(lambda x: x * x)
    for value, name in enumerate(["cpu", device, other_device] * 2):
        result = square(ops.tensor([value], device=name))
        assert (result.device, result.tolist()) == (ops.Device(name), [value**2])
    assert square.cache_info()[:2] == (3, 3)


def test_a_compiled_function_may_take_and_return_host_tensors(device):
    square = ops.compile(lambda x: (x.to(device) * x.to(device)).to("cpu"))
    results = [square(np.array([value, 1])) for value in (2, 3)]
    assert [result.tolist() for result in results] == [[4, 1], [9, 1]]


ONLY_THE_SECOND = """
import ctypes
import numpy as np
from infini import _core, ops

with ops.capture() as graph:
    rows = graph.input("rows", ("batch", 2), ops.float32, device="cuda:1")
    graph.output(rows * 2, "y")
with ops.Batcher(graph) as batcher:
    assert batcher.submit(np.ones((1, 2), np.float32)).result()["y"].tolist() == [[2, 2]]
assert ops.compile(lambda x: x + 1)(ops.arange(2, device="cuda:1")).tolist() == [1, 2]
del graph, batcher
ops.synchronize()

emulated = ops.device_name("cuda:1").startswith("Emulated")
for index in range(2):
    if emulated:
        print(ctypes.CDLL(_core.__file__).emuIsContextActive(index))
    else:
        flags, active = ctypes.c_uint(), ctypes.c_int()
        driver = ctypes.CDLL("libcuda.so.1")
        driver.cuDevicePrimaryCtxGetState(index, ctypes.byref(flags), ctypes.byref(active))
        print(active.value)
"""


def test_using_only_the_second_gpu_makes_no_context_on_the_first(device, other_device):
    if other_device != "cuda:1":
        pytest.skip("only NVIDIA's contexts are known here")
    command = [sys.executable, "-c", ONLY_THE_SECOND]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["0", "1"], done.stderr
