"""Reading the configs of the Llama family, whose members differ only in options."""

from dataclasses import dataclass, replace
from typing import Any

from infini.models.architectures._mlp import ExpertsConfig
from infini.models.architectures._network import GELU_APPROXIMATIONS, MAX_LAYERS, Dimensions
from infini.models.architectures._rope import Rope, read_rope, rope_section
from infini.models.loading._config import Config

_MAX_HEAD_SIZE = 1 << 14
_FULL, _SLIDING = "full_attention", "sliding_attention"
# What transformers assumes where a config is silent.
_QWEN = {"max_position_embeddings": 32768, "num_key_value_heads": 32, "sliding_window": 4096}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "llama": {"max_position_embeddings": 2048},
    "mistral": {
        "max_position_embeddings": 131072,
        "num_key_value_heads": 8,
        "sliding_window": 4096,
    },
    "qwen2": _QWEN,
    "qwen3": _QWEN | {"head_dim": 128},
    "qwen3_moe": _QWEN | {"num_key_value_heads": 4},
    "phi3": {
        "max_position_embeddings": 4096,
        "original_max_position_embeddings": 4096,
        "rms_norm_eps": 1e-5,
    },
    "gemma3_text": {
        "head_dim": 256,
        "hidden_size": 2304,
        "intermediate_size": 9216,
        "max_position_embeddings": 131072,
        "num_attention_heads": 8,
        "num_hidden_layers": 26,
        "num_key_value_heads": 4,
        "rope_theta": 1e6,
        "sliding_window": 4096,
        "tie_word_embeddings": True,
        "vocab_size": 262208,
    },
}


@dataclass(frozen=True)
class LlamaConfig:
    dimensions: Dimensions
    eps: float
    tied: bool
    qkv_bias: bool
    output_bias: bool
    mlp_bias: bool
    rope: Rope
    windows: list[int | None]  # For each layer.
    qk_norm: bool = False  # An RMS norm of each head's query and key, before RoPE.
    experts: ExpertsConfig | None = None
    # The rest are Gemma's.
    sliding_rope: Rope | None = None  # For the layers that have a window.
    attention_scale: float | None = None
    embedding_scale: float | None = None
    logit_cap: float | None = None
    gelu_approximation: str | None = None  # Without one, the MLP's gate is SiLU.
    zero_centred_norms: bool = False
    sandwich_norms: bool = False  # Attention and the MLP are followed by a norm too.


def read_llama_config(config: Config, context_length: int | None = None) -> LlamaConfig:
    """`context_length` is the caller's wish."""
    if config.get("model_type") == "gemma3":
        config = _text_part(config)
    config = config.with_defaults(config.choice("model_type", _DEFAULTS, "llama"))
    family = config.text("model_type", "llama")
    if family == "gemma3_text":
        return _gemma3(config, context_length)
    config.allow_only("hidden_act", "silu", "swish")
    rope = rope_section(config)
    if family == "phi3" and rope.get("rope_type", rope.get("type")) in ("su", "yarn"):
        rope |= Config({"rope_type": "longrope"}, "its older name")
    common = _read_common(config, family, rope, context_length)
    match family:
        case "qwen2":
            return replace(common, qkv_bias=True, output_bias=False)
        case "qwen3":
            return replace(common, qk_norm=True)
        case "qwen3_moe":
            layers = common.dimensions.num_layers
            return replace(common, qk_norm=True, experts=_read_experts(config, layers))
    return common


def _text_part(config: Config) -> Config:
    text = config.section("text_config").with_defaults({"model_type": "gemma3_text"})
    text.allow_only("model_type", "gemma3_text")
    # transformers' multimodal class would ignore the cap, and has the last word on the head.
    text.allow_only("final_logit_softcapping")
    tied = config.flag("tie_word_embeddings", True)
    return text | Config({"tie_word_embeddings": tied}, "its top level")


def _gemma3(config: Config, context_length: int | None) -> LlamaConfig:
    config.allow_only("attn_logit_softcapping")
    config.allow_only("use_bidirectional_attention", False)
    ropes = config.section("rope_parameters")
    for key in ropes:
        if key not in (_FULL, _SLIDING):
            raise ropes.unsupported(key)
    full = ropes.section(_FULL) | config.section("rope_scaling")
    common = _read_common(config, "gemma3_text", full, context_length)
    size, cap_key = common.dimensions, "final_logit_softcapping"
    ropes.section(_SLIDING).allow_only("rope_type", "default", "linear")
    return replace(
        common,
        qk_norm=True,
        sliding_rope=read_rope(
            config, ropes.section(_SLIDING), size.head_size, None, theta_key="rope_local_base_freq"
        ),
        attention_scale=config.number("query_pre_attn_scalar", 256) ** -0.5,
        embedding_scale=size.hidden_size**0.5,
        logit_cap=config.number(cap_key) if cap_key in config else None,
        gelu_approximation=config.choice(
            "hidden_activation", GELU_APPROXIMATIONS, "gelu_pytorch_tanh"
        ),
        zero_centred_norms=True,
        sandwich_norms=True,
    )


def _read_common(
    config: Config, family: str, rope_options: Config, context_length: int | None
) -> LlamaConfig:
    hidden_size, heads = config.count("hidden_size"), config.count("num_attention_heads")
    num_kv_heads = config.count("num_key_value_heads", heads)
    if heads % num_kv_heads:
        raise config.invalid("num_key_value_heads", f"a divisor of num_attention_heads, {heads}")
    head_size = config.count("head_dim", hidden_size // heads, maximum=_MAX_HEAD_SIZE)
    if head_size % 2:
        raise config.invalid("head_dim", f"even for rotary embeddings, not {head_size}")
    rope = read_rope(
        config, rope_options, head_size, context_length, may_be_partial=family == "phi3"
    )
    dimensions = Dimensions(
        vocab_size=config.count("vocab_size"),
        context_length=rope.context_length,
        hidden_size=hidden_size,
        intermediate_size=config.count("intermediate_size"),
        num_layers=config.count("num_hidden_layers", maximum=MAX_LAYERS),
        num_heads=heads,
        num_kv_heads=num_kv_heads,
        head_size=head_size,
    )
    attention_bias = config.flag("attention_bias", False)
    return LlamaConfig(
        dimensions,
        eps=config.number("rms_norm_eps", 1e-6),
        tied=config.flag("tie_word_embeddings", False),
        qkv_bias=attention_bias,
        output_bias=attention_bias,
        mlp_bias=config.flag("mlp_bias", False),
        rope=rope,
        windows=_read_windows(config, family, dimensions.num_layers),
    )


def _read_windows(config: Config, family: str, layers: int) -> list[int | None]:
    if family == "llama":
        config.allow_only("sliding_window")
    is_on = not family.startswith("qwen") or config.flag("use_sliding_window", False)
    window = config.count("sliding_window") if is_on and "sliding_window" in config else None

    reads_layer_types = family in ("qwen2", "qwen3", "gemma3_text")
    if family == "gemma3_text":
        period = config.count("sliding_window_pattern", 6)
        slides = [(layer + 1) % period != 0 for layer in range(layers)]
    else:
        full_layers = config.count("max_window_layers", 28, minimum=0) if reads_layer_types else 0
        slides = [layer >= full_layers for layer in range(layers)]
    implied = [_SLIDING if window and each else _FULL for each in slides]
    kinds = config.get("layer_types", implied)
    if not isinstance(kinds, list) or len(kinds) != layers:
        raise config.invalid("layer_types", f"a list of {layers} names")
    implemented = [_FULL, _SLIDING] if window else [_FULL]
    if any(kind not in implemented for kind in kinds) or not (
        reads_layer_types or kinds == implied
    ):
        raise config.unsupported("layer_types")
    return [window if kind == _SLIDING else None for kind in kinds]


def _read_experts(config: Config, layers: int) -> ExpertsConfig | None:
    key = "num_local_experts" if "num_local_experts" in config else "num_experts"
    count = config.count(key, 128, minimum=0)
    if count == 0:
        return None
    dense = config.list_of("mlp_only_layers", int) if "mlp_only_layers" in config else []
    step = config.count("decoder_sparse_step", 1)
    return ExpertsConfig(
        count,
        per_token=config.count("num_experts_per_tok", 8, maximum=count),
        intermediate_size=config.count("moe_intermediate_size", 768),
        renormalize=config.flag("norm_topk_prob", False),
        layers=frozenset(range(step - 1, layers, step)).difference(dense),
    )
