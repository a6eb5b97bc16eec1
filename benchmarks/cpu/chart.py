"""The chart of the headline ratios."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.cpu.results import Result

_AHEAD, _BEHIND, _GREY = "#2b6cb0", "#c9762b", "#555555"
# Without random ids, the same figures give the same file.
_STYLE = {"svg.hashsalt": "chart", "svg.fonttype": "none", "font.size": 10}


def draw(results: Sequence[Result], machine: str, path: Path) -> None:
    with rc_context(_STYLE):
        figure = Figure((8, 1.3 + 0.36 * len(results)), layout="constrained")
        axes = figure.subplots()
        ratios = [result.ratio for result in results]
        bars = axes.barh(
            [result.comparison.headline for result in results],
            ratios,
            height=0.62,
            color=[_AHEAD if ratio >= 1 else _BEHIND for ratio in ratios],
        )
        for bar, result in zip(bars, results, strict=True):
            # Always beyond the line at 1, which would strike a label through.
            axes.annotate(
                f"{result.ratio:.2f}\N{MULTIPLICATION SIGN} {str(result.rival).partition(',')[0]}",
                (max(result.ratio, 1), bar.get_center()[1]),
                (5, 0),
                textcoords="offset points",
                verticalalignment="center",
            )
        axes.axvline(1, color=_GREY, linewidth=1, linestyle="--")
        axes.set_xlim(0, 1.4 * max(1, *ratios))
        axes.invert_yaxis()
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.set_title("Speed over the fastest peer (1 is a tie)", loc="left", fontweight="bold")
        axes.set_xlabel(machine, color=_GREY, loc="left")
        figure.savefig(path, metadata={"Date": None})
