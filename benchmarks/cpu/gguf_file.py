"""The Llamas as GGUF files. One is named by its model and its format, as in "smol Q4_0"."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download

from benchmarks.common import llama
from benchmarks.common.arrays import Array
from benchmarks.cpu.setting import Setting

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def smol_folder() -> Path:
    return Path(snapshot_download(SMOL, allow_patterns=["*.json", "model.safetensors"]))


_MODELS = {
    "seeded": lambda: llama.seeded_llama(llama.SMOLLM2_135M),
    "smol": lambda: llama.read_checkpoint(smol_folder()),
    "wide": lambda: llama.seeded_llama(llama.WIDE),
}


def path(setting: Setting, name: str) -> Path:
    model, weight_format = name.split()
    if weight_format in ("F16", "BF16"):
        write = partial(_write, model, weight_format)
    else:
        write = partial(_quantize, path(setting, f"{model} F16"), weight_format)
    return setting.cached(f"{model}-{weight_format}.gguf", write)


def checkpoint(setting: Setting, name: str) -> Path:
    """The values that the `gguf` package finds in the file, in float16: it is slow to ask."""
    return setting.cached(
        name.replace(" ", "-"), lambda to: llama.write_checkpoint(to, _read(setting, name))
    )


def _read(setting: Setting, name: str) -> llama.Llama:
    model = _MODELS[name.split()[0]]()
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(path(setting, name)).tensors}
    stored_names = _stored_names(model)

    def weight(name: str) -> Array:
        tensor = tensors[stored_names[name]]
        values = np.asarray(gguf.dequantize(tensor.data, tensor.tensor_type), np.float32)
        return _reorder_heads(name, values, model.head_size // 2, 2)

    return replace(model, weight=weight)


def _stored_names(model: llama.Llama) -> dict[str, str]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config["num_hidden_layers"])
    return {
        name: names.get_name(f"model.{name}") + ".weight" for name, _ in llama.shapes(model.config)
    }


def _reorder_heads(name: str, weight: Array, *head: int) -> Array:
    """llama.cpp rotates neighbouring channels, where a checkpoint pairs the halves of a head."""
    if not name.endswith(("q_proj", "k_proj")):
        return weight
    return weight.reshape(-1, *head, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def _write(model_name: str, weight_format: str, to: Path) -> None:
    model = _MODELS[model_name]()
    writer = gguf.GGUFWriter(to, "llama")
    writer.add_vocab_size(model.config["vocab_size"])
    writer.add_context_length(model.config["max_position_embeddings"])
    writer.add_embedding_length(model.config["hidden_size"])
    writer.add_feed_forward_length(model.config["intermediate_size"])
    writer.add_block_count(model.config["num_hidden_layers"])
    writer.add_head_count(model.config["num_attention_heads"])
    writer.add_head_count_kv(model.config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(model.eps)
    writer.add_rope_freq_base(model.rope_theta)
    writer.add_tokenizer_model("none")

    for name, stored_name in _stored_names(model).items():
        values = _reorder_heads(name, model.weight(name), 2, model.head_size // 2)
        kind = gguf.GGMLQuantizationType[weight_format if values.ndim == 2 else "F32"]
        writer.add_tensor(stored_name, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _quantize(source: Path, recipe: str, to: Path) -> None:
    import llama_cpp  # Our contenders load it only if they are the first to need the file.

    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{recipe}")
    if status := llama_cpp.llama_model_quantize(bytes(source), bytes(to), options):
        raise RuntimeError(f"llama_model_quantize returned {status}")
