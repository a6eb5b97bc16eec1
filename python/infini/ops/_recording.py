"""One recording of a function, and the key that finds it again."""

import functools
import gc
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from infini import _core
from infini._core import Extent, Tensor
from infini.ops import _tree
from infini.ops._names import Names

Result = TypeVar("Result")

_PLAIN = (type(None), bool, int, str, bytes)
# As many as the default buckets make of a batch of up to 2^32 rows.
_MAX_EXECS = 64


class Call:
    """The arguments of one call: the tensors to bind, and a key for all the rest.

    If `batched`, the key leaves out the strides and the size of axis 0.
    """

    def __init__(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], batched: bool = False
    ) -> None:
        self.batched = batched
        self.arguments = (args, kwargs)
        self.tensors: list[Tensor] = []
        self.positions: dict[int, int] = {}  # In `tensors`, by the id of the argument.
        self.constants: list[Tensor] = []
        self.objects: list[Any] = []
        described = _tree.describe(self._describe, self.arguments if kwargs else args)
        self.key: Hashable = described, bool(kwargs), batched, _core.get_instruction_set()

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
            if self.batched:
                return tensor.dtype, tensor.device, tensor.ndim, tensor.shape[1:]
        return _core.layout_key(tensor)


@dataclass(frozen=True)
class _ResultSlot:
    index: int


def call_on_copy(function: Callable[..., Result], arguments: Any) -> Result:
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


def _add_rows(capture: _core.Capture, index: int, like: Tensor) -> Tensor:
    if like.ndim == 0:
        raise ValueError(f"argument {index} has no axis 0 to be batched along")
    shape: tuple[int | Extent, ...] = capture.name_extent("batch", ()), *like.shape[1:]
    return capture.add_input(f"argument {index}", shape, like.dtype, like.device, None)


class Recording:
    """One run of the function, on stand-ins for its tensor arguments."""

    def __init__(
        self, function: Callable[..., Any], call: Call, options: _core.GraphOptions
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
        recording = capture.end()
        self.exec: _core.GraphExec | _core.Runner = (
            _core.Runner(recording, options, {}, _MAX_EXECS)
            if call.batched
            else _core.GraphExec(recording, options)
        )
        self._read = [(tensor, tensor.numpy().tobytes()) for tensor in capture.read_as_numbers()]

    @property
    def runner(self) -> _core.Runner:
        """Of a batched recording."""
        assert isinstance(self.exec, _core.Runner)
        return self.exec

    def is_stale(self) -> bool:
        """Whether something that the function read into Python has changed since."""
        return self._names.changed() or any(
            tensor.numpy().tobytes() != contents for tensor, contents in self._read
        )

    def _trace(self, capture: _core.Capture, function: Callable[..., Any], call: Call) -> Any:
        parameters = [
            _add_rows(capture, index, tensor) if call.batched else capture.add_parameter(tensor)
            for index, tensor in enumerate(call.tensors)
        ]
        stand_ins = {key: parameters[index] for key, index in call.positions.items()}
        arguments = _tree.map_leaves(lambda x: stand_ins.get(id(x), x), call.arguments)
        returned = call_on_copy(function, arguments)
        return _tree.map_leaves(functools.partial(self._slot, capture, call.batched), returned)

    def _slot(self, capture: _core.Capture, named: bool, value: Any) -> Any:
        if isinstance(value, Extent):
            raise TypeError("the function returns the size of its batch, which a replay cannot")
        if not _core.is_tensor(value):
            return value
        if named:
            capture.add_output(value, f"result {self._result_count}")
        else:
            capture.add_result(value)
        self._result_count += 1
        return _ResultSlot(self._result_count - 1)

    def run(self, tensors: list[Tensor]) -> Any:
        return self.rebuild(self.exec.call(tensors, None))

    def rebuild(self, results: list[Tensor]) -> Any:
        """What the function returned, with these in the places of its tensors."""
        if type(self._returned) is _ResultSlot:
            return results[0]
        return _tree.map_leaves(
            lambda x: results[x.index] if type(x) is _ResultSlot else x, self._returned
        )
