"""Replay against eager on random programs, as the tensors bound to them overlap in new ways."""

import random

import numpy as np
import pytest
from random_programs import ARGUMENTS, Memory, random_windows, run_program

from infini import ops

GROUP = 20
FIRST_SEEDS = [
    pytest.param(first, marks=[pytest.mark.slow] if first >= 160 else [])
    for first in range(0, 3000, GROUP)
]


def assert_same(replayed, eager, device, seed):
    for got, expected in zip(replayed, eager, strict=True):
        got, expected = got.numpy(), expected.numpy()
        if device == "cpu":
            got, expected = (np.where(np.isnan(x), np.nan, x).view("u4") for x in (got, expected))
            assert np.array_equal(got, expected), f"seed {seed}"
        else:
            np.testing.assert_allclose(got, expected, 1e-4, 1e-4, err_msg=f"seed {seed}")


def by_rebinding(seed, memory):
    recorded = [memory.window(pool, 0) for pool in range(ARGUMENTS)]
    with ops.capture(optimize=seed % 5 != 0) as graph:
        for argument in recorded:
            argument.clone()  # Only what was recorded can be rebound.
        # Cloned, because a view of an argument would stay behind when that is rebound.
        results = [graph.output(result.clone()) for result in run_program(seed, memory, recorded)]

    def replay(arguments):
        for old, new in zip(recorded, arguments, strict=True):
            graph.rebind(old, new)
        graph.replay()
        return results

    return replay


def by_compiling(seed, memory):
    compiled = ops.compile(lambda arguments: run_program(seed, memory, arguments))

    def replay(arguments):
        results = compiled(arguments)
        assert not compiled.cache_info().eager, compiled.cache_info().reason
        return results

    return replay


def by_nesting(seed, memory):
    def replay(arguments):
        with ops.capture() as inner:
            results = [inner.output(result) for result in run_program(seed, memory, arguments)]
        with ops.capture() as outer:
            inner.replay()
        outer.replay()
        return results

    return replay


@pytest.mark.parametrize("record", [by_rebinding, by_compiling, by_nesting])
@pytest.mark.parametrize("first_seed", FIRST_SEEDS)
def test_replay_equals_eager(device, set_threads, trust, record, first_seed):
    trust(run_program)
    on_cpu = device == "cpu"
    for seed in range(first_seed, first_seed + (GROUP if on_cpu else 2)):
        rng = random.Random(-seed)
        # The largest is split among threads, and its independent calls run together.
        side = rng.choice([1, 2, 5, 17, 17, 40, 260] if on_cpu else [2, 5])
        ours, theirs = Memory(seed, side, device), Memory(seed, side, device)
        replay = record(seed, ours)
        for _ in range(3):
            windows = random_windows(rng, side)
            set_threads(1)
            eager = run_program(seed, theirs, [theirs.window(*each) for each in windows])
            set_threads(rng.choice([1, 2, 5]))
            replayed = replay([ours.window(*each) for each in windows])
            assert_same([*replayed, *ours.pools], [*eager, *theirs.pools], device, seed)
