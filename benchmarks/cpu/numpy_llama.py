"""The Llama in plain NumPy and float32: the reference for every contender's logits."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open

from benchmarks.common.arrays import Array, rms_norm, silu, softmax
from benchmarks.common.llama import ROPE_THETA, SMOLLM2_135M

_HEADS = SMOLLM2_135M["num_attention_heads"]
_KV_HEADS = SMOLLM2_135M["num_key_value_heads"]
_HEAD_SIZE = SMOLLM2_135M["hidden_size"] // _HEADS
_QUERIES_AT_ONCE = 64


def _split_heads(x: Array) -> Array:
    """From `[tokens, width]` to `[KV heads, heads of each, tokens, head size]`."""
    return np.ascontiguousarray(x.reshape(len(x), _KV_HEADS, -1, _HEAD_SIZE).transpose(1, 2, 0, 3))


def _rotate(x: Array) -> Array:
    frequencies = ROPE_THETA ** (-np.arange(0, _HEAD_SIZE, 2) / _HEAD_SIZE)
    angles = np.outer(np.arange(x.shape[-2]), frequencies)
    cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    low, high = np.split(x, 2, axis=-1)
    return np.concatenate([low * cos - high * sin, high * cos + low * sin], axis=-1)


def _attend(query: Array, key: Array, value: Array) -> Array:
    tokens = len(query)
    query, key = _rotate(_split_heads(query)) * _HEAD_SIZE**-0.5, _rotate(_split_heads(key))
    value = _split_heads(value)
    attended: Array = np.empty_like(query)
    for start in range(0, tokens, _QUERIES_AT_ONCE):
        end = min(start + _QUERIES_AT_ONCE, tokens)
        scores = query[..., start:end, :] @ key[..., :end, :].mT
        scores[..., start:] += np.triu(np.full((end - start, end - start), -np.inf), 1)
        attended[..., start:end, :] = softmax(scores) @ value[..., :end, :]
    return attended.transpose(2, 0, 1, 3).reshape(tokens, -1)


def last_logits(checkpoint: Path, tokens: Sequence[int]) -> Array:
    with safe_open(checkpoint / "model.safetensors", "numpy") as stored:

        def weight(name: str) -> Array:
            return np.asarray(stored.get_tensor(f"model.{name}.weight"), np.float32)

        embedding = weight("embed_tokens")
        hidden = embedding[list(tokens)]
        for layer in (f"layers.{index}" for index in range(SMOLLM2_135M["num_hidden_layers"])):
            x = rms_norm(hidden, weight(f"{layer}.input_layernorm"))
            attended = _attend(*(x @ weight(f"{layer}.self_attn.{part}_proj").T for part in "qkv"))
            hidden = hidden + attended @ weight(f"{layer}.self_attn.o_proj").T
            x = rms_norm(hidden, weight(f"{layer}.post_attention_layernorm"))
            gate, up = (x @ weight(f"{layer}.mlp.{part}_proj").T for part in ("gate", "up"))
            hidden = hidden + (silu(gate) * up) @ weight(f"{layer}.mlp.down_proj").T
        logits: Array = embedding @ rms_norm(hidden[-1], weight("norm"))
        return logits
