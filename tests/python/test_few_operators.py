"""The operators of Cambricon and Ascend, and what those refuse."""

import numpy as np
import pytest

from arrays import NARROW_FLOATS
from infini import _core, ops
from operators.cases import BY_NAME, CASES
from operators.driver import LAYOUTS, check, prepare, verify

MOVES = ("copy", "fill")
THEIRS = ("add", "mul", "matmul", "rms_norm", "softmax", *MOVES)
FORWARD_LAYOUTS = [name for name in LAYOUTS if "reversed" not in name and name != "mixed"]
# Cases that they take in float32 alone, and what they say of float16.
NARROW_REFUSALS = {
    "add-fraction": "other is 0.1, but .* must be exact in float16",
    "mul-fraction": "must be exact in float16",
    "matmul-mixed": "other has dtype float16, but .* all must have float32",
    "rms_norm-mixed": "weight has dtype float16",
    "softmax-widened": "input has dtype float16",
}


def dtypes_of(case):
    taken = [np.float32] if case.name in NARROW_REFUSALS else NARROW_FLOATS
    return [dtype for dtype in case.dtypes if case.operator in MOVES or dtype in taken]


each_case = pytest.mark.parametrize(
    "case",
    [c for c in CASES if c.operator in THEIRS and dtypes_of(c) and c.name != "add-rank16"],
    ids=str,
)


@pytest.fixture
def device(device):
    if ops.Device(device).type not in ("mlu", "npu"):
        pytest.skip("needs --device=mlu or --device=npu")
    return device


@each_case
def test_every_dtype_and_layout(case, device):
    for dtype in dtypes_of(case):
        check(case, device, dtype)
    for layout in FORWARD_LAYOUTS:
        check(case, device, dtypes_of(case)[0], layout)


@each_case
def test_a_replay_takes_new_inputs(case, device):
    dtype = dtypes_of(case)[0]
    recorded, _ = prepare(case, device, dtype, "transposed")
    with ops.capture() as graph:
        recorded.invoke()
    recorded.assert_untouched()
    other, expected = prepare(case, device, dtype, seed=1)
    recorded.overwrite(other.held)
    graph.replay()
    verify(recorded.read(expected), expected, case)


def test_results_may_be_their_inputs(device):
    x, y = ops.tensor([[3.0, 4.0]], device=device), ops.full(2, 0.5, device=device)
    ops.add(y, x, 2, x)
    ops.matmul(x, ops.tensor([[1.0, 0.0], [1.0, -1.0]], device=device), out=x)
    assert x.tolist() == [[15, -8.5]]


def test_one_recording_serves_any_batch(device):
    with ops.capture() as graph:
        x = graph.input("x", ("batch", 2), ops.float32, device=device)
        graph.output(x * 3 + 1, "y")
    for rows in (1, 3, 5):
        values = np.arange(2.0 * rows, dtype=np.float32).reshape(rows, 2)
        result = graph.run(x=ops.tensor(values, device=device))["y"]
        np.testing.assert_array_equal(result.numpy(), values * 3 + 1)


def test_other_operators_are_refused_by_name(device):
    for operator in _core.operators:
        made = getattr(ops, "".join(word.capitalize() for word in operator.split("_")))
        assert made.active_implementation_indices(device) == [0] * (operator in THEIRS)
    for case in {case.operator: case for case in CASES if case.operator not in THEIRS}.values():
        call, _ = prepare(case, device)
        with pytest.raises(ops.NotSupportedError, match=f"^{case.operator}: there is no kernel"):
            call.invoke()
        call.assert_untouched()


@pytest.mark.parametrize(
    ("name", "dtype", "layout", "message"),
    [
        *((name, np.float16, "dense", message) for name, message in NARROW_REFUSALS.items()),
        ("add-rank16", np.float32, "dense", "rank 16; the limit on .* is 8"),
        ("add-equal", np.int32, "dense", "out has dtype int32"),
        ("add-equal", np.float32, "reversed", "has a negative stride"),
    ],
)
def test_what_the_libraries_cannot_do_is_refused(name, dtype, layout, message, device):
    call, _ = prepare(BY_NAME[name], device, dtype, layout)
    with pytest.raises(ops.NotSupportedError, match=message):
        call.invoke()
    call.assert_untouched()


def test_quantised_constants_are_refused_by_name(device):
    with pytest.raises(ops.NotSupportedError, match=r"no kernels for quantised .*q8_0"):
        ops.from_blocks(bytes(34), "q8_0", (1, 32), device)
