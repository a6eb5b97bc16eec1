"""The class that each operator has beside its function."""

from collections.abc import Callable
from typing import Any, ClassVar

from infini import _core


class OperatorClass:
    """`Op(*arguments)` makes an object that is called as the operator's function is.

    The object keeps nothing, so it serves any arguments. To prepare a call once, record it.
    """

    _function: ClassVar[Callable[..., Any]]

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return type(self)._function(*arguments, **keywords)

    @classmethod
    def active_implementation_indices(cls, device: str) -> list[int]:
        """What `implementation_index` may be there. Empty for an unknown or absent device."""
        try:
            return _core.active_implementation_indices(cls._function.__name__, device)
        except ValueError:
            return []


def class_of(name: str, function: Callable[..., Any]) -> type[OperatorClass]:
    members = {"_function": function, "__doc__": function.__doc__, "__module__": "infini.ops"}
    return type(name, (OperatorClass,), members)
