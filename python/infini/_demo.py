"""`infiniops demo`: one decoder, called eagerly and replayed."""

import statistics
import time
from dataclasses import dataclass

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
_ROUNDS = 7
_SHOWN_TOKENS = 10


@dataclass(frozen=True)
class _Run:
    tokens: tuple[int, ...]
    tokens_per_second: float


def run_demo(device: str) -> bool:
    """Prints the comparison, and returns whether all runs chose the same tokens."""
    model = models.seeded_llama(_CONFIG, dtype=ops.bfloat16, device=device)
    session = model.session(len(_PROMPT) + _STEPS)
    print(
        f"A Llama with random weights ({_CONFIG['num_hidden_layers']} layers, width"
        f" {_CONFIG['hidden_size']}) decodes {_STEPS} tokens on {device}.\n"
        f"A step is {len(session.graph)} operator calls, or one replay of their recording.\n",
        flush=True,
    )
    eager, replayed = [], []
    for _ in range(_ROUNDS):  # Interleaved, so that other load on the machine slows both alike.
        eager.append(_decode(session, replay=False))
        replayed.append(_decode(session, replay=True))

    eager_speed, replay_speed = _report("eager", eager), _report("replay", replayed)
    equal = len({run.tokens for run in eager + replayed}) == 1
    print(f"\nReplay runs at {replay_speed / eager_speed:.1f} times eager's speed.")
    print("The tokens are equal." if equal else "The tokens DIFFER.")
    return equal


def _decode(session: models.Session, *, replay: bool) -> _Run:
    session.prefill(_PROMPT)
    start = time.perf_counter()
    tokens = tuple(session.step(replay=replay) for _ in range(_STEPS))
    return _Run(tokens, _STEPS / (time.perf_counter() - start))


def _report(label: str, runs: list[_Run]) -> float:
    speed = statistics.median(run.tokens_per_second for run in runs)
    tokens = " ".join(map(str, runs[0].tokens[:_SHOWN_TOKENS]))
    print(f"{label:<6} {speed:>8,.0f} tokens/s   {tokens} ...")
    return speed
