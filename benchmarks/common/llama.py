"""The Llamas that all contenders run."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from ml_dtypes import bfloat16
from safetensors import safe_open
from safetensors.numpy import save_file

from benchmarks.common.arrays import EPS, Array, seeded

ROPE_THETA = 10_000.0
FIRST_TOKEN = 1
DECODED_TOKENS = 64
SMOLLM2_135M = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
}

# Its widths divide by 256, as the blocks of the K formats need.
WIDE = SMOLLM2_135M | {
    "hidden_size": 1024,
    "intermediate_size": 3072,
    "num_hidden_layers": 24,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
}


@dataclass(frozen=True)
class Llama:
    """`weight` gives the float32 values for a name of `shapes`."""

    config: dict[str, int]
    weight: Callable[[str], Array]
    eps: float = EPS
    rope_theta: float = ROPE_THETA

    @property
    def head_size(self) -> int:
        return self.config["hidden_size"] // self.config["num_attention_heads"]


def shapes(config: dict[str, int]) -> Iterator[tuple[str, tuple[int, ...]]]:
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


def seeded_llama(config: dict[str, int]) -> Llama:
    """With values that both float16 and bfloat16 hold exactly."""
    draws = {name: (seed, shape) for seed, (name, shape) in enumerate(shapes(config))}

    def weight(name: str) -> Array:
        seed, shape = draws[name]
        values = seeded(seed, *shape, scale=shape[1] ** -0.5 if len(shape) == 2 else 1)
        return values.astype(bfloat16).astype(np.float16).astype(np.float32)

    return Llama(config, weight)


def read_checkpoint(folder: Path) -> Llama:
    config = json.loads((folder / "config.json").read_text())
    stored: Any = safe_open(folder / "model.safetensors", "numpy")
    return Llama(
        config,
        lambda name: np.asarray(stored.get_tensor(f"model.{name}.weight"), np.float32),
        config["rms_norm_eps"],
        config["rope_theta"],
    )


def write_checkpoint(folder: Path, model: Llama, dtype: npt.DTypeLike = np.float16) -> None:
    folder.mkdir(exist_ok=True)
    names = (name for name, _ in shapes(model.config))
    stored = {f"model.{name}.weight": model.weight(name).astype(dtype) for name in names}
    save_file(stored, folder / "model.safetensors")
    options = {"model_type": "llama", "rms_norm_eps": model.eps, "rope_theta": model.rope_theta}
    (folder / "config.json").write_text(json.dumps(model.config | options))
