"""Python functions as operators."""

import functools
import inspect
import operator
import threading
import types
import typing
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from infini import _core
from infini._core import DType, Tensor

# As `ArgumentKind` and `Role` number them in <infini/ops/operator.h>.
_TENSOR = 1
_KINDS: dict[object, int] = {
    inspect.Parameter.empty: _TENSOR,
    Tensor: _TENSOR,
    list[Tensor]: 2,
    bool: 3,
    int: 4,
    float: 5,
    str: 7,
    list[int]: 8,
    DType: 9,
}
_READ, _UPDATED, _RESULT = range(3)

_this_thread = threading.local()


class Layout(NamedTuple):
    """A tensor's metadata, as a shape rule takes and returns it."""

    shape: tuple[int, ...]
    dtype: DType


def is_in_custom_op() -> bool:
    """Whether this thread is running a custom operator's Python function."""
    return bool(getattr(_this_thread, "depth", 0))


def _as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _kind_of(parameter: inspect.Parameter) -> tuple[int, bool]:
    """Its kind, and whether it may be None."""
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise TypeError(
            f"the parameter {parameter} cannot be given by name; a custom operator takes no"
            " *args, **kwargs or positional-only parameters"
        )
    annotation = parameter.annotation
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    choices = set(typing.get_args(annotation)) if is_union else {annotation}
    kinds = [_KINDS.get(choice, 0) for choice in choices - {types.NoneType}]
    has_value = parameter.default is not None and parameter.default is not parameter.empty
    if len(kinds) != 1 or not kinds[0] or (annotation is parameter.empty and has_value):
        raise TypeError(
            f"{parameter.name} must be annotated as ops.Tensor, list[ops.Tensor], bool, int, float,"
            " str, list[int] or ops.DType, with or without `| None`"
        )
    return kinds[0], types.NoneType in choices or parameter.default is None


class _Definition:
    """Adapts the library's argument list to the user's function and shape rule."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        shape_rule: Callable[..., Any] | None,
        results: tuple[str, ...],
    ) -> None:
        self._name = name
        self._function = function
        self._shape_rule = shape_rule
        self._results = results
        declared = inspect.signature(function, eval_str=True).parameters
        self.inputs = [declared[name] for name in declared if name not in results]
        self._returns_results = len(self.inputs) == len(declared) and bool(results)
        if not self._returns_results and tuple(declared)[len(self.inputs) :] != results:
            raise TypeError(f"{name} must return its results {results}, or take them all last")

    def infer_results(self, values: list[Any]) -> list[Layout] | str:
        """Runs the shape rule. A string is the message of the error that the library raises."""
        assert self._shape_rule is not None
        try:
            return [_as_layout(layout) for layout in self._each(self._shape_rule(*values))]
        except Exception as error:
            return f"its shape rule raised {type(error).__name__}: {error}"

    def run(self, values: list[Any]) -> None:
        names = [parameter.name for parameter in self.inputs]
        if not self._returns_results:
            names += self._results
        _this_thread.depth = getattr(_this_thread, "depth", 0) + 1
        try:
            returned = self._function(**dict(zip(names, values, strict=False)))
        finally:
            _this_thread.depth -= 1
        if self._returns_results:
            self._copy_results(self._each(returned), values[len(names) :])
        elif returned is not None:
            raise TypeError(
                f"{self._name} returned a {type(returned).__name__}, but it writes only its"
                " arguments, so it must return None"
            )

    def _each(self, returned: Any) -> list[Any]:
        """A single result is returned bare, and several in a tuple or list."""
        if len(self._results) == 1:
            return [returned]
        if not self._results:
            return []
        if not isinstance(returned, tuple | list) or len(returned) != len(self._results):
            count = f" of {len(returned)}" if isinstance(returned, tuple | list) else ""
            raise TypeError(
                f"{self._name} returned a {type(returned).__name__}{count}, but must return a"
                f" tuple of its results {self._results}"
            )
        return list(returned)

    def _copy_results(self, returned: list[Any], targets: list[Tensor]) -> None:
        sources = []
        for name, value, target in zip(self._results, returned, targets, strict=True):
            value = np.asarray(value) if isinstance(value, np.generic) else value
            if not _core.is_tensor(value):
                raise TypeError(
                    f"{self._name} returned a {type(value).__name__} as {name}, but must return a"
                    " tensor"
                )
            source = _core.as_tensor(value)
            if (source.shape, source.dtype) != (target.shape, target.dtype):
                raise ValueError(
                    f"{self._name} returned {source.dtype.name} {source.shape} as {name}, but its"
                    f" shape rule states {target.dtype.name} {target.shape}; make the two agree"
                )
            sources.append(source)
        for source, target in zip(sources, targets, strict=True):
            target[...] = source


def _as_layout(layout: Any) -> Layout:
    if not isinstance(layout, tuple) or len(layout) != 2 or not isinstance(layout[0], Iterable):
        raise TypeError(f"a shape rule must return (shape, dtype) for each result, not {layout!r}")
    return Layout(tuple(map(operator.index, layout[0])), layout[1])


def custom_op(
    shape_rule: Callable[..., Any] | None,
    *,
    name: str | None = None,
    results: str | Iterable[str] = "out",
    updates: str | Iterable[str] = (),
    pure: bool = False,
    by_rows: str | Iterable[str] = (),
    strided: bool = False,
    replace: bool = False,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes a function an operator, which runs eagerly and is recorded like any other.

    A parameter is a tensor, unless it is annotated as another type. The function returns its
    results, or writes them whole if it has last parameters of their names. It runs at every replay.

    Args:
        shape_rule: Takes the other arguments, in order, with a `Layout` for each tensor. Returns
            the result's `(shape, dtype)`, or a tuple of those. None if there are no results.
        name: For `explain`, profiles and saved graphs. By default, the function's.
        results: The names of the tensors that it makes.
        updates: The tensors that it writes in place. All others are read-only.
        pure: It has no effect but those writes, which depend only on its arguments. Equal calls
            may then be merged.
        by_rows: Tensors whose rows, along axis 0, each affect only that row of what is written.
            Only these can carry a batch that is padded or joined. Needs `pure`.
        strided: It takes tensors with any strides. Otherwise they are made row-major.
        replace: It may take the name of an earlier custom operator, which old graphs keep.
    """
    result_names = _as_names(results) if shape_rule is not None else ()
    updated, row_wise = _as_names(updates), _as_names(by_rows)
    if shape_rule is not None and not callable(shape_rule):
        raise TypeError(
            f"shape_rule is a {type(shape_rule).__name__}, but must be a function or None"
        )

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        op_name = _core.printable(function.__name__ if name is None else name)
        definition = _Definition(op_name, function, shape_rule, result_names)
        inputs = definition.inputs
        if unknown := {*updated, *row_wise} - {parameter.name for parameter in inputs}:
            raise ValueError(
                f"{op_name} has no input named {_core.printable(min(unknown))}; updates and by_rows"
                f" take names from {[parameter.name for parameter in inputs]}"
            )
        parameters = []
        for parameter in inputs:
            kind, optional = _kind_of(parameter)
            role = _UPDATED if parameter.name in updated else _READ
            parameters.append((parameter.name, kind, role, optional, parameter.name in row_wise))
        parameters += [(result, _TENSOR, _RESULT, False, False) for result in result_names]
        rule = shape_rule and definition.infer_results
        call = _core.register_operator(
            op_name, parameters, Layout, rule, definition.run, pure, strided, replace
        )
        defaults = [
            (i, p.name, p.default) for i, p in enumerate(inputs) if p.default is not p.empty
        ]

        @functools.wraps(function)
        def call_with_defaults(*args: Any, **kwargs: Any) -> Any:
            omitted = {key: value for i, key, value in defaults if i >= len(args)}
            return call(*args, **omitted | kwargs)

        return call_with_defaults

    return register
