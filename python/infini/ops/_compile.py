"""Recording a function once for each kind of call."""

import functools
import threading
import types
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, Generic, NamedTuple, TypeVar, overload

from infini import _core
from infini._core import Tensor
from infini.ops import _tree
from infini.ops._options import PassNames, graph_options
from infini.ops._profile import Profile
from infini.ops._recording import Call, Recording, call_on_copy

Result = TypeVar("Result")


class CacheInfo(NamedTuple):
    hits: int
    misses: int
    evictions: int
    size: int
    max_size: int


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
        self._recordings: OrderedDict[Hashable, Recording] = OrderedDict()
        # By the key of a batched call: whether its batch may still be tried as a named extent.
        self._batches: OrderedDict[Hashable, bool] = OrderedDict()
        self._hits = self._misses = self._evictions = 0

    def __call__(self, /, *args: Any, **kwargs: Any) -> Result:
        if _core.is_capturing():
            return call_on_copy(self._function, _tree.map_leaves(_as_ours, (args, kwargs)))
        call = Call(args, kwargs)
        recording = self._find(call) or self._find_padded(call) or self._record(call)
        result: Result = recording.run(call.tensors)
        return result

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Result]:
        return self if instance is None else types.MethodType(self, instance)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """As `Graph.explain`, for the recording that these arguments use. Runs nothing."""
        return self._recording_for(Call(args, kwargs)).exec.explain()

    def to_dot(self, /, *args: Any, **kwargs: Any) -> str:
        """As `Graph.to_dot`, for the recording that these arguments use. Runs nothing."""
        return self._recording_for(Call(args, kwargs)).exec.to_dot()

    def profile(self, /, *args: Any, **kwargs: Any) -> Profile:
        """Calls the function once, with all its effects, and times each step."""
        call = Call(args, kwargs)
        return Profile(self._recording_for(call).exec, call.tensors, 1, None)

    def cache_info(self) -> CacheInfo:
        """How often a recording was found, made and dropped, and how many are kept."""
        with self._lock:
            size = len(self._recordings)
            return CacheInfo(self._hits, self._misses, self._evictions, size, self._max_size)

    def cache_clear(self) -> None:
        """Drops the recordings, so that the next calls run the function again."""
        with self._lock:
            self._recordings.clear()
            self._batches.clear()

    def _recording_for(self, call: Call) -> Recording:
        return self._find(call) or self._record(call)

    def _find(self, call: Call) -> Recording | None:
        with self._lock:
            recording = self._recordings.get(call.key)
            if recording is None or recording.is_stale():
                return None
            self._hits += 1
            self._recordings.move_to_end(call.key)
            return recording

    def _find_padded(self, exact: Call) -> Recording | None:
        """From the second size of a batch on, one recording serves all, if the function allows."""
        if not _is_one_batch(exact.tensors):
            return None
        call = Call(*exact.arguments, batched=True)
        if found := self._find(call):
            return found
        with self._recording_lock:
            if call.key not in self._batches:
                self._batches[call.key] = True
                if len(self._batches) > self._max_size:
                    self._batches.popitem(last=False)
                return None
            # With a stale recording of this very size, it is not the batch that changed.
            if not self._batches.get(call.key) or exact.key in self._recordings:
                return None
            recording = self._try_padding(call)
            self._batches[call.key] = recording is not None
            return recording and self._keep(call, recording)

    def _try_padding(self, call: Call) -> Recording | None:
        try:
            recording = Recording(self._function, call, self._options)
        except Exception:  # Whatever is not the named extent's doing is raised again, without it.
            return None
        runner = recording.runner
        return recording if runner.is_pure() and not runner.obstacle_to_batching() else None

    def _record(self, call: Call) -> Recording:
        with self._recording_lock:
            return self._find(call) or self._keep(
                call, Recording(self._function, call, self._options)
            )

    def _keep(self, call: Call, recording: Recording) -> Recording:
        with self._lock:
            self._misses += 1
            self._recordings[call.key] = recording
            self._recordings.move_to_end(call.key)
            if len(self._recordings) > self._max_size:
                self._recordings.popitem(last=False)
                self._evictions += 1
        return recording


def _is_one_batch(tensors: list[Tensor]) -> bool:
    """Row-major, because a kernel's bits may follow the strides that a padded copy would lose."""
    rows = {tensor.shape[:1] for tensor in tensors}
    return len(rows) == 1 and rows != {()} and all(x.is_contiguous() for x in tensors)


def compile_afresh(function: Callable[..., Any], max_size: int) -> Compiled[Any]:
    """With recordings of its own. A function that is compiled already keeps its options."""
    if isinstance(function, Compiled):
        return Compiled(function._function, max_size, function._options)
    return Compiled(function, max_size, _core.GraphOptions())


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

    If only axis 0 of the tensors changes, and the function keeps rows apart and writes nothing that
    outlives it, one more recording serves all sizes: the batch is padded and trimmed.

    Args:
        function: Takes and returns tensors and plain values, also in tuples, lists and dicts.
        max_size: How many recordings to keep. The least recently used one is dropped.
        optimize, disable: As for `ops.capture`.
    """
    options = graph_options(optimize, disable)
    if function is None:
        return functools.partial(Compiled, max_size=max_size, options=options)
    return Compiled(function, max_size, options)
