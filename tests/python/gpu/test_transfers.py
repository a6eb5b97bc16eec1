"""Moving tensors to, from and between GPUs, and reading them."""

import numpy as np
import pytest

from arrays import ALL_DTYPES, VIEWS, Guarded, assert_same_bits, constant, name_of
from infini import ops

VALUES = np.arange(15, dtype=np.float32).reshape(3, 5)


@pytest.fixture(params=["up", "down", "across"])
def route(request, device):
    """A source and a target."""
    if request.param == "across":
        return device, request.getfixturevalue("other_device")
    return ("cpu", device) if request.param == "up" else (device, "cpu")


@pytest.mark.parametrize("dtype", ALL_DTYPES, ids=name_of)
def test_every_dtype_arrives(dtype, route, device):
    source, target = route
    moved = ops.tensor(VALUES.astype(dtype), device=source).to(target)
    assert moved.device == ops.Device(target)
    assert_same_bits(moved.numpy(), VALUES.astype(dtype))


@pytest.mark.parametrize("view", VIEWS)
def test_every_layout_arrives(view, route, device):
    source, target = route
    guarded = Guarded(VALUES, source, view)
    assert_same_bits(guarded.tensor.to(target).numpy(), VALUES)
    guarded.assert_untouched()
    assert_same_bits(constant(VALUES, source, view).to(target).numpy(), VALUES)


def test_broadcast_empty_and_rank_0_tensors_arrive(route, device):
    source, target = route
    tensor = ops.tensor(VALUES, device=source)
    assert tensor[1].broadcast_to((2, 5)).to(target).tolist() == [[5, 6, 7, 8, 9]] * 2
    assert tensor[:0].to(target).numpy().shape == (0, 5)
    assert tensor[2, 3].to(target).tolist() == 13


def test_a_move_comes_after_earlier_writes_and_before_later_ones(route, device):
    source, target = route
    tensor = ops.tensor(VALUES, device=source)
    ops.add(tensor, tensor, tensor)
    moved = tensor.to(target)
    ops.fill(tensor, -1.0, tensor)
    assert tensor.tolist() == [[-1] * 5] * 3
    assert_same_bits(moved.numpy(), 2 * VALUES)


@pytest.mark.parametrize("route", ["up", "down"], indirect=True)
def test_copy_comes_after_earlier_work_on_both_devices(route, device):
    source, target = route
    out = ops.full((3, 5), -1.0, device=target)
    ops.copy(ops.tensor(VALUES, device=source) * 2, out=out)
    assert_same_bits(out.numpy(), 2 * VALUES)
    ops.synchronize()
    assert_same_bits(out.numpy(), 2 * VALUES)


def test_a_copy_between_two_gpus_is_refused_since_nothing_could_order_it(device, other_device):
    source = ops.tensor(VALUES, device=device)
    with pytest.raises(ops.NotSupportedError, match="by way of the host"):
        ops.copy(source, out=ops.zeros((3, 5), device=other_device))
    with pytest.raises(ops.NotSupportedError, match="by way of the host"), ops.capture():
        source.to(other_device)


def test_a_move_can_convert(route, device):
    source, target = route
    moved = ops.tensor(VALUES, device=source).to(target, ops.int16)
    assert moved.device == ops.Device(target)
    assert_same_bits(moved.numpy(), VALUES.astype(np.int16))


def test_a_tensor_that_is_already_there_is_returned(device):
    tensor = ops.zeros(3, device=device)
    assert tensor.to(device) is tensor


@pytest.mark.parametrize("view", ["dense", "transposed", "stepped"])
@pytest.mark.parametrize("route", ["up", "down"], indirect=True)
def test_a_capture_records_a_move(view, route, device):
    source, target = route
    guarded = Guarded(VALUES, source, view)
    with ops.capture() as graph:
        moved = graph.output(guarded.tensor.to(target))
    for values in (VALUES + 1, VALUES + 2):
        guarded.write(values)
        graph.replay()
        assert_same_bits(moved.numpy(), values)


def test_a_graph_reads_and_writes_the_host_at_each_replay(device):
    host = VALUES.copy()
    with ops.capture() as graph:
        result = graph.output((ops.from_dlpack(host).to(device) * 2).to("cpu"))
    assert graph.operators == ("copy", "mul", "copy")
    for offset in (1, 2):
        host[...] = VALUES + offset
        graph.replay()
        host[...] = -1
        assert_same_bits(result.numpy(), 2 * (VALUES + offset))


def test_each_replay_starts_from_the_data_given_in_the_capture(device):
    with ops.capture() as graph:
        counts = graph.output(ops.tensor([1, 2], device=device))
        ops.add(counts, counts, counts)
    for _ in range(2):
        graph.replay()
        assert counts.tolist() == [2, 4]


@pytest.mark.parametrize(
    "call",
    [
        lambda here, there: ops.add(here, there, here),
        lambda here, there: ops.add(here, here, there),
        lambda here, there: ops.linear(here, there),
        lambda here, there: ops.cat([here, there]),
    ],
    ids=["input", "output", "weight", "list"],
)
def test_a_call_on_two_devices_is_refused(call, route, device):
    here, there = (ops.tensor(VALUES, device=each) for each in route)
    with pytest.raises(ValueError, match=r"is on \w+:\d+, but .* is on \w+:\d+"):
        call(here, there)
    assert_same_bits(here.numpy(), VALUES)
    assert_same_bits(there.numpy(), VALUES)


def test_a_graph_on_two_devices_is_refused(route, device):
    here, there = (ops.tensor(VALUES, device=each) for each in route)
    with pytest.raises(ValueError, match="a graph runs on one device"), ops.capture():
        ops.add(here, here, here)
        ops.add(there, there, there)
    assert_same_bits((here + here).numpy(), 2 * VALUES)


def test_rebinding_to_another_device_is_refused(route, device):
    here, there = (ops.tensor(VALUES, device=each) for each in route)
    with ops.capture() as graph:
        ops.add(here, here, here)
    with pytest.raises(ValueError, match="rebind: the replacement is"):
        graph.rebind(here, there)
    graph.replay()
    assert_same_bits(here.numpy(), 2 * VALUES)


def test_numpy_gives_a_copy(device):
    tensor = ops.tensor(VALUES, device=device)
    tensor.numpy()[...] = -1
    assert_same_bits(np.asarray(tensor), VALUES)


def test_numpy_cannot_be_promised_the_same_memory(device):
    with pytest.raises(ValueError, match="copy"):
        np.asarray(ops.zeros(3, device=device), copy=False)


@pytest.mark.parametrize(
    ("read", "expected"),
    [
        (ops.Tensor.item, 6.5),
        (ops.Tensor.tolist, 6.5),
        (float, 6.5),
        (int, 6),
        (lambda tensor: bool(tensor - 6.5), False),
    ],
    ids=["item", "tolist", "float", "int", "bool"],
)
def test_reading_a_number_waits_for_it(read, expected, device):
    assert read(ops.full((), 3.25, device=device) * 2) == expected


def test_repr_shows_values_and_the_device(device):
    tensor = ops.arange(3, device=device)
    assert repr(tensor) == f"Tensor([0, 1, 2], dtype=int64, device='{device}')"
    with ops.capture():
        text = repr(tensor + tensor)
    assert text == f"Tensor(<not computed yet>, shape=(3,), dtype=int64, device='{device}')"
