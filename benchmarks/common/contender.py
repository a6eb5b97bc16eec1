"""What a worker times."""

import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

_ROUND_SECONDS = 0.1


class Timed(Protocol):
    def rate(self) -> float:
        """Takes one round, and returns its work per second."""

    @property
    def check(self) -> Callable[[], None]:
        """Raises if the last round's result is wrong."""


@dataclass(frozen=True)
class Contender:
    """`run` is timed, does `amount` of work and waits for it. `reset` goes before it, untimed."""

    amount: float
    run: Callable[[], object]
    check: Callable[[], None]
    reset: Callable[[], object] = lambda: None

    def rate(self) -> float:
        self.reset()
        start = time.perf_counter()
        self.run()
        return self.amount / (time.perf_counter() - start)


def looped(
    statement: str,
    names: dict[str, object],
    check: Callable[[], None],
    *,
    amount: float = 1,
    reset: Callable[[], object] = lambda: None,
    round_seconds: float = _ROUND_SECONDS,
) -> Contender:
    """Repeats `statement` for a round. It is text, since a lambda would cost as much as a call."""
    timer = timeit.Timer(statement, globals=names)
    reset()
    timer.timeit(2)  # Whatever is compiled or allocated lazily.
    count = 1
    while (seconds := timer.timeit(count)) < round_seconds / 4:
        count *= 4
    count = max(round(count * round_seconds / seconds), 3)

    def lead_in() -> None:
        """Refills the caches, and lets threads that have just woken spread over the cores."""
        reset()
        timer.timeit(count // 2)

    return Contender(count * amount, lambda: timer.timeit(count), check, lead_in)
