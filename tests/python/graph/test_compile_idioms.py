"""Everyday Python in and around a compiled function gives what the plain function does."""

import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import operator
import pathlib
import sys
import threading
import types
import typing
from collections.abc import Callable, Sequence

import numpy as np
import pytest

from infini import ops

LOOKUP_ERRORS = IndexError, KeyError


@pytest.fixture
def x():
    return ops.tensor([1.0, 2.0])


def assert_follows(function, change):
    """The change shows in the plain function's result, and in the compiled one's."""
    compiled = ops.compile(function)
    before = function().tolist()
    assert [compiled().tolist() for _ in range(3)] == [before] * 3
    change()
    assert compiled().tolist() == function().tolist() != before


@pytest.mark.parametrize(
    "read",
    [
        lambda array: int.from_bytes(array, "little"),
        lambda array: b"".join([array])[0],
        lambda array, join=b"".join: join([array])[0],
        lambda array: ord(str(array, "ascii")),
        lambda array: ops.tensor(collections.deque([array]), ops.float32),
    ],
)
def test_an_array_that_is_read_as_a_buffer_is_followed(x, read):
    array = np.uint8([1])
    assert_follows(lambda: x * read(array), lambda: array.fill(2))


def test_an_attribute_of_a_partial_is_followed(x):
    double = functools.partial(operator.mul, 2)
    double.shift = 0
    assert_follows(lambda: double(x) + double.shift, lambda: setattr(double, "shift", 1))


def test_the_members_of_a_protocol_are_followed(x):
    @typing.runtime_checkable
    class HasBias(typing.Protocol):
        bias: float

    class Layer:
        pass

    layer = Layer()
    assert_follows(
        lambda: x * (2 if isinstance(layer, HasBias) else 1), lambda: setattr(layer, "bias", 0)
    )


def test_what_a_stored_format_method_reads_is_followed(x):
    class Config:
        scale = 1

    config, show = Config(), "{0.scale}".format
    assert_follows(lambda: x * int(show(config)), lambda: setattr(config, "scale", 2))


def test_the_arguments_of_a_stored_exception_are_followed(x):
    error = ValueError(1)
    assert_follows(lambda: x * error.args[0], lambda: setattr(error, "args", (2,)))


def test_what_a_mapping_pattern_calls_is_followed(x):
    class Overridden(dict):
        override = 1

        def get(self, key, default):
            return self.override

    config = Overridden(scale=1)

    def scale():
        match config:
            case {"scale": value}:
                return x * value

    assert_follows(scale, lambda: setattr(config, "override", 2))


def by_tuple(token, table):
    try:
        return ops.embedding(token, table)
    except LOOKUP_ERRORS:
        return table * 0


def by_suppress(token, table):
    with contextlib.suppress(IndexError):
        return ops.embedding(token, table)
    return table * 0


@pytest.mark.parametrize("look_up", [by_tuple, by_suppress])
def test_an_error_in_the_data_reaches_a_handler_whose_classes_are_values(look_up):
    compiled, table = ops.compile(look_up), ops.tensor([[5.0]])
    assert [compiled(ops.tensor([token]), table).item() for token in (0, 0, 7)] == [5, 5, 0]


def test_frozen_dataclasses_that_their_fields_do_not_tell_apart(x):
    @dataclasses.dataclass(frozen=True, eq=False)
    class Key:
        pass

    @dataclasses.dataclass(frozen=True)
    class Base:
        pass

    class Slotted(Base):
        __slots__ = ("scale",)

    scales = {Key(): 1, Key(): 2}
    by_key = ops.compile(lambda key: x * scales[key])
    assert [by_key(key)[0].item() for key in scales] == [1, 2]
    options = Slotted(), Slotted()
    options[0].scale, options[1].scale = 1, 2
    by_slot = ops.compile(lambda option: x * option.scale)
    assert [by_slot(option)[0].item() for option in options] == [1, 2]


class Row(tuple):
    def __new__(cls, *items):
        return super().__new__(cls, items)


class Stack(list):
    def __init__(self, *items):
        super().__init__(items)


class Doubling(dict):
    def __setitem__(self, key, value):
        super().__setitem__(key, value * 2)


@pytest.mark.parametrize("kind", [Row, Stack])
def test_a_sequence_with_a_constructor_of_its_own(x, kind):
    swap = ops.compile(lambda pair: kind(pair[1] * 1, pair[0] * 1))
    for first in (x, x, x.numpy()):
        result = swap(kind(first, x * 2))
        assert (type(result), [each.tolist() for each in result]) == (kind, [[2, 4], [1, 2]])


def test_a_dict_that_converts_its_items_does_so_once(x):
    @ops.compile
    def wrap(x):
        result = Doubling()
        result["y"] = x
        return result

    assert [wrap(x)["y"].tolist() for _ in range(3)] == [[2, 4]] * 3


class Model:
    """Nothing in its constructor could be replayed."""

    def __init__(self):
        self.weight = np.random.default_rng(0).integers(2, 3, 1).astype(np.float32)

    def forward(self, x):
        return x * self.weight

    __call__ = forward


class Mode(enum.Enum):
    FAST = "fast"


@dataclasses.dataclass
class Checkpoint:
    path: pathlib.Path
    scale: int = 1


def with_hints(model, x):
    def inner(y: np.ndarray | ops.Tensor, sizes: Sequence[int] = ()) -> Callable[[], ops.Tensor]:
        return lambda: model(y)

    return inner(x)()


def with_a_type_in_a_message(model, x):
    if x.ndim != 1:
        raise TypeError(f"not a row: {type(x)}")
    if x.dtype != ops.float32:
        raise TypeError(f"{type(x.shape[0])!r}")
    return model(x)


def with_a_null_context(model, x):
    with contextlib.nullcontext():
        return model(x)


CHECKPOINT = Checkpoint(pathlib.Path("weights"))


@pytest.mark.parametrize(
    "function",
    [
        with_hints,
        with_a_type_in_a_message,
        with_a_null_context,
        lambda model, x: isinstance(x, np.ndarray | ops.Tensor) and model(x),
        lambda model, x: isinstance(x.shape[1:], np.ndarray) or model(x),
        lambda model, x: Mode("fast") is Mode.FAST and model(x),
        lambda model, x: model(x) + sys.float_info.min,
        lambda model, x: model(x) * CHECKPOINT.scale,
    ],
)
def test_pure_code_is_replayed(x, function):
    model, compiled = Model(), ops.compile(function)
    assert [compiled(model, x).tolist() for _ in range(3)] == [[2, 4]] * 3
    assert compiled.cache_info()[:2] == (2, 1), compiled.cache_info().reason


@pytest.mark.parametrize(
    "exists", [lambda path: path.exists(), lambda path, name="exists": getattr(path, name)()]
)
def test_the_file_behind_a_path_is_looked_at_in_each_call(x, tmp_path, exists):
    path = tmp_path / "flag"
    assert_follows(lambda: x * int(exists(path)), path.touch)


def test_what_the_search_cannot_handle_runs_eagerly(x):
    class Unhashable(type):
        def __eq__(cls, other):
            return cls is other

    class Config(metaclass=Unhashable):
        scale = 1

    config = Config()
    assert_follows(lambda: x * config.scale, lambda: setattr(config, "scale", 2))


def test_a_compiled_model_is_no_method_of_the_class_that_holds_it(x):
    class Server:
        model = ops.compile(Model())
        bound = ops.compile(Model().forward)

    assert Server().model(x).tolist() == Server().bound(x).tolist() == [2, 4]


def test_the_copy_of_a_model_calls_its_own_method(x):
    model = Model()
    model.fast = ops.compile(model.forward)
    model.fast(x)
    other = copy.deepcopy(model)
    other.weight[:] = 3
    assert (model.fast(x).tolist(), other.fast(x).tolist()) == ([2, 4], [3, 6])


@pytest.mark.parametrize("scale", [ops.tensor([2.0]), np.float32([2])], ids=["tensor", "array"])
def test_a_recording_does_not_undo_another_threads_change(x, trust, scale):
    queue = []

    def let_another_thread_run():
        if ops.is_capturing():
            thread = threading.Thread(target=queue.append, args=("request",))
            thread.start()
            thread.join()

    trust(let_another_thread_run)

    @ops.compile
    def step(x):
        y = x * scale[0].item()
        y += len(queue)
        let_another_thread_run()
        return y

    assert (step(x).tolist(), queue) == ([2, 4], ["request"])


def test_a_branch_that_only_the_recording_takes_is_undone():
    started, counts = ops.zeros(1), types.SimpleNamespace(later=0)

    @ops.compile
    def step():
        if started.item():
            counts.later += 1
        else:
            started[...] = 1

    for _ in range(3):
        step()
    assert counts.later == 2
