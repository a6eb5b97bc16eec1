"""The terms in which `workloads.py` says what is measured, and what it is held against."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

# By name: a maker as `module:function` within this package, then its arguments after the setting.
Contenders: TypeAlias = dict[str, tuple[str, *tuple[object, ...]]]


@dataclass(frozen=True)
class Comparison:
    """Our contender beside the fastest of some others, or else beside a fixed budget.

    The ratio is of speeds, and the target is its least value. For a `cost` it is of times, and the
    target is its greatest. `or_limit` names a limit of the machine, close to which the target also
    counts as met. A comparison with a `headline` is in the chart, under that label.
    """

    ours: str
    beside: tuple[str, ...] = ()
    target: float | None = None
    cost: bool = False
    or_limit: str | None = None
    headline: str | None = None


@dataclass(frozen=True)
class Workload:
    """Contenders whose rounds are interleaved. `show` words one of their rates.

    If it is `pooled`, each contender has one argument, a name, and those with the same maker share
    a process. The maker is given their names, and returns a set-up under each.
    """

    contenders: Contenders
    show: Callable[[float], str]
    comparisons: list[Comparison]
    max_rounds: int | None = None
    by_default: bool = True
    pooled: bool = False


@dataclass(frozen=True)
class Figure:
    rate: float
    set_up: str


def duration(rate: float) -> str:
    unit, scale = next(
        (unit, scale)
        for unit, scale in (("s", 1), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9))
        if scale >= rate or unit == "ns"
    )
    return f"{scale / rate:.3g} {unit}"


def per_second(unit: str, scale: float = 1) -> Callable[[float], str]:
    return lambda rate: f"{rate / scale:,.1f} {unit}/s"
