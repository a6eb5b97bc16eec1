"""Reading the configs of Llama, Mistral and Qwen2, which differ only in options."""

from dataclasses import dataclass

from infini.models.architectures._network import Dimensions
from infini.models.architectures._rope import read_frequencies
from infini.models.loading._config import Config
from infini.models.loading._weights import Array

# What transformers assumes where a config is silent.
_DEFAULT_CONTEXT_LENGTH = {"llama": 2048, "mistral": 131072, "qwen2": 32768}
_DEFAULT_KV_HEADS = {"mistral": 8, "qwen2": 32}
_DEFAULT_WINDOW = 4096


@dataclass(frozen=True)
class LlamaConfig:
    dimensions: Dimensions
    eps: float
    tied: bool
    qkv_bias: bool
    output_bias: bool
    mlp_bias: bool
    frequencies: Array
    windows: list[int | None]  # For each layer.


def read_llama_config(config: Config) -> LlamaConfig:
    family = config.text("model_type", "llama")
    config.allow_only("model_type", *_DEFAULT_CONTEXT_LENGTH)
    config.allow_only("hidden_act", "silu", "swish")
    dimensions = _read_dimensions(config, family)
    attention_bias = config.flag("attention_bias", False)
    return LlamaConfig(
        dimensions,
        eps=config.number("rms_norm_eps", 1e-6),
        tied=config.flag("tie_word_embeddings", False),
        qkv_bias=attention_bias or family == "qwen2",
        output_bias=attention_bias and family != "qwen2",
        mlp_bias=config.flag("mlp_bias", False),
        frequencies=read_frequencies(config, dimensions.head_size, dimensions.context_length),
        windows=_read_windows(config, family, dimensions.num_layers),
    )


def _read_dimensions(config: Config, family: str) -> Dimensions:
    hidden_size, heads = config.count("hidden_size"), config.count("num_attention_heads")
    default_kv_heads = (
        None if config.is_null("num_key_value_heads") else _DEFAULT_KV_HEADS.get(family)
    )
    num_kv_heads = config.count("num_key_value_heads", default_kv_heads or heads)
    if heads % num_kv_heads:
        raise config.invalid("num_key_value_heads", f"a divisor of num_attention_heads, {heads}")
    head_size = config.count("head_dim", hidden_size // heads)
    if head_size % 2:
        raise config.invalid("head_dim", f"even for rotary embeddings, not {head_size}")
    return Dimensions(
        vocab_size=config.count("vocab_size"),
        context_length=config.count("max_position_embeddings", _DEFAULT_CONTEXT_LENGTH[family]),
        hidden_size=hidden_size,
        intermediate_size=config.count("intermediate_size"),
        num_layers=config.count("num_hidden_layers"),
        num_heads=heads,
        num_kv_heads=num_kv_heads,
        head_size=head_size,
    )


def _read_windows(config: Config, family: str, layers: int) -> list[int | None]:
    if family == "llama":
        config.allow_only("sliding_window")
    slides = family == "mistral" or (family == "qwen2" and config.flag("use_sliding_window", False))
    window = None
    if slides and not config.is_null("sliding_window"):
        window = config.count("sliding_window", _DEFAULT_WINDOW)

    full_layers = config.count("max_window_layers", 28, minimum=0) if family == "qwen2" else 0
    implied = [
        "sliding_attention" if window and layer >= full_layers else "full_attention"
        for layer in range(layers)
    ]
    kinds = config.get("layer_types", implied)
    if not isinstance(kinds, list) or len(kinds) != layers:
        raise config.invalid("layer_types", f"a list of {layers} names")
    implemented = ["full_attention", "sliding_attention"] if window else ["full_attention"]
    if any(kind not in implemented for kind in kinds) or (family != "qwen2" and kinds != implied):
        raise config.unsupported("layer_types")
    return [window if kind == "sliding_attention" else None for kind in kinds]
