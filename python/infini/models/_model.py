"""Generating tokens and text."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, overload

from infini import ops
from infini.models._arguments import checked_count, checked_tokens
from infini.models._network import Network
from infini.models._session import Session
from infini.models._tokenizer import Tokenizer


class Model:
    """A language model, from `load` or `seeded_llama`. Threads may share it.

    Attributes:
        vocab_size: Token ids lie below this.
        context_length: The most tokens that the model attends to.
        eos_token_ids: The tokens that end a generation.
        step_weight_bytes: The weights that one decode step reads. Tables of which it only looks up
            a row do not count.
    """

    def __init__(
        self,
        network: Network,
        cache_dtype: ops.DType,
        tokenizer: Tokenizer | None = None,
        eos_token_ids: frozenset[int] = frozenset(),
    ) -> None:
        self.vocab_size = network.dimensions.vocab_size
        self.context_length = network.dimensions.context_length
        self.eos_token_ids = eos_token_ids
        self.step_weight_bytes = network.step_weight_bytes
        self._network = network
        self._cache_dtype = cache_dtype
        self._tokenizer = tokenizer
        # A deque's pop and append are atomic. A lock could deadlock, since the garbage collector
        # may close an abandoned stream at any point.
        self._idle_sessions: deque[Session] = deque(maxlen=1)

    @overload
    def generate(self, prompts: Iterable[str], max_new_tokens: int = 32) -> list[str]: ...
    @overload
    def generate(
        self, prompts: Iterable[Sequence[int]], max_new_tokens: int = 32
    ) -> list[list[int]]: ...
    def generate(self, prompts: Iterable[Any], max_new_tokens: int = 32) -> list[Any]:
        """Continues each prompt greedily, and returns only what is new.

        Token ids give token ids, and a text gives a text. An end-of-sequence token stops a prompt's
        generation: it is the last of the ids, and is left out of a text.
        """
        if isinstance(prompts, str):
            raise TypeError("generate takes a list of prompts; put a single text in a list")
        # All prompts are checked before any runs.
        streams = [(prompt, self.stream(prompt, max_new_tokens)) for prompt in prompts]
        return ["".join(new) if isinstance(prompt, str) else list(new) for prompt, new in streams]

    @overload
    def stream(self, prompt: str, max_new_tokens: int = 32) -> Iterator[str]: ...
    @overload
    def stream(self, prompt: Sequence[int], max_new_tokens: int = 32) -> Iterator[int]: ...
    def stream(self, prompt: str | Sequence[int], max_new_tokens: int = 32) -> Iterator[Any]:
        """Like `generate` for one prompt, but yields each token id, or piece of text, at once."""
        max_new_tokens = checked_count("max_new_tokens", max_new_tokens, 0)
        if isinstance(prompt, str) and not prompt:  # Some tokenizers would add a start token.
            raise ValueError("the prompt is empty")
        ids = self.encode(prompt) if isinstance(prompt, str) else prompt
        tokens = checked_tokens(ids, self.vocab_size)
        if len(tokens) + max_new_tokens > self.context_length:
            raise ValueError(
                f"the prompt's {len(tokens)} tokens and {max_new_tokens} new ones exceed the"
                f" model's context of {self.context_length}"
            )
        new_tokens = self._new_tokens(tokens, max_new_tokens)
        if not isinstance(prompt, str):
            return new_tokens
        spoken = itertools.filterfalse(self.eos_token_ids.__contains__, new_tokens)
        return self._require_tokenizer().continuation(tokens, spoken)

    def session(self, capacity: int) -> Session:
        """A new cache for at least `capacity` tokens, with its recording, to step by hand."""
        return Session(self._network, capacity, self._cache_dtype)

    def encode(self, text: str) -> list[int]:
        """The token ids of `text`, with the special tokens that the tokenizer adds."""
        return self._require_tokenizer().encode(text)

    def decode(self, tokens: Sequence[int]) -> str:
        """The text of `tokens`, without special tokens."""
        ids = checked_tokens(tokens, self.vocab_size) if len(tokens) else []
        return self._require_tokenizer().decode(ids)

    def _new_tokens(self, prompt: list[int], count: int) -> Iterator[int]:
        if count == 0:
            return
        with self._borrowed_session(len(prompt) + count) as session:
            yield (token := session.prefill(prompt))
            for _ in range(count - 1):
                if token in self.eos_token_ids:
                    return
                yield (token := session.step())

    @contextmanager
    def _borrowed_session(self, capacity: int) -> Iterator[Session]:
        """The idle session if it is large enough, or else a new one, so that nobody waits."""
        session = self._take_idle_session(capacity) or self.session(capacity)
        try:
            yield session
        finally:
            self._idle_sessions.append(session)

    def _take_idle_session(self, capacity: int) -> Session | None:
        try:
            session = self._idle_sessions.pop()
        except IndexError:
            return None
        return session if session.capacity >= capacity else None

    def _require_tokenizer(self) -> Tokenizer:
        if self._tokenizer is None:
            raise ValueError("the model has no tokenizer.json, so it takes token ids but no text")
        return self._tokenizer
