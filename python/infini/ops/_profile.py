"""Where the time of a replay goes."""

import os
from pathlib import Path
from typing import NamedTuple

from infini import _core


class StepTime(NamedTuple):
    name: str
    writes: str
    seconds: float


class Profile:
    """The time of each step of a graph. Print it for a table.

    Attributes:
        steps: In order, each with its median over the runs.
    """

    def __init__(
        self,
        executor: _core.GraphExec | _core.Runner,
        arguments: list[_core.Tensor],
        runs: int,
        stream: int | None,
    ) -> None:
        if runs < 1:
            raise ValueError(f"runs is {runs}, but must be at least 1")
        self._measured = (
            executor.profile(arguments, runs, stream)
            if isinstance(executor, _core.Runner)
            else executor.profile(runs, stream)
        )
        self.steps = tuple(StepTime(*step) for step in self._measured.steps())

    def __repr__(self) -> str:
        return self._measured.to_table()

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes every run as JSON in Chrome's trace format, which Perfetto opens."""
        Path(path).write_text(self._measured.to_trace(), encoding="utf-8")
