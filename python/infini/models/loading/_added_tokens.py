"""The tokens that `tokenizer_config.json` adds, which are matched before a text is split."""

from typing import Any

from infini.models.loading._config import Config
from infini.models.loading._extra import require

_TOKEN_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


def add_default_tokens(backend: Any, config: Config, **defaults: str) -> dict[str, str]:
    """Makes special the tokens of the vocabulary that a class names where the config is silent.

    Returns those tokens.
    """
    added = {token.content for token in backend.get_added_tokens_decoder().values()}
    taken = {
        key: token
        for key, token in defaults.items()
        if key not in config and not config.is_null(key) and backend.token_to_id(token) is not None
    }
    backend.add_special_tokens([token for token in taken.values() if token not in added])
    return taken


def named_tokens(config: Config) -> dict[str, Any]:
    """`bos_token`, `eos_token` and so on."""
    return {
        key: read_token(config, key, special=True)
        for key in config
        if key.endswith("_token") and isinstance(config.get(key), str | dict)
    }


def add_tokens(backend: Any, config: Config, old_tokens: Config) -> None:
    """Those of `backend` are added again, so that they are matched with the new normalizer.

    `old_tokens` is `added_tokens.json`, which gives the id of each token's text.
    """
    named = list(named_tokens(config).values())
    extra = _extra_tokens(config)
    special = {token.content for token in named + extra}
    added_token = require("tokenizers").AddedToken
    tokens = {
        old_tokens.count(content, minimum=0): added_token(content, special=content in special)
        for content in old_tokens
    }
    tokens |= backend.get_added_tokens_decoder()
    listed = config.section("added_tokens_decoder")
    for index in listed:
        if not index.isdecimal():
            raise listed.invalid(index, "listed under a token id")
        tokens[int(index)] = read_token(listed, index)
    by_content = {token.content: token for _, token in sorted(tokens.items())}
    for token in named:
        by_content.setdefault(token.content, token).special = True
    for token in extra:
        by_content.setdefault(token.content, token)
    backend.add_tokens(list(by_content.values()))


def _extra_tokens(config: Config) -> list[Any]:
    new_key = "extra_special_tokens"
    key = new_key if config.get(new_key) else "additional_special_tokens"
    more = config.get(key, {})
    if isinstance(more, list):
        more = {f"item {index}": token for index, token in enumerate(more)}
    section = Config(more, f"{config.source}: {key}")
    return [read_token(section, name, special=True) for name in section]


def read_token(config: Config, key: str, **overrides: bool) -> Any:
    """A token is saved as its text, or as an object with its text and its flags."""
    added_token = require("tokenizers").AddedToken
    if isinstance(config.get(key), str):
        return added_token(config.get(key), special=True)
    saved = config.section(key)
    flags = {flag: saved.flag(flag, False) for flag in _TOKEN_FLAGS if flag in saved}
    return added_token(saved.text("content"), **flags | overrides)
