"""A compiled function against an eager copy, as the Python state behind both changes at random."""

import random

import numpy as np
import pytest
from state_holders import HOLDERS

from infini import ops

GROUP = 25
FIRST_SEEDS = [
    pytest.param(first, marks=[pytest.mark.slow] if first >= 150 else [])
    for first in range(0, 2000, GROUP)
]
# Some are equal to Python, though not to a float32.
NUMBERS = [0.0, -0.0, 1, 1.0, True, 2, -3, 0.5, 1e10]


class World:
    """A random tree of functions of a tensor. Two with one seed behave alike and share nothing."""

    def __init__(self, seed, has_effects):
        self.rng = random.Random(seed)
        self.changes = []
        self.leaves = [self.number, self.tensor, self.item, self.array, self.element, self.size]
        if has_effects:
            self.leaves += [self.counter, self.once, self.total, self.noise, self.numpy_work]
        self.function = self.tree(3)

    def change(self):
        # The newest are the likeliest to be in use still.
        self.rng.choice(self.changes[-12:])()

    def pick(self):
        return self.rng.choice(NUMBERS)

    def hold(self, make):
        get, put = self.rng.choice(HOLDERS)(make())
        self.changes.append(lambda: put(make()))
        return get

    def tree(self, depth):
        kind = self.rng.random()
        if depth == 0 or kind < 0.2:
            return self.rng.choice(self.leaves)()
        first = self.hold(lambda: self.tree(depth - 1))
        if kind < 0.5:
            return lambda x: first()(x)
        second = self.tree(depth - 1)
        if kind < 0.8:
            return lambda x: second(first()(x))
        condition = self.hold(self.pick)
        return lambda x: first()(x) if condition() else second(x)

    def filled(self, memory):
        def refill():
            memory[...] = self.pick()

        refill()
        self.changes.append(refill)
        return memory

    def number(self):
        get = self.hold(self.pick)
        return lambda x: x * float(get())

    def tensor(self):
        get = self.hold(lambda: self.filled(ops.zeros(2)))
        return lambda x: x + get()

    def item(self):
        tensor = self.filled(ops.zeros(2))
        return lambda x: x * tensor[1].item()

    def array(self):
        array = self.filled(np.zeros((2, 2), np.float32))
        return lambda x: x + array[1]

    def element(self):
        array = self.filled(np.zeros(3))
        return self.rng.choice([lambda x: x * array[1], lambda x: x * sum(array.tolist())])

    def size(self):
        get = self.hold(self.pick)
        return lambda x: x + len(f"{x.shape[0]} {get()}")

    def counter(self):
        get, put = self.rng.choice(HOLDERS)(0)

        def count(x):
            put(get() + 1)
            return x + get()

        return count

    def once(self):
        get, put = self.rng.choice(HOLDERS)(True)
        self.changes.append(lambda: put(True))

        def warm_up(x):
            if not get():
                return x + 1
            put(False)
            return x * 2

        return warm_up

    def total(self):
        get, put = self.rng.choice(HOLDERS)(ops.zeros(2))

        def accumulate(x):
            put(get() + x[0])
            return x + get()

        return accumulate

    def noise(self):
        generator = np.random.default_rng(self.rng.randrange(100))
        return lambda x: x + generator.random()

    def numpy_work(self):
        array = self.filled(np.zeros(2, np.float32))

        def advance(x):
            array[0] += 1
            return x + array

        return self.rng.choice([advance, lambda x: x + array * 2, lambda x: x + array.max()])


def bits(tensor):
    values = tensor.numpy()
    return values.shape, np.where(np.isnan(values), np.float32(np.nan), values).tobytes()


@pytest.mark.parametrize("has_effects", [False, True])
@pytest.mark.parametrize("first_seed", FIRST_SEEDS)
def test_a_compiled_function_equals_its_plain_twin(first_seed, has_effects):
    for seed in range(first_seed, first_seed + GROUP):
        rng = random.Random(-seed)
        ours, theirs = World(seed, has_effects), World(seed, has_effects)
        compiled = ops.compile(ours.function)
        for turn in range(8):
            x = ops.arange(2.0 * rng.choice([1, 1, 3, 12])).reshape(-1, 2)
            if rng.random() < 0.2:
                compiled.explain(x)  # It must leave no trace.
            for _ in range(rng.randint(2, 3)):
                assert bits(compiled(x)) == bits(theirs.function(x)), f"seed {seed}, turn {turn}"
            for _ in range(rng.randint(0, 2) if ours.changes else 0):
                ours.change()
                theirs.change()
        info = compiled.cache_info()
        assert has_effects or info.hits >= 8, f"seed {seed}: {info}"
