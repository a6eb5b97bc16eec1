"""Value guards on the tensors that Python read during a capture, whose values the graph froze."""

import contextlib
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from infini import _core
from infini._core import Tensor
from infini.ops import _tree

Source = Tensor | np.ndarray[Any, Any]


def _contents(source: Source) -> bytes:
    return (source.numpy() if isinstance(source, Tensor) else source).tobytes()


def _address_range(tensor: Tensor) -> tuple[int, int]:
    size, start = tensor.dtype.itemsize, tensor.data_ptr()
    spans = [(n - 1) * step * size for n, step in zip(tensor.shape, tensor.stride(), strict=True)]
    return start + sum(min(span, 0) for span in spans), start + size + sum(max(s, 0) for s in spans)


def _describe(source: Source) -> str:
    if isinstance(source, Tensor):
        return f"a tensor of shape {source.shape}"
    return f"an array of shape {source.shape}"


class HostReads:
    def __init__(self) -> None:
        self._reads: list[tuple[Callable[[], Source | None], bytes]] = []

    def add(self, source: Source) -> None:
        if isinstance(source, Tensor) and source.is_constant:
            return
        # Nobody can change an array that has gone, such as one that was made for `ops.tensor`.
        owns_memory = isinstance(source, np.ndarray) and source.base is None
        self._reads.append(
            (weakref.ref(source) if owns_memory else lambda: source, _contents(source))
        )

    def observe(self, use: "_core.Use", value: Any) -> None:
        """For a `with ops.capture()` block."""
        if use in ("numbers", "export"):
            self.add(value)
        elif use == "copy":
            for leaf in _tree.leaves(value):
                if not isinstance(leaf, int | float) and _core.is_tensor(leaf):
                    self.add(leaf if isinstance(leaf, Tensor) else np.asarray(leaf))

    def finalize(self, capture: _core.Capture) -> "HostReads | None":
        """As the capture ends. None if there is nothing to check before a replay."""
        self._reads = [(find, contents) for find, contents in self._reads if find() is not None]
        for tensor in self._tensors():
            if capture.has_written(tensor):
                raise ValueError(
                    f"{_describe(tensor)} was read into Python and is also written, so every replay"
                    " would use its first value; pass the tensor itself to operators"
                )
        return self if self._reads else None

    def find_change(self) -> str | None:
        """Describes what has other contents now. An open capture comes to rely on them too."""
        for find, contents in self._reads:
            source = find()
            if isinstance(source, np.ndarray):
                _core.observe("copy", source)
            if source is not None and _contents(source) != contents:
                return _describe(source)
        return None

    def require_unchanged(self) -> None:
        if changed := self.find_change():
            raise ValueError(
                f"{changed} was read into Python during the capture and has changed"
                " since, so the graph would use its old values; pass it to operators as it is, or"
                " capture again"
            )

    def require_unread(self, replaced: Tensor) -> None:
        if self.overlap(replaced):
            raise ValueError(
                f"{_describe(replaced)} was read into Python during the capture, so the graph"
                " would go on using its values after it is replaced; capture again"
            )

    def overlap(self, tensor: Tensor) -> bool:
        if tensor.is_constant or not tensor.numel():
            return False
        start, stop = _address_range(tensor)
        ranges = (_address_range(read) for read in self._tensors() if read.device == tensor.device)
        return any(start < read_stop and read_start < stop for read_start, read_stop in ranges)

    def _tensors(self) -> list[Tensor]:
        """Without the arrays that no operator could take."""
        tensors = []
        for find, contents in self._reads:
            if contents and (source := find()) is not None:
                with contextlib.suppress(_core.NotSupportedError):
                    tensors.append(_core.as_tensor(source))
        return tensors
