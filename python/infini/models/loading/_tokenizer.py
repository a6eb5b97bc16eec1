"""Tokenisation, and incremental detokenisation."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from infini.models.loading._long_text import Pretruncator

_INCOMPLETE_CHARACTER = "\N{REPLACEMENT CHARACTER}"
_SURROGATE = re.compile("[\ud800-\udfff]")
# What `clean_up_tokenization_spaces` takes the spaces from.
_SPACED = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


class Tokenizer:
    def __init__(self, backend: Any, *, truncates_left: bool, cleans_up: bool) -> None:
        """`backend` is a `tokenizers.Tokenizer`. `truncates_left` drops a long text's start."""
        self._backend = backend
        # Settings left over from training would silently cut or pad a prompt.
        backend.no_truncation()
        backend.no_padding()
        self._special_count = backend.num_special_tokens_to_add(False)
        self._cut_side = "left" if truncates_left else "right"
        self._pretruncator = Pretruncator(backend, truncates_left)
        self._spaced = _SPACED if cleans_up else ()
        starts = (text[:end] for text in self._spaced for end in range(1, len(text)))
        self._open_endings = (_INCOMPLETE_CHARACTER, *starts)

    def encode(self, text: str, max_length: int | None = None) -> list[int]:
        """At most `max_length` tokens, the special ones among them."""
        if not text.isascii() and (surrogate := _SURROGATE.search(text)):
            raise ValueError(f"the text is not valid Unicode at index {surrogate.start()}")
        if max_length is None:
            return list(self._backend.encode(text).ids)
        room = max(max_length - self._special_count, 1)
        text = self._pretruncator.shorten(text, room)
        encoding = self._backend.encode(text, add_special_tokens=False)
        encoding.truncate(room, direction=self._cut_side)
        return list(self._backend.post_process(encoding).ids)

    def decode(self, tokens: list[int]) -> str:
        return self._clean_up(self._backend.decode(tokens))

    def continuation(self, prompt: list[int], new_tokens: Iterable[int]) -> Iterator[str]:
        """The text that `new_tokens` add to `prompt`, in pieces that no later token changes."""
        shown, pending = prompt, []
        piece = ""
        for token in new_tokens:
            pending.append(token)
            piece = self._added_text(shown, pending)
            if piece and not piece.endswith(self._open_endings):
                yield self._clean_up(piece)
                shown, pending, piece = pending, [], ""
        if piece:
            yield self._clean_up(piece)

    def _added_text(self, shown: list[int], pending: list[int]) -> str:
        # A token's text can depend on the one before (a leading space), so that is decoded too.
        decode = self._backend.decode
        piece: str = decode(shown + pending)[len(decode(shown)) :]
        # But one stray byte corrupts a whole run of byte tokens, also the part that was shown.
        return decode(pending) if piece.startswith(_INCOMPLETE_CHARACTER) else piece

    def _clean_up(self, text: str) -> str:
        for spaced in self._spaced:
            text = text.replace(spaced, spaced.strip())
        return text
