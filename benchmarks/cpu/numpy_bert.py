"""all-MiniLM-L6-v2 in plain NumPy: the reference for every contender's vectors."""

import math

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from benchmarks.common.arrays import Array, softmax

NAME = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS, HEADS, WIDTH, MLP_WIDTH = 6, 12, 384, 1536
_erf = np.vectorize(math.erf, otypes=[np.float32])


def flop(tokens: int) -> int:
    """Of the matmuls and the attention for one sentence."""
    return 2 * LAYERS * tokens * WIDTH * (4 * WIDTH + 2 * MLP_WIDTH + 2 * tokens)


def embed(sentences: list[list[int]]) -> list[Array]:
    weights = load_file(hf_hub_download(NAME, "model.safetensors"))
    means = [_hidden_states(weights, tokens).mean(axis=0) for tokens in sentences]
    return [mean / np.linalg.norm(mean) for mean in means]


def _hidden_states(weights: dict[str, Array], tokens: list[int]) -> Array:
    def linear(x: Array, name: str) -> Array:
        return np.asarray(x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"])

    def norm(x: Array, name: str) -> Array:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-12)
        scale, shift = (weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return np.asarray(x * scale + shift)

    def heads(x: Array, name: str) -> Array:
        return linear(x, name).reshape(len(x), HEADS, -1).swapaxes(0, 1)

    hidden = norm(
        weights["embeddings.word_embeddings.weight"][tokens]
        + weights["embeddings.token_type_embeddings.weight"][0]
        + weights["embeddings.position_embeddings.weight"][: len(tokens)],
        "embeddings",
    )
    for layer in (f"encoder.layer.{index}" for index in range(LAYERS)):
        q, k, v = (heads(hidden, f"{layer}.attention.self.{x}") for x in ("query", "key", "value"))
        attended = (softmax(q @ k.mT / math.sqrt(WIDTH // HEADS)) @ v).swapaxes(0, 1)
        hidden = hidden + linear(attended.reshape(hidden.shape), f"{layer}.attention.output.dense")
        hidden = norm(hidden, f"{layer}.attention.output")
        x = linear(hidden, f"{layer}.intermediate.dense")
        hidden = hidden + linear(x / 2 * (1 + _erf(x / math.sqrt(2))), f"{layer}.output.dense")
        hidden = norm(hidden, f"{layer}.output")
    return hidden
