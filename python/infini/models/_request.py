"""A request to the generation engine, and its tokens."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from infini import _core, ops
from infini.models._notifier import Listener

# Python handles signals between two waits of this length.
_WAIT_MS = 50.0


@dataclass(frozen=True)
class Token:
    """A new token. Log-probabilities are the model's own: before penalties, masks and temperature.

    Attributes:
        logprob: None unless the request asked for `logprobs`.
        top_logprobs: That many of the likeliest ids with theirs, the best first.
    """

    id: int
    logprob: float | None = None
    top_logprobs: tuple[tuple[int, float], ...] = ()


def require_no_capture() -> None:
    if ops.is_capturing():
        raise ops.NotSupportedError(
            "a model cannot run while its thread records a graph: in ops.capture, in"
            " ops.compile, or in a signal handler that interrupted a recording"
        )


class Request:
    """What `submit` gives. One thread at a time reads it. Dropping it cancels it.

    Attributes:
        finish_reason: None until all tokens are read. Then "stop", "length", "cancelled",
            "timeout", or "error" once reading has raised.
        prompt_tokens: The length of the prompt.
    """

    def __init__(
        self, generation: _core.Generation, prompt_tokens: int, listener: Listener | None
    ) -> None:
        self.finish_reason: str | None = None
        self.prompt_tokens = prompt_tokens
        self._generation = generation
        self._listener = listener
        self._read = 0

    @property
    def cached_tokens(self) -> int:
        """How much of the prompt the prefix cache held. 0 until the request has started."""
        return self._generation.cached_tokens()

    def poll(self) -> list[Token]:
        """The new tokens, without waiting. Raises the request's error once, after its tokens."""
        return self._take(sys.maxsize)

    def __iter__(self) -> Iterator[Token]:
        """Waits for each token that has not been read yet."""
        while self.finish_reason is None:
            self._wait(self._read + 1)
            yield from self._take(1)

    def result(self) -> list[int]:
        """Waits for the end, and gives the ids of all new tokens, read or not."""
        self._wait(sys.maxsize)
        ids = self._generation.ids()
        self._read = len(ids)
        self._take(0)
        self._generation.require_no_error()
        return ids

    def cancel(self) -> None:
        """Ends it and frees its pages, unless it has ended. Its tokens can still be read."""
        self._generation.cancel()

    def allow(self, bitmask: npt.ArrayLike) -> None:
        """Gives a `masked` request the ids that its next token may have.

        `bitmask` is int32 `[ceil(vocab_size / 32)]`, with bit `id % 32` of word `id // 32` set.
        """
        words = np.asarray(bitmask)
        if words.dtype not in (np.int32, np.uint32):
            raise TypeError(f"the mask is {words.dtype}, but must be int32 or uint32")
        self._generation.allow(words.ravel().view(np.uint32))

    def _wait(self, tokens: int) -> None:
        require_no_capture()
        while not self._generation.wait(tokens, _WAIT_MS):
            pass

    def _take(self, limit: int) -> list[Token]:
        if self.finish_reason:
            return []
        fields, reason = self._generation.read(self._read, limit)
        tokens = [Token(*each) for each in fields]
        self._read += len(tokens)
        if reason == "error" and tokens:
            self._generation.notify_again()  # The next poll raises.
            return tokens
        self.finish_reason = reason
        if reason == "error":
            self._generation.require_no_error()
        return tokens
