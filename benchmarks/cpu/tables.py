"""The report's tables, in Markdown."""

from collections.abc import Iterable, Iterator, Sequence

from benchmarks.cpu.results import MISSED, Figures, Result
from benchmarks.cpu.workloads import WORKLOADS


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _label(result: Result) -> str:
    return f"`{result.workload}`{result.comparison.ours.removeprefix('ours')}"


def _ratio_row(result: Result) -> tuple[str, ...]:
    comparison, show = result.comparison, WORKLOADS[result.workload].show
    beside = ratio = target = ""
    if result.rival:
        beside = f"{result.rival.removeprefix('ours, ')}: {show(result.their_rate)}"
        ratio = f"{result.ratio:.2f}x {'cost' if comparison.cost else 'speed'}"
    if comparison.target:
        bound = f"{comparison.target:g}x" if result.rival else show(1 / comparison.target)
        target = f"at {'most' if comparison.cost else 'least'} {bound}"
    return _label(result), show(result.our_rate), beside, ratio, target, result.verdict


def _contender_rows(results: Sequence[Result], figures: Figures) -> Iterator[tuple[str, ...]]:
    """Without the pooled contenders that the ratios already show: they have no set-ups."""
    shown = {
        (result.workload, name)
        for result in results
        for name in (result.comparison.ours, result.rival)
        if WORKLOADS[result.workload].pooled
    }
    for workload, named in figures.items():
        for name, figure in named.items():
            if isinstance(figure, str):
                yield f"`{workload}`", name, figure, ""
            elif (workload, name) not in shown:
                yield f"`{workload}`", name, WORKLOADS[workload].show(figure.rate), figure.set_up


def report(results: Sequence[Result], figures: Figures) -> Iterator[str]:
    """The ratios, each contender's figure, and the targets that were missed."""
    header = "Workload", "Ours", "Beside", "Ratio", "Target", "Verdict"
    yield _table(header, map(_ratio_row, results))
    if rows := list(_contender_rows(results, figures)):
        yield _table(("Workload", "Contender", "Figure", "Best set-up"), rows)
    if missed := [_label(result) for result in results if result.verdict == MISSED]:
        yield f"Missed: {'; '.join(missed)}."
