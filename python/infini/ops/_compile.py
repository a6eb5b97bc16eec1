"""Recording a function once for each kind of call."""

import functools
import threading
import types
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar, overload

import numpy as np

from infini import _core
from infini._core import Tensor
from infini.ops import _tree

Result = TypeVar("Result")

_PLAIN = (type(None), bool, int, str, bytes)


class CacheInfo(NamedTuple):
    hits: int
    misses: int
    evictions: int
    size: int
    max_size: int


class _Call:
    """The arguments of one call: the tensors to bind, and a key for all the rest."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.arguments = (args, kwargs)
        self.tensors: list[Tensor] = []
        self.positions: dict[int, int] = {}  # In `tensors`, by the id of the argument.
        self.constants: list[Tensor] = []
        self.key = _tree.describe(self._describe, self.arguments if kwargs else args), bool(kwargs)

    def _describe(self, value: Any) -> Hashable:
        if isinstance(value, _PLAIN):
            return type(value), value
        if isinstance(value, float | np.generic):
            return type(value), repr(value)  # Tells -0.0 from 0.0, and finds NaN again.
        if not _core.is_tensor(value):
            try:
                hash(value)
            except TypeError:
                raise TypeError(
                    f"a compiled function cannot take a {type(value).__name__}: arguments must be"
                    " tensors, hashable values, or tuples, lists and dicts of those"
                ) from None
            return type(value), value
        if id(value) in self.positions:
            return self.positions[id(value)]
        tensor = _core.as_tensor(value)
        if tensor.is_constant:
            self.constants.append(tensor)
        else:
            self.positions[id(value)] = len(self.tensors)
            self.tensors.append(tensor)
        return _core.layout_key(tensor)


@dataclass(frozen=True)
class _ResultSlot:
    index: int


class _Recording:
    """One run of the function, on stand-ins for its tensor arguments."""

    def __init__(self, function: Callable[..., Any], call: _Call) -> None:
        self._constants = call.constants  # Their addresses are part of the key.
        self._result_count = 0
        capture = _core.Capture()
        try:
            parameters = [capture.add_parameter(tensor) for tensor in call.tensors]
            stand_ins = {key: parameters[index] for key, index in call.positions.items()}
            args, kwargs = _tree.map_leaves(lambda x: stand_ins.get(id(x), x), call.arguments)
            returned = function(*args, **kwargs)
            self._returned = _tree.map_leaves(functools.partial(self._slot, capture), returned)
        finally:
            capture.leave()
        self._exec = _core.GraphExec(capture.end(), True)

    def _slot(self, capture: _core.Capture, value: Any) -> Any:
        if not _core.is_tensor(value):
            return value
        capture.add_result(value)
        self._result_count += 1
        return _ResultSlot(self._result_count - 1)

    def run(self, tensors: list[Tensor]) -> Any:
        results = self._exec.call(tensors, None)
        if type(self._returned) is _ResultSlot:
            return results[0]
        return _tree.map_leaves(
            lambda x: results[x.index] if type(x) is _ResultSlot else x, self._returned
        )


def _as_ours(value: Any) -> Any:
    return _core.as_tensor(value) if _core.is_tensor(value) else value


class Compiled(Generic[Result]):
    """A function that replays its recordings. See `ops.compile`."""

    def __init__(self, function: Callable[..., Result], max_size: int) -> None:
        if max_size < 1:
            raise ValueError(f"max_size is {max_size}, but must be at least 1")
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._max_size = max_size
        self._lock = threading.RLock()
        self._recordings: OrderedDict[Hashable, _Recording] = OrderedDict()
        self._hits = self._misses = self._evictions = 0

    def __call__(self, *args: Any, **kwargs: Any) -> Result:
        if _core.is_capturing():
            args, kwargs = _tree.map_leaves(_as_ours, (args, kwargs))
            return self._function(*args, **kwargs)
        call = _Call(args, kwargs)
        result: Result = self._find(call).run(call.tensors)
        return result

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Result]:
        return self if instance is None else types.MethodType(self, instance)

    def cache_info(self) -> CacheInfo:
        """How often a recording was found, made and dropped, and how many are kept."""
        with self._lock:
            size = len(self._recordings)
            return CacheInfo(self._hits, self._misses, self._evictions, size, self._max_size)

    def cache_clear(self) -> None:
        """Drops the recordings, so that the next calls run the function again."""
        with self._lock:
            self._recordings.clear()

    def _find(self, call: _Call) -> _Recording:
        with self._lock:
            recording = self._recordings.get(call.key)
            if recording is not None:
                self._hits += 1
                self._recordings.move_to_end(call.key)
                return recording
            self._misses += 1
            recording = self._recordings[call.key] = _Recording(self._function, call)
            if len(self._recordings) > self._max_size:
                self._recordings.popitem(last=False)
                self._evictions += 1
            return recording


@overload
def compile(function: Callable[..., Result], *, max_size: int = ...) -> Compiled[Result]: ...
@overload
def compile(*, max_size: int = ...) -> Callable[[Callable[..., Result]], Compiled[Result]]: ...
def compile(function: Callable[..., Any] | None = None, *, max_size: int = 64) -> Any:
    """Records a function once for each layout of its tensors and value of its other arguments.

    Tensor arguments are bound, not copied, and results survive later calls. What the function
    reads from elsewhere is fixed as it is recorded: which tensor a name means, and every Python
    value. The contents of those tensors are read at each call.

    Args:
        function: Takes and returns tensors and plain values, also in tuples, lists and dicts.
        max_size: How many recordings to keep. The least recently used one is dropped.
    """
    if function is None:
        return functools.partial(Compiled, max_size=max_size)
    return Compiled(function, max_size)
