"""What the GPU contenders share: sizes, seeded data, and the results that they must give."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
from safetensors.numpy import save_file

from infini import models
from workloads import DECODED_TOKENS, SMOLLM2_135M

Array: TypeAlias = npt.NDArray[Any]

EPS = 1e-6
ROPE_THETA = 10_000.0
FIRST_TOKEN = 1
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


FULL = Sizes((256, 256, 4096), 20, 50, 500, DECODED_TOKENS, SMOLLM2_135M, LLAMA_3_2_1B)
TINY = Sizes((2, 4, 64), 1, 2, 2, 3, _TINY_LLAMA, _TINY_LLAMA)


@dataclass(frozen=True)
class Setting:
    sizes: Sizes
    device: str
    checkpoint: Path


@dataclass(frozen=True)
class Contender:
    """`run` is timed, does `amount` of work and waits for it. `reset` goes before it, untimed."""

    amount: float
    run: Callable[[], object]
    check: Callable[[], None]
    reset: Callable[[], object] = lambda: None


def seeded(seed: int, *shape: int) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def repeated(call: Callable[[], object], count: int, wait: Callable[[], None]) -> None:
    for _ in range(count):
        call()
    wait()


def require_close(result: Array, expected: Array, tolerance: float = 1e-4) -> None:
    error = np.abs(result.astype(np.float64) - expected).max() / np.abs(expected).max()
    if not error <= tolerance:
        raise ValueError(f"wrong result: off by {error:.2g} of the largest value")


def rms_norm(x: Array, weight: Array) -> Array:
    normed: Array = x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + EPS) * weight
    return normed


def softmax(x: Array) -> Array:
    shares: Array = np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True)
    return shares


@dataclass(frozen=True)
class Layers:
    """A residual network: its input, two weights for each layer, and its output in float64."""

    input: Array
    weights: list[tuple[Array, Array]]
    expected: Array


def chain(sizes: Sizes) -> Layers:
    x = seeded(0, 1, 256)
    weights = [(first, second) for first, second in seeded(1, sizes.chain_links, 2, 256) / 2]
    hidden = x.astype(np.float64)
    for first, second in weights:
        gate = rms_norm(hidden, first) * second
        hidden = hidden + gate / (1 + np.exp(-gate))
    return Layers(x, weights, hidden)


def mlp() -> Layers:
    x = seeded(0, 1, 64)
    weights = list(zip(seeded(1, 8, 64, 64) / 8, seeded(2, 8, 64), strict=True))
    hidden = x.astype(np.float64)
    for weight, bias in weights:
        hidden = hidden + np.maximum(hidden @ weight.T + bias, 0)
    return Layers(x, weights, hidden)


def _llama_shapes(config: dict[str, int]) -> Iterator[tuple[str, tuple[int, ...]]]:
    width, mlp_width = config["hidden_size"], config["intermediate_size"]
    kv_width = width // config["num_attention_heads"] * config["num_key_value_heads"]
    yield "embed_tokens", (config["vocab_size"], width)
    yield "norm", (width,)
    for layer in range(config["num_hidden_layers"]):
        for name, shape in {
            "input_layernorm": (width,),
            "self_attn.q_proj": (width, width),
            "self_attn.k_proj": (kv_width, width),
            "self_attn.v_proj": (kv_width, width),
            "self_attn.o_proj": (width, width),
            "post_attention_layernorm": (width,),
            "mlp.gate_proj": (mlp_width, width),
            "mlp.up_proj": (mlp_width, width),
            "mlp.down_proj": (width, mlp_width),
        }.items():
            yield f"layers.{layer}.{name}", shape


def write_checkpoint(folder: Path, config: dict[str, int]) -> None:
    """A seeded float16 Llama, so that all contenders decode with the same weights."""
    weights = {}
    for seed, (name, shape) in enumerate(_llama_shapes(config)):
        scale = shape[1] ** -0.5 if len(shape) == 2 else 1
        weights[f"model.{name}.weight"] = (seeded(seed, *shape) * scale).astype(np.float16)
    save_file(weights, folder / "model.safetensors")
    options = {"model_type": "llama", "rms_norm_eps": EPS, "rope_theta": ROPE_THETA}
    (folder / "config.json").write_text(json.dumps(config | options))


def require_decoded(judge: models.Model, fed: Sequence[int], logits: Array) -> None:
    """Compares the last step's logits with those of a prompt of all the tokens fed in.

    Tokens alone cannot be compared: rounding decides near ties, and then the texts part.
    """
    session = judge.session(len(fed))
    session.prefill(fed)
    require_close(logits, session.logits(), tolerance=2e-2)  # The peers round to float16.
