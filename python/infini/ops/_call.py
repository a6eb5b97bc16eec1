"""The arguments of one call of a compiled function, and their cache key."""

import collections
import dataclasses
import functools
import types
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from infini import _core
from infini._core import Tensor
from infini.ops import _known, _tree
from infini.ops._guards import are_same, items_of, refill

Result = TypeVar("Result")

_MAX_FIELDS = 32
_KEYWORDS = object()


class Call:
    """The tensors to bind, and a cache key for all the rest.

    Values are in the key as they are, and other objects by identity: guards cover what they hold.
    If `batched`, the key leaves out the strides and the size of axis 0.
    """

    __slots__ = ("arguments", "batched", "key", "objects", "parts", "positions", "tensors")

    def __init__(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], batched: bool = False
    ) -> None:
        self.batched = batched
        self.arguments = args, kwargs
        self.tensors: list[Tensor] = []
        self.parts: list[Any] = []  # The tensors as they were given, and the lists and dicts.
        self.positions: dict[int, int] = {}  # In `parts`, by id.
        self.objects: list[Any] = []  # All else that the function can look into.
        key: list[Hashable] = [batched, _core.get_instruction_set()]
        for value in args:
            key.append(self._describe(value))
        if kwargs:
            key += [_KEYWORDS, *kwargs, *map(self._describe, kwargs.values())]
        of_tensors = None if kwargs or batched else _core.key_of_tensors(args)
        self.key: Hashable = of_tensors or tuple(key)

    def is_unchanged(self) -> bool:
        """Whether its lists and dicts hold what they did."""
        now = Call(*self.arguments, self.batched)
        return now.key == self.key and now.positions == self.positions

    def _describe(self, value: Any) -> Hashable:
        kind: type = type(value)
        if kind is not Tensor:
            if _is_opaque_class(kind):
                self.objects.append(value)
                return (id(value),)
            if _tree.is_container(value):
                return self._describe_container(value)
            if not _is_foreign_class(kind):
                return self._describe_object(value)
        if id(value) in self.positions:
            return self.positions[id(value)]
        tensor = value if kind is Tensor else _core.as_tensor(value)
        if tensor.is_constant:
            self.objects.append(tensor)  # Its address is part of the key.
            return _core.layout_key(tensor)
        self.positions[id(value)] = len(self.parts)
        self.parts.append(value)
        self.tensors.append(tensor)
        if self.batched:
            return tensor.dtype, tensor.device, tensor.ndim, tensor.shape[1:]
        return _core.layout_key(tensor)

    def _describe_container(self, container: Any) -> Hashable:
        kind = type(container)
        if id(container) in self.positions:
            return self.positions[id(container)]
        if not isinstance(container, tuple):
            self.positions[id(container)] = len(self.parts)
            self.parts.append(container)
        described = [kind, *map(self._describe, _tree.children(container))]
        if isinstance(container, dict):
            described += map(self._describe_object, container)
        if kind is not tuple and kind is not list and kind is not dict:
            self.objects.append(kind)
        if isinstance(container, collections.defaultdict):
            described.append(self._describe_object(container.default_factory))
        return tuple(described)

    def _describe_object(self, value: Any) -> Hashable:
        """Unlike `==`, tells 1 from 1.0 and 0.0 from -0.0, and finds NaN again."""
        kind: type = type(value)
        if kind is int or kind is str or kind is bool or value is None:
            return kind, value
        if kind is float:
            return kind, value.hex()
        if _known.is_immutable(value):
            if isinstance(value, np.generic):
                self.objects.append(value)
                return value.dtype, value.tobytes()
            return kind, repr(value) if kind in (complex, range) else value
        self.objects.append(value)
        fields = _fields_of(value)
        # A model may be a frozen dataclass too, and is too large to describe at each call.
        if fields is None or len(fields) > _MAX_FIELDS or Tensor in map(type, fields):
            return (id(value),)
        return kind, *map(self._describe_object, fields)


def _fields_of(value: Any) -> list[Any] | None:
    """If nothing else tells it from another of its class."""
    kind = type(value)
    if kind is tuple or kind is frozenset:
        return list(value)
    if kind is slice:
        return [value.start, value.stop, value.step]
    if kind is types.MethodType:
        return [value.__func__, value.__self__]
    if _known.is_frozen_dataclass(kind):
        names = [field.name for field in dataclasses.fields(value)]
        if getattr(value, "__dict__", {}).keys() <= set(names):
            return [getattr(value, name, None) for name in names]
    return None


# These ask only the class: the user's `__getattr__` may answer to any name, and have effects.
@functools.lru_cache(maxsize=256)
def _is_foreign_class(kind: type) -> bool:
    """Of another library's tensors. From NumPy 2.5 on, its scalars have `__dlpack__` too."""
    if issubclass(kind, Tensor | np.generic):
        return False
    return hasattr(kind, "__dlpack__") or hasattr(kind, "data_ptr")


@functools.lru_cache(maxsize=256)
def _is_opaque_class(kind: type) -> bool:
    """A fast path for most models' classes, whose instances are told apart only by identity."""
    is_plain = all(base is object or not _known.is_native_class(base) for base in kind.__mro__)
    is_special = _known.is_known_class(kind) or _known.is_frozen_dataclass(kind)
    return is_plain and not is_special and not _is_foreign_class(kind)


def run_eagerly(
    function: Callable[..., Result],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    copies: bool = False,
) -> Result:
    """As in a recording, the function gets other libraries' tensors as ours; or `copies` of all."""

    def is_replaced(leaf: Any) -> bool:
        kind: type = type(leaf)
        return (copies and not leaf.is_constant) if kind is Tensor else _is_foreign_class(kind)

    def convert(node: Any) -> Any:
        if is_replaced(node):
            return _core.as_tensor(node).clone() if copies else _core.as_tensor(node)
        return _tree.COPY if any(map(is_replaced, _tree.leaves(node))) else node

    if convert((args, kwargs)) is not _tree.COPY:
        return function(*args, **kwargs)
    (args, kwargs), pairs = _tree.substitute(convert, (args, dict(kwargs)))
    originals = {id(new): old for old, new in pairs}
    try:
        result = function(*args, **kwargs)
    finally:
        for old, new in pairs:
            if old is not new and isinstance(old, list | dict):
                _write_back(old, new, originals)
    is_copy = isinstance(result, list | dict) and id(result) in originals
    return originals[id(result)] if is_copy else result


def _write_back(original: Any, copy: Any, originals: dict[int, Any]) -> None:
    """Repeats in the caller's list or dict what the function did to its copy."""
    items = [originals.get(id(item), item) for item in _tree.children(copy)]
    restored = _tree.with_children(copy, items)
    if not are_same(items_of(original), items_of(restored)):
        refill(original, *items_of(restored))
