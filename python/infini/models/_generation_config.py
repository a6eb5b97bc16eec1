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
    "top_h": (),
    "typical_p": (1,),
}
_SAMPLING_KEYS = ("temperature", "top_k", "top_p", "min_p")


@dataclass(frozen=True)
class GenerationConfig:
    """A model's defaults. `options` has the keys of `generation_config.json`."""

    eos_token_ids: frozenset[int] = frozenset()
    options: Config = field(default_factory=lambda: Config({}, "generation_config.json"))

    def __post_init__(self) -> None:
        _factor(self.options, "repetition_penalty")  # Every call needs it, so it fails the load.

    @property
    def repetition_penalty(self) -> float:
        return _factor(self.options, "repetition_penalty")

    def sampling(
        self,
        temperature: object = None,
        top_k: object = None,
        top_p: object = None,
        seed: object = None,
        *,
        min_p: object = None,
        repetition_penalty: object = None,
        **penalties: object,
    ) -> Sampling:
        """A call's options. If it samples, those that are None default to the model's."""
        if temperature is None:  # Whoever sets a filter wants to sample.
            is_greedy = top_k in (None, 0) and top_p in (None, 1) and min_p in (None, 0)
        else:
            is_greedy = temperature == 0
        if not is_greedy:
            for key, neutral in _NOT_IMPLEMENTED_FOR_SAMPLING.items():
                self.options.allow_only(key, *neutral)
            if temperature is None:
                temperature = _factor(self.options, "temperature")
            if top_k is None:
                top_k = self.options.count("top_k", 0, minimum=0)
            if top_p is None:
                top_p = _share(self.options, "top_p")
            if min_p is None and self.options.get("min_p", 0) != 0:
                min_p = _share(self.options, "min_p")
        if repetition_penalty is None:
            repetition_penalty = self.repetition_penalty
        penalties["repetition_penalty"] = repetition_penalty
        return checked_sampling(temperature, top_k, top_p, seed, min_p=min_p, **penalties)

    def chat_sampling(self, temperature: object = None, **others: object) -> Sampling:
        """Like `sampling`, but without a temperature it samples if the model's defaults do."""
        has_defaults = any(key in self.options for key in _SAMPLING_KEYS)
        if temperature is None and self.options.get("temperature") == 0:
            temperature = 0
        elif temperature is None and self.options.flag("do_sample", has_defaults):
            temperature = _factor(self.options, "temperature")
        return self.sampling(temperature, **others)


def read_generation_config(files: ModelFiles, model_config: Config) -> GenerationConfig:
    """Older models have these options in `config.json`, and no file for them."""
    path = files.find("generation_config.json")
    config = Config.read(path) if path else model_config
    for key, neutral in _NOT_IMPLEMENTED.items():
        config.allow_only(key, *neutral)
    if config.get("cache_implementation") == "quantized":
        raise config.unsupported("cache_implementation")
    ends = (config if "eos_token_id" in config else model_config).token_ids("eos_token_id")
    return GenerationConfig(ends, config)


def _factor(config: Config, key: str) -> float:
    return config.number(key) if key in config else 1.0


def _share(config: Config, key: str) -> float:
    if (share := _factor(config, key)) > 1:
        raise config.invalid(key, "at most 1")
    return share
