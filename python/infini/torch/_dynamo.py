"""Reporting graph breaks and skipped frames, which Dynamo never shows to a back end.

Dynamo has no hook for these, so we wrap the methods that start it and compile each frame.
"""

import functools
import re
import weakref
from collections import Counter
from collections.abc import Callable, Mapping
from types import CodeType
from typing import Any

import torch
from torch._C._dynamo.eval_frame import reset_code
from torch._dynamo.convert_frame import ConvertFrame
from torch._dynamo.eval_frame import innermost_backend
from torch._dynamo.external_utils import wrap_inline
from torch._dynamo.utils import counters

from infini.torch._report import Fallback

Listener = Callable[[Mapping[str, Any], Counter[Fallback]], None]

_abandoned: weakref.WeakSet[CodeType] = weakref.WeakSet()


def watch(backend: Callable[..., Any], listener: Listener) -> None:
    """From now on, tells `listener` the options and the fallbacks of that back end's functions."""
    convert, begin = ConvertFrame.__call__, torch._TorchCompileWrapper.__init__

    @functools.wraps(begin)
    def begin_afresh(self: Any, *args: Any, **kwargs: Any) -> None:
        begin(self, *args, **kwargs)
        # Dynamo never looks at these again, so a new report would not hear of them.
        while self.compiler_fn is backend and _abandoned:
            reset_code(_abandoned.pop())

    @functools.wraps(convert)
    def watched(self: Any, frame: Any, *args: Any, **kwargs: Any) -> Any:
        wrapper = innermost_backend(self)
        if getattr(wrapper, "compiler_fn", None) is not backend:
            return convert(self, frame, *args, **kwargs)
        code, before = frame.f_code, _graph_breaks()
        result = convert(self, frame, *args, **kwargs)
        reasons = set(map(_summary, _graph_breaks() - before))
        if result.guarded_code is None and reasons:
            _abandoned.add(code)
        extent = "a call in" if result.guarded_code else "all of"
        fallbacks = Counter(Fallback(f"{extent} {_name_of(frame)}", why) for why in reasons)
        listener(wrapper.kwargs.get("options", {}), fallbacks)
        return result

    ConvertFrame.__call__, torch._TorchCompileWrapper.__init__ = watched, begin_afresh


def _name_of(frame: Any) -> str:
    """Dynamo calls PyTorch's own modules and functions through a wrapper, which says nothing."""
    if frame.f_code is not wrap_inline(print).__code__:
        return str(frame.f_code.co_qualname)
    wrapped = frame.f_locals["fn"]
    return getattr(wrapped, "__qualname__", type(wrapped).__name__)


def _summary(graph_break: str) -> str:
    """It has a title, an explanation and hints, each on a line. A title alone can be vague."""
    title = graph_break.partition("\n")[0]
    cause = re.search(r"Reason: (.+?)(\. |$)", graph_break, re.MULTILINE)
    return f"it is not traced ({cause[1] if cause else title})"


def _graph_breaks() -> Counter[str]:
    """Dynamo counts its reasons for all threads, but compiles in only one at a time."""
    return Counter(counters["graph_break"] + counters["unimplemented"])
