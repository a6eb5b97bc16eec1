"""What the generation engine counts."""

from typing import NamedTuple


class EngineStatistics(NamedTuple):
    """The first five are as of now, and the others are totals."""

    running: int
    waiting: int
    pages_total: int  # The most that the KV cache may grow to.
    pages_used: int  # By running requests.
    pages_cached: int  # By the prefix cache alone.
    submitted: int
    refused: int  # By a full queue, and so not submitted.
    finished: dict[str, int]  # By `finish_reason`.
    prompt_tokens: int  # Of the requests that started.
    cached_tokens: int  # Those of them that the prefix cache held.
    generated_tokens: int
    steps: int
    preemptions: int
    prefix_hits: int  # In pages, like the next two.
    prefix_misses: int
    prefix_evictions: int
