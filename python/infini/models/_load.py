"""Loading a model in Hugging Face's layout."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from infini import ops
from infini.models._arguments import checked_float_dtype
from infini.models._checkpoint import Checkpoint
from infini.models._config import Config
from infini.models._files import ModelFiles
from infini.models._gpt2 import Gpt2
from infini.models._gpt2_config import read_gpt2_config
from infini.models._llama import Llama
from infini.models._llama_config import read_llama_config
from infini.models._model import Model
from infini.models._network import Network
from infini.models._tokenizer import Tokenizer
from infini.models._weights import Weights


@dataclass(frozen=True)
class _Architecture:
    class_names: tuple[str, ...]
    read_config: Callable[[Config], Any]
    build: Callable[[Any, Weights], Network]


_ARCHITECTURES = {
    "gpt2": _Architecture(("GPT2LMHeadModel", "GPT2Model"), read_gpt2_config, Gpt2),
    "llama": _Architecture(("LlamaForCausalLM", "LLaMAForCausalLM"), read_llama_config, Llama),
    "mistral": _Architecture(("MistralForCausalLM",), read_llama_config, Llama),
    "qwen2": _Architecture(("Qwen2ForCausalLM",), read_llama_config, Llama),
}


def load(
    name_or_folder: str | os.PathLike[str],
    *,
    device: ops.DeviceLike = "cpu",
    revision: str | None = None,
    cache_dtype: ops.DTypeLike = ops.float32,
) -> Model:
    """Loads a Llama, Mistral, Qwen2 or GPT-2 model from safetensors files.

    Args:
        name_or_folder: A folder with `config.json`, or else a name on the Hugging Face hub.
        device: Where the weights lie and the model runs.
        revision: A branch, tag or commit on the hub.
        cache_dtype: Of the KV cache. Weights keep their stored dtype; activations are float32.

    Raises:
        ops.NotSupportedError: The model needs something that is not implemented.
        ValueError: A file is malformed, or contradicts another.
        OSError: A file is missing, or cannot be downloaded.
        ImportError: The extra `models` is not installed.
    """
    cache_dtype = checked_float_dtype("cache_dtype", cache_dtype)
    ops.empty(1, device=device)  # Refuses an absent device before anything is downloaded.
    files = ModelFiles(name_or_folder, revision)
    config = Config.read(files.get("config.json"))
    architecture = _read_architecture(config)
    network_config = architecture.read_config(config)

    eos_token_ids = config.token_ids("eos_token_id")
    if generation_config := files.find("generation_config.json"):
        eos_token_ids |= Config.read(generation_config).token_ids("eos_token_id")
    tokenizer_file = files.find("tokenizer.json")
    tokenizer = Tokenizer(tokenizer_file) if tokenizer_file else None

    checkpoint = Checkpoint(files, device)
    network = architecture.build(network_config, checkpoint)
    checkpoint.refuse_unread()
    return Model(network, cache_dtype, tokenizer, eos_token_ids)


def _read_architecture(config: Config) -> _Architecture:
    architecture = config.choice("model_type", _ARCHITECTURES)
    config.allow_only("architectures", *([name] for name in architecture.class_names))
    config.allow_only("quantization_config")
    config.allow_only("is_causal", True)
    for key in ("auto_map", "per_layer_config", "pruned_heads"):  # Often present, but empty.
        if config.get(key):
            raise config.unsupported(key)
    return architecture
