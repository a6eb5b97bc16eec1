"""Generating tokens and text, and embedding text."""

import itertools
import threading
from collections import abc
from collections.abc import Iterable, Iterator
from typing import Any, TypedDict, Unpack, overload

import numpy as np
import numpy.typing as npt

from infini import ops
from infini.models._arguments import checked_count, checked_tokens
from infini.models._embedder import Embedder
from infini.models._generation_config import GenerationConfig
from infini.models._sampling import Sampling
from infini.models._scheduler import Scheduler
from infini.models._sequence import Sequence
from infini.models._session import Session
from infini.models.loading._tokenizer import Tokenizer

# Of one `embed` call. Other threads' texts then wait behind no more than these.
_CHUNK_TEXTS = 256
# How far past the context a prompt is tokenized, so that the error can give its length.
_COUNTED_EXCESS = 1024


class _Options(TypedDict, total=False):
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: Any


class Model:
    """A decoder, which generates, or an encoder, which embeds. See `load` and `seeded_llama`.

    Unless it is `parallel`, threads may share it, and calls that overlap share their steps.

    Attributes:
        vocab_size: Token ids lie below this.
        context_length: The most tokens that the model attends to.
        width: The size of an encoder's embedding, or of a decoder's hidden state.
        eos_token_ids: The tokens that end a generation.
        step_weight_bytes: The weights that one step reads. Tables of which it only looks up a row
            do not count.
    """

    def __init__(
        self,
        engine: Scheduler | Embedder,
        tokenizer: Tokenizer | None = None,
        generation: GenerationConfig | None = None,
    ) -> None:
        size = engine.network.dimensions
        self.vocab_size = size.vocab_size
        self.context_length = (
            engine.pooling.max_length if isinstance(engine, Embedder) else size.context_length
        )
        self.width = engine.width if isinstance(engine, Embedder) else size.hidden_size
        self._generation = generation or GenerationConfig()
        self.eos_token_ids = self._generation.eos_token_ids
        self.step_weight_bytes = engine.network.step_weight_bytes
        self._engine = engine
        self._tokenizer = tokenizer
        self._loading_thread = threading.get_ident()

    @overload
    def generate(
        self, prompts: Iterable[str], max_new_tokens: int = 32, **options: Unpack[_Options]
    ) -> list[str]: ...
    @overload
    def generate(
        self,
        prompts: Iterable[abc.Sequence[int]],
        max_new_tokens: int = 32,
        **options: Unpack[_Options],
    ) -> list[list[int]]: ...
    def generate(
        self,
        prompts: Iterable[Any],
        max_new_tokens: int = 32,
        *,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | Iterable[int] | None = None,
    ) -> list[Any]:
        """Continues the prompts together, and returns only what is new.

        Token ids give token ids, and a text gives a text. An end-of-sequence token stops a prompt's
        generation: it is the last of the ids, and is left out of a text.

        Decoding is greedy unless one of the first three options asks for sampling. Then the model's
        `generation_config.json` gives the others.

        Args:
            temperature: Divides the logits. 0 is greedy.
            top_k: If positive, only that many of the likeliest tokens can be drawn.
            top_p: Of those, only the fewest that hold this share of the probability.
            seed: One for all prompts, or one for each. Without it, each gets a fresh one.
        """
        scheduler = self._scheduler()
        if isinstance(prompts, str):
            raise TypeError("generate takes a list of prompts; put a single text in a list")
        prompts = list(prompts)
        seeds = list(seed) if isinstance(seed, Iterable) else [seed] * len(prompts)
        if len(seeds) != len(prompts):
            raise ValueError(f"there are {len(seeds)} seeds for {len(prompts)} prompts")
        # All prompts are checked before any runs.
        samplings = [self._generation.sampling(temperature, top_k, top_p, own) for own in seeds]
        sequences = [
            self._sequence(prompt, max_new_tokens, sampling)
            for prompt, sampling in zip(prompts, samplings, strict=True)
        ]
        scheduler.finish(sequences)
        new_tokens = [sequence.tokens[sequence.prompt_length :] for sequence in sequences]
        return [
            "".join(self._detokenize(sequence, new)) if isinstance(prompt, str) else new
            for prompt, sequence, new in zip(prompts, sequences, new_tokens, strict=True)
        ]

    @overload
    def stream(
        self, prompt: str, max_new_tokens: int = 32, **options: Unpack[_Options]
    ) -> Iterator[str]: ...
    @overload
    def stream(
        self, prompt: abc.Sequence[int], max_new_tokens: int = 32, **options: Unpack[_Options]
    ) -> Iterator[int]: ...
    def stream(
        self,
        prompt: str | abc.Sequence[int],
        max_new_tokens: int = 32,
        *,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
    ) -> Iterator[Any]:
        """Like `generate` for one prompt, but yields each token id, or piece of text, at once."""
        sampling = self._generation.sampling(temperature, top_k, top_p, seed)
        sequence = self._sequence(prompt, max_new_tokens, sampling)
        new_tokens = self._new_tokens(sequence)
        return self._detokenize(sequence, new_tokens) if isinstance(prompt, str) else new_tokens

    def embed(self, texts: Iterable[str | abc.Sequence[int]]) -> npt.NDArray[np.float32]:
        """A row of `width` numbers for each text, or list of token ids.

        A text is cut to `context_length` tokens. Ids are taken as they are, so they must fit, and
        have their special tokens.
        """
        if not isinstance(self._engine, Embedder):
            raise ops.NotSupportedError("the model is a decoder: it generates, but does not embed")
        if isinstance(texts, str):
            raise TypeError("embed takes a list of texts; put a single text in a list")
        texts = list(texts)
        vectors = np.empty((len(texts), self.width), np.float32)
        for start in range(0, len(texts), _CHUNK_TEXTS):
            part = slice(start, start + _CHUNK_TEXTS)
            vectors[part] = self._engine.embed(list(map(self._tokens_to_embed, texts[part])))
        return vectors

    def session(self, capacity: int) -> Session:
        """A new cache for at least `capacity` tokens, with its recording, to step by hand."""
        scheduler = self._scheduler()
        return Session(scheduler.network, capacity, scheduler.limits.cache_dtype)

    def encode(self, text: str) -> list[int]:
        """The token ids that the model gets for `text`, with the tokenizer's special tokens."""
        limit = self.context_length if isinstance(self._engine, Embedder) else None
        return self._require_tokenizer().encode(text, limit)

    def decode(self, tokens: abc.Sequence[int]) -> str:
        """The text of `tokens`, without special tokens."""
        ids = checked_tokens(tokens, self.vocab_size) if len(tokens) else []
        return self._require_tokenizer().decode(ids)

    def _sequence(self, prompt: object, max_new_tokens: int, sampling: Sampling) -> Sequence:
        cache_tokens = self._scheduler().cache_tokens
        max_new_tokens = checked_count("max_new_tokens", max_new_tokens, 0)
        if isinstance(prompt, str) and not prompt:  # Some tokenizers would add a start token.
            raise ValueError("the prompt is empty")
        max_tokens = self.context_length + _COUNTED_EXCESS
        if isinstance(prompt, str):
            prompt = self._require_tokenizer().encode(prompt, max_tokens)
        tokens = checked_tokens(prompt, self.vocab_size)
        max_length = len(tokens) + max_new_tokens
        for limit, name in (
            (self.context_length, f"the model's context of {self.context_length}"),
            (cache_tokens, f"the whole cache of {cache_tokens}; raise cache_tokens"),
        ):
            if max_length > limit:
                count = f"{max_tokens} or more" if len(tokens) == max_tokens else len(tokens)
                raise ValueError(
                    f"the prompt's {count} tokens and {max_new_tokens} new ones exceed {name}"
                )
        return Sequence(tokens, max_length, sampling, self.eos_token_ids)

    def _new_tokens(self, sequence: Sequence) -> Iterator[int]:
        yield from self._scheduler().stream(sequence)  # Checks the thread that starts to read.

    def _detokenize(self, sequence: Sequence, new_tokens: Iterable[int]) -> Iterator[str]:
        text_tokens = itertools.filterfalse(self.eos_token_ids.__contains__, new_tokens)
        prompt = sequence.tokens[: sequence.prompt_length]
        return self._require_tokenizer().continuation(prompt, text_tokens)

    def _tokens_to_embed(self, text: object) -> list[int]:
        ids = self.encode(text) if isinstance(text, str) else text
        tokens = checked_tokens(ids, self.vocab_size)
        if len(tokens) > self.context_length:
            raise ValueError(
                f"{len(tokens)} token ids exceed the model's context of {self.context_length}"
            )
        return tokens

    def _scheduler(self) -> Scheduler:
        if not isinstance(self._engine, Scheduler):
            raise ops.NotSupportedError("the model is an encoder: it embeds, but does not generate")
        if self._engine.network.tp.world_size > 1 and threading.get_ident() != self._loading_thread:
            raise ops.NotSupportedError(
                "only the thread that loaded a parallel model can use it, since every rank must"
                " take the same steps in the same order"
            )
        return self._engine

    def _require_tokenizer(self) -> Tokenizer:
        if self._tokenizer is None:
            raise ValueError("the model has no tokenizer.json, so it takes token ids but no text")
        return self._tokenizer
