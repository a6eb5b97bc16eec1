"""Recording a function once for each kind of call."""

import functools
import gc
import threading
import types
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar, overload

from infini import _core
from infini._core import Tensor
from infini.ops import _tree
from infini.ops._names import Names
from infini.ops._options import PassNames, graph_options
from infini.ops._profile import Profile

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
        self.objects: list[Any] = []
        described = _tree.describe(self._describe, self.arguments if kwargs else args)
        self.key = described, bool(kwargs), _core.get_instruction_set()

    def _describe(self, value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return type(value), value
        if isinstance(value, float) or not _core.is_tensor(value):
            try:
                hash(value)
            except TypeError:
                raise TypeError(
                    f"a compiled function cannot take a {type(value).__name__}: arguments must be"
                    " tensors, hashable values, or tuples, lists and dicts of those"
                ) from None
            self.objects.append(value)
            return _tree.exact_key(value)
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


def _call_on_copy(function: Callable[..., Result], arguments: Any) -> Result:
    """Calls with copies of the caller's containers, so a change to one would be lost."""
    args, kwargs = arguments
    # Holding the leaves keeps their ids from being used again.
    before = _tree.map_leaves(lambda leaf: leaf, arguments)
    returned = function(*args, **kwargs)
    if _tree.describe(id, arguments) != _tree.describe(id, before):
        raise ValueError(
            "a compiled function changed a list or dict that it was given, which a replay cannot"
            " repeat; return the new value, or write into the tensor with `tensor[...] = value`"
        )
    return returned


def _refuse_stored_temporaries(capture: _core.Capture) -> None:
    if capture.has_live_temporaries():
        gc.collect()  # They may only be waiting in a cycle.
    if capture.has_live_temporaries():
        raise ValueError(
            "a compiled function stored a tensor that it made or was given, which a replay cannot"
            " repeat; return it (alone or in a tuple, list or dict), or write into a lasting"
            " tensor with `tensor[...] = value`"
        )


class _Recording:
    """One run of the function, on stand-ins for its tensor arguments."""

    def __init__(
        self, function: Callable[..., Any], call: _Call, options: _core.GraphOptions
    ) -> None:
        self._constants = call.constants  # Their addresses are part of the key.
        self._result_count = 0
        self._names = Names(function, call.objects)
        capture = _core.Capture()
        try:
            self._returned = self._trace(capture, function, call)
        finally:
            capture.leave()
        _refuse_stored_temporaries(capture)
        self._names.forget_changed()
        self.exec = _core.GraphExec(capture.end(), options)
        self._read = [(tensor, tensor.numpy().tobytes()) for tensor in capture.read_as_numbers()]

    def is_stale(self) -> bool:
        """Whether something that the function read into Python has changed since."""
        return self._names.changed() or any(
            tensor.numpy().tobytes() != contents for tensor, contents in self._read
        )

    def _trace(self, capture: _core.Capture, function: Callable[..., Any], call: _Call) -> Any:
        parameters = [capture.add_parameter(tensor) for tensor in call.tensors]
        stand_ins = {key: parameters[index] for key, index in call.positions.items()}
        arguments = _tree.map_leaves(lambda x: stand_ins.get(id(x), x), call.arguments)
        returned = _call_on_copy(function, arguments)
        return _tree.map_leaves(functools.partial(self._slot, capture), returned)

    def _slot(self, capture: _core.Capture, value: Any) -> Any:
        if not _core.is_tensor(value):
            return value
        capture.add_result(value)
        self._result_count += 1
        return _ResultSlot(self._result_count - 1)

    def run(self, tensors: list[Tensor]) -> Any:
        results = self.exec.call(tensors, None)
        if type(self._returned) is _ResultSlot:
            return results[0]
        return _tree.map_leaves(
            lambda x: results[x.index] if type(x) is _ResultSlot else x, self._returned
        )


def _as_ours(value: Any) -> Any:
    return _core.as_tensor(value) if _core.is_tensor(value) else value


class Compiled(Generic[Result]):
    """A function that replays its recordings. See `ops.compile`."""

    def __init__(
        self, function: Callable[..., Result], max_size: int, options: _core.GraphOptions
    ) -> None:
        if max_size < 1:
            raise ValueError(f"max_size is {max_size}, but must be at least 1")
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._max_size = max_size
        self._options = options
        self._lock = threading.RLock()
        self._recording_lock = threading.RLock()  # Apart, so that hits never wait for a miss.
        self._recordings: OrderedDict[Hashable, _Recording] = OrderedDict()
        self._hits = self._misses = self._evictions = 0

    def __call__(self, /, *args: Any, **kwargs: Any) -> Result:
        if _core.is_capturing():
            return _call_on_copy(self._function, _tree.map_leaves(_as_ours, (args, kwargs)))
        call = _Call(args, kwargs)
        result: Result = (self._find(call) or self._record(call)).run(call.tensors)
        return result

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Result]:
        return self if instance is None else types.MethodType(self, instance)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """As `Graph.explain`, for the recording that these arguments use. Runs nothing."""
        return self._exec_for(_Call(args, kwargs)).explain()

    def to_dot(self, /, *args: Any, **kwargs: Any) -> str:
        """As `Graph.to_dot`, for the recording that these arguments use. Runs nothing."""
        return self._exec_for(_Call(args, kwargs)).to_dot()

    def profile(self, /, *args: Any, **kwargs: Any) -> Profile:
        """Calls the function once, with all its effects, and times each step."""
        call = _Call(args, kwargs)
        return Profile(self._exec_for(call), call.tensors, 1, None)

    def cache_info(self) -> CacheInfo:
        """How often a recording was found, made and dropped, and how many are kept."""
        with self._lock:
            size = len(self._recordings)
            return CacheInfo(self._hits, self._misses, self._evictions, size, self._max_size)

    def cache_clear(self) -> None:
        """Drops the recordings, so that the next calls run the function again."""
        with self._lock:
            self._recordings.clear()

    def _exec_for(self, call: _Call) -> _core.GraphExec:
        return (self._find(call) or self._record(call)).exec

    def _find(self, call: _Call) -> _Recording | None:
        with self._lock:
            recording = self._recordings.get(call.key)
            if recording is None or recording.is_stale():
                return None
            self._hits += 1
            self._recordings.move_to_end(call.key)
            return recording

    def _record(self, call: _Call) -> _Recording:
        with self._recording_lock:
            if made_meanwhile := self._find(call):
                return made_meanwhile
            self._misses += 1
            recording = _Recording(self._function, call, self._options)
            with self._lock:
                self._recordings[call.key] = recording
                self._recordings.move_to_end(call.key)
                if len(self._recordings) > self._max_size:
                    self._recordings.popitem(last=False)
                    self._evictions += 1
            return recording


@overload
def compile(
    function: Callable[..., Result],
    *,
    max_size: int = ...,
    optimize: bool = ...,
    disable: PassNames = ...,
) -> Compiled[Result]: ...
@overload
def compile(
    *, max_size: int = ..., optimize: bool = ..., disable: PassNames = ...
) -> Callable[[Callable[..., Result]], Compiled[Result]]: ...
def compile(
    function: Callable[..., Any] | None = None,
    *,
    max_size: int = 64,
    optimize: bool = True,
    disable: PassNames = (),
) -> Any:
    """Records a function once for each layout of its tensors and value of its other arguments.

    Tensor arguments are bound, not copied, and results survive later calls. Assigning to a
    variable or attribute that the function's own code names makes it record again. All other
    Python state is fixed as it is recorded, and its Python side effects happen only then. The
    contents of tensors are read at each call.

    Args:
        function: Takes and returns tensors and plain values, also in tuples, lists and dicts.
        max_size: How many recordings to keep. The least recently used one is dropped.
        optimize, disable: As for `ops.capture`.
    """
    options = graph_options(optimize, disable)
    if function is None:
        return functools.partial(Compiled, max_size=max_size, options=options)
    return Compiled(function, max_size, options)
