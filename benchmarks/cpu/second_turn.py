"""The `second_turn` workload: the time to the first token of a reply, after a long history."""

import numpy as np

from benchmarks.common.contender import Contender
from benchmarks.cpu import model_cases
from benchmarks.cpu.setting import Setting
from infini import models, ops

HISTORY_TOKENS = 2000
MESSAGE_TOKENS = 20
_REPLY_TOKENS = 8


def turn(setting: Setting, has_history: bool) -> Contender:
    """Each round has a new message. Without `has_history`, all before it is new too."""
    ops.set_num_threads(setting.threads)
    model = models.load(model_cases.checkpoint(setting, "float16"))
    random = np.random.default_rng(0)

    def fresh(count: int) -> list[int]:
        return [int(token) for token in random.integers(model.vocab_size, size=count)]

    history = fresh(HISTORY_TOKENS - _REPLY_TOKENS)
    if has_history:
        history += model.generate([history], _REPLY_TOKENS)[0]
    prompt: list[int] = []
    answer: list[int] = []

    def reset() -> None:
        prompt[:] = (history if has_history else fresh(HISTORY_TOKENS)) + fresh(MESSAGE_TOKENS)

    def run() -> None:
        answer[:] = model.generate([prompt], 1)[0]

    def check() -> None:
        expected = model.session(len(prompt)).prefill(prompt)  # It has no prefix cache.
        if answer != [expected]:
            raise ValueError(f"wrong result: {answer}, not {expected}")

    return Contender(1, run, check, reset)
