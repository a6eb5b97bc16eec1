"""What a test case is, and the recipes from which its arrays are drawn."""

import math
from typing import NamedTuple

import numpy as np

from arrays import NARROW_FLOATS, is_float

from .references import reference_of

FLOAT32 = (np.float32,)


class Draw(NamedTuple):
    random: np.random.Generator
    dtype: type
    seed: int


class Case:
    """One call. An argument is a plain value, a recipe (a function of a `Draw`), or a list of them.

    `out_has` tells the reference what only a given output decides: its dtype or its shape.
    """

    def __init__(self, operator, label="", dtypes=NARROW_FLOATS, out_has=None, **arguments):
        self.operator = operator
        self.name = f"{operator}-{label}" if label else operator
        self.dtypes = dtypes
        self.out_has = out_has or {}
        self.arguments = arguments
        self.reference = reference_of(operator)

    def __repr__(self):
        return self.name

    def but(self, **changes):
        label = self.name.removeprefix(self.operator).removeprefix("-")
        return Case(self.operator, label, self.dtypes, self.out_has, **self.arguments | changes)

    def draw(self, dtype=None, seed=0):
        draw = Draw(np.random.default_rng(seed), dtype or self.dtypes[0], seed)

        def realise(value):
            if isinstance(value, list):
                return [realise(member) for member in value]
            return np.asarray(value(draw)) if callable(value) else value

        return {name: realise(value) for name, value in self.arguments.items()}

    def expect(self, arguments):
        """What the call writes, by parameter name."""
        with np.errstate(all="ignore"):
            return self.reference(**arguments, **self.out_has)


def random(*shape, dtype=None, scale=1, mean=0):
    """Normal floats, integers of the dtype's whole range, or fair bools."""

    def recipe(draw):
        kind = np.dtype(dtype or draw.dtype)
        if is_float(kind):
            return np.asarray(draw.random.normal(mean, scale, shape)).astype(kind)
        if kind == np.bool_:
            return draw.random.random(shape) < 0.5
        limits = np.iinfo(kind)
        return draw.random.integers(limits.min, limits.max, shape, kind, endpoint=True)

    return recipe


def random_float64(*shape):
    return random(*shape, dtype=np.float64)


def random_int32(*shape):
    return random(*shape, dtype=np.int32)


def small_nonzero(*shape):
    """Whole numbers that every dtype holds, so that no quotient is almost whole."""

    def recipe(draw):
        signs = [1] if np.dtype(draw.dtype).kind == "u" else [1, -1]
        sizes = draw.random.integers(1, 20, shape)
        return np.asarray(sizes * draw.random.choice(signs, shape)).astype(draw.dtype)

    return recipe


def indices(*shape, below, dtype=np.int64):
    return lambda draw: draw.random.integers(0, below, shape, dtype)


def distinct(*shape, below, dtype=np.int32):
    count = math.prod(shape)
    return lambda draw: draw.random.permutation(below)[:count].reshape(shape).astype(dtype)


def listed(values, dtype=None):
    """The values themselves for seed 0; other seeds rotate them, so that a replay sees a change."""
    return lambda draw: np.roll(np.array(values, dtype or draw.dtype), draw.seed)
