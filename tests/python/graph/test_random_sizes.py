"""One recording of a random program against eager calls, at many sizes and bit for bit."""

import tempfile

import numpy as np
import pytest
from sized_programs import SHAPES, construct, run_program

from infini import ops

GROUP = 50
FIRST_SEEDS = [
    pytest.param(first, marks=[pytest.mark.slow] if first >= 300 else [])
    for first in range(0, 10000, GROUP)
]
SIZES = [(5, 3), (1, 1), (2, 1), (1, 4), (0, 3), (3, 0), (7, 25), (25, 2), (11, 17)]


def by_constructing(seed):
    graph = construct(seed)
    return lambda inputs: graph.run(*inputs).values()


def by_loading(seed):
    with tempfile.NamedTemporaryFile() as file:
        construct(seed).save(file.name)
        graph = ops.load(file.name)
    return lambda inputs: graph.run(*inputs).values()


def by_compiling(seed):
    compiled = ops.compile(lambda inputs: run_program(seed, inputs))

    def replay(inputs):
        eager = compiled.cache_info().eager
        results = compiled(inputs)
        assert compiled.cache_info().eager == eager, compiled.cache_info().reason
        return results

    return replay


def bits(tensor):
    values = tensor.numpy()
    return values.shape, np.where(np.isnan(values), np.float32(np.nan), values).tobytes()


def outcome(function, sizes):
    """The bits of the results and of the inputs afterwards, or else the error."""
    rng = np.random.default_rng(list(sizes.values()))
    shapes = [[sizes.get(axis, axis) for axis in shape] for shape in SHAPES]
    inputs = [ops.tensor(rng.normal(size=shape), ops.float32) for shape in shapes]
    try:
        return [bits(tensor) for tensor in (*function(inputs), *inputs)]
    except (ValueError, IndexError) as error:
        return error


def assert_equals_eager(record, seed, all_sizes):
    def eager(inputs):
        return run_program(seed, inputs)

    if isinstance(outcome(eager, {"batch": 11, "seq": 17}), Exception):
        return  # Such as an argmax of nothing. There is no graph.
    recorded = record(seed)
    for batch, seq in all_sizes:
        sizes = {"batch": batch, "seq": seq}
        got, expected = outcome(recorded, sizes), outcome(eager, sizes)
        if isinstance(expected, IndexError):
            continue  # A graph does not take a view that nothing uses.
        if isinstance(expected, Exception):
            assert isinstance(got, Exception), f"seed {seed}, {sizes}: {expected}"
        elif record is not by_compiling and "was read as" in str(got)[:300]:
            continue  # The documented refusal, for a size that only looked fixed.
        else:
            is_same = got == expected
            assert is_same, f"seed {seed}, {sizes}: {str(got)[:200]}"


@pytest.mark.parametrize("record", [by_constructing, by_loading])
@pytest.mark.parametrize("first_seed", FIRST_SEEDS)
def test_a_graph_with_named_extents_equals_eager(first_seed, record):
    for seed in range(first_seed, first_seed + GROUP):
        assert_equals_eager(record, seed, SIZES)


@pytest.mark.parametrize("first_seed", FIRST_SEEDS)
def test_a_compiled_function_equals_eager_as_its_batch_changes(trust, first_seed):
    trust(run_program)
    for seed in range(first_seed, first_seed + GROUP):
        assert_equals_eager(by_compiling, seed, [(rows, 3) for rows in (3, 5, 1, 0, 25)])
