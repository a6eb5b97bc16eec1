"""Tiny checkpoints as GGUF files. The `gguf` package names, quantises and writes the tensors.

test_against_llama_cpp.py checks the same conventions on the files of the real converter.
"""

from dataclasses import dataclass, field

import gguf
import numpy as np

_ARCHITECTURES = {"gemma3_text": "gemma3", "mistral": "llama", "qwen3_moe": "qwen3moe"}
# GGUF's keys, and the options of a config that they may come from.
_KEYS = {
    "context_length": ("max_position_embeddings", "n_positions"),
    "embedding_length": ("hidden_size", "n_embd"),
    "block_count": ("num_hidden_layers", "n_layer"),
    "feed_forward_length": ("intermediate_size", "n_inner"),
    "attention.head_count": ("num_attention_heads", "n_head"),
    "attention.head_count_kv": ("num_key_value_heads",),
    "attention.key_length": ("head_dim",),
    "attention.layer_norm_rms_epsilon": ("rms_norm_eps",),
    "attention.layer_norm_epsilon": ("layer_norm_eps", "layer_norm_epsilon"),
    "attention.sliding_window": ("sliding_window",),
    "rope.freq_base": ("rope_theta",),
    "expert_count": ("num_experts",),
    "expert_used_count": ("num_experts_per_tok",),
    "expert_feed_forward_length": ("moe_intermediate_size",),
}
_ALWAYS_FLOAT = ("position_embd", "token_types", "ffn_gate_inp")


@dataclass
class Gguf:
    architecture: str
    keys: dict  # Those that start with a dot follow the architecture's name.
    tensors: dict  # Floats, or a pair of blocks and their type.
    options: dict = field(default_factory=dict)  # For the writer.

    def update(self, keys=(), tensors=()):
        """None removes one."""
        self.keys = {k: v for k, v in (self.keys | dict(keys)).items() if v is not None}
        self.tensors = {k: v for k, v in (self.tensors | dict(tensors)).items() if v is not None}
        return self

    def stored_as(self, type, vocabulary=None):
        """Converts the matrices."""
        for name, values in self.tensors.items():
            if values.ndim > 1 and not any(part in name for part in _ALWAYS_FLOAT):
                is_vocabulary = name in ("token_embd.weight", "output.weight")
                kind = gguf.GGMLQuantizationType[(is_vocabulary and vocabulary) or type.upper()]
                self.tensors[name] = gguf.quantize(values, kind), kind
        return self

    def save(self, path):
        writer = gguf.GGUFWriter(path, self.architecture, **self.options)
        for key, value in self.keys.items():
            name = self.architecture + key if key.startswith(".") else key
            if key == "general.alignment":
                writer.add_custom_alignment(value)
            else:
                writer.add_key_value(name, value, gguf.GGUFValueType.get_type(value))
        for name, tensor in self.tensors.items():
            values, kind = tensor if isinstance(tensor, tuple) else (tensor, None)
            writer.add_tensor(name, np.ascontiguousarray(values), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path


def converted(checkpoint):
    config = checkpoint.config
    architecture = _ARCHITECTURES.get(config["model_type"], config["model_type"])
    keys = {
        f".{key}": config[name] for key, names in _KEYS.items() for name in names if name in config
    }
    keys.setdefault(".feed_forward_length", 4 * keys[".embedding_length"])
    if architecture == "gemma3":
        keys.setdefault(".rope.freq_base", 1e6)
    number = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture)
    names = gguf.get_tensor_name_map(number, keys[".block_count"])
    tensors = {}
    for name, values in checkpoint.tensors.items():
        if name.startswith("pooler."):
            continue
        if architecture == "llama" and ("q_proj" in name or "k_proj" in name):
            heads = config["num_attention_heads" if "q_proj" in name else "num_key_value_heads"]
            values = pair_neighbours(values, heads)
        elif architecture == "gpt2" and ".c_" in name:
            values = values.T
        elif architecture == "gemma3" and name.endswith("norm.weight"):
            values = values + 1
        parts = {name: values}
        if name.endswith("experts.gate_up_proj"):
            halves = zip(("gate", "up"), np.split(values, 2, 1), strict=True)
            parts = {name.replace("gate_up", part): half for part, half in halves}
        for part, array in parts.items():
            suffix = ".weight" if part.endswith("_proj") else ""
            tensors[names.get_name(part + suffix, (".weight", ".bias"))] = array
    return Gguf(architecture, keys | {"tokenizer.ggml.model": "none"}, tensors)


def pair_neighbours(rows, heads):
    """Stored row 2i + p of a head is transformers' row i + p * half."""
    half = len(rows) // heads // 2
    order = [2 * half * h + i + p * half for h in range(heads) for i in range(half) for p in (0, 1)]
    return rows[order]


def tokenizer_keys(model, tokens, **others):
    keys = {"model": model, "tokens": tokens} | others
    return {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
