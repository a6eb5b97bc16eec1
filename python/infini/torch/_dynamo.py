"""Learning of the code that Dynamo leaves to PyTorch, and so never shows to a back end.

That is a call at which it breaks the graph, such as an `nn.LSTM`, or a whole function that it gives
up on. It has no hook for these, so we wrap the method through which it compiles each function.
"""

import functools
import weakref
from collections import Counter
from collections.abc import Callable, Mapping
from types import CodeType
from typing import Any

from torch._C._dynamo.eval_frame import reset_code
from torch._dynamo.convert_frame import ConvertFrame
from torch._dynamo.eval_frame import innermost_backend
from torch._dynamo.utils import counters

from infini.torch._report import Fallback

Listener = Callable[[Mapping[str, Any], Counter[Fallback]], None]

_abandoned: weakref.WeakSet[CodeType] = weakref.WeakSet()


def watch(backend: Callable[..., Any], listener: Listener) -> None:
    """From now on, tells `listener` the options and the fallbacks of that back end's functions."""
    _wrap_once(backend, listener)
    # Dynamo never looks at these again, so a new report would not hear of them.
    while _abandoned:
        reset_code(_abandoned.pop())


@functools.cache
def _wrap_once(backend: Callable[..., Any], listener: Listener) -> None:
    convert = ConvertFrame.__call__

    @functools.wraps(convert)
    def watched(self: Any, frame: Any, *args: Any, **kwargs: Any) -> Any:
        wrapper = innermost_backend(self)
        if getattr(wrapper, "compiler_fn", None) is not backend:
            return convert(self, frame, *args, **kwargs)
        code, before = frame.f_code, _complaints()
        result = convert(self, frame, *args, **kwargs)
        reasons = {message.partition("\n")[0] for message in _complaints() - before}
        if result.guarded_code is None and reasons:
            _abandoned.add(code)
        extent = "a call in" if result.guarded_code else "all of"
        name = f"{extent} {code.co_qualname}"
        fallbacks = Counter(Fallback(name, f"Dynamo does not trace it ({x})") for x in reasons)
        listener(wrapper.kwargs.get("options", {}), fallbacks)
        return result

    ConvertFrame.__call__ = watched


def _complaints() -> Counter[str]:
    """Dynamo counts its reasons for all threads, but compiles in only one at a time."""
    return Counter(counters["graph_break"] + counters["unimplemented"])
