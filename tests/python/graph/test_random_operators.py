"""Every operator's cases, chained at random: replayed, saved and loaded, and in padded batches."""

import random
import tempfile

import numpy as np
import pytest

from arrays import is_float
from infini import _core, ops
from operators.cases import CASES
from operators.driver import arrays_in, map_arrays

GROUP = 50
FIRST_SEEDS = [
    pytest.param(first, marks=[pytest.mark.slow] if first >= 300 else [])
    for first in range(0, 50000, GROUP)
]
BY_OPERATOR = {name: [case for case in CASES if case.operator == name] for name in _core.operators}
# The seeds begin with each operator in turn, so that even the first few hundred reach them all.
NAMES = sorted(BY_OPERATOR)


def call(case, arguments, tensors):
    """Runs the case on `tensors`, and returns those that it wrote."""
    expected = case.expect(arguments)
    for name, result in expected.items():
        if case.out_has and name not in tensors:
            tensors[name] = ops.empty(np.shape(result.values), result.dtype)
    returned = getattr(ops, case.operator)(**tensors)
    made = [] if returned is None else [returned] if isinstance(returned, ops.Tensor) else returned
    return [*made, *(tensors[name] for name in expected if name in tensors)]


def run_chain(seed, start):
    """Each call's floats lean on an earlier result. Its integers may be indices, and stay."""
    rng = random.Random(seed)
    values = [start]

    def place(key, array):
        if key[0] not in written and rng.random() < 0.2:
            return ops.constant(array)
        own = ops.tensor(array)
        earlier = rng.choice([value for value in values[-3:] if 0 not in value.shape])
        if not is_float(array.dtype) or array.ndim < 2 or rng.random() < 0.3:
            return own
        flat = earlier.reshape(-1).to(own.dtype)
        if flat.shape[0] >= array.size:
            return flat[: array.size].reshape(array.shape).clone()
        return own + flat[-1]

    for name in [NAMES[seed % len(NAMES)], *rng.choices(NAMES, k=rng.randint(1, 5))]:
        case = rng.choice(BY_OPERATOR[name])
        arguments = case.draw(rng.choice(case.dtypes), rng.randrange(4))
        written = case.expect(arguments)
        values += call(case, arguments, map_arrays(arguments, place))
        values.append(start)
    return [value.clone() for value in values[1:] if rng.random() < 0.6] or [start.clone()]


def bits(tensor):
    values = tensor.numpy()
    if is_float(values.dtype):
        values = np.where(np.isnan(values), values.dtype.type("nan"), values)
    return values.shape, values.dtype, values.tobytes()


def outcome(function, *arguments):
    """A result of one call may be a fault in the data of the next."""
    try:
        return [bits(tensor) for tensor in function(*arguments)]
    except (ValueError, IndexError) as error:
        return type(error)


def reloaded(graph):
    with tempfile.NamedTemporaryFile() as file:
        graph.save(file.name)
        return ops.load(file.name)


def test_the_short_run_begins_with_every_operator():
    assert len(NAMES) <= 300 and all(BY_OPERATOR.values())


@pytest.mark.parametrize("first_seed", FIRST_SEEDS)
def test_a_chain_equals_eager(first_seed):
    compared = 0
    for seed in range(first_seed, first_seed + GROUP):
        with ops.capture() as graph:
            for index, result in enumerate(run_chain(seed, graph.input("x", (9, 40)))):
                graph.output(result, f"y{index}")
        for turn, each in enumerate((graph, reloaded(graph))):
            x = ops.tensor(np.random.default_rng([seed, turn]).normal(size=(9, 40)), ops.float32)
            expected = outcome(run_chain, seed, x)
            is_same = outcome(lambda x, each=each: each.run(x).values(), x) == expected
            assert is_same, f"seed {seed}, turn {turn}: {graph.operators}"
            compared += isinstance(expected, list)
    assert compared > 1.5 * GROUP


def call_on_rows(case, place_rows):
    """Takes for the batch each first axis that is as long as the first argument's."""
    arguments = case.draw()
    rows, written = len(next(arrays_in(arguments))[2]), case.expect(arguments)

    def place(key, array):
        if array.shape[:1] == (rows,):
            return place_rows(f"{key}", array)
        # Only with constant weights is a matmul bitwise batch-invariant.
        return ops.tensor(array) if key[0] in written else ops.constant(array)

    return call(case, arguments, map_arrays(arguments, place))


def record_padded(case, rows):
    inputs = {}

    def declare(name, array):
        inputs[name] = ops.constant(array)
        return graph.input(name, ("batch", *array.shape[1:]), array.dtype)

    with ops.capture(buckets={"batch": [rows + 3]}) as graph:
        for index, result in enumerate(call_on_rows(case, declare)):
            graph.output(result.clone(), f"y{index}")
    return graph, {name: value.clone() for name, value in inputs.items()}


def test_a_padded_batch_equals_eager():
    padded = set()
    for case in CASES:
        first = next((array for _, _, array in arrays_in(case.draw())), np.zeros(()))
        if first.ndim == 0 or len(first) == 0:
            continue
        try:
            graph, inputs = record_padded(case, len(first))
        except (ValueError, IndexError):
            continue  # That axis cannot have any size, or the operator reduces over it.
        expected = call_on_rows(case, lambda _, array: ops.tensor(array))
        is_same = list(map(bits, graph.run(**inputs).values())) == list(map(bits, expected))
        assert is_same and graph.cache_info().filler_rows == 3, case
        padded.add(case.operator)
    assert len(padded) > 80
    assert {"add", "linear", "rms_norm", "softmax", "embedding", "all_reduce"} <= padded
    assert "grouped_linear" in padded
