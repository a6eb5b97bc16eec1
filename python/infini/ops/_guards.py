"""Guards: snapshots of Python state, checked before a replay and used to undo a trace's writes."""

import collections
import functools
import itertools
import operator
import types
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy.typing as npt

from infini import _core

ABSENT: Any = object()

Items = tuple[Any, ...]


class WritableState(NamedTuple):
    """Something that the function's code could change."""

    label: str
    owner: Any
    name: str | None  # None for all of the owner's items or attributes.
    snapshot: Items
    reader: Callable[[], Items]  # Runs no Python, so no other thread gets in.
    # Undoes one write, given the values before and after it. Other threads' later writes stay.
    revert: Callable[[Items, Items], None]

    def read(self) -> Items:
        try:
            return self.reader()
        except (AttributeError, ValueError):  # An empty slot or cell.
            return (ABSENT,)


class _ChangedAttribute(NamedTuple):
    """Finds which one it is only when asked."""

    label: str
    owner: Any
    snapshot: dict[str, Any]

    def __str__(self) -> str:
        now = attributes_of(self.owner)
        for name, value in self.snapshot.items():
            if not _core.is_same(now.get(name, ABSENT), value):
                return f"{self.label}.{name}"
        return f"an attribute of {self.label}"


def are_same(a: tuple[Any, ...], b: tuple[Any, ...]) -> bool:
    return len(a) == len(b) and all(map(_core.is_same, a, b))


def read_field(owner: Any, descriptor: Any) -> Any:
    try:
        return descriptor.__get__(owner)
    except (AttributeError, ValueError):  # An empty slot or cell.
        return ABSENT


def attributes_of(owner: Any) -> Mapping[str, Any]:
    """Without running any of its code."""
    if issubclass(type(owner), type):
        return type.__dict__["__dict__"].__get__(owner)  # type: ignore[no-any-return]
    return object.__getattribute__(owner, "__dict__")  # type: ignore[no-any-return]


def container_base(container: Any) -> Any:
    """The class whose methods reach its items without running any of the user's code."""
    bases = list, collections.OrderedDict, dict, set, collections.deque
    return next((base for base in bases if issubclass(type(container), base)), None)


def items_of(container: Any) -> tuple[Any, ...]:
    """Of a dict, its keys and values in turn."""
    base = container_base(container)
    if issubclass(base, dict):
        return tuple(each for item in list(base.items(container)) for each in item)
    return tuple(base.__iter__(container))


def refill(container: Any, *items: Any) -> None:
    base = container_base(container)
    base.clear(container)
    if issubclass(base, dict):
        for key, value in zip(items[::2], items[1::2], strict=True):
            base.__setitem__(container, key, value)
    else:
        (base.update if base is set else base.extend)(container, items)


def _reader(function: Callable[..., Any], *args: Any) -> Callable[[], Items]:
    return zip(map(function, *map(itertools.repeat, args))).__next__


def _items_reader(iterate: Callable[[Any], Any], container: Any) -> Callable[[], Items]:
    return map(tuple, map(iterate, itertools.repeat(container))).__next__


def _revert_value(
    read: Callable[[], Any], write: Callable[[Any], None], before: Items, after: Items
) -> None:
    if _core.is_same(read(), after[0]):
        write(before[0])


def _revert_entries(
    get: Callable[[Any, Any], Any], write: Callable[[Any, Any], None], before: Items, after: Items
) -> None:
    old, new = dict(before), dict(after)
    for key in old | new:
        was, became = old.get(key, ABSENT), new.get(key, ABSENT)
        if not _core.is_same(was, became) and _core.is_same(get(key, ABSENT), became):
            write(key, was)


def _revert_dict(container: Any, before: Items, after: Items) -> None:
    base = container_base(container)

    def write(key: Any, value: Any) -> None:
        if value is ABSENT:
            base.__delitem__(container, key)
        else:
            base.__setitem__(container, key, value)

    _revert_entries(functools.partial(dict.get, container), write, before, after)
    if _common_length([key for key, _ in before], [key for key, _ in after]) == len(before):
        return
    # For the order, each key from the first that is out of place goes to the end.
    keys = [key for key, _ in before if dict.__contains__(container, key)]
    for key in keys[_common_length(keys, list(base.keys(container))) :]:
        if (value := dict.get(container, key, ABSENT)) is not ABSENT:
            write(key, ABSENT)
            write(key, value)


def _revert_set(container: Any, before: Items, after: Items) -> None:
    set.difference_update(container, set(after).difference(before))
    set.update(container, set(before).difference(after))


def _revert_sequence(container: Any, before: Items, after: Items) -> None:
    base, start = container_base(container), _common_length(before, after)
    end = _common_length(before[start:][::-1], after[start:][::-1])
    if base is list and are_same(items_of(container)[: len(after)], after):
        list.__setitem__(container, slice(start, len(after)), before[start:])
        return
    for index in reversed(range(start, len(after) - end)):
        # Others may have taken items from the front since.
        now = list(enumerate(items_of(container)[: index + 1]))
        found = next((at for at, item in reversed(now) if item is after[index]), None)
        if found is not None:
            base.__delitem__(container, found)
    for index in range(start, len(before) - end):
        if base is list or len(container) != container.maxlen:
            base.insert(container, index, before[index])


def _common_length(a: Sequence[Any], b: Sequence[Any]) -> int:
    return sum(itertools.takewhile(bool, map(operator.is_, a, b)))


def _write_item(namespace: Any, name: str, value: Any) -> None:
    if value is ABSENT:
        namespace.pop(name, None)
    else:
        namespace[name] = value


def _write_attribute(owner: Any, name: str, value: Any) -> None:
    if not issubclass(type(owner), type):
        _write_item(attributes_of(owner), name, value)
    elif value is ABSENT:
        type.__delattr__(owner, name)
    else:
        type.__setattr__(owner, name, value)


def _write_field(owner: Any, descriptor: Any, value: Any) -> None:
    if value is ABSENT:
        descriptor.__delete__(owner)
    else:
        descriptor.__set__(owner, value)


def _torch_layout(tensor: Any) -> tuple[Any, ...]:
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype


class Guards:
    """Each `add_` method takes what was seen, and whether the function's code could change it."""

    def __init__(self) -> None:
        self._native = _core.Guards(ABSENT)
        self._torch_layouts: list[tuple[Any, tuple[Any, ...]]] = []
        self.places: list[WritableState] = []

    def find_failure(self) -> object | None:
        """Something that has changed, for `str` to name."""
        for tensor, layout in self._torch_layouts:
            if _torch_layout(tensor) != layout:
                return "the memory of a torch tensor"
        return self._native.find_failure()

    def find_write(self) -> str | None:
        """Names something that has changed, if the function could have changed it."""
        changed = (each for each in self.places if not are_same(each.read(), each.snapshot))
        return next((place.label for place in changed), None)

    def describe_change(self) -> str:
        """Of a run after which a guard fails."""
        if label := self.find_write():
            return _core.printable(f"it changes {label}")
        return _core.printable(f"{self.find_failure()} changed while it ran")

    def add_item(self, namespace: dict[str, Any], name: str, value: Any, writable: bool) -> None:
        self._native.add_item(namespace, name, value)
        if writable:
            write = functools.partial(_write_item, namespace, name)
            self._add_entry(name, namespace, namespace, name, value, write)

    def add_field(
        self, label: str, owner: Any, descriptor: Any, value: Any, writable: bool
    ) -> None:
        self._native.add_field(label, owner, descriptor, value)
        if writable:
            self._add_field(label, owner, descriptor, value)

    def add_attributes(
        self,
        label: str,
        owner: Any,
        snapshot: dict[str, Any],
        names: Set[str] | None,
        writable: Set[str] | None,
    ) -> None:
        """Guards its class, and its attributes with these `names`. None stands for all."""
        named = snapshot if names is None else {n: snapshot[n] for n in snapshot.keys() & names}
        changed = _ChangedAttribute(label, owner, named)
        self._native.add_attributes(changed, owner, type(owner), names, named)
        if writable is None or "__class__" in writable:
            self._add_field(f"{label}.__class__", owner, vars(object)["__class__"], type(owner))
        if writable is None:
            attributes = attributes_of(owner)
            write = functools.partial(_write_attribute, owner)
            revert = functools.partial(_revert_entries, attributes.get, write)
            reader = _items_reader(type(attributes).items, attributes)
            self.places.append(
                WritableState(label, owner, None, tuple(snapshot.items()), reader, revert)
            )
        for name in writable or ():
            write = functools.partial(_write_attribute, owner, name)
            value = snapshot.get(name, ABSENT)
            self._add_entry(f"{label}.{name}", owner, attributes_of(owner), name, value, write)

    def add_container(self, label: str, container: Any, items: Items, writable: bool) -> None:
        base = container_base(container)
        if base is list:
            self._native.add_list(label, container, items)
        elif base is dict:
            self._native.add_dict(label, container, items)
        elif base is collections.OrderedDict:  # Its order is kept apart from the dict's.
            self._native.add_dict(label, container, items_of(dict(dict.items(container))))
            self._native.add_iterable(label, base, container, items[::2])
        else:
            self._native.add_iterable(label, base, container, items)
        if not writable:
            return
        iterate, revert = base.__iter__, _revert_set if base is set else _revert_sequence
        if issubclass(base, dict):
            iterate, revert = base.items, _revert_dict
            items = tuple(zip(items[::2], items[1::2], strict=True))
        reader = _items_reader(iterate, container)
        self.places.append(
            WritableState(
                label, container, None, items, reader, functools.partial(revert, container)
            )
        )

    def add_array(self, array: npt.NDArray[Any]) -> None:
        self._native.add_array("the layout of an array", array)

    def add_torch_tensor(self, tensor: Any) -> None:
        self._torch_layouts.append((tensor, _torch_layout(tensor)))

    def _add_field(self, label: str, owner: Any, descriptor: Any, value: Any) -> None:
        name = label if type(owner) is types.CellType else descriptor.__name__
        revert = functools.partial(
            _revert_value,
            functools.partial(read_field, owner, descriptor),
            functools.partial(_write_field, owner, descriptor),
        )
        reader = _reader(descriptor.__get__, owner)
        self.places.append(WritableState(label, owner, name, (value,), reader, revert))

    def _add_entry(
        self,
        label: str,
        owner: Any,
        entries: Mapping[str, Any],
        name: str,
        value: Any,
        write: Callable[[Any], None],
    ) -> None:
        revert = functools.partial(_revert_value, lambda: entries.get(name, ABSENT), write)
        reader = _reader(entries.get, name, ABSENT)
        self.places.append(WritableState(label, owner, name, (value,), reader, revert))
