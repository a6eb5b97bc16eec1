"""Reading `generation_config.json`."""

from dataclasses import dataclass, field

from infini.models._sampling import Sampling, checked_sampling
from infini.models.loading._config import Config
from infini.models.loading._files import ModelFiles

# What changes transformers' `generate(do_sample=False)`, with the values that change nothing.
# `do_sample` and the maximum lengths are not among them: the caller's arguments decide those.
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
# Filters that act only on sampled tokens, likewise.
_NOT_IMPLEMENTED_FOR_SAMPLING: dict[str, tuple[object, ...]] = {
    "epsilon_cutoff": (0,),
    "eta_cutoff": (0,),
    "min_p": (0,),
    "top_h": (),
    "typical_p": (1,),
}


@dataclass(frozen=True)
class GenerationConfig:
    eos_token_ids: frozenset[int] = frozenset()
    repetition_penalty: float = 1.0
    options: Config = field(default_factory=lambda: Config({}, "generation_config.json"))

    def sampling(self, temperature: object, top_k: object, top_p: object, seed: object) -> Sampling:
        """A call's options. If it samples, those that are None default to the model's."""
        if temperature is None:  # Whoever sets a filter wants to sample.
            is_greedy = top_k in (None, 0) and top_p in (None, 1)
        else:
            is_greedy = temperature == 0
        if not is_greedy:
            for key, neutral in _NOT_IMPLEMENTED_FOR_SAMPLING.items():
                self.options.allow_only(key, *neutral)
            if temperature is None:
                temperature = _factor(self.options, "temperature")
            if top_k is None:
                top_k = self.options.count("top_k", 0, minimum=0)
            if top_p is None and (top_p := _factor(self.options, "top_p")) > 1:
                raise self.options.invalid("top_p", "at most 1")
        return checked_sampling(temperature, top_k, top_p, seed)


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
        _factor(config, "repetition_penalty"),
        config,
    )


def _factor(config: Config, key: str) -> float:
    return config.number(key) if key in config else 1.0
