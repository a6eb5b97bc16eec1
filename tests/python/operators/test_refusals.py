"""A bad argument is refused by name before anything is written, eagerly and in a capture."""

import contextlib
import re

import numpy as np
import pytest

from infini import _core, ops

from .cases import BY_NAME, CASES, REFUSALS
from .cases.attention import FLASH
from .cases.elementwise import NEVER_REFUSE
from .driver import Call

ONE_CASE_EACH = list({case.operator: case for case in reversed(CASES)}.values())


def outputs_of(case):
    return {
        name: each for name, each in case.expect(case.draw()).items() if name not in case.arguments
    }


def assert_refused(call, message, recorded=False, error=ValueError):
    pattern = f"^{call.operator}: .*{message}"
    with (
        pytest.raises(error, match=pattern),
        ops.capture() if recorded else contextlib.nullcontext(),
    ):
        call.invoke()
    call.assert_untouched()


def test_every_operator_has_a_refusal():
    assert {BY_NAME[name].operator for name, _, _ in REFUSALS} == set(
        _core.operators
    ) - NEVER_REFUSE


@pytest.mark.parametrize("recorded", [False, True], ids=["eager", "recorded"])
@pytest.mark.parametrize(
    ("name", "changes", "message"),
    REFUSALS,
    ids=[f"{name}-{'-'.join(changes)}" for name, changes, _ in REFUSALS],
)
def test_a_bad_argument(name, changes, message, recorded, device):
    valid = BY_NAME[name]
    call = Call(valid.operator, valid.but(**changes).draw(), device)
    call.give_outputs(outputs_of(valid))
    assert_refused(call, message, recorded)


@pytest.mark.parametrize("dim", [2, -3, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize(
    "name",
    [
        *("cat-rows", "softmax", "argmax-last", "index_select", "sum-last", "cumsum", "topk"),
        *("scatter", "index_copy", "sort"),
    ],
)
def test_an_axis_out_of_range(name, dim, device):
    valid = BY_NAME[name]
    call = Call(valid.operator, valid.but(dim=dim).draw(), device)
    call.give_outputs(outputs_of(valid))
    assert_refused(call, f"dim {dim} ", error=IndexError)


@pytest.mark.parametrize("case", [case for case in ONE_CASE_EACH if outputs_of(case)], ids=str)
def test_an_output_of_the_wrong_shape_or_dtype(case, device):
    for name, result in outputs_of(case).items():
        longer = np.zeros((*np.shape(result.values)[:-1], 41), result.dtype)
        others = {key: each.junk() for key, each in outputs_of(case).items()}
        if case.operator != "copy":
            message = f"{name} .*{re.escape(str(list(longer.shape)))}"
            assert_refused(
                Call(case.operator, case.draw() | others | {name: longer}, device), message
            )
        dtype = "int8" if result.dtype is np.bool_ else "bool"
        other = np.zeros(np.shape(result.values), dtype)
        message = f"{name} .*{dtype}"
        assert_refused(Call(case.operator, case.draw() | others | {name: other}, device), message)


@pytest.mark.parametrize(
    "case", [*ONE_CASE_EACH, BY_NAME[f"{FLASH}-append"], BY_NAME["embedding-max-norm-2.0"]], ids=str
)
def test_a_constant_is_never_written(case, device):
    expected = case.expect(case.draw())
    for name, result in expected.items():
        call = Call(case.operator, case.draw(), device)
        call.give_outputs(expected)
        call.tensors[name] = ops.constant(ops.tensor(result.junk(), device=device))
        assert_refused(call, f"{name} .*constant")


def test_a_read_only_array_is_an_input_but_no_output():
    array = np.full(3, -1, np.float32)
    array.flags.writeable = False
    assert ops.relu(array).tolist() == [0, 0, 0]
    with pytest.raises(ValueError, match=r"^relu: out .*read-only"):
        ops.relu(array, array)
    assert array.tolist() == [-1, -1, -1]


def test_a_rank_above_the_limit():
    with pytest.raises(ops.NotSupportedError, match=r"^relu: input .*rank 17"):
        ops.relu(np.zeros([1] * 17, np.float32))


def test_a_result_whose_size_overflows(device):
    column = ops.zeros((1,), device=device).broadcast_to(2**40, 1)
    with pytest.raises(ValueError, match=r"^add: .*overflow"):
        ops.add(column, column.T)
