"""Running one part of a graph on PyTorch's tensors: a recording for each layout, rebound."""

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from infini import ops
from infini.torch._alignment import realigned_in_place
from infini.torch._nodes import axes_by_stride, evaluate, traced
from infini.torch._weights import frozen, weight_layout

# A tensor's shape, strides and dtype.
_Layout = tuple[Sequence[int], Sequence[int], torch.dtype]


@dataclass(eq=False)
class Part:
    """Each member is an ordered set."""

    inputs: dict[Node, None] = field(default_factory=dict)
    nodes: dict[Node, None] = field(default_factory=dict)
    results: dict[Node, None] = field(default_factory=dict)


class Segment:
    """A part as a function. It reads its arguments without a copy, and returns new tensors."""

    __name__ = "segment"  # In the code that PyTorch generates.

    def __init__(self, part: Part, freeze: bool, max_size: int) -> None:
        self._graph_for = functools.lru_cache(max_size)(functools.partial(_SegmentGraph, part))
        self._weights = {
            index: packing
            for index, node in enumerate(part.inputs)
            if freeze and (packing := weight_layout(node))
        }
        self._counts_before_clear = (0, 0)  # The hits and misses from before `clear_cache`.

    def __call__(self, *arguments: Any) -> list[torch.Tensor]:
        if ops.is_capturing():
            raise ValueError("a capture cannot record torch.compile; use infini.torch.export")
        # Dynamo's guards skip a parameter that is still the same object, so check them all.
        key = [
            (each.shape, each.stride(), each.dtype) if isinstance(each, torch.Tensor) else each
            for each in arguments
        ]
        for index, packing in self._weights.items():
            if (constant := frozen(arguments[index], packing, self)) is not None:
                key[index] = constant
        return self._graph_for(*key).run(arguments)

    def cache_info(self) -> ops.CacheInfo:
        hits, misses, max_size, size = self._graph_for.cache_info()
        hits, misses = hits + self._counts_before_clear[0], misses + self._counts_before_clear[1]
        return ops.CacheInfo(hits, misses, misses - size, size, max_size or 0)

    def clear_cache(self) -> None:
        """Drops the recordings, and with them the constants that they hold."""
        self._counts_before_clear = self.cache_info()[:2]
        self._graph_for.cache_clear()


class _BorrowedTensor:
    """A tensor's address and layout alone, so that no recording keeps a model or a result alive.

    That is safe because each replay is first pointed at tensors that its caller holds.
    """

    def __init__(self, tensor: torch.Tensor) -> None:
        self.shape, self.dtype, self.device = tensor.shape, tensor.dtype, tensor.device
        self.data_ptr = tensor.data_ptr().__index__
        self._strides: Sequence[int] = tensor.stride()

    def stride(self) -> Sequence[int]:
        return self._strides


def _layout_of(tensor: torch.Tensor) -> _Layout:
    return tensor.shape, tensor.stride(), tensor.dtype


def _allocate(layout: _Layout) -> torch.Tensor:
    shape, strides, dtype = layout
    return torch.empty_strided(shape, strides, dtype=dtype, device="cpu")


class _SegmentGraph:
    """The part's graph for one cache key: a layout, constant or number for each argument."""

    def __init__(self, part: Part, *arguments: Any) -> None:
        # Never touched. The real tensors might overlap, and would then be rebound as one.
        dummies = {i: _allocate(each) for i, each in enumerate(arguments) if type(each) is tuple}
        recorded = {i: ops.from_dlpack(_BorrowedTensor(dummy)) for i, dummy in dummies.items()}
        values = {node: recorded.get(i, arguments[i]) for i, node in enumerate(part.inputs)}
        self._results: list[_Layout] = []
        with ops.capture() as self._graph:
            for node in part.nodes:
                values[node] = evaluate(node, *map_arg((node.args, node.kwargs), values.get))
            for i, node in enumerate(part.results, len(arguments)):
                like = traced(node)
                dummies[i] = torch.empty_permuted(
                    values[node].shape, axes_by_stride(like), dtype=like.dtype, device="cpu"
                )
                recorded[i] = ops.from_dlpack(_BorrowedTensor(dummies[i]))
                ops.copy(values[node], out=recorded[i])
                self._results.append(_layout_of(dummies[i]))
        self._recorded = {i: tensor for i, tensor in recorded.items() if self._uses(tensor)}
        self._addresses: dict[int, int | None] = dict.fromkeys(self._recorded)
        self._lock = threading.Lock()

    def run(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        results = list(map(_allocate, self._results))
        tensors = [*arguments, *results]
        with self._lock:
            for i, bound in self._addresses.items():
                if tensors[i].data_ptr() != bound:
                    tensors[i] = realigned_in_place(tensors[i])
                    self._graph.rebind(self._recorded[i], _BorrowedTensor(tensors[i]))
                    self._addresses[i] = tensors[i].data_ptr()
            self._graph.replay()
        return results

    def _uses(self, tensor: ops.Tensor) -> bool:
        """It does not if the tensor is empty, or only its shape matters."""
        try:
            self._graph.rebind(tensor, tensor)
        except ValueError:
            return False
        return True
