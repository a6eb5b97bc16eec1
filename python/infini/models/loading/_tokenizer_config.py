"""Building a tokenizer from `tokenizer.json` and the options in `tokenizer_config.json`.

Most tokenizer classes of transformers take their options from the second file, even where the
first says otherwise. transformers 5 also drops the stages of `tokenizer.json` that a class does
not know, such as a rule for digits. Those stay here, since the model was trained with them.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from infini.models.loading._added_tokens import (
    add_default_tokens,
    add_tokens,
    named_tokens,
    read_token,
)
from infini.models.loading._chat_templates import read_chat_templates
from infini.models.loading._config import Config
from infini.models.loading._extra import require
from infini.models.loading._files import ModelFiles
from infini.models.loading._printable import printable
from infini.models.loading._tokenizer import Tokenizer

# Does to a backend what a class of transformers does, and returns the class's default tokens.
_Class: TypeAlias = Callable[[Any, Config], dict[str, str]]

_CLEAN_UP_KEY = "clean_up_tokenization_spaces"
_SPACE = "\N{LOWER ONE EIGHTH BLOCK}"  # As SentencePiece writes it.
_MAX_VOCAB_WITHOUT_MISTRAL_REGEX = 100_000


def load_tokenizer(
    files: ModelFiles, model_config: Config, *, lower_case: bool = False, chats: bool = False
) -> Tokenizer | None:
    """`lower_case` is the option of sentence-transformers, which comes before all others."""
    path = files.find("tokenizer.json")
    if path is None:
        return None
    backend, config = _read_backend(path), files.optional_config("tokenizer_config.json")
    old_tokens = Config({}, "added_tokens.json")
    if "added_tokens_decoder" not in config:  # Older versions saved these in files of their own.
        old_tokens = files.optional_config("added_tokens.json")
        if tokens_map := files.find("special_tokens_map.json"):
            config |= Config.read(tokens_map)
    for key in ("auto_map", "fast_tokenizer_files", "init_inputs"):
        config.allow_only(key, [], {})
    is_large = backend.get_vocab_size() > _MAX_VOCAB_WITHOUT_MISTRAL_REGEX
    if is_large and model_config.text("model_type") == "mistral":
        config.allow_only("fix_mistral_regex", False)

    special_tokens = _choose_class(config, model_config)(backend, config)
    special_tokens |= {key: token.content for key, token in named_tokens(config).items()}
    if lower_case:
        normalizers = require("tokenizers").normalizers
        stages = [normalizers.Lowercase(), backend.normalizer]
        backend.normalizer = normalizers.Sequence([each for each in stages if each is not None])
    add_tokens(backend, config, old_tokens)
    backend.encode_special_tokens = config.flag("split_special_tokens", False)

    saved_side = backend.truncation["direction"] if backend.truncation else "right"
    truncates_left = config.choice("truncation_side", {"left": True, "right": False}, saved_side)
    cleans_up = config.flag(_CLEAN_UP_KEY, False) and (
        _kind(backend.model) != "BPE"
        or config.flag(f"{_CLEAN_UP_KEY}_for_bpe_even_though_it_will_corrupt_output", False)
    )
    return Tokenizer(
        backend,
        truncates_left=truncates_left,
        cleans_up=cleans_up,
        chat_templates=read_chat_templates(files, config) if chats else {},
        special_tokens=special_tokens,
    )


def _read_backend(path: Path) -> Any:
    tokenizers = require("tokenizers")
    try:
        return tokenizers.Tokenizer.from_str(path.read_text("utf-8-sig"))
    except Exception as error:  # The library raises nothing narrower.
        raise ValueError(f"{path} is not a valid tokenizer: {printable(error)}") from None


def _as_saved(backend: Any, config: Config) -> dict[str, str]:
    """For the classes that take `tokenizer.json` as it is."""
    return {}


def _bert(backend: Any, config: Config) -> dict[str, str]:
    if _kind(backend.model) != "WordPiece":  # Then the class does not describe the file.
        config.allow_only("do_lower_case", False)
        config.allow_only("strip_accents", False)
        return {}
    tokenizers = require("tokenizers")
    backend.normalizer = tokenizers.normalizers.BertNormalizer(
        handle_chinese_chars=config.flag("tokenize_chinese_chars", True),
        strip_accents=_option(config, "strip_accents", None),
        lowercase=config.flag("do_lower_case", True),
    )
    backend.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    defaults = {
        f"{name}_token": f"[{name.upper()}]" for name in ("unk", "sep", "pad", "cls", "mask")
    }
    taken = add_default_tokens(backend, config, **defaults)

    def known_token(key: str) -> tuple[str, int]:
        token = read_token(config, key).content if key in config else defaults[key]
        if backend.token_to_id(token) is None:
            raise config.invalid(key, "a token of tokenizer.json")
        return token, backend.token_to_id(token)

    if "unk_token" in config:
        backend.model.unk_token = known_token("unk_token")[0]
    if backend.post_processor is None or "cls_token" in config or "sep_token" in config:
        backend.post_processor = tokenizers.processors.BertProcessing(
            known_token("sep_token"), known_token("cls_token")
        )
    return taken


def _gemma(backend: Any, config: Config) -> dict[str, str]:
    defaults = {f"{name}_token": f"<{name}>" for name in ("unk", "bos", "eos", "pad", "mask")}
    return add_default_tokens(backend, config, **defaults)


def _gpt2(backend: Any, config: Config) -> dict[str, str]:
    defaults = dict.fromkeys(("unk_token", "bos_token", "eos_token"), "<|endoftext|>")
    taken = add_default_tokens(backend, config, **defaults)
    if (whole := backend.pre_tokenizer) is None:
        return taken
    saved = _saved(whole)
    for stage in _stages(saved):
        if stage["type"] == "ByteLevel":
            stage["add_prefix_space"] = config.flag("add_prefix_space", False)
    whole.__setstate__(json.dumps(saved).encode())
    backend.pre_tokenizer = whole
    return taken


def _llama(backend: Any, config: Config, has_legacy: bool = True) -> dict[str, str]:
    parts = [part for part in (backend.normalizer, backend.pre_tokenizer) if part is not None]
    kinds = {stage["type"] for part in parts for stage in _stages(_saved(part))}
    if "ByteLevel" in kinds:  # Llama 3 and others, which name the wrong class.
        return {}
    saved_space = _SPACE in "".join(backend.encode("a").tokens)
    if not kinds <= {"Prepend", "Replace", "Metaspace"}:
        config.allow_only("add_prefix_space", saved_space)
        return {}
    taken = add_default_tokens(
        backend, config, unk_token="<unk>", bos_token="<s>", eos_token="</s>"
    )
    tokenizers = require("tokenizers")
    adds_space = _option(config, "add_prefix_space", saved_space)
    after_special_tokens = has_legacy and config.flag("legacy", False)
    scheme = "never" if not adds_space else "always" if after_special_tokens else "first"
    backend.normalizer = tokenizers.normalizers.Sequence([])
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(_SPACE, scheme, split=False)
    decoders = tokenizers.decoders
    stages = [decoders.Replace(_SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
    backend.decoder = decoders.Sequence([*stages, decoders.Strip(" ", left=1 if adds_space else 0)])
    return taken


def _xlm_roberta(backend: Any, config: Config) -> dict[str, str]:
    if _kind(backend.model) != "Unigram":  # Then the class does not describe the file.
        return {}
    tokenizers = require("tokenizers")
    scheme = "always" if _option(config, "add_prefix_space", True) else "never"
    stages = tokenizers.pre_tokenizers
    backend.pre_tokenizer = stages.Sequence(
        [stages.WhitespaceSplit(), stages.Metaspace(_SPACE, scheme)]
    )
    backend.decoder = tokenizers.decoders.Metaspace(_SPACE, scheme)
    return {}


_CLASSES: dict[str, _Class] = {
    "BertTokenizer": _bert,
    "CamembertTokenizer": _xlm_roberta,
    "CodeLlamaTokenizer": partial(_llama, has_legacy=False),
    "DistilBertTokenizer": _bert,
    "ElectraTokenizer": _bert,
    "GemmaTokenizer": _gemma,
    "GPT2Tokenizer": _gpt2,
    "GPTNeoXTokenizer": _gpt2,
    "LlamaTokenizer": _llama,
    "MPNetTokenizer": _bert,
    "PreTrainedTokenizer": _as_saved,
    "Qwen2Tokenizer": _gpt2,
    "RobertaTokenizer": _gpt2,
    "TokenizersBackend": _as_saved,
    "XLMRobertaTokenizer": _xlm_roberta,
}


def _choose_class(config: Config, model_config: Config) -> _Class:
    model_type = model_config.text("model_type")
    # transformers distrusts the class that these types of model name.
    if fixed := {"mistral": _as_saved, "phi3": _as_saved, "qwen2": _gpt2}.get(model_type):
        return fixed
    for source in (config, model_config):
        if "tokenizer_class" in source:
            name = source.text("tokenizer_class").removesuffix("Fast")
            if name not in _CLASSES:
                raise source.unsupported("tokenizer_class", *_CLASSES)
            return _CLASSES[name]
    by_type = {"bert": _bert, "gemma3": _gemma, "gemma3_text": _gemma}
    by_type |= dict.fromkeys(("gpt2", "qwen3", "qwen3_moe"), _gpt2)
    return by_type.get(model_type, _as_saved)


def _option(config: Config, key: str, default: bool | None) -> bool | None:
    """A flag for which null means the default."""
    return config.flag(key, False) if key in config else default


def _saved(part: Any) -> Any:
    """Its JSON, since older versions can neither list nor change the stages of a sequence."""
    return json.loads(part.__getstate__())


def _stages(saved: Any) -> Any:
    return saved.get("normalizers", saved.get("pretokenizers", [saved]))


def _kind(stage: object) -> str:
    return type(stage).__name__
