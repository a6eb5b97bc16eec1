"""Reading how an encoder's tokens become one vector, from the files of sentence-transformers."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from infini import ops
from infini.models._config import Config
from infini.models._files import ModelFiles

_MODES = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}
_PIPELINES = (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])


@dataclass(frozen=True)
class PoolingConfig:
    max_length: int
    mode: str = "mean"
    normalize: bool = False
    lower_case: bool = False


def read_pooling_config(files: ModelFiles, positions: int) -> PoolingConfig:
    """An encoder without those files gets the mean of its tokens."""
    modules_file = files.find("modules.json")
    if modules_file is None:
        return PoolingConfig(_tokenizer_limit(files, positions))
    modules = Config.read_list(modules_file)
    kinds = [module.text("type").rpartition(".")[2] for module in modules]
    if kinds not in _PIPELINES:
        raise ops.NotSupportedError(
            f"{modules_file}: the modules {kinds} are not implemented (implemented:"
            f" {', '.join(map(str, _PIPELINES))})"
        )
    modules[0].allow_only("path", "")
    _optional(files, "config_sentence_transformers.json").allow_only("default_prompt_name")
    options = _optional(files, "sentence_bert_config.json")
    has_limit = "max_seq_length" in options
    limit = options.count("max_seq_length") if has_limit else _tokenizer_limit(files, positions)
    pooling_file = files.get(str(PurePosixPath(modules[1].text("path"), "config.json")))
    return PoolingConfig(
        max_length=min(limit, positions),
        mode=_read_mode(Config.read(pooling_file)),
        normalize="Normalize" in kinds,
        lower_case=options.flag("do_lower_case", False),
    )


def _read_mode(pooling: Config) -> str:
    if "pooling_mode" in pooling:
        return pooling.choice("pooling_mode", {mode: mode for mode in _MODES.values()})
    flags = dict.fromkeys(["pooling_mode_mean_tokens", *pooling])  # The mean is on unless set off.
    chosen = [key for key in flags if key.startswith("pooling_mode_") and pooling.flag(key, True)]
    if len(chosen) != 1 or chosen[0] not in _MODES:
        raise ops.NotSupportedError(
            f"{pooling.source}: pooling by {' and '.join(chosen) or 'nothing'} is not implemented"
            f" (implemented: one of {', '.join(_MODES)})"
        )
    return _MODES[chosen[0]]


def _tokenizer_limit(files: ModelFiles, positions: int) -> int:
    # A number, since "no limit" is often written as 1e30.
    limit = _optional(files, "tokenizer_config.json").number("model_max_length", positions)
    return int(min(limit, positions))


def _optional(files: ModelFiles, name: str) -> Config:
    path = files.find(name)
    return Config.read(path) if path else Config({}, name)
