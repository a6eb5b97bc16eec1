"""What makes a model's code treat PyTorch's symbolic sizes as it treats plain ones."""

import builtins
import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.overrides import TorchFunctionMode

from infini.torch._nodes import example_of


@contextlib.contextmanager
def sizes_as_ints(model: torch.nn.Module) -> Iterator[None]:
    """Makes `isinstance(size, int)` true in the Python modules that define the model's classes.

    Otherwise the trace would silently take a branch that the model never does.
    """
    names = {base.__module__ for part in model.modules() for base in type(part).__mro__}
    scopes = [
        vars(sys.modules[name])
        for name in names & sys.modules.keys()
        if name.partition(".")[0] != "torch" and "isinstance" not in vars(sys.modules[name])
    ]
    for scope in scopes:
        scope["isinstance"] = _isinstance
    try:
        yield
    finally:
        for scope in scopes:
            del scope["isinstance"]


def _isinstance(value: object, kinds: Any) -> bool:
    is_size = type(value) is torch.SymInt
    return builtins.isinstance(value, kinds) or (is_size and builtins.isinstance(0, kinds))


class SignedSlices(TorchFunctionMode):  # type: ignore[misc]
    """Guards the sign of a bound such as `seq - 2`, which tracing takes for one read from data."""

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        # Export has made this of a subscript by now.
        if function is torch.ops.aten.slice:
            for bound in args[2:4]:
                _guard_sign(bound)
        return function(*args, **(kwargs or {}))


def _guard_sign(bound: object) -> None:
    if isinstance(bound, torch.SymInt) and bound.node.hint is not None:
        sign = bound >= 0 if example_of(bound) >= 0 else bound < 0
        if not statically_known_true(sign):
            bool(sign)  # Asking adds the guard.
