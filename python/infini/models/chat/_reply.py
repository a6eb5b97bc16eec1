"""The text of a reply, token by token, up to a stop string."""

from collections.abc import Collection, Generator, Mapping, Sequence

from infini.models._request import Request
from infini.models.loading._tokenizer import Tokenizer

MAX_STOP_STRINGS = 32
MAX_STOP_CHARACTERS = 256


def checked_stop(stop: object) -> tuple[str, ...]:
    strings = [] if stop is None else [stop] if isinstance(stop, str) else stop
    if not isinstance(strings, list | tuple) or not all(isinstance(s, str) for s in strings):
        raise ValueError("stop must be a string or a list of strings")
    if len(strings) > MAX_STOP_STRINGS or any(len(s) > MAX_STOP_CHARACTERS for s in strings):
        raise ValueError(
            f"stop takes up to {MAX_STOP_STRINGS} strings of up to {MAX_STOP_CHARACTERS} characters"
        )
    return tuple(filter(None, strings))


class Splitter:
    """Passes on a text up to the first of some markers, however it is cut into pieces.

    Attributes:
        rest: None until a marker is found. Then the marker, and what followed it in its piece.
    """

    def __init__(self, markers: Sequence[str]) -> None:
        self.rest: str | None = None
        self._markers = markers
        self._starts = {marker[:end] for marker in markers for end in range(1, len(marker))}
        self._longest = max(map(len, self._starts), default=0)
        self._held = ""

    def add(self, piece: str) -> str:
        """The text that cannot be part of a marker."""
        text, self._held = self._held + piece, ""
        # The marker that ends first, so that the result does not depend on the pieces.
        found = [(at + len(each), at) for each in self._markers if (at := text.find(each)) >= 0]
        if found:
            _, at = min(found)
            self.rest = text[at:]
            return text[:at]
        for at in range(max(len(text) - self._longest, 0), len(text)):
            if text[at:] in self._starts:
                self._held = text[at:]
                return text[:at]
        return text

    def finish(self) -> str:
        held, self._held = self._held, ""
        return held


class Reply:
    """Leaves out `end_tokens`, and the special tokens that are not among the `spelled`."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        prompt: list[int],
        end_tokens: Collection[int],
        stop: Sequence[str],
        spelled: Mapping[int, str] | None = None,
    ) -> None:
        self._detokenizer = tokenizer.detokenizer(prompt)
        self._end_tokens = end_tokens
        self._splitter = Splitter(stop)
        self._spelled = spelled or {}

    @property
    def is_stopped(self) -> bool:
        """Whether a stop string has come, after which no token may be added."""
        return self._splitter.rest is not None

    def add(self, token: int) -> str:
        if token in self._end_tokens:
            return ""
        if token in self._spelled:
            return self._splitter.add(self._detokenizer.finish() + self._spelled[token])
        return self._splitter.add(self._detokenizer.add(token))

    def finish(self) -> str:
        if self.is_stopped:
            return ""
        return self._splitter.add(self._detokenizer.finish()) + self._splitter.finish()

    def read(self, request: Request) -> Generator[str, None, None]:
        """Its pieces as they come. Closing the generator cancels the request."""
        try:
            for token in request:
                if piece := self.add(token.id):
                    yield piece
                if self.is_stopped:
                    break
        finally:
            request.cancel()
        if piece := self.finish():
            yield piece
