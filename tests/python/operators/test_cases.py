"""Every case of the table: eager and replayed, in every dtype and layout."""

import inspect
import zlib

import pytest

from arrays import assert_same_bits, name_of
from infini import _core, ops

from .cases import BY_NAME, CASES
from .driver import LAYOUTS, check, prepare, verify

each_case = pytest.mark.parametrize("case", CASES, ids=str)


def dtype_for(case, layout):
    """Rotates through the dtypes: every dtype in every layout would be too many runs."""
    turn = zlib.crc32(case.name.encode()) + LAYOUTS.index(layout)
    return case.dtypes[turn % len(case.dtypes)]


def test_case_names_are_unique():
    assert len(BY_NAME) == len(CASES)


@pytest.mark.parametrize("operator", _core.operators)
def test_every_parameter_of_every_operator_has_a_case(operator):
    covered = {"stream", "implementation_index"}
    covered |= {"gemm": {"c"}, "scaled_dot_product_attention": {"dropout_p"}}.get(operator, set())
    for case in CASES:
        if case.operator == operator:
            covered |= case.arguments.keys() | case.expect(case.draw()).keys()
    assert inspect.signature(_core.operators[operator]).parameters.keys() - covered == set()


@each_case
def test_every_dtype(case, device, instruction_set):
    for dtype in case.dtypes:
        check(case, device, dtype)


@each_case
def test_every_layout(case, device, instruction_set):
    for layout in LAYOUTS[1:]:
        check(case, device, dtype_for(case, layout), layout)


@pytest.mark.parametrize("case", [case for case in CASES if not case.out_has], ids=str)
def test_outputs_left_off_are_allocated(case, device, instruction_set):
    dtype = dtype_for(case, "dense")
    call, expected = prepare(case, device, dtype, outputs_given=False)
    returned = call.invoke()
    names = [name for name in expected if name not in case.arguments]
    tensors = returned if len(names) > 1 else [] if returned is None else [returned]
    results = call.read(expected.keys() - names)
    for name, tensor in zip(names, tensors, strict=True):
        assert tensor.device.type == ops.Device(device).type
        results[name] = tensor.numpy()
    verify(results, expected, f"{case}, {name_of(dtype)}")


@each_case
def test_replay_on_new_inputs_equals_eager(case, device, instruction_set):
    for layout in ("dense", "mixed"):
        dtype = dtype_for(case, layout)
        eager, expected = prepare(case, device, dtype, layout, seed=1)
        eager.invoke()
        wanted = eager.read(expected)

        recorded, _ = prepare(case, device, dtype, layout)
        with ops.capture() as graph:
            recorded.invoke()
        assert graph.operators == (case.operator,)
        recorded.assert_untouched()

        for _ in range(2):
            junk = {name: result.junk() for name, result in expected.items()}
            recorded.overwrite(junk | eager.held)
            graph.replay()
            for name, result in recorded.read(expected).items():
                assert_same_bits(result, wanted[name])


@each_case
def test_replay_on_constants_equals_eager(case, device):
    layout = "constant-dense"
    eager, expected = prepare(case, device, dtype_for(case, layout), layout)
    eager.invoke()
    wanted = eager.read(expected)
    recorded, _ = prepare(case, device, dtype_for(case, layout), layout)
    with ops.capture() as graph:
        recorded.invoke()
    graph.replay()
    for name, result in recorded.read(expected).items():
        assert_same_bits(result, wanted[name])
