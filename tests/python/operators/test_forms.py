"""The published positional forms, in which the outputs come last."""

import inspect

import pytest

from infini import _core

from .cases import CASES, FORMS
from .driver import prepare, verify


def test_every_operator_has_a_form():
    assert {form.split()[0] for form in FORMS} == set(_core.operators)


@pytest.mark.parametrize("form", FORMS, ids=lambda form: f"{form.split()[0]}-{form.count(' ')}")
def test_a_form_means_what_its_keywords_do(form, device):
    operator, *names = form.split()
    cases = [
        case for case in CASES if case.operator == operator and case.arguments.keys() <= set(names)
    ]
    assert cases
    for case in cases:
        parameters = inspect.signature(case.reference).parameters
        defaults = {name: parameter.default for name, parameter in parameters.items()}
        call, expected = prepare(case, device)
        absent = {"softmax_lse": None, "s_dmask": None, "indices": None}
        assert call.invoke(names, defaults | absent) is None
        verify(call.read(expected), expected, case)
