"""The model workloads, for any engine that can run the seeded Llama."""

import hashlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from benchmarks.common import llama
from benchmarks.common.arrays import Array, require_close
from benchmarks.common.contender import Contender
from benchmarks.common.llama import DECODED_TOKENS, FIRST_TOKEN, SMOLLM2_135M
from benchmarks.cpu import divergence, gguf_file, numpy_llama
from benchmarks.cpu.setting import Setting

PROMPT_TOKENS = 128
# Of the largest logit, beside float activations on the same dequantised weights.
INT8_TOLERANCE = 0.2
LONG_CONTEXT = 4096
MAX_ROUNDS = 31
BATCH_SEQUENCES = 16
BATCH_STEPS = 32
_LONG_STEPS = 16

_SIZES = {name: math.prod(shape) for name, shape in llama.shapes(SMOLLM2_135M)}
STEP_WEIGHT_BYTES = 2 * sum(_SIZES.values())
# The layers' matmuls, causal attention, and the last token's share of the head.
PREFILL_FLOP_PER_TOKEN = 2 * (
    sum(size for name, size in _SIZES.items() if name.endswith("_proj"))
    + SMOLLM2_135M["num_hidden_layers"] * SMOLLM2_135M["hidden_size"] * PROMPT_TOKENS
    + _SIZES["embed_tokens"] / PROMPT_TOKENS
)
# A token's matmuls, the head among them. Attention to so few tokens is negligible.
BATCH_FLOP_PER_TOKEN = 2 * sum(_SIZES.values())


class Session(Protocol):
    """Greedy decoding of one sequence, as `infini.models.Session` does it."""

    def prefill(self, prompt: Sequence[int]) -> int: ...
    def step(self) -> int: ...
    def logits(self) -> Array: ...


def checkpoint(setting: Setting, dtype: str) -> Path:
    model = llama.seeded_llama(SMOLLM2_135M)
    return setting.cached(dtype, lambda path: llama.write_checkpoint(path, model, dtype))


def require_logits(setting: Setting, fed: list[int], logits: Array, tolerance: float) -> None:
    """Tokens alone cannot be compared: rounding decides near ties, and then the texts diverge."""
    require_close(logits, _expected_logits(setting, fed), tolerance)


def _expected_logits(setting: Setting, fed: list[int]) -> Array:
    def write(path: Path) -> None:
        if setting.gguf:
            folder = gguf_file.checkpoint(setting, setting.gguf)
        else:
            folder = checkpoint(setting, "bfloat16")
        np.save(path, numpy_llama.logits(llama.read_checkpoint(folder), fed))

    name = hashlib.sha256(repr((setting.gguf, fed)).encode()).hexdigest()[:16]
    expected: Array = np.load(setting.cached(f"{name}.npy", write))
    return expected


def _prompt(length: int) -> list[int]:
    random = np.random.default_rng(0)
    return [int(token) for token in random.integers(SMOLLM2_135M["vocab_size"], size=length)]


def decode(setting: Setting, open_session: Callable[[int], Session], tolerance: float) -> Contender:
    session = open_session(1 + DECODED_TOKENS)
    tokens = [FIRST_TOKEN]

    def reset() -> None:
        tokens[1:] = [session.prefill(tokens[:1])]

    return Contender(
        DECODED_TOKENS,
        lambda: tokens.extend(session.step() for _ in range(DECODED_TOKENS)),
        lambda: require_logits(setting, tokens[:-1], session.logits(), tolerance),
        reset,
    )


def prefill(
    setting: Setting, open_session: Callable[[int], Session], tolerance: float
) -> Contender:
    # On random tokens a trained model is chaotic, and rounding can change its logits by half.
    prompt = divergence.text_windows()[0] if setting.gguf else _prompt(PROMPT_TOKENS)
    session = open_session(len(prompt))
    return Contender(
        len(prompt),
        lambda: session.prefill(prompt),
        lambda: require_logits(setting, prompt, session.logits(), tolerance),
    )


def long_decode(
    setting: Setting, open_session: Callable[[int], Session], tolerance: float
) -> Contender:
    """The prompt runs once, and each round goes on where the one before it stopped."""
    session = open_session(LONG_CONTEXT + (1 + MAX_ROUNDS) * _LONG_STEPS)
    tokens = _prompt(LONG_CONTEXT)
    tokens.append(session.prefill(tokens))
    return Contender(
        _LONG_STEPS,
        lambda: tokens.extend(session.step() for _ in range(_LONG_STEPS)),
        lambda: require_logits(setting, tokens[:-1], session.logits(), tolerance),
    )


def batch16(
    setting: Setting, generate: Callable[[list[int], int], list[list[int]]], tolerance: float
) -> Contender:
    """`generate` takes each sequence's first token and a count, and returns the new tokens."""
    first_tokens = _prompt(BATCH_SEQUENCES)
    results: list[list[int]] = []

    def check() -> None:
        if list(map(len, results)) != [BATCH_STEPS] * BATCH_SEQUENCES:
            raise ValueError("wrong result: tokens are missing")
        # The last token depends on all before it. It may miss the best by two logits' errors.
        for first, new in list(zip(first_tokens, results, strict=True))[::5]:
            expected = _expected_logits(setting, [first, *new[:-1]])
            if expected.max() - expected[new[-1]] > 2 * tolerance * np.abs(expected).max():
                raise ValueError(f"wrong result: token {new[-1]}, not {expected.argmax()}")

    return Contender(
        BATCH_SEQUENCES * BATCH_STEPS,
        lambda: results.extend(generate(first_tokens, BATCH_STEPS)),
        check,
        results.clear,
    )


WORKLOADS = {case.__name__: case for case in (decode, prefill, long_decode)}
