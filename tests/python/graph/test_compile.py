"""`ops.compile`: binding arguments, returning results and finding a recording again."""

import collections
import dataclasses
import weakref

import numpy as np
import pytest

from infini import ops

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Options:
    scale: float


@pytest.fixture
def x(device):
    return ops.tensor([1.0, 2.0], device=device)


def counts(compiled):
    info = compiled.cache_info()
    return info.hits, info.misses, info.evictions


def test_the_function_is_recorded_once_and_its_work_done_once_a_call(x):
    @ops.compile
    def advance(counter):
        """Adds one."""
        counter += 1

    assert [advance(x) for _ in range(3)] == [None] * 3
    assert (x.tolist(), counts(advance)) == ([4, 5], (2, 1, 0))
    assert (advance.__name__, advance.__doc__) == ("advance", "Adds one.")


def test_results_survive_and_can_be_fed_back(x):
    double = ops.compile(lambda x: x * 2)
    results = [x]
    for _ in range(3):
        results.append(double(results[-1]))
    assert [result[0].item() for result in results] == [1, 2, 4, 8]


def test_a_literal_tensor_is_new_at_each_call(x, device):
    @ops.compile
    def offset(x):
        total = ops.tensor([10.0, 10.0], device=device)
        total += x
        return total

    first, second = offset(x), offset(x * 2)
    assert (first.tolist(), second.tolist()) == ([11, 12], [12, 14])


def test_results_alias_what_they_would_in_eager(x):
    closed_over = x.clone()

    @ops.compile
    def views(argument):
        made = argument * 1
        return argument[1:], closed_over[1:], made[1:], made

    views(x.clone())
    *tails, made = views(x)
    for tail in tails:
        tail += 1
    assert [each.tolist() for each in (x, closed_over, made)] == [[1, 3]] * 3


def test_an_argument_may_alias_the_closure(x):
    @ops.compile
    def step(argument):
        argument += 1
        return x * 1

    assert [step(each).tolist() for each in (x.clone(), x, x.clone())] == [[1, 2], [2, 3], [2, 3]]


def test_arguments_may_alias_each_other(x):
    @ops.compile
    def step(a, b):
        a += 1
        return b * 1, a is b

    results = [step(x, other) for other in (x.clone(), x[:], x)]
    assert [(y.tolist(), same) for y, same in results] == [
        ([1, 2], False),
        ([3, 4], False),
        ([4, 5], True),
    ]


def test_each_layout_is_recorded_once(device):
    square = ops.arange(4, device=device).reshape(2, 2)
    flatten = ops.compile(lambda x: x.reshape(-1) + 1)
    layouts = [square, square.T, square[::-1], square[0], square[:0], square.to(ops.int8)]
    for each in layouts * 2:
        assert flatten(each).tolist() == (each.numpy().reshape(-1) + 1).tolist()
    assert counts(flatten) == (6, 6, 0)


@pytest.mark.parametrize("wrap", [lambda v: v, Options, lambda v: [v], lambda v: {v: None}])
def test_values_that_python_calls_equal_are_told_apart(wrap):
    describe = ops.compile(repr)
    values = [0, 0.0, -0.0, False, np.float32(0), np.float32(-0.0), np.int8(0)]
    for value in map(wrap, values * 2):
        assert describe(value) == repr(value)
    assert counts(describe) == (7, 7, 0)


def test_nan_finds_its_recording(x):
    scale = ops.compile(lambda x, factor: x * factor)
    for _ in range(2):
        assert np.isnan(scale(x, float("nan")).numpy()).all()
    assert counts(scale) == (1, 1, 0)


def test_each_constant_has_its_own_recording(x):
    matmul = ops.compile(lambda x, weight: x @ weight)
    assert [matmul(x, ops.constant(x * k)).item() for k in (1, 2, 3)] == [5, 10, 15]
    rows = ops.constant(ops.cat([x[None], x[None] * 2]))
    assert [matmul(x, rows[k]).item() for k in (0, 1, 0)] == [5, 10, 5]
    assert counts(matmul) == (1, 5, 0)


def test_containers_keep_their_shape_and_class(x):
    @ops.compile
    def combine(pair, *, self):
        return collections.OrderedDict(sum=[pair.first + pair.second + self["bias"]], note="hi")

    for bias in (x, x * 2, x * 3):
        result = combine(Pair(x, x), self={"bias": bias})
        assert (type(result), result["note"]) == (collections.OrderedDict, "hi")
        assert result["sum"].pop().tolist() == (x * 2 + bias).tolist()


def test_keywords_are_matched_by_name(x):
    subtract = ops.compile(lambda a, b: a - b)
    assert subtract(a=x, b=x * 2).tolist() == [-1, -2]
    assert subtract(b=x, a=x * 2).tolist() == [1, 2]


def test_a_new_number_at_each_call_keeps_the_cache_level(x):
    scale = ops.compile(max_size=8)(lambda x, factor: x * factor)
    for factor in range(10_000):
        assert scale(x, factor)[0].item() == factor
    info = scale.cache_info()
    assert (info.size, info.misses, info.evictions, info.eager) == (8, 16, 8, 10_000 - 16)
    assert info.reason == "its arguments differ from call to call"
    assert [scale(x, -1)[0].item() for _ in range(3)] == [-1] * 3
    assert scale.cache_info().hits == 1


def test_the_least_recently_used_recording_is_dropped(x):
    scale = ops.compile(max_size=2)(lambda x, factor: x * factor)
    for factor in (1, 2, 1, 3, 1, 2):
        assert scale(x, factor)[0].item() == factor
    assert scale.cache_info() == ops.CacheInfo(hits=2, misses=4, evictions=2, size=2, max_size=2)
    scale.cache_clear()
    assert scale.cache_info().size == 0
    with pytest.raises(ValueError, match="max_size"):
        ops.compile(repr, max_size=0)


def test_arrays_are_bound_and_not_kept():
    @ops.compile
    def advance(counter):
        counter += 1

    array = np.zeros(2)
    alive = weakref.ref(array)
    advance(array)
    assert array.tolist() == [1, 1]
    array.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        advance(array)
    del array
    assert alive() is None


def test_nested_calls_join_the_outer_recording(x):
    double = ops.compile(lambda x: x * 2)
    quadruple = ops.compile(lambda x: double(double(x)))
    with ops.capture() as graph:
        y = graph.output(quadruple(x))
    x += 1
    graph.replay()
    assert y.tolist() == quadruple(x).tolist() == [8, 12]
    assert counts(double) == (0, 0, 0)


def test_a_failed_recording_is_not_kept(x):
    @ops.compile
    def step(x, read):
        x += 1
        return x[0].item() if read else None

    for _ in range(2):
        assert step(x, True) == x[0].item()
    step(x, False)
    assert (x.tolist(), step.cache_info().size) == ([4, 5], 1)


@pytest.mark.usefixtures("instruction_set")  # Restores the setting.
def test_a_recording_follows_the_instruction_set():
    x = ops.arange(1000.0) / 77
    normalise = ops.compile(lambda x: ops.softmax(x))
    for name in ops.instruction_sets():
        ops.set_instruction_set(name)
        assert normalise(x).tolist() == ops.softmax(x).tolist()
