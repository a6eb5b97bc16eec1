"""Snapshots of a model's Python state, to detect and undo what a call changes."""

import itertools
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, Self

import numpy as np
import torch

_CONTAINERS = (dict, list, set, deque)
_NUMBERS = (bool, int, float, complex, np.generic)


class Snapshot:
    """Everything that the model's attributes lead to. Leaving a `with` block restores it.

    Parameters are large, so their contents are left out unless asked for.
    """

    def __init__(self, model: torch.nn.Module, *, parameters: bool = False) -> None:
        skipped = set() if parameters else set(map(id, model.parameters()))
        self._values: dict[str, Any] = {}
        self._containers: list[tuple[Any, list[Any]]] = []
        self._arrays: dict[str, _SavedArray] = {}
        for path, value in _walk(model):
            if isinstance(value, _CONTAINERS):
                self._containers.append((value, _items(value)))
            elif _has_data(value) and id(value) not in skipped:
                self._arrays[path] = _SavedArray(value)
                self._values[path] = self._arrays[path].contents
            elif isinstance(value, (*_NUMBERS, str, bytes, torch.nn.Parameter)):
                self._values[path] = value
            else:
                self._values[path] = type(value)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.restore()

    def differences(self, other: Self) -> list[str]:
        """The attributes, such as "self.layer.step", that the two do not agree on."""
        ours, theirs = self._values, other._values
        return [
            path
            for path in ours | theirs
            if path not in ours or path not in theirs or not _is_equal(ours[path], theirs[path])
        ]

    def written_parameters(self) -> list[str]:
        return [
            path
            for path, saved in self._arrays.items()
            if isinstance(saved.array, torch.nn.Parameter) and saved.has_changed()
        ]

    def restore(self) -> None:
        """In place, and only what has changed."""
        for container, items in self._containers:
            if list(map(id, _items(container))) != list(map(id, items)):
                _refill(container, items)
        for saved in self._arrays.values():
            saved.restore()


class _SavedArray:
    def __init__(self, array: Any) -> None:
        self.array = array
        is_tensor = isinstance(array, torch.Tensor)
        self._memory = array.data if is_tensor else array  # `.data` may be assigned.
        self.contents = self._memory.clone() if is_tensor else array.copy()

    def has_changed(self) -> bool:
        return not _is_equal(self.array, self.contents)

    def restore(self) -> None:
        if self.has_changed():
            if isinstance(self.array, torch.Tensor):
                self.array.data = self._memory
            self._memory[...] = self.contents


def _has_data(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return not value.is_meta
    return isinstance(value, np.ndarray) and value.dtype != object


def _items(container: Any) -> list[Any]:
    """A dict gives its keys and values in turn."""
    is_dict = isinstance(container, dict)
    return list(itertools.chain.from_iterable(container.items()) if is_dict else container)


def _refill(container: Any, items: list[Any]) -> None:
    container.clear()
    if isinstance(container, dict):
        for key, value in zip(items[::2], items[1::2], strict=True):
            container[key] = value
    elif isinstance(container, set):
        container.update(items)
    else:
        container.extend(items)


def _is_equal(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
        a, b = a.to_dense(), b.to_dense()
        if torch.equal(a, b):
            return True
    elif type(a) is not type(b):
        return False
    if not isinstance(a, (*_NUMBERS, np.ndarray, torch.Tensor)):
        return bool(a == b)
    if np.shape(a) != np.shape(b):
        return False
    same = (a == b) | ((a != a) & (b != b))  # NaN is equal to NaN here.
    return same if isinstance(same, bool) else bool(same.all())


def _walk(model: torch.nn.Module) -> Iterator[tuple[str, Any]]:
    pending: deque[tuple[str, Any]] = deque([("self", model)])
    seen = set()
    while pending:
        path, value = pending.popleft()
        parts = list(_parts(path, value))
        if (parts or _has_data(value)) and id(value) in seen:
            continue
        seen.add(id(value))
        yield path, value
        if _has_attributes(value):
            yield path, vars(value)
        pending += parts


def _parts(path: str, value: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from ((f"{path}[{key!r}]", each) for key, each in value.items())
    elif isinstance(value, (*_CONTAINERS, tuple)):
        yield from ((f"{path}[{index}]", each) for index, each in enumerate(value))
    if isinstance(value, torch.nn.Module):
        members = value._modules | value._parameters | value._buffers
        yield from ((f"{path}.{name}", each) for name, each in members.items())
    if _has_attributes(value):
        yield from ((f"{path}.{name}", each) for name, each in vars(value).items())


def _has_attributes(value: Any) -> bool:
    """Not the standard library's objects: loggers, queues and the like belong to other threads."""
    if isinstance(value, type | ModuleType | FunctionType) or not hasattr(value, "__dict__"):
        return False
    package = type(value).__module__.partition(".")[0]
    return isinstance(value, SimpleNamespace) or package not in sys.stdlib_module_names
