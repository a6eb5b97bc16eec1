"""A GGUF file's keys, as the options of `config.json` and the files beside it."""

from typing import Any

from infini.models.loading._config import MAX_CONTEXT, Config
from infini.models.loading._pooling_config import PoolingConfig
from infini.models.loading._weights import PLAIN
from infini.models.loading.gguf._file import GgufFile
from infini.models.loading.gguf._weights import LONG_ROPE_FACTORS, ROPE_DIVISORS

_MODEL_TYPES = {
    "bert": "bert",
    "gemma3": "gemma3_text",
    "gpt2": "gpt2",
    "llama": "llama",
    "phi3": "phi3",
    "qwen2": "qwen2",
    "qwen3": "qwen3",
    "qwen3moe": "qwen3_moe",
}
# Keys that say nothing new, and values that turn a feature off.
_INFORMATIVE = (
    "classifier.output_labels",
    "rope.scaling.finetuned",
    "tensor_data_layout",
    "vocab_size",
)
_VISION = ("mm.", "vision.")  # Of a multimodal model, whose text part this file has.
_NEUTRAL: dict[str, object] = {
    "attention.causal": True,
    "attention.sliding_window": 0,
    "expert_count": 0,
    "expert_shared_feed_forward_length": 0,
    "expert_used_count": 0,
    "final_logit_softcapping": 0,
    "pooling_type": 0,
    "rope.scale_linear": 1,
    "rope.scaling.attn_factor": 1,
    "rope.scaling.factor": 1,
    "rope.scaling.yarn_ext_factor": 1,
}
_SAMPLING = {
    "min_p": "min_p",
    "penalty_repeat": "repetition_penalty",
    "temp": "temperature",
    "top_k": "top_k",
    "top_p": "top_p",
}
_POOLING_MODES = {0: "mean", 1: "mean", 2: "cls"}  # 0 is none, as for a BERT without the key.
_GEMMA3_27B_LAYERS = 62


class _Keys:
    """Those of the file's architecture. One that nobody asks for is an option that we lack."""

    def __init__(self, file: GgufFile, architecture: str) -> None:
        self.all = file.keys
        self._prefix = f"{architecture}."
        self._asked = {self._prefix + key for key in _INFORMATIVE}

    def __call__(self, key: str) -> str:
        """The full name of a key, which the caller applies."""
        self._asked.add(self._prefix + key)
        return self._prefix + key

    def __contains__(self, key: str) -> bool:
        return self._prefix + key in self.all

    def count(self, key: str, default: int | None = None, **bounds: int) -> int:
        return self.all.count(self(key), default, **bounds)

    def number(self, key: str, default: float | None = None) -> float:
        return self.all.number(self(key), default)

    def refuse_the_rest(self) -> None:
        for key in self.all:
            if key.startswith(self._prefix) and key not in self._asked:
                short = key.removeprefix(self._prefix)
                if not short.startswith(_VISION):
                    self.all.allow_only(key, *([_NEUTRAL[short]] if short in _NEUTRAL else []))


def read_config(file: GgufFile) -> Config:
    file.keys.allow_only("general.type", "model")
    model_type = file.keys.choice("general.architecture", _MODEL_TYPES)
    keys = _Keys(file, file.keys.text("general.architecture"))
    config: dict[str, Any] = {
        "model_type": model_type,
        "vocab_size": file.tensor("token_embd.weight").shape[0],
        "max_position_embeddings": keys.count("context_length", maximum=MAX_CONTEXT),
        "hidden_size": keys.count("embedding_length"),
        "num_hidden_layers": keys.count("block_count", maximum=len(file.tensors)),
        "num_attention_heads": keys.count("attention.head_count"),
        "tie_word_embeddings": "output.weight" not in file.tensors,
    }
    config["intermediate_size"] = config["n_inner"] = keys.count("feed_forward_length")
    if model_type in ("bert", "gpt2"):
        config |= _layer_norm_options(file, keys, config)
    else:
        config |= _llama_options(file, keys, config)
    if model_type == "gemma3_text":
        config |= _gemma3_options(keys, config)
    elif model_type == "qwen3_moe":
        config |= _expert_options(keys)
    elif model_type in ("llama", "phi3"):
        config["sliding_window"] = keys.count("attention.sliding_window", 0, minimum=0) or None
        if model_type == "llama" and config["sliding_window"]:
            config["model_type"] = "mistral"
    keys.refuse_the_rest()
    return Config(config, f"{file.name}, read as a config.json")


def read_generation_options(keys: Config) -> Config:
    """With the keys of `generation_config.json`."""
    prefix = "general.sampling."
    keys.allow_only(f"{prefix}mirostat", 0)
    keys.allow_only(f"{prefix}xtc_probability", 0)
    if keys.get(f"{prefix}penalty_repeat", 1) != 1:
        keys.allow_only(f"{prefix}penalty_last_n", -1)  # All of the sequence.
    options = {
        name: keys.get(prefix + key) for key, name in _SAMPLING.items() if prefix + key in keys
    }
    if options.get("top_k") == -1:  # As 0, it keeps all.
        del options["top_k"]
    return Config(options, f"{keys.source}: general.sampling")


def read_pooling(keys: Config, positions: int) -> PoolingConfig:
    """No key says whether to normalise. Nearly all models that name a pooling do."""
    keys.allow_only("bert.pooling_type", *_POOLING_MODES)
    kind = keys.get("bert.pooling_type", 0)
    return PoolingConfig(positions, _POOLING_MODES[kind], normalize=kind != 0)


def _layer_norm_options(file: GgufFile, keys: _Keys, config: dict[str, Any]) -> dict[str, Any]:
    heads = config["num_attention_heads"]
    keys.all.allow_only(keys("attention.head_count_kv"), heads)
    for key in ("attention.key_length", "attention.value_length"):
        keys.all.allow_only(keys(key), config["hidden_size"] // heads)
    eps = keys.number("attention.layer_norm_epsilon")
    if config["model_type"] == "gpt2":
        return {"layer_norm_epsilon": eps}
    keys.all.allow_only(keys("attention.causal"), False)
    keys("pooling_type")  # For `read_pooling`.
    return {"layer_norm_eps": eps, "type_vocab_size": file.tensor("token_types.weight").shape[0]}


def _llama_options(file: GgufFile, keys: _Keys, config: dict[str, Any]) -> dict[str, Any]:
    heads = config["num_attention_heads"]
    head_size = keys.count("attention.key_length", config["hidden_size"] // heads)
    keys.all.allow_only(keys("attention.value_length"), head_size)
    if config["model_type"] != "phi3":
        keys.all.allow_only(keys("rope.dimension_count"), head_size)
    rotated = keys.count("rope.dimension_count", head_size, maximum=head_size)
    context = config["max_position_embeddings"]
    original_length = keys.count("rope.scaling.original_context_length", context)
    return {
        "num_key_value_heads": keys.count("attention.head_count_kv", heads),
        "head_dim": head_size,
        "rms_norm_eps": keys.number("attention.layer_norm_rms_epsilon"),
        "attention_bias": "blk.0.attn_output.bias" in file.tensors,
        "mlp_bias": "blk.0.ffn_down.bias" in file.tensors,
        "partial_rotary_factor": rotated / head_size,
        "original_max_position_embeddings": (
            context if ROPE_DIVISORS in file.tensors else original_length
        ),
        "rope_parameters": {"rope_theta": keys.number("rope.freq_base", 10000)}
        | _rope_scaling(file, keys),
    }


def _rope_scaling(file: GgufFile, keys: _Keys) -> dict[str, Any]:
    kind_key = keys("rope.scaling.type")
    has_long_rope = any(name in file.tensors for name in LONG_ROPE_FACTORS.values())
    if ROPE_DIVISORS in file.tensors and not has_long_rope:
        # Llama 3's scaling is in no key. It is what LongRoPE would do at a single length.
        keys.all.allow_only(kind_key, "none")
        factors = dict.fromkeys(LONG_ROPE_FACTORS, _floats(file, ROPE_DIVISORS))
        return {"rope_type": "longrope", "attention_factor": 1, **factors}
    if has_long_rope or keys.all.get(kind_key) == "longrope":
        if ROPE_DIVISORS in file.tensors:
            raise ValueError(f"{file.name} has both {ROPE_DIVISORS} and LongRoPE's factors")
        keys.all.allow_only(kind_key, "longrope")
        factors = {key: _floats(file, name) for key, name in LONG_ROPE_FACTORS.items()}
        magnitude = keys.number("rope.scaling.attn_factor", 1)
        return {"rope_type": "longrope", "attention_factor": magnitude, **factors}
    kinds = {"none": "default", "linear": "linear", "yarn": "yarn"}
    kind = keys.all.choice(kind_key, kinds, "linear" if "rope.scaling.factor" in keys else "none")
    if kind == "default":
        return {}
    scaling: dict[str, Any] = {"rope_type": kind, "factor": keys.number("rope.scaling.factor")}
    if kind == "yarn":
        scaling["beta_fast"] = keys.number("rope.scaling.yarn_beta_fast", 32)
        scaling["beta_slow"] = keys.number("rope.scaling.yarn_beta_slow", 1)
        scaling["truncate"] = keys.all.flag(keys("rope.scaling.yarn_truncate"), True)
    return scaling


def _floats(file: GgufFile, name: str) -> list[float]:
    tensor = file.tensor(name)
    if len(tensor.shape) != 1 or tensor.format != PLAIN or tensor.shape[0] > 1 << 16:
        raise ValueError(f"{file.name}: {name} must be a float for each pair of a head's channels")
    return [float(value) for value in tensor.read()]


def _gemma3_options(keys: _Keys, config: dict[str, Any]) -> dict[str, Any]:
    keys.number("rope.freq_base")  # Llama's default would be wrong.
    layers = config["num_hidden_layers"]
    window = keys.count("attention.sliding_window", 0, minimum=0)
    pattern_key = keys("attention.sliding_window_pattern")
    slides = keys.all.get(pattern_key)
    if not isinstance(slides, list):
        period = keys.all.count(pattern_key, 6)
        slides = [(layer + 1) % period != 0 for layer in range(layers)]
    # The file lacks query_pre_attn_scalar, which is the head's size except in the largest model.
    is_27b = layers == _GEMMA3_27B_LAYERS
    scalar = config["hidden_size"] / config["num_attention_heads"] if is_27b else config["head_dim"]
    options = {
        "sliding_window": window or None,
        "layer_types": [
            "sliding_attention" if window and each else "full_attention" for each in slides
        ],
        "query_pre_attn_scalar": scalar,
        "rope_parameters": {
            "full_attention": config["rope_parameters"],
            "sliding_attention": {"rope_theta": keys.number("rope.freq_base_swa", 10000)},
        },
    }
    if keys.all.get(keys("final_logit_softcapping")):
        options["final_logit_softcapping"] = keys.number("final_logit_softcapping")
    return options


def _expert_options(keys: _Keys) -> dict[str, Any]:
    return {
        "num_experts": keys.count("expert_count"),
        "num_experts_per_tok": keys.count("expert_used_count"),
        "moe_intermediate_size": keys.count("expert_feed_forward_length"),
        "norm_topk_prob": keys.all.flag(keys("expert_weights_norm"), True),
    }
