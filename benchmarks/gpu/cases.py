"""What the GPU benchmarks share: sizes, checkpoints, options, and the check of a decode."""

import argparse
import fcntl
import json
import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from ml_dtypes import bfloat16

from benchmarks.common import llama
from benchmarks.common.arrays import Array
from benchmarks.common.layers import CHAIN_LINKS
from infini import models

# The logits that follow a prompt.
Judge: TypeAlias = Callable[[Sequence[int]], Array]

LLAMA_3_2_1B = {
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131072,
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
ACTIVATIONS = ("float32", "bfloat16")
# Of the largest logit, by the dtype of the activations.
LOGIT_TOLERANCES = {"float32": 1e-3, "float16": 2e-2, "bfloat16": 1e-1}


@dataclass(frozen=True)
class Sizes:
    streamed_shape: tuple[int, int, int] = (256, 256, 4096)  # Copies of one seeded block of rows.
    streamed_repeats: int = 20
    chain_links: int = CHAIN_LINKS
    replays: int = 500
    tokens: int = llama.DECODED_TOKENS
    prompt: int = 2048
    batch: int = 32
    batch_keys: int = 1024
    long_keys: int = 8192
    image: tuple[int, int, int] = (8, 64, 56)  # The batch, the channels and a side.
    cold_bytes: int = 256 << 20  # Several times an L2 cache.
    round_seconds: float = 0.02
    small_llama: tuple[tuple[str, int], ...] = tuple(llama.SMOLLM2_135M.items())
    large_llama: tuple[tuple[str, int], ...] = tuple(LLAMA_3_2_1B.items())

    @property
    def streamed_bytes(self) -> int:
        return 4 * math.prod(self.streamed_shape)

    @property
    def large_weight_bytes(self) -> int:
        return 2 * sum(math.prod(shape) for _, shape in llama.shapes(dict(self.large_llama)))


FULL = Sizes()
TINY = Sizes(
    streamed_shape=(2, 4, 64),
    streamed_repeats=1,
    chain_links=2,
    replays=2,
    tokens=3,
    prompt=20,
    batch=9,
    batch_keys=4,
    long_keys=32,
    image=(1, 8, 6),
    cold_bytes=0,
    round_seconds=0,
    small_llama=tuple(_TINY_LLAMA.items()),
    large_llama=tuple(_TINY_LLAMA.items()),
)


@dataclass(frozen=True)
class Setting:
    sizes: Sizes
    device: str
    checkpoints: Path

    @property
    def is_rehearsal(self) -> bool:
        return self.sizes == TINY

    @property
    def torch_device(self) -> str:
        return "cpu" if self.is_rehearsal else self.device

    def small_checkpoint(self) -> Path:
        return self._checkpoint(dict(self.sizes.small_llama), np.float16)

    def large_checkpoint(self) -> Path:
        return self._checkpoint(dict(self.sizes.large_llama), bfloat16)

    def load_large(self, activations: str = "float32") -> models.Model:
        options: dict[str, Any] = {}
        if activations != "float32":
            options = {"dtype": activations}
        return models.load(self.large_checkpoint(), device=self.device, **options)

    def prompts(self, count: int, length: int) -> list[list[int]]:
        vocab_size = dict(self.sizes.large_llama)["vocab_size"]
        tokens: list[list[int]] = (
            np.random.default_rng(0).integers(vocab_size, size=(count, length)).tolist()
        )
        return tokens

    def _checkpoint(self, config: dict[str, int], dtype: type) -> Path:
        """The first process that asks writes it, and the others wait."""
        folder = self.checkpoints / f"{dtype.__name__}-{zlib.crc32(json.dumps(config).encode()):x}"
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "config.json").exists():  # It is written last.
                llama.write_checkpoint(folder, llama.seeded_llama(config), dtype)
        return folder


def new_parser(module: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--rehearse", action="store_true", help="tiny sizes, and torch on the CPU")
    parser.add_argument(
        "--checkpoints",
        type=Path,
        default=Path("build/checkpoints"),
        metavar="DIR",
        help="where the seeded models are kept (3 GB)",
    )
    return parser


def setting_of(options: argparse.Namespace) -> Setting:
    sizes = TINY if options.rehearse or options.device == "cpu" else FULL
    return Setting(sizes, options.device, options.checkpoints)


def repeated(call: Callable[[], object], count: int, wait: Callable[[], None]) -> None:
    for _ in range(count):
        call()
    wait()


def prefill_judge(load: Callable[[], models.Model]) -> Judge:
    """Judges the last step's logits by a prompt of all the tokens fed in.

    Tokens alone cannot be compared: rounding decides near ties, and then the texts diverge.
    """

    def logits(fed: Sequence[int]) -> Array:
        session = load().session(len(fed))
        # In other chunks than a prefill that it judges, which would else equal itself.
        session.prefill(fed, chunk_size=min(96, len(fed) // 3 + 1))
        return session.logits()

    return logits
