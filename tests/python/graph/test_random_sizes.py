"""One recording of a random program against eager calls, at many sizes and bit for bit."""

import contextlib
import functools
import math
import tempfile
from collections import Counter

import numpy as np
import pytest
import sized_programs
from sized_programs import LOOPS_FROM, SHAPES, construct, run_body, run_program

from infini import ops

GROUP = 50
FIRST_SEEDS = [
    pytest.param(first, marks=[pytest.mark.slow] if first >= 300 else [])
    for first in range(0, 10000, GROUP)
]
FIRST_SEEDS += [
    pytest.param(LOOPS_FROM + first, marks=[pytest.mark.slow] if first >= 50 else [])
    for first in range(0, 2000, GROUP)
]
SIZES = [(5, 3), (1, 1), (2, 1), (1, 4), (0, 3), (3, 0), (7, 25), (25, 2), (11, 17), (5, 5)]
# The documented refusal: a view at the examples is a copy at these sizes, or the other way round.
REFUSAL = "use clone()"
MAX_REFUSED_SHARE = 0.02


@pytest.fixture
def constant_weights(monkeypatch):
    """Only with these is a matmul bitwise batch-invariant."""
    monkeypatch.setattr(sized_programs, "PLAIN", ops.constant(sized_programs.PLAIN))


def by_constructing(seed):
    graph = construct(seed)
    return lambda inputs: graph.run(*inputs).values()


def by_padding(seed):
    graph = construct(seed, [0, -math.inf, 1][seed % 3], buckets={"seq": [2, 6, 32]})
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


def draw(sizes):
    rng = np.random.default_rng(list(sizes.values()))
    shapes = [[sizes.get(axis, axis) for axis in shape] for shape in SHAPES]
    return [ops.tensor(rng.standard_normal(shape, np.float32)) for shape in shapes]


def outcome(function, sizes):
    """The bits of the results and of the inputs afterwards, or else the error."""
    inputs = draw(sizes)
    try:
        return [bits(tensor) for tensor in (*function(inputs), *inputs)]
    except (ValueError, IndexError) as error:
        return error


def is_refusal(got):
    return isinstance(got, Exception) and REFUSAL in str(got)


def may_copy(seed):
    program = sized_programs.Program(seed, draw({"batch": 11, "seq": 17}))
    program.run()
    return program.may_copy


def assert_equals_eager(record, seed, all_sizes):
    """Returns how many sizes were "equal" and how many "refused"."""
    counts = Counter()

    def eager(inputs):
        return run_program(seed, inputs)

    examples = [{"batch": 11, "seq": 17}, {"batch": 13, "seq": 19}]
    if any(isinstance(outcome(eager, sizes), Exception) for sizes in examples):
        return counts  # Such as an argmax of nothing. There is no graph.
    recorded = record(seed)
    for batch, seq in all_sizes:
        sizes = {"batch": batch, "seq": seq}
        got, expected = outcome(recorded, sizes), outcome(eager, sizes)
        if isinstance(expected, IndexError):
            continue  # A graph does not take a view that nothing uses.
        if isinstance(expected, Exception):
            assert isinstance(got, Exception), f"seed {seed}, {sizes}: {expected}"
        elif record is not by_compiling and is_refusal(got):
            counts["refused"] += 1
        else:
            if record is not by_compiling and 1 in (batch, seq) and may_copy(seed):
                # The graph copies an input where eager calls, on an axis of one, write to it.
                got, expected = got[:2], expected[:2]
            is_same = got == expected
            assert is_same, f"seed {seed}, {sizes}: {str(got)[:200]}"
            counts["equal"] += 1
    return counts


def assert_few_refusals(record, first_seed, record_property):
    counts = Counter()
    for seed in range(first_seed, first_seed + GROUP):
        drawn = np.random.default_rng(seed).integers(1, 33, (2, 2)).tolist()
        counts += assert_equals_eager(record, seed, SIZES + drawn)
    record_property("sizes", dict(counts))
    assert counts["refused"] <= MAX_REFUSED_SHARE * counts["equal"] > 0, counts


@pytest.mark.parametrize("record", [by_constructing, by_loading])
@pytest.mark.parametrize("first_seed", FIRST_SEEDS)
def test_a_graph_with_named_extents_equals_eager(first_seed, record, record_property):
    assert_few_refusals(record, first_seed, record_property)


@pytest.mark.parametrize("first_seed", FIRST_SEEDS)
def test_a_graph_that_pads_every_extent_equals_eager(first_seed, constant_weights, record_property):
    assert_few_refusals(by_padding, first_seed, record_property)


@pytest.mark.parametrize("first_seed", FIRST_SEEDS)
def test_a_compiled_function_equals_eager_as_its_batch_changes(trust, first_seed):
    trust(run_program)
    trust(run_body)
    for seed in range(first_seed, first_seed + GROUP):
        assert_equals_eager(by_compiling, seed, [(rows, 3) for rows in (3, 5, 1, 0, 25)])


@pytest.mark.parametrize("first_seed", FIRST_SEEDS)
def test_a_request_among_random_neighbours_gets_what_it_gets_alone(first_seed, constant_weights):
    joined = 0
    for seed in range(first_seed, first_seed + GROUP):
        try:
            graph = construct(seed, [0, -math.inf][seed // 2 % 2], buckets={"seq": [2, 6, 32]})
            batcher = ops.Batcher(graph, max_delay_ms=math.inf)
        except (ValueError, IndexError):
            continue  # It is not batch-independent, or writes an input.
        rng = np.random.default_rng(seed)
        requests = []
        with batcher:
            for batch, seq in zip(rng.integers(0, 6, 8), rng.choice([1, 3, 5, 25], 8), strict=True):
                sizes = {"batch": int(batch), "seq": int(seq)}
                with contextlib.suppress(ValueError, IndexError):
                    requests.append((sizes, batcher.submit(*draw(sizes))))
        joined += batcher.statistics().batches < len(requests)
        for sizes, future in requests:
            expected = outcome(functools.partial(run_program, seed), sizes)
            if not isinstance(expected, IndexError):
                got = [bits(tensor) for tensor in future.result().values()]
                is_same = got == expected[: len(got)]
                assert is_same, f"seed {seed}, {sizes}"
    assert joined > 3


def stays_small(seed):
    program = sized_programs.Program(seed, draw({"batch": 1000, "seq": 1}))
    with contextlib.suppress(ValueError, IndexError):
        program.run()
    return all(math.prod(value.tensor.shape) <= 16_000 for value in program.values)


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= 6)) for seed in range(300)]
)
def test_a_batch_past_a_million_equals_eager(seed):
    if not stays_small(seed):
        pytest.skip("this program would need too much memory")
    assert_equals_eager(by_constructing, seed, [(1_000_003, 1), (1_000_020, 1)])
