"""The state of one generation request."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from infini.models._request_queue import Request
from infini.models._sampling import Sampling
from infini.models.loading._weights import Array


@dataclass(eq=False)
class Sequence(Request):
    tokens: list[int]  # The prompt, then each new token.
    max_length: int
    sampling: Sampling = field(default_factory=Sampling)
    stop_tokens: frozenset[int] = frozenset()
    pages: list[int] = field(default_factory=list)
    cached: int = 0  # How many of the tokens are in those pages.
    error: Exception | None = None

    def __post_init__(self) -> None:
        self.prompt_length = len(self.tokens)

    @property
    def uncached(self) -> int:
        return len(self.tokens) - self.cached

    @property
    def position(self) -> int:
        """Of the newest token. Unlike `cached`, it is right also after an interrupted step."""
        return len(self.tokens) - 1

    @property
    def new_count(self) -> int:
        return len(self.tokens) - self.prompt_length

    @property
    def finished(self) -> bool:
        if self.abandoned or self.error or len(self.tokens) == self.max_length:
            return True
        return self.new_count > 0 and self.tokens[-1] in self.stop_tokens


def sampling_arguments(sequences: Collection[Sequence]) -> dict[str, Array]:
    """What `ops.sample` takes to choose their next tokens."""
    samplings = [sequence.sampling for sequence in sequences]
    # A sequence's n-th token takes the n-th draw of its seed, whatever else was in the steps.
    states = [(sequence.sampling.seed, sequence.new_count) for sequence in sequences]
    return {
        "temperature": np.array([sampling.temperature for sampling in samplings], np.float32),
        "top_k": np.array([sampling.top_k for sampling in samplings], np.int32),
        "top_p": np.array([sampling.top_p for sampling in samplings], np.float32),
        "state": np.array(states, np.uint64),
    }
