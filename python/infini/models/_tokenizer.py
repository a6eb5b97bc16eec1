"""Between text and token ids."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from infini.models._extra import require

_INCOMPLETE_CHARACTER = "\N{REPLACEMENT CHARACTER}"


class Tokenizer:
    def __init__(self, path: Path, max_length: int | None = None) -> None:
        """Texts are cut to `max_length` tokens, the special ones among them."""
        tokenizers = require("tokenizers")
        try:
            self._tokenizer = tokenizers.Tokenizer.from_str(path.read_text("utf-8-sig"))
        except Exception as error:  # The library raises nothing narrower.
            raise ValueError(f"{path} is not a valid tokenizer: {error}") from None
        # Settings left over from training would silently cut or pad a prompt.
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        if max_length is not None:
            self._tokenizer.enable_truncation(max_length)

    def encode(self, text: str) -> list[int]:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise ValueError(f"the text is not valid Unicode at index {error.start}") from None
        return list(self._tokenizer.encode(text).ids)

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens))

    def continuation(self, prompt: list[int], new_tokens: Iterable[int]) -> Iterator[str]:
        """The text that `new_tokens` add to `prompt`, in pieces that end on whole characters."""
        # A token's text can depend on the one before (a leading space), so that is decoded too.
        shown, pending = prompt, []
        piece = ""
        for token in new_tokens:
            pending.append(token)
            piece = self.decode(shown + pending)[len(self.decode(shown)) :]
            if piece and not piece.endswith(_INCOMPLETE_CHARACTER):
                yield piece
                shown, pending, piece = pending, [], ""
        if piece:
            yield piece
