"""Arithmetic on named extents, against Python's own on integers."""

import itertools
import math
import operator
import random

import numpy as np
import pytest

from infini import ops

RANGES = [{}, {"min": 2}, {"min": 1, "max": 24}, {"multiple_of": 4}]
SIZES = [0, 1, 2, 3, 4, 8, 13, 24, 100]
SYMBOLIC = {"min": ops.sym_min, "max": ops.sym_max}


def draw_text(rng, depth=3):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(["a", "b", "a", "b", str(rng.randint(-4, 9))])
    left, right = draw_text(rng, depth - 1), draw_text(rng, depth - 1)
    sign = rng.choice(["+", "-", "*", "//", "%", "min", "max"])
    if sign in ("//", "%") and rng.random() < 0.8:
        right = str(rng.choice([2, 3, 4, 6, -2]))
    return f"{sign}({left}, {right})" if sign in SYMBOLIC else f"({left} {sign} {right})"


def allowed(limits):
    most, step = limits.get("max", math.inf), limits.get("multiple_of", 1)
    return [n for n in SIZES if limits.get("min", 0) <= n <= most and n % step == 0]


def declare(graph, limits):
    """With one example each, so that a guard need hold only there."""
    extents = {
        x: graph.extent(x, [n], **each) for x, n, each in zip("ab", (8, 12), limits, strict=True)
    }
    graph.input("x", (*extents.values(), 0))
    return extents


def value_at(text, a, b):
    try:
        return eval(text, {"a": a, "b": b})
    except ZeroDivisionError:
        return None


def run_at(graph, a, b):
    return graph.run(np.zeros((a, b, 0), np.float32))["y"].item()


@pytest.mark.parametrize("seed", range(20))
def test_a_random_expression_and_its_text_have_pythons_value(seed):
    rng = random.Random(seed)
    for _ in range(25):
        text, limits = draw_text(rng), rng.choices(RANGES, k=2)
        if None in (value_at(text, a, b) for a in range(4, 14) for b in range(4, 17)):
            continue
        with ops.capture() as graph:
            extent = eval(text, SYMBOLIC | declare(graph, limits))
            shown = repr(extent)
            graph.output(ops.full((), extent), "y")
        for a, b in itertools.product(*map(allowed, limits)):
            if (expected := value_at(text, a, b)) is not None:
                assert (run_at(graph, a, b), value_at(shown, a, b)) == (expected,) * 2, text


@pytest.mark.parametrize("seed", range(20))
def test_a_random_guard_refuses_exactly_the_sizes_that_fail_it(seed, tmp_path):
    rng = random.Random(seed)
    for _ in range(25):
        sides, limits = [draw_text(rng, 2) for _ in range(2)], rng.choices(RANGES, k=2)
        relation = rng.choice(["==", "!=", "<", "<=", ">", ">="])
        text = f" {relation} ".join(sides)
        if not value_at(text, 8, 12):
            continue
        with ops.capture() as graph:
            names = SYMBOLIC | declare(graph, limits)
            graph.require(eval(sides[0], names), relation, eval(sides[1], names))
            graph.output(ops.full((), 1), "y")
        graph.save(tmp_path / "graph")
        loaded = ops.load(tmp_path / "graph")
        assert loaded.guards == graph.guards
        for a, b in itertools.product(*map(allowed, limits)):
            if value_at(text, a, b):
                assert run_at(loaded, a, b) == 1
                assert all(value_at(guard, a, b) for guard in graph.guards), text
            elif value_at(text, a, b) is not None:
                with pytest.raises(ValueError, match="but this graph needs"):
                    run_at(loaded, a, b)


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("b * a", "a * b"),
        ("(a + 1) * (a - 1) - a * a", "-1"),
        ("a * b * 8 // b", "8 * a"),
        ("((a - 1) // 2 + 1 - 1) // 2 + 1", "(a + 3) // 4"),
        ("(4 * a + 3) % 2", "1"),
        ("min(a, 512)", "a"),
        ("min(min(b, 9), 4)", "min(b, 4)"),
        ("math.ceil(b / 16)", "-((-b) // 16)"),
    ],
)
def test_equal_expressions_are_the_same(text, canonical):
    with ops.capture() as graph:
        names = SYMBOLIC | {"math": math} | declare(graph, [{"max": 512}, {}])
        assert eval(text, names) == eval(canonical, names)


@pytest.mark.parametrize(
    ("compare", "truth"),
    [(operator.lt, True), (operator.ne, True), (operator.ge, False), (operator.eq, False)],
)
def test_a_comparison_that_the_range_decides_is_allowed(compare, truth):
    with ops.capture() as graph:
        a = declare(graph, [{"max": 512}, {}])["a"]
        assert compare(a, 513) is truth
    assert graph.guards == ("a <= 512",)


def test_overlong_arithmetic_is_refused():
    with pytest.raises(ValueError, match="too long"), ops.capture() as graph:
        extent = declare(graph, [{}, {}])["a"]
        for divisor in range(2, 2000):
            extent = extent + extent // divisor
