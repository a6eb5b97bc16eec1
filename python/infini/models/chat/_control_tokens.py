"""Letting a template write control tokens, while their spellings in its input stay text.

Before rendering, `Escaper` swaps each character of the input that could begin a control token for a
placeholder. So any spelling in the output is the template's own. `PromptEncoder` gives those secret
names, puts the characters back, and encodes with a tokenizer that knows only the secret names.
"""

import json
import re
import secrets
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from infini.models.loading._extra import require
from infini.models.loading._tokenizer import Tokenizer

MAX_DEPTH = 64
# Escaped wherever they stand, since a template may join two strings, or cut a word out of one.
_BRACKETS = "<["
# Rare ideographs. They are printable, so `repr` keeps them, and one for one, so lengths stay.
_PLACEHOLDERS = range(0x20000, 0x2A6D7)
_PLACEHOLDER = re.compile(f"[{chr(_PLACEHOLDERS[0])}-{chr(_PLACEHOLDERS[-1])}]")
_ASCII_JSON = re.compile(r"\\ud8[4-6][0-9a-f]\\ud[c-f][0-9a-f]{2}")  # As `tojson` may write one.
_LONG_TEXT = 2**13  # Characters, or some 3 ms of encoding.


class ControlTokens:
    """The special tokens, and the other added tokens that a template writes, such as `<think>`."""

    def __init__(self, backend: Any, literals: Collection[str]) -> None:
        added = backend.get_added_tokens_decoder().values()
        source = "\0".join(literals)
        self.special = {token.content for token in added if token.special}
        self.all = self.special | {
            token.content for token in added if token.content.strip() and token.content in source
        }
        self.first_characters = sorted({*_BRACKETS, *(token[0] for token in self.all)})
        self.used_placeholders = set(_PLACEHOLDER.findall("".join([source, *self.all])))
        self.in_input = _starts(self.all, kept=literals)
        # The model itself writes the added tokens that are not special, and templates seek them.
        self.in_replies = _starts(self.special, kept={*literals, *self.all})


def _starts(tokens: Collection[str], kept: Iterable[str]) -> re.Pattern[str]:
    """Matches a character that could begin one of `tokens`, but not one that begins a `kept`."""
    harmless = [
        text
        for text in kept
        if text.startswith(tuple(_BRACKETS))
        and not any(token.startswith(text) or text.startswith(token) for token in tokens)
    ]
    others = _any_of(token for token in tokens if token[0] not in _BRACKETS)
    return re.compile(f"(?s)(?!{_any_of(harmless)})[{re.escape(_BRACKETS)}]|(?={others}).")


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


class Escaper:
    """For one rendering of `variables`, which are JSON values.

    Attributes:
        characters: Of all their strings.
    """

    def __init__(self, control: ControlTokens, variables: Mapping[str, Any]) -> None:
        self._control = control
        self._variables = variables
        texts: list[str] = []
        _map_strings(variables, texts.append)
        text = "".join(texts)
        self.characters = len(text)
        used = control.used_placeholders.union(_PLACEHOLDER.findall(text))
        used.update(json.loads(f'"{each}"') for each in set(_ASCII_JSON.findall(text)))
        unused = (char for char in map(chr, _PLACEHOLDERS) if char not in used)
        self._placeholders = dict(zip(control.first_characters, unused, strict=False))
        if len(self._placeholders) < len(control.first_characters):
            raise ValueError("the messages use every character from U+20000 to U+2A6D6")

    def escaped(self) -> dict[str, Any]:
        pattern = self._control.in_input
        escaped = _map_strings(self._variables, lambda text: self._escape(pattern, text))
        for given, message in zip(self._variables["messages"], escaped["messages"], strict=True):
            if given["role"] == "assistant":
                message["content"] = self._escape(self._control.in_replies, given["content"])
        return dict(escaped)

    def restore(self, text: str) -> str:
        for char, placeholder in self._placeholders.items():
            text = text.replace(placeholder, char).replace(json.dumps(placeholder)[1:-1], char)
        return text

    def _escape(self, pattern: re.Pattern[str], text: str) -> str:
        return pattern.sub(lambda match: self._placeholders[match[0]], text)


def _map_strings(value: object, change: Callable[[str], Any], depth: int = 0) -> Any:
    """A copy with only JSON's types, so a template finds no other object's methods."""
    if isinstance(value, str):
        return change(str.__str__(value))
    if value is None or type(value) in (bool, int, float):
        return value
    if depth == MAX_DEPTH:
        raise ValueError(f"the messages or tools are nested more than {MAX_DEPTH} deep")
    if isinstance(value, Mapping):
        return {
            _map_strings(key, change, depth + 1): _map_strings(item, change, depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_map_strings(item, change, depth + 1) for item in value]
    raise TypeError(f"a chat template takes JSON values, not {type(value).__name__}")


class ConcurrentBackend:
    """A `tokenizers.Tokenizer` that lets other threads run while it encodes a long text."""

    def __init__(self, backend: Any) -> None:
        self._backend = backend

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def encode(self, text: str, **options: bool) -> Any:
        if len(text) < _LONG_TEXT:
            return self._backend.encode(text, **options)
        return self._backend.encode_batch([text], **options)[0]  # Only this releases the GIL.


class PromptEncoder:
    def __init__(self, backend: Any, control: ControlTokens) -> None:
        tokenizers = require("tokenizers")
        renamed = tokenizers.Tokenizer(backend.model)  # They share the vocabulary.
        for stage in ("normalizer", "pre_tokenizer"):
            if (part := getattr(backend, stage)) is not None:
                setattr(renamed, stage, part)
        secret = secrets.token_hex(8)
        self._names: dict[str, str] = {}
        added = backend.get_added_tokens_decoder()
        for index, token in added.items():
            if token.content in control.all:
                name = self._names[token.content] = f"\0{secret}{index}\0"
                strips = {"lstrip": token.lstrip, "rstrip": token.rstrip}
                added[index] = tokenizers.AddedToken(name, normalized=False, **strips)
        renamed.add_tokens(list(added.values()))
        self._ids = {renamed.token_to_id(token.content): index for index, token in added.items()}
        # A Unigram model, for one, finds these in plain text too. It is given single characters.
        unknown = getattr(backend.model, "unk_token", None) or "<unk>"
        self._spelled_out = {
            index: [piece.id for char in token for piece in backend.model.tokenize(char)]
            for token in control.all
            if token != unknown and (index := backend.model.token_to_id(token)) is not None
        }
        self._spelling = re.compile(_any_of(control.all))
        self._tokenizer = Tokenizer(ConcurrentBackend(renamed))

    def encode(self, rendered: str, escaper: Escaper, max_length: int) -> list[int]:
        text = escaper.restore(self._spelling.sub(lambda match: self._names[match[0]], rendered))
        return [
            token
            for found in self._tokenizer.encode(text, max_length)
            for token in self._spelled_out.get(found) or [self._ids.get(found, found)]
        ]
