"""The seeded Llama as a model file for llama.cpp."""

from pathlib import Path

import gguf

from benchmarks.common import llama
from benchmarks.common.arrays import EPS, Array

_CONFIG = llama.SMOLLM2_135M
_HEAD_SIZE = _CONFIG["hidden_size"] // _CONFIG["num_attention_heads"]


def _pair_neighbours(weight: Array) -> Array:
    """llama.cpp rotates neighbouring channels, where a checkpoint pairs the halves of a head."""
    return (
        weight.reshape(-1, 2, _HEAD_SIZE // 2, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
    )


def write(path: Path, weight_format: str) -> None:
    """`weight_format` is that of the matrices: `F16`, `BF16` or `Q8_0`."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_vocab_size(_CONFIG["vocab_size"])
    writer.add_context_length(_CONFIG["max_position_embeddings"])
    writer.add_embedding_length(_CONFIG["hidden_size"])
    writer.add_feed_forward_length(_CONFIG["intermediate_size"])
    writer.add_block_count(_CONFIG["num_hidden_layers"])
    writer.add_head_count(_CONFIG["num_attention_heads"])
    writer.add_head_count_kv(_CONFIG["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(EPS)
    writer.add_rope_freq_base(llama.ROPE_THETA)
    writer.add_tokenizer_model("none")

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, _CONFIG["num_hidden_layers"])
    for name, values in llama.weights(_CONFIG):
        if name.endswith(("q_proj", "k_proj")):
            values = _pair_neighbours(values)
        kind = gguf.GGMLQuantizationType[weight_format if values.ndim == 2 else "F32"]
        stored_name = names.get_name(f"model.{name}") + ".weight"
        writer.add_tensor(stored_name, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
