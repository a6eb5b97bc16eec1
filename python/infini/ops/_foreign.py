"""Intercepting what a function does with NumPy arrays and torch tensors while it is traced.

One that only goes to operators is borrowed, and its contents may change freely. That cannot be told
from the code, so for the length of a recording each use of one is intercepted here.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, Protocol

import numpy as np

from infini import _core
from infini.ops import _tree


class Observer(Protocol):
    def note_read(self, source: Any) -> None: ...
    def note_array_reader(self, label: str) -> None: ...
    def fall_back(self, reason: str) -> NoReturn: ...


_ARRAY_LAYOUT = {"__class__", "dtype", "itemsize", "nbytes", "ndim", "shape", "size", "strides"}
_ARRAY_VIEWS = {"T", "__getitem__", "mT", "ravel", "reshape", "squeeze", "swapaxes", "transpose"}
_ARRAY_READS = {"item", "tolist"} | {
    f"__{name}__"
    for name in ("bool", "complex", "contains", "float", "format", "index", "int", "repr", "str")
}
_TORCH_LAYOUT = {"__len__", "data_ptr", "device", "dim", "dtype", "is_contiguous", "is_neg"}
_TORCH_LAYOUT |= {"ndim", "numel", "shape", "size", "stride", "untyped_storage"}
_TORCH_VIEWS = {"T", "__getitem__", "contiguous", "data", "detach", "expand", "flatten", "mT"}
_TORCH_VIEWS |= {"permute", "reshape", "squeeze", "t", "transpose", "unsqueeze", "view"}

# An array has this class while a recording watches it. To other threads it acts as any array.
WatchedArray: Any = _core.new_array_subclass()
_watched: list[Any] = []
_lock = threading.RLock()
_this_thread = threading.local()


def _observer() -> Observer | None:
    return getattr(_this_thread, "observer", None)


def _watch(array: Any) -> Any:
    _watched.append(array)
    _core.set_array_class(array, WatchedArray)
    return array


def _unwatch_all() -> None:
    while _watched:
        _core.set_array_class(_watched.pop(), np.ndarray)


def unwatched(value: Any) -> Any:
    """A plain view of a watched array."""
    return np.ndarray.view(value, np.ndarray) if type(value) is WatchedArray else value


def _use(array: Any, name: str, work: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Gives `work(array, *args, **kwargs)`, with plain views for watched arrays."""
    originals = {}

    def view(value: Any) -> Any:
        plain = unwatched(value)
        originals[id(plain)] = value
        return plain

    observer = _observer()
    if observer and name not in _ARRAY_VIEWS and name not in _ARRAY_READS:
        observer.fall_back(f"NumPy works on an array in it ({name}), which no replay repeats")
    plain, plain_args, plain_kwargs = _tree.map_leaves(view, (array, args, kwargs))
    result = work(plain, *plain_args, **plain_kwargs)
    if not observer:
        return originals.get(id(result), result)  # `array += 1` gives the array itself.
    for leaf in _tree.leaves((args, kwargs)):
        if type(leaf) is WatchedArray:
            observer.note_read(unwatched(leaf))
    if type(result) is np.ndarray:
        if not np.may_share_memory(result, plain) and result.size:
            observer.fall_back(f"NumPy copies an array in it ({name}), which no replay repeats")
        return _watch(result)
    if name == "__getitem__":  # One element is all that it depends on.
        key = plain_args[0] if isinstance(plain_args[0], tuple) else (plain_args[0],)
        plain = plain[(*(each.__index__() for each in key), ...)]
    observer.note_read(plain)
    if isinstance(result, np.generic):  # Its arithmetic takes lists of arrays.
        observer.note_array_reader("an element that it takes from an array")
    return result


def _special_method(name: str) -> Callable[..., Any]:
    return lambda array, *args: _use(array, name, getattr(np.ndarray, name), *args)


def _get_attribute(array: Any, name: str) -> Any:
    if name in _ARRAY_LAYOUT or not hasattr(np.ndarray, name):
        return np.ndarray if name == "__class__" else np.ndarray.__getattribute__(array, name)
    member = getattr(np.ndarray, name)
    if not _observer():  # A pickle names the class.
        return np.ndarray.__getattribute__(unwatched(array) if "reduce" in name else array, name)
    if not callable(member):
        return _use(array, name, member.__get__)
    return lambda *args, **kwargs: _use(array, name, member, *args, **kwargs)


def _set_attribute(array: Any, name: str, value: Any) -> None:
    if observer := _observer():
        observer.fall_back(f"it sets an array's {name}")
    np.ndarray.__setattr__(array, name, value)


def _apply_ufunc(array: Any, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
    call = getattr(ufunc, method)
    return _use(array, ufunc.__name__, lambda _, *a, **k: call(*a, **k), *inputs, **kwargs)


def _apply_function(array: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    if observer := _observer():
        observer.fall_back(f"NumPy works on an array in it ({function.__name__})")
    return np.ndarray.__array_function__(array, function, (np.ndarray,), args, kwargs)


def _note_buffer(array: Any) -> None:
    """Its buffer is about to be exported, as to `bytes.join`."""
    if observer := _observer():
        observer.note_read(unwatched(array))


def _finalize(array: Any, source: Any) -> None:
    """NumPy has made another array from a watched one, by a way that the rest do not cover."""
    _core.set_array_class(array, np.ndarray)
    if observer := _observer():
        observer.fall_back("NumPy converts an array in it, which no replay repeats")


for _name in ("__getitem__", "__setitem__", *(name for name in _ARRAY_READS if name[0] == "_")):
    setattr(WatchedArray, _name, _special_method(_name))
WatchedArray._note_buffer = _note_buffer
WatchedArray.__getattribute__ = _get_attribute
WatchedArray.__setattr__ = _set_attribute
WatchedArray.__array_ufunc__ = _apply_ufunc
WatchedArray.__array_function__ = _apply_function
WatchedArray.__array_finalize__ = _finalize


@contextlib.contextmanager
def watching_arrays(arrays: Sequence[Any], observer: Observer) -> Iterator[None]:
    if not arrays:
        yield
        return
    with _lock:
        try:
            _this_thread.observer = observer
            for array in arrays:
                _watch(array)
            yield
        finally:
            _this_thread.observer = None
            _unwatch_all()


def watching_torch(tensors: Sequence[Any], observer: Observer) -> Any:
    if not tensors:
        return contextlib.nullcontext()
    torch = sys.modules["torch"]

    def use(mode: Any, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = function.__self__.__name__ if function.__name__ == "__get__" else function.__name__
        if name in _TORCH_LAYOUT:
            return function(*args, **kwargs or {})
        has_indices = any(map(_core.is_tensor, _tree.leaves((args[1:], kwargs))))
        if name in _TORCH_VIEWS and not has_indices:
            result = function(*args, **kwargs or {})
            if result.untyped_storage().data_ptr() == args[0].untyped_storage().data_ptr():
                return result
        return observer.fall_back(
            f"torch works on a tensor in it ({name}), which no replay repeats"
        )

    return type("Watch", (torch.overrides.TorchFunctionMode,), {"__torch_function__": use})()


def _forget_other_threads() -> None:
    global _lock
    _lock = threading.RLock()
    if not _observer():
        _unwatch_all()


os.register_at_fork(after_in_child=_forget_other_threads)
