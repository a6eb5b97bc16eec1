"""`infiniops demo`: one decoder, called eagerly, replayed, and batched."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from infini import models, ops

_CONFIG = {
    "vocab_size": 1024,
    "hidden_size": 64,
    "intermediate_size": 192,
    "num_hidden_layers": 12,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "tie_word_embeddings": True,
}
_PROMPT = (1, 2, 3, 4)
_STEPS = 96
_BATCH = [[1, 2, 3, last] for last in range(4, 20)]
_BATCH_STEPS = 32
_ROUNDS = 7
_SHOWN_TOKENS = 10


@dataclass(frozen=True)
class _Run:
    tokens: tuple[int, ...]
    tokens_per_second: float


def run_demo(device: str) -> bool:
    """Prints the comparisons, and returns whether both sides of each chose the same tokens."""
    model = models.seeded_llama(_CONFIG, dtype=ops.bfloat16, device=device)
    session = model.session(len(_PROMPT) + _STEPS)
    print(
        f"A Llama with random weights ({_CONFIG['num_hidden_layers']} layers, width"
        f" {_CONFIG['hidden_size']}) decodes {_STEPS} tokens on {device}.\n"
        f"A step is {len(session.graph)} operator calls, or one replay of their recording.\n",
        flush=True,
    )
    replay_gain, replay_agrees = _compare(
        eager=partial(_decode, session, replay=False), replay=partial(_decode, session, replay=True)
    )
    print(
        f"\nReplay runs at {replay_gain:.1f} times eager's speed.\n\n"
        f"Now {len(_BATCH)} prompts get {_BATCH_STEPS} tokens each: one after the other, or all in"
        " the same replays.\n",
        flush=True,
    )
    batch_gain, batch_agrees = _compare(
        alone=partial(_generate, model, [[prompt] for prompt in _BATCH]),
        batched=partial(_generate, model, [_BATCH]),
    )
    print(f"\nBatching gives {batch_gain:.1f} times the tokens a second.")
    equal = replay_agrees and batch_agrees
    print("The tokens are equal." if equal else "The tokens DIFFER.")
    return equal


def _compare(**two_ways: Callable[[], _Run]) -> tuple[float, bool]:
    """The second way's speed over the first's, and whether all runs chose the same tokens."""
    runs: dict[str, list[_Run]] = {label: [] for label in two_ways}
    for _ in range(_ROUNDS):  # Interleaved, so that other load on the machine slows both alike.
        for label, way in two_ways.items():
            runs[label].append(way())
    first, second = (_report(label, rounds) for label, rounds in runs.items())
    return second / first, len({run.tokens for rounds in runs.values() for run in rounds}) == 1


def _generate(model: models.Model, calls: list[list[list[int]]]) -> _Run:
    start = time.perf_counter()
    results = [new for prompts in calls for new in model.generate(prompts, _BATCH_STEPS)]
    tokens = tuple(token for new in results for token in new)
    return _Run(tokens, len(tokens) / (time.perf_counter() - start))


def _decode(session: models.Session, *, replay: bool) -> _Run:
    session.prefill(_PROMPT)
    start = time.perf_counter()
    tokens = tuple(session.step(replay=replay) for _ in range(_STEPS))
    return _Run(tokens, _STEPS / (time.perf_counter() - start))


def _report(label: str, runs: list[_Run]) -> float:
    speed = statistics.median(run.tokens_per_second for run in runs)
    tokens = " ".join(map(str, runs[0].tokens[:_SHOWN_TOKENS]))
    print(f"{label:<7} {speed:>8,.0f} tokens/s   {tokens} ...")
    return speed
