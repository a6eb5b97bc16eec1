"""The methods of `Tensor` that only call a function. Importing this module adds them.

Where NumPy's method of the same name means the same, its keywords work too.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from infini import _operators
from infini._core import Tensor
from infini.ops import _arranging, _math, _views

_FUNCTIONS = {
    _operators: """
        abs amax amin argmax argsort ceil clamp cos cumsum exp floor isfinite isinf isnan log
        log_softmax masked_fill mean relu round rsqrt sigmoid sin softmax sort sqrt square sum
        tanh topk
    """,
    _arranging: "repeat_interleave roll tril triu",
    _math: "all any argmin std var",
    _views: "chunk flatten split squeeze unbind unsqueeze",
}
_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim", "ddof": "correction"}


def _method(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    keywords = _NUMPY_KEYWORDS | ({"axis": "dims"} if name in ("flip", "roll") else {})

    def method(self: Tensor, /, *args: Any, **kwargs: Any) -> Any:
        if not kwargs:
            return function(self, *args)
        renamed = {keywords.get(key, key): value for key, value in kwargs.items()}
        if len(renamed) < len(kwargs):
            raise TypeError(f"{name}: two of the keywords {list(kwargs)} mean the same")
        return function(self, *args, **renamed)

    functools.update_wrapper(method, function, ["__doc__"], [])
    method.__name__, method.__qualname__ = name, f"Tensor.{name}"
    return method


def _extreme(name: str, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def method(
        self: Tensor, *args: Any, axis: Any = None, keepdims: bool = False, **others: Any
    ) -> Tensor:
        """The extreme of all elements, or along `axis`."""
        if args or "dim" in others:
            raise TypeError(
                f"{name}(dim) gives the values in NumPy, but their indices too in PyTorch; use"
                f" a{name}(dim) and arg{name}(dim)"
            )
        if others:
            raise TypeError(f"{name}: it takes axis and keepdims, but got {list(others)}")
        return function(self, axis, keepdims)

    return method


def _listing(name: str, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """As in PyTorch, the items of its list may also come one by one."""

    @functools.wraps(method := _method(name, function))
    def listing(self: Tensor, /, *args: Any, **kwargs: Any) -> Any:
        return method(self, *([args] if len(args) > 1 else args), **kwargs)

    return listing


def _array_function(self: Tensor, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """`np.var(tensor)` would call our `var`, whose default differs. So NumPy gets an array."""
    plain = _array_function, np.ndarray.__array_function__
    if any(kind.__array_function__ not in plain for kind in types):
        return NotImplemented  # Another argument's class has its own way.
    if function in _CALLS_METHOD:
        return function(*map(_as_array, args), **{k: _as_array(v) for k, v in kwargs.items()})
    return np.empty(0).__array_function__(function, (np.ndarray,), args, kwargs)


def _as_array(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, Tensor) else value


METHODS = {
    **{
        name: _method(name, getattr(module, name))
        for module, names in _FUNCTIONS.items()
        for name in names.split()
    },
    "flip": _listing("flip", _views.flip),
    "tile": _listing("tile", _arranging.tile),
    "max": _extreme("max", _operators.amax),
    "min": _extreme("min", _operators.amin),
    "__invert__": _math.bitwise_not,
    "__array_function__": _array_function,
}
_CALLS_METHOD = {
    *(np.all, np.amax, np.amin, np.any, np.argmax, np.argmin, np.argsort, np.around, np.cumsum),
    *(np.max, np.mean, np.min, np.round, np.squeeze, np.std, np.sum, np.var),
}

for _name, _function in METHODS.items():
    setattr(Tensor, _name, _function)
