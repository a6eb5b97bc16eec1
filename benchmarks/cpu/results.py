"""From the contenders' figures to ratios and verdicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from benchmarks.cpu.plan import Comparison, Figure
from benchmarks.cpu.workloads import WORKLOADS

# By workload, then by contender. Text says why there is no figure.
Figures: TypeAlias = dict[str, dict[str, Figure | str]]

MISSED = "**missed**"
_SHARE_OF_LIMIT = 0.85


@dataclass(frozen=True)
class Result:
    workload: str
    comparison: Comparison
    our_rate: float
    rival: str | None
    their_rate: float
    limit_rate: float | None
    complete: bool  # Whether all that it should stand beside gave a figure.

    @property
    def ratio(self) -> float:
        speed = self.our_rate / self.their_rate
        return 1 / speed if self.comparison.cost else speed

    @property
    def verdict(self) -> str:
        target = self.comparison.target
        if target is None:
            return ""
        if self.ratio <= target if self.comparison.cost else self.ratio >= target:
            return "met" if self.complete else "met, but peers are missing"
        if self.limit_rate and self.our_rate >= _SHARE_OF_LIMIT * self.limit_rate:
            return f"met at {self.our_rate / self.limit_rate:.0%} of the limit"
        return MISSED


def compare(figures: Figures) -> Iterator[Result]:
    """Each comparison that has a figure on both sides."""
    for workload, contenders in figures.items():
        rates = {name: got.rate for name, got in contenders.items() if isinstance(got, Figure)}
        for comparison in WORKLOADS[workload].comparisons:
            rivals = {name: rates[name] for name in comparison.beside if name in rates}
            if comparison.ours in rates and (rivals or not comparison.beside):
                rival = max(rivals, key=rivals.__getitem__) if rivals else None
                yield Result(
                    workload,
                    comparison,
                    our_rate=rates[comparison.ours],
                    rival=rival,
                    their_rate=rivals[rival] if rival else 1,
                    limit_rate=rates.get(comparison.or_limit or ""),
                    complete=len(rivals) == len(comparison.beside),
                )
