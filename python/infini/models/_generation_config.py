"""Reading what a model's files say about choosing tokens."""

from dataclasses import dataclass

from infini.models._config import Config
from infini.models._files import ModelFiles

# What changes transformers' `generate(do_sample=False)`, with the values that change nothing.
# Defaults for sampling and for the length are not among them: the caller's arguments decide those.
_NOT_IMPLEMENTED: dict[str, tuple[object, ...]] = {
    "bad_words_ids": ([],),
    "begin_suppress_tokens": ([],),
    "constraints": (),
    "dola_layers": (),
    "encoder_no_repeat_ngram_size": (0,),
    "encoder_repetition_penalty": (1,),
    "exponential_decay_length_penalty": (),
    "force_bos_token_to_be_generated": (False,),
    "force_words_ids": (),
    "forced_bos_token_id": (),
    "forced_eos_token_id": (),
    "guidance_scale": (1,),
    "max_time": (),
    "min_length": (0, 1),
    "min_new_tokens": (0,),
    "no_repeat_ngram_size": (0,),
    "num_beams": (1,),
    "num_return_sequences": (1,),
    "penalty_alpha": (0,),
    "sequence_bias": ([], {}),
    "stop_strings": ([],),
    "suppress_tokens": ([],),
    "token_healing": (False,),
    "watermarking_config": (),
}


@dataclass(frozen=True)
class GenerationConfig:
    eos_token_ids: frozenset[int]
    repetition_penalty: float


def read_generation_config(files: ModelFiles, model_config: Config) -> GenerationConfig:
    """Older models have these options in `config.json`, and no file for them."""
    path = files.find("generation_config.json")
    config = Config.read(path) if path else model_config
    for key, neutral in _NOT_IMPLEMENTED.items():
        config.allow_only(key, *neutral)
    if config.get("cache_implementation") == "quantized":
        raise config.unsupported("cache_implementation")
    return GenerationConfig(
        (config if "eos_token_id" in config else model_config).token_ids("eos_token_id"),
        config.number("repetition_penalty") if "repetition_penalty" in config else 1.0,
    )
