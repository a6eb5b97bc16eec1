"""Loading a model in Hugging Face's layout."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from infini import ops
from infini.models._arguments import checked_float_dtype
from infini.models._assemble import decoder_model, encoder_model
from infini.models._generation_config import read_generation_config
from infini.models._limits import Limits
from infini.models._model import Model
from infini.models.architectures._bert import UNUSED_TENSORS, Bert
from infini.models.architectures._bert_config import read_bert_config
from infini.models.architectures._gpt2 import Gpt2
from infini.models.architectures._gpt2_config import read_gpt2_config
from infini.models.architectures._llama import Llama
from infini.models.architectures._llama_config import read_llama_config
from infini.models.architectures._tensor_parallel import TensorParallel
from infini.models.loading._checkpoint import Checkpoint
from infini.models.loading._config import Config
from infini.models.loading._files import ModelFiles
from infini.models.loading._pooling_config import read_pooling_config
from infini.models.loading._tokenizer_config import load_tokenizer


@dataclass(frozen=True)
class _Architecture:
    class_names: tuple[str, ...]
    read_config: Callable[[Config], Any]
    build: Callable[..., Any]  # From what `read_config` gives, and the weights.


_ARCHITECTURES = {
    "bert": _Architecture(
        ("BertModel", "BertForMaskedLM", "BertForPreTraining"), read_bert_config, Bert
    ),
    "gpt2": _Architecture(("GPT2LMHeadModel", "GPT2Model"), read_gpt2_config, Gpt2),
    "llama": _Architecture(("LlamaForCausalLM", "LLaMAForCausalLM"), read_llama_config, Llama),
    "mistral": _Architecture(("MistralForCausalLM",), read_llama_config, Llama),
    "qwen2": _Architecture(("Qwen2ForCausalLM",), read_llama_config, Llama),
}


def load(
    name_or_folder: str | os.PathLike[str],
    *,
    file: str | None = None,
    quantize: str | None = None,
    device: ops.DeviceLike = "cpu",
    revision: str | None = None,
    dtype: ops.DTypeLike = ops.float32,
    cache_dtype: ops.DTypeLike | None = None,
    cache_tokens: int | None = None,
    max_batch: int = 32,
    parallel: bool = False,
) -> Model:
    """Loads a Llama, Mistral, Qwen2 or GPT-2 decoder, or a BERT encoder, from safetensors files.

    Args:
        name_or_folder: A folder with `config.json`, or else a name on the Hugging Face hub.
        device: Where the weights lie and the model runs.
        revision: A branch, tag or commit on the hub.
        dtype: Of the activations. Under float32 the weights keep their stored dtype; under
            float16 or bfloat16 they are rounded to it. Logits and embeddings are always float32.
        cache_dtype: Of the KV cache. By default, `dtype`.
        cache_tokens: The most that the cache of `generate` and `stream` grows to. By default, the
            model's context or 8,192, whichever is more.
        max_batch: The most sequences that generate at once.
        parallel: Tensor parallelism for a Llama, over the processes that `mpirun` started. All
            must then make the same calls.

    Raises:
        ops.NotSupportedError: The model needs something that is not implemented.
        ValueError: A file is malformed, or contradicts another.
        OSError: A file is missing, or cannot be downloaded.
        ImportError: The extra `models` is not installed.
    """
    if file is not None or quantize is not None:
        raise ops.NotSupportedError("file and quantize are not implemented yet")
    dtype = checked_float_dtype("dtype", dtype)
    limits = Limits(dtype if cache_dtype is None else cache_dtype, cache_tokens, max_batch)
    tp = TensorParallel.choose(parallel)
    device = tp.local_device(device)
    ops.empty(1, device=device)  # Raises for an absent device before anything is downloaded.
    files = ModelFiles(name_or_folder, revision)
    config = Config.read(files.get("config.json"))
    architecture = _read_architecture(config)
    if files.find_if_reachable("adapter_config.json"):
        raise ops.NotSupportedError(
            f"{files.name} has an adapter_config.json, but adapters are not implemented; load a"
            " folder with the merged weights and without that file"
        )
    if architecture.build is Llama:
        architecture = replace(architecture, build=partial(Llama, tp=tp))
    elif tp.world_size > 1:
        raise ops.NotSupportedError(
            f"{files.name} is of the type {config.text('model_type')}, but only the Llama family"
            " can be split among processes"
        )
    if architecture.build is Bert:
        return _load_encoder(files, config, architecture, device, dtype)
    return _load_decoder(files, config, architecture, device, dtype, limits)


def _load_decoder(
    files: ModelFiles,
    config: Config,
    architecture: _Architecture,
    device: ops.DeviceLike,
    dtype: ops.DType,
    limits: Limits,
) -> Model:
    config.allow_only("is_causal", True)
    for key in ("attention_chunk_size", "kv_sharing_modes"):
        config.allow_only(key)
    network_config = architecture.read_config(config)
    generation = read_generation_config(files, config)
    tokenizer = load_tokenizer(files, config, chats=True)

    checkpoint = Checkpoint(files, device, dtype)
    network = architecture.build(network_config, checkpoint)
    checkpoint.require_all_read()
    return decoder_model(network, limits, tokenizer, generation)


def _load_encoder(
    files: ModelFiles,
    config: Config,
    architecture: _Architecture,
    device: ops.DeviceLike,
    dtype: ops.DType,
) -> Model:
    network_config = architecture.read_config(config)
    pooling = read_pooling_config(files, network_config.dimensions.context_length)
    tokenizer = load_tokenizer(files, config, lower_case=pooling.lower_case)

    checkpoint = Checkpoint(files, device, dtype)
    network = architecture.build(network_config, checkpoint)
    checkpoint.require_all_read(UNUSED_TENSORS)
    return encoder_model(network, pooling, tokenizer)


def _read_architecture(config: Config) -> _Architecture:
    architecture = config.choice("model_type", _ARCHITECTURES)
    config.allow_only("architectures", *([name] for name in architecture.class_names))
    config.allow_only("quantization_config")
    config.allow_only("is_encoder_decoder", False)
    config.allow_only("transformers_weights", "model.safetensors", "model.safetensors.index.json")
    # Often present, but empty.
    for key in ("auto_map", "configuration_files", "per_layer_config", "pruned_heads"):
        if config.get(key):
            raise config.unsupported(key)
    return architecture
