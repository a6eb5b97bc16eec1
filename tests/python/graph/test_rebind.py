"""Pointing a finished graph at other tensors."""

import weakref

import numpy as np
import pytest

from infini import ops


@pytest.fixture
def count(device):
    return lambda *bounds: ops.arange(*bounds, dtype=ops.float32, device=device)


def record_doubling(source, target):
    with ops.capture() as graph:
        ops.mul(source, 2, target)
    return graph


def test_the_recorded_tensor_stays_the_key(count):
    source, target, other = count(2), count(2), count(5, 7)
    graph = record_doubling(source, target)
    graph.rebind(source, other)
    graph.replay()
    assert target.tolist() == [10, 12]
    with pytest.raises(ValueError, match="did not record"):
        graph.rebind(other, source)
    graph.rebind(source, source)
    graph.replay()
    assert target.tolist() == [0, 2]


def test_an_output_can_be_rebound_to_keep_each_result(count):
    x, results = count(2), [count(2), count(2)]
    with ops.capture() as graph:
        x += 1
        y = graph.output(x * 2)
    for result in results:
        graph.rebind(y, result)
        graph.replay()
    assert [result.tolist() for result in results] == [[2, 4], [4, 6]]


def test_two_tensors_can_swap(count):
    a, b = count(2), count(2)
    graph = record_doubling(a, b)
    for source, target in [(a, b), (b, a), (a, b)]:
        graph.rebind(a, source)
        graph.rebind(b, target)
        graph.replay()
    assert (a.tolist(), b.tolist()) == ([0, 4], [0, 8])


def test_views_move_with_the_tensor_that_spans_them(count):
    x, other = count(4), count(4, 8)
    graph = record_doubling(x[3:], x[:1])
    graph.rebind(x, other)
    graph.replay()
    assert (x.tolist(), other.tolist()) == ([0, 1, 2, 3], [14, 5, 6, 7])


def test_a_part_cannot_drag_its_neighbours_out_of_the_replacement(count):
    x = count(4)
    graph = record_doubling(x[:3], x[1:])
    with pytest.raises(ValueError, match="spans them all"):
        graph.rebind(x[:3], count(3))


@pytest.mark.parametrize("shift", [0, 1, -1])
def test_a_new_overlap_gives_the_out_of_place_answer(count, shift):
    size = 91 * 91
    source, target, shared = count(size), count(size), count(size + 2)
    graph = record_doubling(source, target)
    graph.rebind(source, shared[1:-1])
    graph.rebind(target, shared[1 + shift :][:size])
    graph.replay()
    assert shared[1 + shift :][:size].tolist() == list(range(2, 2 * size + 1, 2))


@pytest.mark.parametrize(
    "change_layout",
    [
        lambda x: x[:2],
        lambda x: x.reshape(2, 2),
        lambda x: x[::-1],
        lambda x: x.to(ops.int32),
        ops.constant,
    ],
    ids=["shape", "rank", "strides", "dtype", "constant"],
)
def test_another_layout_is_refused_and_changes_nothing(count, change_layout):
    source, target = count(4), count(4)
    graph = record_doubling(source, target)
    with pytest.raises(ValueError, match="rebind: the replacement is"):
        graph.rebind(source, change_layout(count(4, 8)))
    graph.replay()
    assert target.tolist() == [0, 2, 4, 6]


def test_constants_and_temporaries_cannot_be_rebound(count):
    constant = ops.constant(count(2))
    with ops.capture() as graph:
        temporary = constant + 1
    for recorded in (constant, temporary):
        with pytest.raises(ValueError, match="constant or a temporary"):
            graph.rebind(recorded, count(2))


def test_read_only_memory_serves_only_as_an_input():
    source, target, frozen = np.zeros(2), np.zeros(2), np.ones(2)
    frozen.flags.writeable = False
    graph = record_doubling(source, target)
    with pytest.raises(ValueError, match="read-only"):
        graph.rebind(target, frozen)
    graph.rebind(source, frozen)
    graph.replay()
    assert target.tolist() == [2, 2]


def test_a_replacement_lives_until_it_is_replaced():
    source, replacement = np.zeros(2), np.ones(2)
    alive = weakref.ref(replacement)
    graph = record_doubling(source, np.zeros(2))
    graph.rebind(source, replacement)
    del replacement
    assert alive() is not None
    graph.rebind(source, source)
    assert alive() is None


def test_an_outer_graph_keeps_the_bindings_that_it_recorded(count):
    source, target = count(2), count(2)
    inner = record_doubling(source, target)
    inner.rebind(source, count(5, 7))
    with ops.capture() as outer:
        inner.replay()
    inner.rebind(source, source)
    outer.replay()
    assert target.tolist() == [10, 12]
