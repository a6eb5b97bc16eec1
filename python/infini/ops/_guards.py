"""Snapshots of Python state: to compare it before a replay, and to undo a recording's changes."""

import collections
import enum
import functools
from collections.abc import Callable, Mapping, Set
from typing import Any, NamedTuple

import numpy.typing as npt

from infini import _core

ABSENT: Any = object()


class Access(enum.IntEnum):
    """What the function's code could do to a container."""

    READ = enum.auto()
    ADD = enum.auto()  # Items, at its end.
    CHANGE = enum.auto()


class _Place(NamedTuple):
    """Something that the function's code could change."""

    label: str
    snapshot: tuple[Any, ...]
    read: Callable[[], tuple[Any, ...]]
    write: Callable[..., object]
    access: Access = Access.CHANGE

    def has_changed(self) -> bool:
        """In a way that the function could have brought about."""
        now = self.read()
        if self.access is Access.ADD and not are_same(now[: len(self.snapshot)], self.snapshot):
            return False
        return not are_same(now, self.snapshot)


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


def _write_attributes(owner: Any, *items: Any) -> None:
    values = dict(zip(items[::2], items[1::2], strict=True))
    for name in values.keys() | attributes_of(owner).keys():
        if attributes_of(owner).get(name, ABSENT) is not values.get(name, ABSENT):
            _write_attribute(owner, name, values.get(name, ABSENT))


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
        self._places: list[_Place] = []

    def find_failure(self) -> object | None:
        """Something that has changed, for `str` to name."""
        for tensor, layout in self._torch_layouts:
            if _torch_layout(tensor) != layout:
                return "the memory of a torch tensor"
        return self._native.find_failure()

    @property
    def are_writable(self) -> bool:
        return bool(self._places)

    def find_write(self) -> str | None:
        """Names something that has changed, if the function could have changed it."""
        return next((place.label for place in self._places if place.has_changed()), None)

    def describe_change(self) -> str:
        """Of a run after which a guard fails."""
        if label := self.find_write():
            return _core.printable(f"it changes {label}")
        return _core.printable(f"{self.find_failure()} changed while it ran")

    def undo(self) -> None:
        """Puts back what the function could have changed. All else is another thread's doing."""
        for place in self._places:
            if place.has_changed():
                place.write(*place.snapshot)

    def add_item(self, namespace: dict[str, Any], name: str, value: Any, writable: bool) -> None:
        self._native.add_item(namespace, name, value)
        if writable:
            write = functools.partial(_write_item, namespace, name)
            self._places.append(
                _Place(name, (value,), lambda: (namespace.get(name, ABSENT),), write)
            )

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
            write = functools.partial(_write_attributes, owner)
            self._places.append(
                _Place(label, items_of(snapshot), lambda: items_of({**attributes_of(owner)}), write)
            )
        for name in writable or ():
            self._add_attribute(f"{label}.{name}", owner, name, snapshot.get(name, ABSENT))

    def add_container(
        self, label: str, container: Any, items: tuple[Any, ...], access: Access
    ) -> None:
        base, read = container_base(container), functools.partial(items_of, container)
        if base is list:
            self._native.add_list(label, container, items)
        elif base is dict:
            self._native.add_dict(label, container, items)
        elif base is collections.OrderedDict:  # Its order is kept apart from the dict's.
            self._native.add_dict(label, container, items_of(dict(dict.items(container))))
            self._native.add_iterable(label, base, container, items[::2])
        else:
            self._native.add_iterable(label, base, container, items)
        if access is not Access.READ:
            # A set has no end, and a full deque drops an item for each that it gains.
            access = Access.CHANGE if base in (set, collections.deque) else access
            write = functools.partial(refill, container)
            self._places.append(_Place(label, items, read, write, access))

    def add_array(self, array: npt.NDArray[Any]) -> None:
        self._native.add_array("the layout of an array", array)

    def add_torch_tensor(self, tensor: Any) -> None:
        self._torch_layouts.append((tensor, _torch_layout(tensor)))

    def _add_field(self, label: str, owner: Any, descriptor: Any, value: Any) -> None:
        write = functools.partial(_write_field, owner, descriptor)
        self._places.append(
            _Place(label, (value,), lambda: (read_field(owner, descriptor),), write)
        )

    def _add_attribute(self, label: str, owner: Any, name: str, value: Any) -> None:
        write = functools.partial(_write_attribute, owner, name)
        self._places.append(
            _Place(label, (value,), lambda: (attributes_of(owner).get(name, ABSENT),), write)
        )
