"""Every operator of the descriptor API against NumPy, called and replayed."""

import re

import numpy as np
import pytest
from descriptor_cases import CASES, TOLERANCES
from infiniop import DTYPES, PREFIX, Descriptor, Status, StreamCapture, call

from arrays import VIEWS, Guarded, assert_rounded_from, assert_same_bits, canaries, is_float
from infini import ops

SHAPE = (3, 2, 19)
each_operator = pytest.mark.parametrize("name", CASES)


@pytest.fixture
def random():
    return np.random.default_rng(6)


def check(actual, case, arrays):
    expected = case.expected(arrays)
    if is_float(actual.dtype):
        exact = expected.astype(np.float64)
        slack = TOLERANCES[actual.dtype.type] * np.abs(np.nan_to_num(exact))
        assert_rounded_from(actual, exact, slack)
    else:
        assert_same_bits(actual, expected)


def new_result(case, shape, dtype, device, view="dense"):
    return Guarded(canaries(shape, case.result_dtype or dtype), device, view)


def test_every_declared_operator_has_a_case():
    text = "".join(path.read_text() for path in (PREFIX / "include/infiniop/ops").iterdir())
    assert set(re.findall(r"^\w+_DECLARE\(\w+, (\w+)\)", text, re.MULTILINE)) == set(CASES)


@each_operator
def test_takes_exactly_its_dtypes(name, device):
    case = CASES[name]
    for dtype in (*DTYPES, 0, 1, 11, 15, 18, 20, 33, -1):
        layouts = [(SHAPE, None, dtype)] * len(case.inputs)
        descriptor = Descriptor(name, device, (SHAPE, None, case.result_dtype or dtype), *layouts)
        if dtype in case.dtypes:
            with descriptor:
                assert descriptor.desc
        else:
            assert (descriptor.status, descriptor.desc.value) == (Status.BAD_TENSOR_DTYPE, None)


@each_operator
def test_every_dtype_and_layout(name, device, random):
    case, views = CASES[name], list(VIEWS)
    # All alike first, then each tensor in another layout than its neighbours.
    choices = [["dense"] * 3, *((views * 2)[first : first + 3] for first in range(len(views)))]
    for dtype in case.dtypes:
        for result_view, *input_views in choices:
            arrays = case.draw(random, SHAPE, dtype)
            inputs = [Guarded(a, device, v) for a, v in zip(arrays, input_views, strict=False)]
            result = new_result(case, SHAPE, dtype, device, result_view)
            call(name, device, result.tensor, *(each.tensor for each in inputs))
            check(result.read(), case, arrays)
            for each in inputs:
                each.assert_untouched()


@each_operator
def test_zero_strides_broadcast(name, device, random):
    case = CASES[name]
    dtype = case.dtypes[0]
    arrays = [case.draw(random, (3, 1, 19), dtype)[0], *case.draw(random, (1, 2, 1), dtype)[1:]]
    inputs = [ops.broadcast_to(ops.tensor(array, device=device), SHAPE) for array in arrays]
    result = new_result(case, SHAPE, dtype, device)
    call(name, device, result.tensor, *inputs)
    check(result.read(), case, [np.broadcast_to(array, SHAPE) for array in arrays])


@pytest.mark.parametrize("name", [name for name in CASES if not CASES[name].result_dtype])
@pytest.mark.parametrize("view", ["dense", "padded"])
def test_in_place_on_each_input(name, view, device, random):
    case = CASES[name]
    for target in range(len(case.inputs)):
        arrays = case.draw(random, SHAPE, case.dtypes[1])
        inputs = [Guarded(array, device, view) for array in arrays]
        call(name, device, inputs[target].tensor, *(each.tensor for each in inputs))
        check(inputs[target].read(), case, arrays)


@each_operator
def test_a_recording_runs_nothing_and_replays_on_new_inputs(name, device, random):
    case = CASES[name]
    dtype = case.dtypes[1]
    inputs = [Guarded(array, device, "padded") for array in case.draw(random, SHAPE, dtype)]
    result = new_result(case, SHAPE, dtype, device)
    with StreamCapture(device) as capture:
        tensors = [each.tensor for each in inputs]
        call(name, device, result.tensor, *tensors, stream=capture.stream)
        assert capture.end()
        result.assert_untouched()
        for _ in range(2):
            arrays = case.draw(random, SHAPE, dtype)
            for each, array in zip(inputs, arrays, strict=True):
                each.write(array)
            capture.replay()
            check(result.read(), case, arrays)


@pytest.mark.parametrize("shape", [(), (1,), (3, 0), (0, 3), (2,) * 9 + (1,) * 7, (130, 1031)])
@pytest.mark.parametrize("name", ["Sub", "Equal", "Neg"])
def test_extreme_shapes(name, shape, device, random):
    case = CASES[name]
    arrays = case.draw(random, shape, np.float32)
    result = new_result(case, shape, np.float32, device)
    call(name, device, result.tensor, *(ops.tensor(array, device=device) for array in arrays))
    check(result.read(), case, arrays)
