"""What ran on our operators, and what was left to PyTorch."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from infini import ops
from infini.torch._segment import Segment


class FallbackWarning(UserWarning):
    """Part of a compiled model runs in PyTorch."""


class Fallback(NamedTuple):
    operator: str
    reason: str


def list_fallbacks(fallbacks: Counter[Fallback]) -> str:
    return "".join(
        f"\n  {count} x {name}: {reason}" for (name, reason), count in fallbacks.most_common()
    )


@dataclass(eq=False)
class Report:
    """Given as `options={"report": report}`, it adds up every graph that is then compiled.

    Attributes:
        fallbacks: How many calls of each operator run in PyTorch, and why.
    """

    fallbacks: Counter[Fallback] = field(default_factory=Counter)
    _segments: list[Segment] = field(default_factory=list, repr=False)

    @property
    def segments(self) -> int:
        """How many subgraphs of our operators there are. Each is one replay."""
        return len(self._segments)

    def cache_info(self) -> ops.CacheInfo:
        """The hits, misses, evictions and sizes of the segments' caches, summed."""
        counts = [segment.cache_info()[:5] for segment in self._segments]
        hits, misses, evictions, size, max_size = map(sum, zip((0,) * 5, *counts, strict=True))
        return ops.CacheInfo(hits, misses, evictions, size, max_size)

    def __str__(self) -> str:
        return (
            f"Segments: {self.segments}. Calls in PyTorch: {self.fallbacks.total()}."
            + list_fallbacks(self.fallbacks)
        )
