"""The error of each transcendental operator on the CPU, held to the bound in docs/accuracy.md.

With `--slow -s`, the long sweeps print the figures for that page.
"""

import math
import re
import statistics
from pathlib import Path

import numpy as np
import pytest

from arrays import assert_same_bits
from infini import ops

PAGE = Path(__file__).parents[3] / "docs/accuracy.md"
# A row of its table names operators in the first cell, and has their bound in the last.
BOUNDS = {
    name: float(bound)
    for names, bound in re.findall(r"^\| (`.*?) \|.* ([\d.]+) \|$", PAGE.read_text(), re.MULTILINE)
    for name in re.findall(r"`(\w+)`", names)
}


def each(function):
    return np.vectorize(function, otypes=[np.float64])


@each
def erfinv(x):
    if not abs(x) < 1:
        return x * math.inf if abs(x) == 1 else math.nan
    if abs(x) < 1e-4:  # Where 1 - |x| would lose it, two terms of the series are enough.
        return math.sqrt(math.pi) / 2 * x * (1 + math.pi / 12 * x * x)
    return math.copysign(statistics.NormalDist().inv_cdf((1 - abs(x)) / 2) / math.sqrt(2), x)


def sinc(x):
    """NumPy's own rounds pi * x, which loses accuracy near its zeros."""
    whole = np.rint(x)
    sine = np.sin(np.pi * (x - whole)) * (1 - 2 * (whole % 2))
    return np.where(x == 0, 1, sine / (np.pi * x))


UNARY = {
    **{
        name: getattr(np, name)
        for name in [
            "exp",
            "exp2",
            "expm1",
            "log",
            "log2",
            "log10",
            "log1p",
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
        ]
    },
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
    "erf": each(math.erf),
    "erfc": each(math.erfc),
    "erfinv": erfinv,
    "sinc": sinc,
    "spherical_bessel_j0": lambda x: np.where(x == 0, 1, np.sin(x) / x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "log_sigmoid": lambda x: -np.logaddexp(0, -x),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x * each(math.erfc)(-x / math.sqrt(2)) / 2,
}
BINARY = {"pow": np.power, "atan2": np.arctan2, "hypot": np.hypot, "fmod": np.fmod}
REFERENCES = UNARY | BINARY
# C does not define these, so neither does it the sign of their zeros.
EITHER_ZERO = ("sinc", "log_sigmoid")
# The page gives no bound in ULP below these.
LEAST = {"silu": -88, "gelu": -3}

LIMITS = np.finfo(np.float32)
# Zeros and poles, and where a formula changes, overflows or underflows.
LANDMARKS = np.array(
    [
        *(0, LIMITS.smallest_subnormal, LIMITS.smallest_normal, LIMITS.max, np.inf, np.nan),
        *(2.0**-24, 2.0**-13, 0.5, 0.5**0.5, 1, 2**0.5, 2, 2.5, 3, 4, 10.1, 2**23, 2**24, 2**28),
        *(np.pi / 4, np.pi / 2, np.pi, 87.33654, 88.72284, 89.41599, 103.97208, 128, 149, 150),
    ],
    np.float32,
)
with np.errstate(over="ignore"):
    SPECIALS = np.concatenate([LANDMARKS, *(np.nextafter(LANDMARKS, to) for to in (0, np.inf))])
SPECIALS = np.concatenate([SPECIALS, -SPECIALS])


def spread(step):
    """Every so many of all the float32 values."""
    return np.arange(0, 2**32, step).astype(np.uint32).view(np.float32)


def operands_of(name, step):
    draw = np.random.default_rng(0).uniform
    count = 2**32 // step // 4
    # Few of all the values have the sizes that programs use.
    usual = np.concatenate([draw(-size, size, count) for size in (1, 4, 110)], dtype=np.float32)
    if name in UNARY:
        values = np.concatenate([SPECIALS, spread(step), usual])
        return [values[~(values < LEAST.get(name, -np.inf))]]
    # Exponents that keep a power of these finite are large, and magnify the logarithm's error.
    near_one = np.exp(draw(-1, 1, count) ** 3)
    pairs = [
        np.meshgrid(SPECIALS, SPECIALS),
        (spread(step), np.random.default_rng(1).permutation(spread(step))),
        (usual, draw(-20, 20, usual.size)),
        (usual, np.rint(draw(-20, 20, usual.size))),
        (near_one, draw(-100, 88, count) / np.log(near_one)),
    ]
    return [np.concatenate(side, axis=None, dtype=np.float32) for side in zip(*pairs, strict=True)]


def errors_in_ulp(name, result, exact):
    """Infinite where a NaN, an infinity or the sign of a zero is wrong."""
    rounded = exact.astype(np.float32)
    _, exponent = np.frexp(np.maximum(np.abs(exact), LIMITS.smallest_normal))
    errors = np.abs(result - exact) / np.ldexp(1.0, exponent - 24)
    errors[np.isnan(errors) | np.isinf(rounded)] = np.inf
    errors[np.where(np.isnan(exact), np.isnan(result), np.isinf(result) & (result == rounded))] = 0
    if name not in EITHER_ZERO:
        errors[(rounded == 0) & (np.signbit(result) != np.signbit(rounded))] = np.inf
    return errors


def worst_error(name, step):
    operands = operands_of(name, step)
    result = getattr(ops, name)(*operands).numpy()
    with np.errstate(all="ignore"):
        exact = REFERENCES[name](*(operand.astype(np.float64) for operand in operands))
        errors = errors_in_ulp(name, result, exact)
    at = errors.argmax()
    arguments = ", ".join(repr(float(operand[at])) for operand in operands)
    return errors[at], f"{name}({arguments}) = {result[at]:.9g} is off by {errors[at]:.3f} ULP"


def test_the_page_has_a_bound_for_each_reference():
    assert BOUNDS.keys() == REFERENCES.keys()


@pytest.mark.parametrize("name", REFERENCES)
def test_error_over_a_sample(name, instruction_set):
    error, worst = worst_error(name, step=131_071)
    assert error <= BOUNDS[name], worst


@pytest.mark.slow
@pytest.mark.parametrize("name", REFERENCES)
def test_error_over_a_long_sweep(name, instruction_set):
    error, worst = worst_error(name, step=1021)
    print(f"{instruction_set}: {worst}")
    assert error <= BOUNDS[name], worst


@pytest.mark.parametrize("name", REFERENCES)
def test_bits_depend_on_neither_neighbours_nor_position(name, instruction_set):
    """In order, most vectors hold only ordinary values. Shuffled, most also hold a rare one."""
    operands = operands_of(name, step=1_048_573)
    order = np.random.default_rng(2).permutation(operands[0].size)
    function = getattr(ops, name)
    shuffled = function(*(operand[order] for operand in operands))
    assert_same_bits(shuffled.numpy(), function(*operands).numpy()[order])


@pytest.mark.reference
@pytest.mark.parametrize("name", [name for name in UNARY if BOUNDS[name] <= 1.3 and name != "sinc"])
def test_within_1e_7_of_torch_on_small_arguments(name, instruction_set):
    """PyTorch's sinc is itself further than that from the exact value."""
    import torch

    values = np.random.default_rng(0).uniform(-1, 1, 2**16).astype(np.float32)
    values += 2 if name in ("log", "log2", "log10", "log1p", "acosh") else 0
    expected = getattr(torch, name)(torch.from_numpy(values)).numpy()
    np.testing.assert_allclose(getattr(ops, name)(values).numpy(), expected, rtol=1e-7, atol=1e-7)
