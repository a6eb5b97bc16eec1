"""Each operator's symbolic shape rule, against the shapes that its own check states."""

import contextlib

import pytest

from infini import ops
from operators.cases import CASES
from operators.driver import arrays_in, map_arrays


def record(case, arguments, size):
    """Every axis of that size is the extent `n`."""
    with ops.capture() as graph:
        n = graph.extent("n", [size])

        def declare(key, array):
            shape = [n if each == size else each for each in array.shape]
            return graph.input(f"{key}", shape, array.dtype)

        results = getattr(ops, case.operator)(**map_arrays(arguments, declare))
        for index, result in enumerate(results if isinstance(results, tuple) else [results]):
            if result is not None:
                graph.output(result, f"y{index}")
    return graph


def has_inexact_scale(case):
    """A size times 0.7 rounds, which no formula of integers follows."""
    scales = [value for name, value in case.arguments.items() if name.startswith("scale_")]
    return case.operator == "resize" and any(scale * 4 % 1 for scale in scales)


@pytest.mark.parametrize("case", [case for case in CASES if not case.out_has], ids=repr)
def test_a_result_has_a_formula_that_holds_at_other_sizes(case):
    arguments = case.draw()
    for size in {size for *_, array in arrays_in(arguments) for size in array.shape if size > 1}:
        try:
            graph = record(case, arguments, size)
        except (TypeError, ValueError):
            continue  # It needs its outputs given, or takes no other size of these axes.
        for n in (size, 2 * size, 5 * size + 2):
            shapes = {}
            with contextlib.suppress(ValueError):
                shapes = graph.output_shapes(n=n)
            for port in graph.outputs if shapes else ():
                for axis, real in zip(port.shape, shapes[port.name], strict=True):
                    if str(axis) != "?" or not has_inexact_scale(case):
                        assert eval(str(axis), {"n": n}) == real
