"""Tensors within nested tuples, lists and dicts."""

import copy
import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same nesting, with `function` applied to all that is not a container."""
    if isinstance(tree, dict):
        mapped = copy.copy(tree)  # Keeps the class, and a defaultdict's factory.
        for key, value in tree.items():
            mapped[key] = map_leaves(function, value)
        return mapped
    if isinstance(tree, tuple | list):
        items = [map_leaves(function, item) for item in tree]
        return getattr(type(tree), "_make", type(tree))(items)  # Named tuples have `_make`.
    return function(tree)


def describe(describe_leaf: Callable[[Any], Hashable], tree: Any) -> Hashable:
    """A key that is equal for two trees if their nesting and their leaves' keys are."""
    if isinstance(tree, dict):
        return type(tree), describe(exact_key, [*tree]), describe(describe_leaf, [*tree.values()])
    if isinstance(tree, tuple | list):
        return type(tree), *[describe(describe_leaf, item) for item in tree]
    return describe_leaf(tree)


def exact_key(value: Any) -> tuple[Any, Any]:
    """Unlike `==`, tells 1 from 1.0 and 0.0 from -0.0, and finds NaN again."""
    if isinstance(value, float):
        return type(value), value.hex()
    if isinstance(value, np.generic):
        return value.dtype, value.tobytes()
    if dataclasses.is_dataclass(type(value)) and hash(value) != object.__hash__(value):
        compared = [getattr(value, f.name) for f in dataclasses.fields(value) if f.compare]
        return value, describe(exact_key, compared)
    return type(value), value
