"""The frequencies of rotary position embeddings (RoPE)."""

import math

import numpy as np

from infini.models.loading._config import Config
from infini.models.loading._weights import Array

_COMMON_KEYS = (
    "rope_type",
    "type",
    "rope_theta",
    "partial_rotary_factor",
    "original_max_position_embeddings",
)
_KEYS_BY_TYPE = {
    "default": (),
    "linear": ("factor",),
    "llama3": ("factor", "low_freq_factor", "high_freq_factor"),
}


def read_frequencies(config: Config, head_size: int, context_length: int) -> Array:
    """Radians per position, for each pair of channels."""
    # transformers 5 gathers in rope_parameters what was rope_scaling and rope_theta before.
    rope = config.section("rope_scaling" if config.get("rope_scaling") else "rope_parameters")
    type_key = "rope_type" if "rope_type" in rope else "type"
    known_keys = _COMMON_KEYS + rope.choice(type_key, _KEYS_BY_TYPE, "default")
    for key in rope:
        if key not in known_keys:
            raise rope.unsupported(key)
    rope.allow_only("partial_rotary_factor", 1)
    config.allow_only("partial_rotary_factor", 1)
    config.allow_only("rope_interleaved", False)

    theta = (rope if "rope_theta" in rope else config).number("rope_theta", 10000)
    frequencies: Array = theta ** -(np.arange(0, head_size, 2) / head_size)
    match rope.get(type_key):
        case "linear":
            return frequencies / rope.number("factor")
        case "llama3":
            key = "original_max_position_embeddings"  # In transformers the top level's wins.
            original_length = (config if key in config else rope).count(key, context_length)
            return frequencies * _llama3_scales(rope, frequencies, original_length)
    return frequencies


def cos_sin_table(frequencies: Array, length: int) -> Array:
    """The `cos_sin_cache` of `ops.rotary_embedding`."""
    angles = np.outer(np.arange(length), frequencies)
    return np.hstack([np.cos(angles), np.sin(angles)], dtype=np.float32)


def _llama3_scales(rope: Config, frequencies: Array, original_length: int) -> Array:
    """Llama 3's RoPE scaling: divides the low frequencies, and keeps the high ones."""
    low, high = rope.number("low_freq_factor"), rope.number("high_freq_factor")
    if high <= low:
        raise rope.invalid("high_freq_factor", "above low_freq_factor")
    rotations = frequencies * original_length / (2 * math.pi)
    return np.asarray(np.interp(rotations, (low, high), (1 / rope.number("factor"), 1)))
