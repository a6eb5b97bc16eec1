"""Noticing that a name which a recorded function reads has been assigned to since."""

import contextlib
import functools
import inspect
import types
from collections.abc import Callable, Iterable
from typing import Any

_UNSET = object()


def _mentioned(code: types.CodeType) -> set[str]:
    """The globals and attributes that `code` names, also in its lambdas and comprehensions."""
    nested = [_mentioned(inner) for inner in code.co_consts if isinstance(inner, types.CodeType)]
    return set(code.co_names).union(*nested)


def _contents(cell: types.CellType) -> Any:
    with contextlib.suppress(ValueError):
        return cell.cell_contents
    return _UNSET


class Names:
    """What a function's closure, its globals and the attributes that it spells out mean now.

    It does not look into containers, nor into the code of other functions.
    """

    def __init__(self, function: Callable[..., Any], arguments: Iterable[Any]) -> None:
        self._readings: list[tuple[Callable[[], Any], Any]] = []
        objects = list(arguments)
        function = inspect.unwrap(function)
        if isinstance(function, functools.partial):
            objects += [*function.args, *function.keywords.values()]
            function = function.func
        if not inspect.isroutine(function):
            function = function.__call__  # type: ignore[operator]
        if isinstance(function, types.MethodType):
            objects.append(function.__self__)
            function = function.__func__
        if not isinstance(function, types.FunctionType):
            return

        names = _mentioned(function.__code__)
        for cell in function.__closure__ or ():
            objects.append(self._watch(functools.partial(_contents, cell)))
        for name in names & function.__globals__.keys():
            objects.append(self._watch(functools.partial(function.__globals__.get, name)))
        self._watch_attributes(objects, names)

    def forget_changed(self) -> None:
        """Stops watching what the function itself assigned, such as a count of its runs."""
        self._readings = [(read, value) for read, value in self._readings if read() is value]

    def changed(self) -> bool:
        return any(read() is not value for read, value in self._readings)

    def _watch(self, read: Callable[[], Any]) -> Any:
        self._readings.append((read, read()))
        return self._readings[-1][1]

    def _watch_attributes(self, objects: list[Any], names: set[str]) -> None:
        seen: set[int] = set()
        for owner in objects:  # Grows on the way, to follow `self.config.scale`.
            if id(owner) in seen or isinstance(owner, types.ModuleType):
                continue
            seen.add(id(owner))
            stored = getattr(owner, "__dict__", {})
            for name in names:
                # Only stored values: a property may compute a new object each time.
                on_class = getattr(type(owner), name, _UNSET)
                is_slot = isinstance(on_class, types.MemberDescriptorType)
                is_default = on_class is not _UNSET and not hasattr(on_class, "__get__")
                if name in stored or is_slot or is_default:
                    objects.append(self._watch(functools.partial(getattr, owner, name, _UNSET)))
