"""A Llama in plain NumPy and float32: the reference for every contender's logits."""

from collections.abc import Sequence

import numpy as np

from benchmarks.common.arrays import Array, rms_norm, silu, softmax
from benchmarks.common.llama import Llama

_QUERIES_AT_ONCE = 64


def _rotate(x: Array, theta: float) -> Array:
    frequencies = theta ** (-np.arange(0, x.shape[-1], 2) / x.shape[-1])
    angles = np.outer(np.arange(x.shape[-2]), frequencies)
    cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    low, high = np.split(x, 2, axis=-1)
    return np.concatenate([low * cos - high * sin, high * cos + low * sin], axis=-1)


def _attend(model: Llama, *projections: Array) -> Array:
    tokens = len(projections[0])
    # To [KV heads, heads of each, tokens, head size].
    heads = tokens, model.config["num_key_value_heads"], -1, model.head_size
    query, key, value = (x.reshape(heads).transpose(1, 2, 0, 3).copy() for x in projections)
    query = _rotate(query, model.rope_theta) * model.head_size**-0.5
    key = _rotate(key, model.rope_theta)
    attended: Array = np.empty_like(query)
    for start in range(0, tokens, _QUERIES_AT_ONCE):
        end = min(start + _QUERIES_AT_ONCE, tokens)
        scores = query[..., start:end, :] @ key[..., :end, :].mT
        scores[..., start:] += np.triu(np.full((end - start, end - start), -np.inf), 1)
        attended[..., start:end, :] = softmax(scores) @ value[..., :end, :]
    return attended.transpose(2, 0, 1, 3).reshape(tokens, -1)


def logits(model: Llama, tokens: Sequence[int], positions: int | slice = -1) -> Array:
    weight = model.weight
    embedding = weight("embed_tokens")
    hidden = embedding[list(tokens)]
    for layer in (f"layers.{index}" for index in range(model.config["num_hidden_layers"])):
        x = rms_norm(hidden, weight(f"{layer}.input_layernorm"), model.eps)
        projections = (x @ weight(f"{layer}.self_attn.{part}_proj").T for part in "qkv")
        hidden = hidden + _attend(model, *projections) @ weight(f"{layer}.self_attn.o_proj").T
        x = rms_norm(hidden, weight(f"{layer}.post_attention_layernorm"), model.eps)
        gate, up = (x @ weight(f"{layer}.mlp.{part}_proj").T for part in ("gate", "up"))
        hidden = hidden + (silu(gate) * up) @ weight(f"{layer}.mlp.down_proj").T
    scores: Array = rms_norm(hidden[positions], weight("norm"), model.eps) @ embedding.T
    return scores
