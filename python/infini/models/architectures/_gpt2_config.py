"""Reading GPT-2's config."""

from dataclasses import dataclass, replace

from infini.models.architectures._network import (
    GELU_APPROXIMATIONS,
    MAX_LAYERS,
    Dimensions,
    chosen_context,
)
from infini.models.loading._config import Config


@dataclass(frozen=True)
class Gpt2Config:
    dimensions: Dimensions
    positions: int  # The rows of the position table, of which the context may take fewer.
    eps: float
    tied: bool
    gelu_approximation: str
    attention_scales: list[float]  # For each layer.


def read_gpt2_config(config: Config, context_length: int | None) -> Gpt2Config:
    config.allow_only("add_cross_attention", False)
    for key in ("sliding_window", "layer_types"):  # transformers' cache follows them for any model.
        config.allow_only(key)
    dimensions = _read_dimensions(config)
    scale = dimensions.head_size**-0.5 if config.flag("scale_attn_weights", True) else 1.0
    by_depth = config.flag("scale_attn_by_inverse_layer_idx", False)
    positions = dimensions.context_length
    return Gpt2Config(
        replace(dimensions, context_length=chosen_context(context_length, positions, positions)),
        positions,
        eps=config.number("layer_norm_epsilon", 1e-5),
        tied=config.flag("tie_word_embeddings", True),
        gelu_approximation=config.choice("activation_function", GELU_APPROXIMATIONS, "gelu_new"),
        attention_scales=[
            scale / (layer + 1) if by_depth else scale for layer in range(dimensions.num_layers)
        ],
    )


def _read_dimensions(config: Config) -> Dimensions:
    def count(key: str, alias: str, default: int, **bounds: int) -> int:
        return config.count(alias if alias in config else key, default, **bounds)

    hidden_size, heads = (
        count("n_embd", "hidden_size", 768),
        count("n_head", "num_attention_heads", 12),
    )
    if hidden_size % heads:
        raise config.invalid("n_head", f"a divisor of n_embd, {hidden_size}")
    return Dimensions(
        vocab_size=config.count("vocab_size", 50257),
        context_length=count("n_positions", "max_position_embeddings", 1024),
        hidden_size=hidden_size,
        intermediate_size=config.count("n_inner", 4 * hidden_size),
        num_layers=count("n_layer", "num_hidden_layers", 12, maximum=MAX_LAYERS),
        num_heads=heads,
        num_kv_heads=heads,
        head_size=hidden_size // heads,
    )
