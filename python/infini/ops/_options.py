"""How a recording is optimised."""

from collections.abc import Iterable

from infini import _core

PassNames = str | Iterable[str]


def graph_options(optimize: bool, disable: PassNames) -> _core.GraphOptions:
    options = _core.GraphOptions()
    options.optimize = optimize
    for name in [disable] if isinstance(disable, str) else disable:
        options.disable(name)
    return options
