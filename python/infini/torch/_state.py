"""What a model holds in Python: noting it, telling what has changed, and putting it back."""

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
    """Everything that the model's attributes lead to. Leaving a `with` block restores it."""

    def __init__(self, model: torch.nn.Module) -> None:
        # Too large to copy. The trace shows writes to these, and the model is then never run.
        weights = set(map(id, itertools.chain(model.parameters(), model.buffers())))
        self._values: dict[str, Any] = {}
        self._contents: list[tuple[Any, Any]] = []
        for path, value in _walk(model):
            if isinstance(value, _CONTAINERS):
                self._contents.append((value, _items(value)))
            elif isinstance(value, np.ndarray | torch.Tensor) and id(value) not in weights:
                saved = value.copy() if isinstance(value, np.ndarray) else value.detach().clone()
                self._contents.append((value, saved))
                self._values[path] = saved
            elif isinstance(value, (*_NUMBERS, str, bytes, torch.Tensor)):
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

    def restore(self) -> None:
        """In place, and only what has changed."""
        for holder, saved in self._contents:
            if not isinstance(holder, _CONTAINERS):
                if not _is_equal(holder, saved):
                    (holder if isinstance(holder, np.ndarray) else holder.data)[...] = saved
            elif list(map(id, _items(holder))) != list(map(id, saved)):
                _refill(holder, saved)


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
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, torch.Tensor):
        a, b = a.to_dense(), b.to_dense()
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
        if parts and id(value) in seen:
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
        yield from ((f"{path}.{name}", each) for name, each in value.named_children())
    if _has_attributes(value):
        yield from ((f"{path}.{name}", each) for name, each in vars(value).items())


def _has_attributes(value: Any) -> bool:
    """Not the standard library's objects: loggers, queues and the like belong to other threads."""
    if isinstance(value, type | ModuleType | FunctionType) or not hasattr(value, "__dict__"):
        return False
    package = type(value).__module__.partition(".")[0]
    return isinstance(value, SimpleNamespace) or package not in sys.stdlib_module_names
