"""What the GPU contenders share: sizes, and the check of a decode."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common.arrays import Array, require_close
from benchmarks.common.layers import CHAIN_LINKS
from benchmarks.common.llama import DECODED_TOKENS, SMOLLM2_135M
from infini import models

LLAMA_3_2_1B = {
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "tie_word_embeddings": True,
}
_TINY_LLAMA = {
    "vocab_size": 64,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "tie_word_embeddings": True,
}


@dataclass(frozen=True)
class Sizes:
    streamed_shape: tuple[int, int, int]  # Copies of one seeded block of rows.
    streamed_repeats: int
    chain_links: int
    replays: int
    tokens: int
    small_llama: dict[str, int]
    large_llama: dict[str, int]

    @property
    def streamed_bytes(self) -> int:
        return 4 * math.prod(self.streamed_shape)


FULL = Sizes((256, 256, 4096), 20, CHAIN_LINKS, 500, DECODED_TOKENS, SMOLLM2_135M, LLAMA_3_2_1B)
TINY = Sizes((2, 4, 64), 1, 2, 2, 3, _TINY_LLAMA, _TINY_LLAMA)


@dataclass(frozen=True)
class Setting:
    sizes: Sizes
    device: str
    checkpoint: Path


def repeated(call: Callable[[], object], count: int, wait: Callable[[], None]) -> None:
    for _ in range(count):
        call()
    wait()


def require_decoded(judge: models.Model, fed: Sequence[int], logits: Array) -> None:
    """Compares the last step's logits with those of a prompt of all the tokens fed in.

    Tokens alone cannot be compared: rounding decides near ties, and then the texts diverge.
    """
    session = judge.session(len(fed))
    session.prefill(fed)
    require_close(logits, session.logits(), tolerance=2e-2)  # The peers round to float16.
