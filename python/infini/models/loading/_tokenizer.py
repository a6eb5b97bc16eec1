"""Tokenisation, and incremental detokenisation."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from infini.models.loading._long_text import Pretruncator

_INCOMPLETE_CHARACTER = "\N{REPLACEMENT CHARACTER}"
_SURROGATE = re.compile("[\ud800-\udfff]")
# What `clean_up_tokenization_spaces` takes the spaces from.
_SPACED = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


class Detokenizer:
    """Turns the tokens that follow a prompt into text, one by one."""

    def __init__(self, backend: Any, spaced: tuple[str, ...], prompt: list[int]) -> None:
        self._decode = backend.decode
        self._spaced = spaced
        starts = (text[:end] for text in spaced for end in range(1, len(text)))
        self._open_endings = (_INCOMPLETE_CHARACTER, *starts)
        self._shown = list(prompt)
        self._pending: list[int] = []
        self._piece = ""

    def add(self, token: int) -> str:
        """The new text that no later token can change. It may be empty."""
        self._pending.append(token)
        self._piece = self._pending_text()
        return "" if self._piece.endswith(self._open_endings) else self.finish()

    def finish(self) -> str:
        """The text that `add` has held back."""
        piece, self._piece = self._piece, ""
        if piece:
            self._shown, self._pending = self._pending, []
        return _clean_up(piece, self._spaced)

    def _pending_text(self) -> str:
        # A token's text can depend on the one before (a leading space), so that is decoded too.
        piece: str = self._decode(self._shown + self._pending)[len(self._decode(self._shown)) :]
        # But one stray byte corrupts a whole run of byte tokens, also the part that was shown.
        return self._decode(self._pending) if piece.startswith(_INCOMPLETE_CHARACTER) else piece


class Tokenizer:
    """A model's tokenizer, with its chat templates.

    Attributes:
        backend: The `tokenizers.Tokenizer`.
        chat_template: The default template, in Jinja.
        chat_templates: The others, by names such as `tool_use`.
        special_tokens: The texts of `bos_token`, `eos_token` and so on, for templates.
    """

    def __init__(
        self,
        backend: Any,
        *,
        truncates_left: bool = False,
        cleans_up: bool = False,
        chat_templates: Mapping[str, str] | None = None,
        special_tokens: Mapping[str, str] | None = None,
    ) -> None:
        """`truncates_left` drops a long text's start. One template may be named `default`."""
        self.backend = backend
        self.chat_templates = dict(chat_templates or {})
        self.chat_template = self.chat_templates.pop("default", None)
        self.special_tokens = dict(special_tokens or {})
        # Settings left over from training would silently cut or pad a prompt.
        backend.no_truncation()
        backend.no_padding()
        self._special_count = backend.num_special_tokens_to_add(False)
        self._cut_side = "left" if truncates_left else "right"
        self._pretruncator = Pretruncator(backend, truncates_left)
        self._spaced = _SPACED if cleans_up else ()

    def encode(self, text: str, max_length: int | None = None) -> list[int]:
        """At most `max_length` tokens, the special ones among them."""
        if not text.isascii() and (surrogate := _SURROGATE.search(text)):
            raise ValueError(f"the text is not valid Unicode at index {surrogate.start()}")
        if max_length is None:
            return list(self.backend.encode(text).ids)
        room = max(max_length - self._special_count, 1)
        text = self._pretruncator.shorten(text, room)
        encoding = self.backend.encode(text, add_special_tokens=False)
        encoding.truncate(room, direction=self._cut_side)
        return list(self.backend.post_process(encoding).ids)

    def decode(self, tokens: list[int]) -> str:
        return _clean_up(self.backend.decode(tokens), self._spaced)

    def detokenizer(self, prompt: list[int]) -> Detokenizer:
        return Detokenizer(self.backend, self._spaced, prompt)

    def continuation(self, prompt: list[int], new_tokens: Iterable[int]) -> Iterator[str]:
        """The text that `new_tokens` add to `prompt`, in pieces that no later token changes."""
        detokenizer = self.detokenizer(prompt)
        yield from filter(None, map(detokenizer.add, new_tokens))
        if rest := detokenizer.finish():
            yield rest


def _clean_up(text: str, spaced: tuple[str, ...]) -> str:
    for each in spaced:
        text = text.replace(each, each.strip())
    return text
