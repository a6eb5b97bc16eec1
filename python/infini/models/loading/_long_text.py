"""Finding the first or last tokens of a long text without tokenizing all of it.

A tokenizer takes some 170 bytes of memory for each character.
"""

import itertools
from typing import Any

# A cut can change the tokens this near to it, in characters: it may split "[SEP]" or an accent.
_MARGIN = 1024
_CHARACTERS_PER_TOKEN = 8  # More than in ordinary text, so the first window is mostly the last.
_MAX_STRIDE = 2**16
# Past these, a text that offers no place to cut it is an error.
_MAX_EXCESS_TOKENS = 2**16
_MAX_EXCESS_CHARACTERS = 2**20


class Pretruncator:
    def __init__(self, backend: Any, truncates_left: bool) -> None:
        self._backend = backend
        self._truncates_left = truncates_left
        self._vocabulary: str | None = None

    def shorten(self, text: str, count: int) -> str:
        """A text with the same first `count` tokens, or last ones, and not many more."""
        window = stride = count * _CHARACTERS_PER_TOKEN + 2 * _MARGIN
        kept, read = "", 0
        while True:
            unread = len(text) - read
            if self._truncates_left:
                kept = text[max(unread - stride, 0) : unread] + kept
            else:
                kept += text[read : read + stride]
            if unread <= stride:
                return kept
            read += stride
            encoding = self._tokenize(kept)
            if self._has_stable_boundary(encoding, len(kept), count):
                return kept
            kept = self._squeeze(kept, encoding)
            if (
                len(encoding) > count + _MAX_EXCESS_TOKENS
                or len(kept) > 8 * window + _MAX_EXCESS_CHARACTERS
            ):
                raise ValueError(
                    f"the text is too long: it has a word of more than {_MAX_EXCESS_TOKENS:,}"
                    f" tokens or {_MAX_EXCESS_CHARACTERS:,} characters; shorten it"
                )
            stride = max(len(kept), min(read, _MAX_STRIDE))

    def _has_stable_boundary(self, encoding: Any, length: int, count: int) -> bool:
        """Whether `count` tokens lie beyond a boundary that no more text could move."""
        tokens, words, offsets = encoding.tokens, encoding.word_ids, encoding.offsets
        if self._truncates_left:
            boundaries = range(len(tokens) - count, 0, -1)
            clear = [at for at in boundaries if offsets[at - 1][1] >= _MARGIN]
        else:
            clear = [at for at in range(count, len(tokens)) if offsets[at][0] <= length - _MARGIN]
        if any(words[at - 1] != words[at] for at in clear):
            return True
        if type(self._backend.model).__name__ not in ("BPE", "Unigram"):
            return False  # WordPiece judges a word as a whole.
        # Within a word, as in Chinese: between two characters that no token has side by side.
        if self._vocabulary is None:
            self._vocabulary = "\0".join(self._backend.get_vocab())
        pairs = {tokens[at - 1][-1:] + tokens[at][:1] for at in clear}
        return any(pair not in self._vocabulary for pair in pairs)

    def _squeeze(self, text: str, encoding: Any) -> str:
        """Shrinks long stretches of one token or of none, such as an unknown word or spaces."""
        edges = sorted({0, len(text), *itertools.chain.from_iterable(encoding.offsets)})
        squeezed = "".join(_without_repeats(text[a:b]) for a, b in itertools.pairwise(edges))
        if squeezed == text or self._tokenize(squeezed).ids != encoding.ids:
            return text
        return squeezed

    def _tokenize(self, text: str) -> Any:
        return self._backend.encode(text, add_special_tokens=False)


def _without_repeats(stretch: str) -> str:
    """Its two ends, and each character between them once."""
    if len(stretch) <= 2 * _MARGIN:
        return stretch
    middle = "".join(dict.fromkeys(stretch[_MARGIN:-_MARGIN]))
    return stretch[:_MARGIN] + middle + stretch[-_MARGIN:]
