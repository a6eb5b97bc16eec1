"""Loops and branches that a capture can record."""

import contextlib
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from infini import _core
from infini._core import Extent, Tensor
from infini.ops import _foreign, _known
from infini.ops._reachability import state_of_body
from infini.ops._types import DeviceLike, TensorLike


def while_loop(
    condition: TensorLike,
    body: Callable[[], object],
    max_iterations: int | Extent | None = 1000,
    *,
    stream: int | None = None,
) -> None:
    """Runs `body` while `condition`, a tensor of one bool, holds. The body updates it in place.

    It is an error if the condition still holds after `max_iterations`. None sets no bound.
    """
    with _failing_capture():
        _core.while_loop(condition, _checked("while_loop", body), max_iterations, stream)


def for_loop(
    count: int | Extent | TensorLike,
    body: Callable[[Tensor], object],
    *,
    device: DeviceLike = "cpu",
    stream: int | None = None,
) -> None:
    """Runs `body(index)` for each index of `range(count)`, given as an int64 tensor of rank 0.

    A tensor `count` is one int32 or int64, and is read before the first iteration. The index lies
    on its device, or else on `device`. Each iteration overwrites it.
    """
    with _failing_capture():
        _core.for_loop(count, _checked("for_loop", body), device, stream)


def if_else(
    condition: TensorLike,
    on_true: Callable[[], object],
    on_false: Callable[[], object] | None = None,
    *,
    stream: int | None = None,
) -> None:
    """Runs `on_true` if `condition`, a tensor of one bool, holds, and else `on_false`."""
    with _failing_capture():
        otherwise = None if on_false is None else _checked("if_else", on_false)
        _core.if_else(condition, _checked("if_else", on_true), otherwise, stream)


@contextlib.contextmanager
def _failing_capture() -> Iterator[None]:
    """A caller who catches the error must not get a graph that lacks the loop."""
    try:
        yield
    except BaseException as error:
        _core.invalidate_capture(f"{type(error).__name__}: {error}")
        raise


def _checked(name: str, body: Callable[..., object]) -> Callable[..., object]:
    """A capture calls a body once, so it refuses one whose Python would carry anything."""
    if not callable(body):
        raise TypeError(f"{name}: a body must be callable, not {type(body).__name__}")
    if not _core.is_capturing():
        return body

    def record(*index: Any) -> None:
        state, obstacle = state_of_body(body)
        if obstacle:
            _core.observe("body", obstacle)
        guards = state.make_guards()
        plain = map(_foreign.unwatched, state.arrays)
        arrays = [(array, _checksum(array)) for array in plain if array.flags.writeable]
        body(*index)
        if changed := guards.find_failure():
            raise ValueError(
                f"{name}: the body changes {_core.printable(str(changed))} in Python, which no"
                " replay repeats; update a tensor in place, as in `x[...] = new`"
            )
        for array, checksum in arrays:
            if _checksum(array) != checksum:
                raise ValueError(
                    f"{name}: the body has NumPy change an array of shape {array.shape}, which no"
                    " replay repeats; update a tensor, such as `ops.from_dlpack(array)`"
                )

    return record


def _checksum(array: np.ndarray[Any, Any]) -> int:
    """In the order of its memory, so that large weights are not copied."""
    return zlib.crc32(array.ravel("K").view(np.uint8).data)


# `_known` cannot import this module, which needs it.
_known.PURE_FUNCTIONS |= {id(each): each for each in (while_loop, for_loop, if_else)}
