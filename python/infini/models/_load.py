"""Loading a model from Hugging Face's files or from GGUF."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from infini import ops
from infini.models._arguments import checked_count, checked_float_dtype
from infini.models._assemble import decoder_model, encoder_model
from infini.models._limits import DEFAULT_PREFIX_CACHE_TOKENS, Limits
from infini.models._model import Model
from infini.models._sources import GgufSource, HuggingFaceSource, Source, split_off_gguf_file
from infini.models.architectures._bert import Bert
from infini.models.architectures._bert_config import read_bert_config
from infini.models.architectures._gpt2 import Gpt2
from infini.models.architectures._gpt2_config import read_gpt2_config
from infini.models.architectures._llama import Llama
from infini.models.architectures._llama_config import read_llama_config
from infini.models.architectures._network import Network, chosen_context
from infini.models.architectures._tensor_parallel import TensorParallel
from infini.models.loading._config import Config
from infini.models.loading._files import ModelFiles
from infini.models.loading._weights import Weights

# The classes of transformers for each `model_type`. All but BERT and GPT-2 are the Llama family.
_CLASS_NAMES = {
    "bert": ("BertModel", "BertForMaskedLM", "BertForPreTraining"),
    "gemma3": ("Gemma3ForConditionalGeneration",),
    "gemma3_text": ("Gemma3ForCausalLM",),
    "gpt2": ("GPT2LMHeadModel", "GPT2Model"),
    "llama": ("LlamaForCausalLM", "LLaMAForCausalLM"),
    "mistral": ("MistralForCausalLM",),
    "phi3": ("Phi3ForCausalLM",),
    "qwen2": ("Qwen2ForCausalLM",),
    "qwen3": ("Qwen3ForCausalLM",),
    "qwen3_moe": ("Qwen3MoeForCausalLM",),
}
_QUANTIZATIONS = ("q8_0", "q4_0")


@dataclass(frozen=True)
class _Options:
    device: ops.DeviceLike
    dtype: ops.DType
    quantize: str | None
    context_length: int | None
    limits: Limits
    tp: TensorParallel


def load(
    name_or_folder: str | os.PathLike[str],
    *,
    file: str | None = None,
    quantize: str | None = None,
    device: ops.DeviceLike = "cpu",
    revision: str | None = None,
    dtype: ops.DTypeLike = ops.float32,
    context_length: int | None = None,
    cache_dtype: ops.DTypeLike | None = None,
    cache_tokens: int | None = None,
    prefix_cache_tokens: int = DEFAULT_PREFIX_CACHE_TOKENS,
    max_batch: int = 32,
    parallel: bool = False,
) -> Model:
    """Loads a decoder or a BERT encoder, from safetensors or GGUF files.

    The decoders are Llama, Mistral, Qwen2, Qwen3, Qwen3-MoE, Gemma 3, Phi-3 and GPT-2.

    Args:
        name_or_folder: A folder with `config.json`, or a GGUF file. Or else a name on the Hugging
            Face hub, which may go on to a GGUF file: "owner/repository/model.gguf".
        file: A GGUF file in that folder or repository. Of a split model, any part.
        quantize: "q8_0" or "q4_0", to quantise float weights as they load.
        device: Where the weights lie and the model runs.
        revision: A branch, tag or commit on the hub.
        dtype: Of the activations. Under float32 float weights keep their stored dtype; under
            float16 or bfloat16 they are rounded to it. Logits and embeddings are always float32.
        context_length: The most tokens of one sequence. By default, the model's. A model with
            LongRoPE defaults to its original length, and takes its long factors for any more.
        cache_dtype: Of the KV cache. By default, `dtype`.
        cache_tokens: The most that the cache of `generate` and `stream` grows to. By default, the
            model's context or 8,192, whichever is more.
        prefix_cache_tokens: How many tokens of finished requests that cache may grow for, so that
            a prompt which starts alike need not compute them again. 0 turns that off.
        max_batch: The most sequences that generate at once.
        parallel: Tensor parallelism for the Llama family, over the processes that `mpirun`
            started. All must then make the same calls.

    Raises:
        ops.NotSupportedError: The model needs something that is not implemented.
        ValueError: A file is malformed, or contradicts another.
        OSError: A file is missing, or cannot be downloaded.
        ImportError: The extra `models` is not installed.
    """
    dtype = checked_float_dtype("dtype", dtype)
    quantize = quantize.lower() if isinstance(quantize, str) else quantize
    if quantize is not None and quantize not in _QUANTIZATIONS:
        raise ValueError(
            f"quantize must be 'q8_0' or 'q4_0', not {quantize!r}; other formats load from GGUF"
        )
    if context_length is not None:
        context_length = checked_count("context_length", context_length, 1)
    cache_dtype = dtype if cache_dtype is None else cache_dtype
    limits = Limits(cache_dtype, cache_tokens, max_batch, prefix_cache_tokens)
    tp = TensorParallel.choose(parallel)
    options = _Options(tp.local_device(device), dtype, quantize, context_length, limits, tp)
    ops.empty(1, device=options.device)  # Raises for an absent device before any download.

    if file is None:
        name_or_folder, file = split_off_gguf_file(name_or_folder)
    files = ModelFiles(name_or_folder, revision)
    if file is not None:
        return _load(GgufSource(files, file), options)
    try:
        return _load(HuggingFaceSource(files), options)
    except (FileNotFoundError, ValueError):
        files.refuse_if_only_gguf()  # Such repositories often have a config.json too.
        raise


def _load(source: Source, options: _Options) -> Model:
    model_type = _read_model_type(source.config)
    if options.tp.world_size > 1 and model_type in ("bert", "gpt2"):
        raise ops.NotSupportedError(
            f"{source.name} is of the type {model_type}, but only the Llama family can be split"
            " among processes"
        )
    return (_load_encoder if model_type == "bert" else _load_decoder)(source, options)


def _load_decoder(source: Source, options: _Options) -> Model:
    make = _decoder_maker(source.config, options)
    generation, tokenizer = source.decoder_parts()
    network = source.weights(options.device, options.dtype, options.quantize).build(make)
    return decoder_model(network, options.limits, tokenizer, generation)


def _decoder_maker(config: Config, options: _Options) -> Callable[[Weights], Network]:
    config.allow_only("is_causal", True)
    for key in ("attention_chunk_size", "kv_sharing_modes"):
        config.allow_only(key)
    if config.get("model_type") == "gpt2":
        return partial(Gpt2, read_gpt2_config(config, options.context_length))
    return partial(Llama, read_llama_config(config, options.context_length), tp=options.tp)


def _load_encoder(source: Source, options: _Options) -> Model:
    config = read_bert_config(source.config)
    positions = config.dimensions.context_length
    pooling, tokenizer = source.encoder_parts(positions)
    max_length = chosen_context(options.context_length, pooling.max_length, positions)
    weights = source.weights(options.device, options.dtype, options.quantize)
    network = weights.build(partial(Bert, config))
    return encoder_model(network, replace(pooling, max_length=max_length), tokenizer)


def _read_model_type(config: Config) -> str:
    class_names = config.choice("model_type", _CLASS_NAMES)
    model_type = config.text("model_type")
    config.allow_only("architectures", *([name] for name in class_names))
    config.allow_only("quantization_config")
    config.allow_only("is_encoder_decoder", False)
    config.allow_only("transformers_weights", "model.safetensors", "model.safetensors.index.json")
    # Often present, but empty. Phi-3 names the code that it had before transformers took it in.
    for key in ("auto_map", "configuration_files", "per_layer_config", "pruned_heads"):
        if config.get(key) and (key, model_type) != ("auto_map", "phi3"):
            raise config.unsupported(key)
    return model_type
