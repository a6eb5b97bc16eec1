"""Running one part of a graph on PyTorch's tensors, with a `Runner`."""

import contextlib
import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node

from infini import ops
from infini.torch._nodes import traced
from infini.torch._recording import Recording
from infini.torch._weights import frozen, weight_layout


@dataclass(eq=False)
class Part:
    """Each dict is an ordered set."""

    device: torch.device | None = None
    inputs: dict[Node, None] = field(default_factory=dict)
    nodes: dict[Node, None] = field(default_factory=dict)
    results: dict[Node, None] = field(default_factory=dict)


class Segment:
    """A part as a function. It reads its arguments in place, and returns new tensors.

    One recording serves all sizes that Dynamo left dynamic. A size that it cannot take, or a new
    layout of another argument, gets a recording of its own.
    """

    __name__ = "segment"  # In the code that PyTorch generates.

    def __init__(self, part: Part, freeze: bool, max_size: int) -> None:
        self._part, self._max_size = part, max_size
        self._weights = {
            index: packing
            for index, node in enumerate(part.inputs)
            if freeze and (packing := weight_layout(node))
        }
        self._dynamic = [i for i, node in enumerate(part.inputs) if _is_dynamic(traced(node))]
        self._recordings: OrderedDict[Hashable, Recording] = OrderedDict()
        self._dropped_counts = 0, 0  # The hits and misses of recordings that are gone.
        self._lock = threading.RLock()

    def __call__(self, *given: Any) -> list[torch.Tensor]:
        if ops.is_capturing():
            raise ValueError("a capture cannot record torch.compile; use infini.torch.export")
        arguments = list(given)
        for index, packing in self._weights.items():
            if (constant := frozen(given[index], packing, self)) is not None:
                arguments[index] = constant
        # Dynamo's guards skip a parameter that is still the same object, so check them all.
        key = [
            (each.shape, each.stride(), each.dtype, each.device)
            if isinstance(each, torch.Tensor)
            else each
            for each in arguments
        ]
        for index in self._weights:
            if isinstance(arguments[index], ops.Tensor):
                key[index] = id(arguments[index])  # The recording holds it.
        if found := self._find_symbolic(key, arguments):
            return found[0].run(arguments, found[1])
        recording = self._find(tuple(key), arguments, ())
        return recording.run(arguments, recording.output_shapes(arguments))

    def cache_info(self) -> ops.CacheInfo:
        """Of the execs: one for each combination of sizes."""
        with self._lock:
            counts = [recording.counts() for recording in self._recordings.values()]
            hits = self._dropped_counts[0] + sum(each.hits for each in counts)
            misses = self._dropped_counts[1] + sum(each.misses for each in counts)
        size = sum(each.execs for each in counts)
        return ops.CacheInfo(hits, misses, misses - size, size, self._max_size)

    def clear_cache(self) -> None:
        """Drops the recordings, and with them the constants that they hold."""
        self._shrink_to(0)

    def _find_symbolic(
        self, key: list[Any], arguments: Sequence[Any]
    ) -> tuple[Recording, list[tuple[int, ...]]] | None:
        """The recording for all sizes and its outputs' shapes, if it takes these arguments."""
        if not self._dynamic:
            return None
        general = list(key)
        for index in self._dynamic:
            general[index] = key[index][2:] if isinstance(key[index], tuple) else None
        try:
            recording = self._find(tuple(general), arguments, self._dynamic)
        except (ValueError, TypeError, IndexError, AssertionError):
            self._dynamic = []  # A lowering needs a size as a plain number.
            return None
        with contextlib.suppress(ValueError, IndexError):
            return recording, recording.output_shapes(arguments)
        return None

    def _find(self, key: Hashable, arguments: Sequence[Any], dynamic: Sequence[int]) -> Recording:
        with self._lock:
            recording = self._recordings.get(key)
            if recording is None:
                part = self._part
                nodes = list(part.inputs), list(part.nodes), list(part.results)
                recording = Recording(*nodes, part.device, arguments, dynamic, self._max_size)
                self._shrink_to(self._max_size - 1)
                self._recordings[key] = recording
            self._recordings.move_to_end(key)
            return recording

    def _shrink_to(self, size: int) -> None:
        with self._lock:
            while len(self._recordings) > size:
                counts = self._recordings.popitem(last=False)[1].counts()
                hits, misses = self._dropped_counts
                self._dropped_counts = hits + counts.hits, misses + counts.misses


def _is_dynamic(value: Any) -> bool:
    sizes = value.shape if isinstance(value, torch.Tensor) else [value]
    return any(isinstance(size, torch.SymInt) and size.node.expr.free_symbols for size in sizes)
