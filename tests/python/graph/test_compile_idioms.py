"""Everyday Python in and around a compiled function gives what the plain function does."""

import abc
import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import operator
import pathlib
import sys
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
        lambda array: "".encode().join([array])[0],  # noqa: UP012
        lambda array, decode=str: ord(decode(array, "ascii")),
        lambda array, zero=np.uint8(0): (zero + [array]).item(),  # noqa: B008, RUF005
        lambda array, zeros=np.uint8([0]): (zeros[0] + [array]).item(),  # noqa: B008
        lambda array: ops.tensor(collections.deque([array]), ops.float32),
    ],
)
def test_an_array_that_is_read_as_a_buffer_is_followed(x, read):
    array = np.uint8([1])
    assert_follows(lambda: x * read(array), lambda: array.fill(2))


def test_an_array_that_a_scalar_argument_reads_is_followed(x):
    array = np.float32([0])
    scale = ops.compile(lambda zero: x * (zero + [array]).item())  # noqa: RUF005
    for array[0] in (1, 1, 2):
        assert scale(np.float32(0))[0].item() == array[0]


def test_bytes_do_not_keep_a_large_array_from_being_borrowed():
    weight = np.ones(1 << 16, np.float32)
    scale = ops.compile(lambda: ops.mul(weight, len(b"ab")))
    assert [scale()[0].item() for _ in range(3)] == [2] * 3
    assert scale.cache_info()[:2] == (2, 1)


def test_a_registration_with_an_abstract_class_is_followed(x):
    class Scaled(abc.ABC):  # noqa: B024
        pass

    layer = Model()
    assert_follows(lambda: x * (1 + isinstance(layer, Scaled)), lambda: Scaled.register(Model))


@pytest.mark.parametrize("name", ["__name__", "__qualname__"])
@pytest.mark.parametrize("make", [lambda: type("a", (), {}), lambda: lambda: None])
def test_a_new_name_is_followed(x, make, name):
    named = make()
    read = {"__name__": lambda: named.__name__, "__qualname__": lambda: named.__qualname__}[name]
    assert_follows(lambda: x * len(read()), lambda: setattr(named, name, "ab"))


def test_a_new_name_of_an_objects_class_is_followed(x):
    kind = type("a", (), {})
    layer = kind()
    assert_follows(
        lambda: x * len(layer.__class__.__name__), lambda: setattr(kind, "__name__", "ab")
    )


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


def by_finally(token, table, count):
    try:
        return ops.embedding(token, table)
    finally:
        count += 1


class Counting:
    def __init__(self, count):
        self.count = count

    def __enter__(self):
        pass

    def __exit__(self, *error):
        self.count += 1


def by_exit(token, table, count):
    with Counting(count):
        return ops.embedding(token, table)


def by_last_clause(token, table, count):
    try:
        result = ops.embedding(token, table)
    except KeyError:
        raise
    except:
        count += 1
        raise
    count += 1
    return result


@pytest.mark.parametrize("look_up", [by_finally, by_exit, by_last_clause])
def test_clean_up_follows_an_error_in_the_data(look_up):
    compiled, table, count = ops.compile(look_up), ops.tensor([[5.0]]), ops.zeros(1)
    for _ in range(3):
        compiled(ops.tensor([0]), table, count)
    with pytest.raises(IndexError):
        compiled(ops.tensor([7]), table, count)
    assert count.item() == 4


@dataclasses.dataclass(frozen=True)
class Options:
    scale: int = 1


DEFAULT = Options()


@pytest.mark.parametrize(
    "function",
    [lambda a, b: a is DEFAULT, lambda a, b: a is b, lambda a, b: operator.is_not(a, b)],
)
def test_is_tells_equal_frozen_dataclasses_apart(function):
    compiled, other = ops.compile(function), Options()
    for pair in [(DEFAULT, DEFAULT), (other, DEFAULT), (other, other), (DEFAULT, other)] * 2:
        assert compiled(*pair) == function(*pair)


def test_a_frozen_dataclass_that_is_returned_is_the_one_given():
    same = ops.compile(lambda options: options)
    assert all(same(each) is each for each in (Options(), Options(), Options()))


@pytest.mark.parametrize("first", [ops.tensor([2.0]), np.float32([2])], ids=["tensor", "array"])
def test_a_list_argument_may_contain_itself(first):
    items = [first]
    items.append({"all": (items,)})
    double = ops.compile(lambda items: (items[0] * 2).item() * (items[1]["all"][0] is items))
    assert [double(items) for _ in range(3)] == [4] * 3
    assert items[0] is first and items[1]["all"][0] is items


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


def with_a_handler(model, x):
    try:
        scale = {}["scale"]
    except KeyError:
        scale = 1
    except (TypeError, ValueError) as error:
        raise RuntimeError from error
    return model(x) * scale


CHECKPOINT = Checkpoint(pathlib.Path("weights"))


@pytest.mark.parametrize(
    "function",
    [
        with_hints,
        with_a_type_in_a_message,
        with_a_null_context,
        with_a_handler,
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
