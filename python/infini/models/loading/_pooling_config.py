"""Reading an encoder's pooling options from the files of sentence-transformers."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from infini import ops
from infini.models.loading._config import Config
from infini.models.loading._files import ModelFiles
from infini.models.loading._printable import printable

_MODES = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}
_PIPELINES = (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])
_TEXT_ONLY = {"text": {"method": "forward", "method_output_name": "last_hidden_state"}}
# Arguments that sentence-transformers passes on to transformers.
_FORWARDED_ARGUMENTS = (
    "config_args",
    "config_kwargs",
    "model_args",
    "model_kwargs",
    "processing_kwargs",
    "processor_kwargs",
    "tokenizer_args",
)


@dataclass(frozen=True)
class PoolingConfig:
    max_length: int
    mode: str = "mean"
    normalize: bool = False
    lower_case: bool = False
    max_width: int | None = None  # A vector is cut to it after it is normalised.


def read_pooling_config(files: ModelFiles, positions: int) -> PoolingConfig:
    """An encoder without those files gets the mean of its tokens."""
    modules_file = files.find("modules.json")
    if modules_file is None:
        return PoolingConfig(_tokenizer_limit(files, positions))
    transformer, pooling, *normalize = _read_modules(modules_file)
    transformer.allow_only("path", "")
    for module in normalize:
        _check_normalize(files, module)
    model = files.optional_config("config_sentence_transformers.json")
    model.allow_only("model_type", "SentenceTransformer")
    model.allow_only("default_prompt_name")
    options = _read_transformer_options(files)
    has_limit = "max_seq_length" in options
    limit = options.count("max_seq_length") if has_limit else _tokenizer_limit(files, positions)
    return PoolingConfig(
        max_length=min(limit, positions),
        mode=_read_mode(Config.read(files.get(_config_file(pooling)))),
        normalize=bool(normalize),
        lower_case=options.flag("do_lower_case", False),
        max_width=model.count("truncate_dim") if "truncate_dim" in model else None,
    )


def _read_modules(path: Path) -> list[Config]:
    modules = Config.read_list(path)
    # A class from another package is custom code, whatever its name.
    kinds = [re.sub(r"^sentence_transformers\..*\.", "", each.text("type")) for each in modules]
    if kinds not in _PIPELINES:
        raise ops.NotSupportedError(
            f"{path}: the modules {kinds} are not implemented (implemented:"
            f" {', '.join(map(str, _PIPELINES))})"
        )
    return modules


def _read_transformer_options(files: ModelFiles) -> Config:
    options = files.optional_config("sentence_bert_config.json")
    options.allow_only("transformer_task", "feature-extraction")
    options.allow_only("modality_config", _TEXT_ONLY)
    options.allow_only("module_output_name", "token_embeddings")
    options.allow_only("tokenizer_name_or_path")
    for key in _FORWARDED_ARGUMENTS:
        if set(options.section(key)) - {"trust_remote_code"}:
            raise options.unsupported(key)
    return options


def _check_normalize(files: ModelFiles, module: Config) -> None:
    if module.text("type") != "sentence_transformers.models.Normalize":  # That one has no options.
        options = files.optional_config(_config_file(module))
        for key in ("module_input_name", "module_output_name"):
            options.allow_only(key, "sentence_embedding")


def _config_file(module: Config) -> str:
    return str(PurePosixPath(module.text("path"), "config.json"))


def _read_mode(pooling: Config) -> str:
    if "pooling_mode" in pooling:
        return pooling.choice("pooling_mode", {mode: mode for mode in _MODES.values()})
    flags = dict.fromkeys(["pooling_mode_mean_tokens", *pooling])  # The mean is on unless set off.
    chosen = [key for key in flags if key.startswith("pooling_mode_") and pooling.flag(key, True)]
    if len(chosen) != 1 or chosen[0] not in _MODES:
        modes = printable(" and ".join(chosen) or "nothing")
        raise ops.NotSupportedError(
            f"{pooling.source}: pooling by {modes} is not implemented"
            f" (implemented: one of {', '.join(_MODES)})"
        )
    return _MODES[chosen[0]]


def _tokenizer_limit(files: ModelFiles, positions: int) -> int:
    config = files.optional_config("tokenizer_config.json")
    for key in ("model_max_length", "max_len"):
        if key in config:  # A number, since "no limit" is often written as 1e30.
            return int(min(config.number(key), positions))
    return positions
