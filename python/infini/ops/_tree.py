"""Tensors within nested tuples, lists and dicts."""

import collections
import functools
import types
from collections.abc import Callable, Iterator
from typing import Any

COPY: Any = object()


def is_container(value: Any) -> bool:
    """One of a subclass that has attributes too is an object like any other."""
    kind = type(value)
    if kind is tuple or kind is list or kind is dict:
        return True
    if not issubclass(kind, tuple | list | dict):
        return False
    return not (kind.__dictoffset__ and vars(value)) and not getattr(kind, "__slots__", ())


def children(container: Any) -> Any:
    return container.values() if isinstance(container, dict) else container


def with_children(container: Any, items: list[Any]) -> Any:
    """A new container like this one. No code of a subclass runs: it has had its effect."""
    kind: type = type(container)
    if kind is tuple or kind is list:
        return kind(items)
    if kind is dict:
        return dict(zip(container, items, strict=True))
    base = _native_base(kind)
    made = base.__new__(kind, items)
    if isinstance(made, list):
        base.extend(made, items)
    elif isinstance(made, dict):
        for key, item in zip(container, items, strict=True):
            base.__setitem__(made, key, item)
        if isinstance(made, collections.defaultdict):
            base.__init__(made, container.default_factory)
    return made


@functools.lru_cache(maxsize=256)
def _native_base(kind: type) -> Any:
    """The nearest one that is not written in Python."""
    natives = types.BuiltinFunctionType, types.WrapperDescriptorType
    return next(
        base
        for base in kind.__mro__
        if any(type(vars(base).get(name)) in natives for name in ("__new__", "__init__"))
    )


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same nesting, with `function` applied to all that is not a container."""
    if not is_container(tree):
        return function(tree)
    return with_children(tree, [map_leaves(function, child) for child in children(tree)])


def leaves(tree: Any, _ancestors: tuple[int, ...] = ()) -> Iterator[Any]:
    if not is_container(tree):
        yield tree
    elif id(tree) not in _ancestors:  # A list may contain itself.
        ancestors = *_ancestors, id(tree)
        for child in children(tree):
            yield from leaves(child, ancestors)


def substitute(function: Callable[[Any], Any], tree: Any) -> tuple[Any, list[tuple[Any, Any]]]:
    """The tree with `function(node)` for each node, and the pairs of old and new nodes.

    Where it gives `COPY`, a container is copied with substitutes inside. A node that occurs twice
    has one substitute.
    """
    pairs: dict[int, tuple[Any, Any]] = {}
    return _substitute(function, tree, pairs), list(pairs.values())


def _substitute(function: Callable[[Any], Any], node: Any, pairs: dict[int, Any]) -> Any:
    if id(node) in pairs:
        return pairs[id(node)][1]
    new = function(node)
    if new is COPY and isinstance(node, tuple):
        new = with_children(node, [_substitute(function, x, pairs) for x in node])
    elif new is COPY:  # It is made before its children, which may contain it.
        new = with_children(node, list(children(node)))
        pairs[id(node)] = node, new
        kind: type = type(node)
        base = _native_base(kind)
        for key, child in list(base.items(new) if isinstance(new, dict) else enumerate(node)):
            base.__setitem__(new, key, _substitute(function, child, pairs))
    return pairs.setdefault(id(node), (node, new))[1]
