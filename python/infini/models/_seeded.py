"""A Llama with random weights, for demos, tests and benchmarks."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from infini import ops
from infini.models._arguments import checked_float_dtype
from infini.models._assemble import decoder_model
from infini.models._generation_config import GenerationConfig
from infini.models._limits import DEFAULT_PREFIX_CACHE_TOKENS, Limits
from infini.models._model import Model
from infini.models.architectures._llama import Llama
from infini.models.architectures._llama_config import read_llama_config
from infini.models.architectures._tensor_parallel import TensorParallel
from infini.models.loading._config import Config
from infini.models.loading._weights import Array, Weights


class _SeededWeights(Weights):
    def __init__(
        self, seed: int, stored: ops.DType, device: ops.DeviceLike, dtype: ops.DType
    ) -> None:
        super().__init__(device, dtype)
        self._stored = ops.empty(0, stored).numpy().dtype
        self._random = np.random.default_rng(seed)
        # Picking from a pool is several times faster than drawing and converting every value.
        self._pool = self._random.standard_normal(2**16, np.float32)

    def read(self, name: str, shape: tuple[int, ...]) -> Array:
        pool: Array = (self._pool * _weight_std(name, shape)).astype(self._stored)
        return pool[self._random.integers(len(pool), size=shape, dtype=np.uint16)]


def _weight_std(name: str, shape: tuple[int, ...]) -> float:
    """Standard deviations that keep the output from repeating one token."""
    if len(shape) == 1 or name == "embed_tokens.weight":
        return 1.0
    # Attention averages the past, which changes slowly and would drown the newest token.
    return (0.25 if "o_proj" in name else 1.0) / math.sqrt(shape[1])


def seeded_llama(
    config: Mapping[str, Any],
    *,
    dtype: ops.DTypeLike = ops.float32,
    activation_dtype: ops.DTypeLike = ops.float32,
    seed: int = 0,
    device: ops.DeviceLike = "cpu",
    cache_dtype: ops.DTypeLike | None = None,
    cache_tokens: int | None = None,
    prefix_cache_tokens: int = DEFAULT_PREFIX_CACHE_TOKENS,
    max_batch: int = 32,
    parallel: bool = False,
) -> Model:
    """A Llama with random weights of `dtype`, no tokenizer and no end-of-sequence token.

    `config` has the keys of a `config.json`. It needs `vocab_size`, `hidden_size`,
    `intermediate_size`, `num_hidden_layers` and `num_attention_heads`. `activation_dtype` is
    the `dtype` of `load`, whose other options these are.
    """
    stored = checked_float_dtype("dtype", dtype)
    activations = checked_float_dtype("activation_dtype", activation_dtype)
    cache_dtype = activations if cache_dtype is None else cache_dtype
    limits = Limits(cache_dtype, cache_tokens, max_batch, prefix_cache_tokens)
    tp = TensorParallel.choose(parallel)
    weights = _SeededWeights(seed, stored, tp.local_device(device), activations)
    network = Llama(read_llama_config(Config(config, "config")), weights, tp)
    return decoder_model(network, limits, None, GenerationConfig())
