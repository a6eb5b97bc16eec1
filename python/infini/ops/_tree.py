"""Tensors within nested tuples, lists and dicts."""

from collections.abc import Callable, Hashable
from typing import Any


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same nesting, with `function` applied to all that is not a container."""
    if isinstance(tree, dict):
        return {key: map_leaves(function, value) for key, value in tree.items()}
    if isinstance(tree, tuple | list):
        items = [map_leaves(function, item) for item in tree]
        return getattr(type(tree), "_make", type(tree))(items)  # Named tuples have `_make`.
    return function(tree)


def describe(describe_leaf: Callable[[Any], Hashable], tree: Any) -> Hashable:
    """A key that is equal for two trees if their nesting and their leaves' keys are."""
    if isinstance(tree, dict):
        return dict, tuple(tree), describe(describe_leaf, [*tree.values()])
    if isinstance(tree, tuple | list):
        return type(tree), *[describe(describe_leaf, item) for item in tree]
    return describe_leaf(tree)
