"""The seeded Llama that all contenders run."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt
from ml_dtypes import bfloat16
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


def weights(config: dict[str, int]) -> Iterator[tuple[str, Array]]:
    """In float32, with values that both float16 and bfloat16 hold exactly."""
    for seed, (name, shape) in enumerate(shapes(config)):
        values = seeded(seed, *shape, scale=shape[1] ** -0.5 if len(shape) == 2 else 1)
        yield name, values.astype(bfloat16).astype(np.float16).astype(np.float32)


def write_checkpoint(
    folder: Path, config: dict[str, int], dtype: npt.DTypeLike = np.float16
) -> None:
    folder.mkdir(exist_ok=True)
    stored = {f"model.{name}.weight": values.astype(dtype) for name, values in weights(config)}
    save_file(stored, folder / "model.safetensors")
    options = {"model_type": "llama", "rms_norm_eps": EPS, "rope_theta": ROPE_THETA}
    (folder / "config.json").write_text(json.dumps(config | options))
