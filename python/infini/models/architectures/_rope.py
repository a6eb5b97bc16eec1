"""The frequencies of rotary position embeddings (RoPE)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from infini.models.architectures._network import chosen_context
from infini.models.loading._config import MAX_CONTEXT, Config
from infini.models.loading._weights import Array

_TABLE_PIECE = 1024
_ORIGINAL_LENGTH = "original_max_position_embeddings"
_COMMON_KEYS = ("rope_type", "type", "rope_theta", "partial_rotary_factor", _ORIGINAL_LENGTH)
_KEYS_BY_TYPE = {
    "default": (),
    "linear": ("factor",),
    "llama3": ("factor", "low_freq_factor", "high_freq_factor"),
    "longrope": ("factor", "attention_factor", "short_factor", "long_factor"),
    "yarn": (
        "factor",
        "attention_factor",
        "beta_fast",
        "beta_slow",
        "finetuned",
        "mscale",
        "mscale_all_dim",
        "truncate",
    ),
}


@dataclass(frozen=True)
class Rope:
    frequencies: Array  # Radians per position, for each pair of rotated channels.
    context_length: int
    magnitude: float = 1.0  # Multiplies the rotated channels.


def cos_sin_table(ropes: Sequence[Rope], length: int) -> Array:
    """The `cos_sin_cache` of `ops.rotary_embedding` for each of `ropes`, side by side."""
    table = np.empty((length, sum(2 * len(rope.frequencies) for rope in ropes)), np.float32)
    # In pieces, since the angles are float64, and a context may have a million positions.
    for first in range(0, length, _TABLE_PIECE):
        positions = np.arange(first, min(first + _TABLE_PIECE, length))
        table[positions] = np.hstack(
            [
                function(np.outer(positions, rope.frequencies)) * rope.magnitude
                for rope in ropes
                for function in (np.cos, np.sin)
            ]
        )
    return table


def rope_section(config: Config) -> Config:
    """transformers 5 gathers in rope_parameters what was rope_scaling and rope_theta before."""
    return config.section("rope_scaling" if config.get("rope_scaling") else "rope_parameters")


def read_rope(
    config: Config,
    rope: Config,
    head_size: int,
    context_length: int | None,
    *,
    theta_key: str = "rope_theta",
    may_be_partial: bool = False,
) -> Rope:
    """`rope` is a section of `config`. `context_length` is the caller's wish, if there is one."""
    type_key = "rope_type" if "rope_type" in rope else "type"
    known_keys = _COMMON_KEYS + rope.choice(type_key, _KEYS_BY_TYPE, "default")
    for key in rope:
        if key not in known_keys:
            raise rope.unsupported(key)
    config.allow_only("rope_interleaved", False)
    if not may_be_partial:
        rope.allow_only("partial_rotary_factor", 1)
        config.allow_only("partial_rotary_factor", 1)
    rotated = _rotated_channels(rope if "partial_rotary_factor" in rope else config, head_size)

    theta = rope.number("rope_theta") if "rope_theta" in rope else config.number(theta_key, 10000)
    frequencies: Array = theta ** -(np.arange(0, rotated, 2) / rotated)
    trained = config.count("max_position_embeddings")
    # In transformers the top level's wins.
    original = (config if _ORIGINAL_LENGTH in config else rope).count(_ORIGINAL_LENGTH, trained)
    match rope.get(type_key):
        case "linear":
            frequencies = frequencies / rope.number("factor")
        case "llama3":
            frequencies = frequencies * _llama3_scales(rope, frequencies, original)
        case "yarn":
            return _yarn(rope, frequencies, theta, original, trained, context_length)
        case "longrope":
            return _long_rope(rope, frequencies, original, trained, context_length)
    return Rope(frequencies, chosen_context(context_length, trained, trained))


def _rotated_channels(config: Config, head_size: int) -> int:
    key = "partial_rotary_factor"
    channels = int(head_size * config.number(key) + 1e-9) if key in config else head_size
    if channels % 2 or not 0 < channels <= head_size:
        raise config.invalid(key, f"an even number of a head's {head_size} channels, as a share")
    return channels


def _llama3_scales(rope: Config, frequencies: Array, original_length: int) -> Array:
    """Llama 3's RoPE scaling: divides the low frequencies, and keeps the high ones."""
    low, high = rope.number("low_freq_factor"), rope.number("high_freq_factor")
    if high <= low:
        raise rope.invalid("high_freq_factor", "above low_freq_factor")
    rotations = frequencies * original_length / (2 * math.pi)
    return np.asarray(np.interp(rotations, (low, high), (1 / rope.number("factor"), 1)))


def _yarn(
    rope: Config, frequencies: Array, theta: float, original: int, trained: int, wish: int | None
) -> Rope:
    """Keeps the pairs that turn often within the original length, and stretches the slow ones."""

    def option(key: str, default: float) -> float:
        return rope.number(key) if rope.get(key) else default

    def pair_that_turns(times: float) -> float:
        return pairs * math.log(original / (2 * math.pi * times), theta)

    def magnitude(weight: float) -> float:
        return 1 + 0.1 * weight * math.log(max(factor, 1))

    if theta <= 1:
        raise rope.invalid("rope_theta", "above 1 for YaRN")
    pairs, factor = len(frequencies), option("factor", trained / original)
    first, last = pair_that_turns(option("beta_fast", 32)), pair_that_turns(option("beta_slow", 1))
    if rope.flag("truncate", True):
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, 2 * pairs - 1)
    stretched = np.clip((np.arange(pairs) - first) / (last - first or 0.001), 0, 1)

    usual = magnitude(1)
    if rope.get("mscale") and rope.get("mscale_all_dim"):
        usual = magnitude(rope.number("mscale")) / magnitude(rope.number("mscale_all_dim"))
    # Users add YaRN to a config to get this length, and often leave the other key as it was.
    longest = max(trained, int(min(factor * original, MAX_CONTEXT)))
    return Rope(
        frequencies * (1 - stretched + stretched / factor),
        chosen_context(wish, longest, longest),
        option("attention_factor", usual),
    )


def _long_rope(
    rope: Config, frequencies: Array, original: int, trained: int, wish: int | None
) -> Rope:
    """One set of factors serves all requests, so that no token depends on those after it.

    transformers changes to the long factors once a sequence outgrows the original length, which
    makes the keys in its cache wrong.
    """
    length = chosen_context(wish, min(original, trained), trained)
    key = "long_factor" if length > original else "short_factor"
    divisors = rope.list_of(key, int, float, length=len(frequencies))
    if not all(0 < divisor < math.inf for divisor in divisors):
        raise rope.invalid(key, "positive numbers")
    if "attention_factor" in rope:
        magnitude = rope.number("attention_factor")
    else:
        stretch = rope.number("factor") if "factor" in rope else trained / original
        magnitude = math.sqrt(1 + math.log(max(stretch, 1), max(original, 2)))
    return Rope(frequencies / divisors, length, magnitude)
