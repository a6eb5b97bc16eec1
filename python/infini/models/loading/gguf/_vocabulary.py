"""The tokens of a GGUF file, with their types and roles."""

from enum import IntEnum

from infini.models.loading._config import Config

PREFIX = "tokenizer.ggml."

# Converters record one end token, though chat models have several.
_END_TOKENS = (
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end|>",
    "<end_of_turn>",
    "<eos>",
)
# Some converters left these as ordinary pieces, which no text would be split into.
_MARKERS = frozenset((*_END_TOKENS, "<start_of_turn>", "<|im_start|>"))


class TokenType(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


class Vocabulary:
    def __init__(self, keys: Config, rows: int) -> None:
        """`rows` are those of the token embedding."""
        self.keys = keys
        self.tokens: list[str] = keys.list_of(PREFIX + "tokens", str)
        if not 0 < len(self.tokens) <= rows:
            raise keys.invalid(PREFIX + "tokens", f"1 to {rows} tokens, as the embedding has")
        self.types: list[int] = [TokenType.NORMAL] * len(self.tokens)
        if PREFIX + "token_type" in keys:
            self.types = keys.list_of(PREFIX + "token_type", int, length=len(self.tokens))
        self.types = [
            TokenType.CONTROL if kind == TokenType.NORMAL and text in _MARKERS else kind
            for text, kind in zip(self.tokens, self.types, strict=True)
        ]
        self._listed = len(self.tokens)
        # Unused tokens at the end only pad the embedding, and have no text.
        used = max(
            (at for at, kind in enumerate(self.types) if kind != TokenType.UNUSED), default=0
        )
        self.tokens, self.types = self.tokens[: used + 1], self.types[: used + 1]

    def scores(self) -> list[float]:
        scores = self.keys.list_of(PREFIX + "scores", float, int, length=self._listed)
        return scores[: len(self.tokens)]

    def numbered(self, texts: list[str]) -> dict[str, int]:
        ids = {text: token for token, text in enumerate(texts)}
        if len(ids) < len(texts):
            twice = next(text for token, text in enumerate(texts) if ids[text] != token)
            raise ValueError(f"{self.keys.source}: {PREFIX}tokens has {twice!r} twice")
        return ids

    def role(self, name: str) -> int | None:
        """The token that a key such as `bos_token_id` names. Converters write none as 2**32 - 1."""
        key = f"{PREFIX}{name}_token_id"
        if self.keys.get(key, -1) in (-1, 2**32 - 1):
            return None
        token = self.keys.count(key, minimum=0, maximum=self._listed - 1)
        return token if token < len(self.tokens) else None  # An unused one has no text.

    def required_role(self, name: str, default: int | None = None) -> int:
        key = f"{PREFIX}{name}_token_id"
        return self.keys.count(key, default, minimum=0, maximum=len(self.tokens) - 1)

    def end_tokens(self) -> frozenset[int]:
        by_key = {self.role(name) for name in ("eos", "eot", "eom")}
        by_text = {
            token
            for token, kind in enumerate(self.types)
            if kind in (TokenType.CONTROL, TokenType.USER_DEFINED)
            and self.tokens[token] in _END_TOKENS
        }
        ends = by_key | by_text | self.keys.token_ids(PREFIX + "eos_token_ids")
        return frozenset(token for token in ends if token is not None)
