"""The report's tables, in Markdown."""

from collections.abc import Iterable, Sequence

from benchmarks.cpu.plan import Figure
from benchmarks.cpu.results import Figures, Result
from benchmarks.cpu.workloads import WORKLOADS


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _ratio_row(result: Result) -> tuple[str, ...]:
    comparison, show = result.comparison, WORKLOADS[result.workload].show
    label = f"`{result.workload}`{comparison.ours.removeprefix('ours')}"
    beside = ratio = target = ""
    if result.rival:
        beside = f"{result.rival.removeprefix('ours, ')}: {show(result.their_rate)}"
        ratio = f"{result.ratio:.2f}x {'time' if comparison.cost else 'speed'}"
    if comparison.target:
        bound = f"{comparison.target:g}x" if result.rival else show(1 / comparison.target)
        target = f"at {'most' if comparison.cost else 'least'} {bound}"
    return label, show(result.our_rate), beside, ratio, target, result.verdict


def ratios(results: Iterable[Result]) -> str:
    header = "Workload", "Ours", "Beside", "Ratio", "Target", "Verdict"
    return _table(header, map(_ratio_row, results))


def contenders(figures: Figures) -> str:
    rows = (
        (f"`{workload}`", name, WORKLOADS[workload].show(figure.rate), figure.set_up)
        if isinstance(figure, Figure)
        else (f"`{workload}`", name, figure, "")
        for workload, named in figures.items()
        for name, figure in named.items()
    )
    return _table(("Workload", "Contender", "Figure", "Best set-up"), rows)
