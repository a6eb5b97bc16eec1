"""Tool calls: the ways in which models write them, and reading them out of a reply."""

import json
import re
import secrets
import string
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from infini.models.chat._reply import Splitter
from infini.models.chat._template import ChatTemplate

THINK, END_THINK = "<think>", "</think>"
_ID_LENGTH = 9  # Mistral's templates take only nine letters and digits.
_GAP = re.compile(r"[\s;]*")
_NAME_THEN_ARGUMENTS = re.compile(r"([^\s\[]+)(?:\[CALL_ID\]\w+)?\[ARGS\]\s*")


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: str  # JSON.


@dataclass(frozen=True)
class ToolFormat:
    """How a family of models writes its calls.

    Attributes:
        opener: Stands before each body. Without one, the calls are the whole reply.
        closer: Stands after each body.
        body: One object with the name and the arguments, a list of them, or `name[ARGS]{...}`.
        arguments_key: Of such an object.
    """

    opener: str
    closer: str = ""
    body: Literal["object", "list", "named"] = "object"
    arguments_key: str = "arguments"

    @property
    def markers(self) -> list[str]:
        """A tokenizer may have these as special tokens, which a reply's text would leave out."""
        inner = ("[ARGS]", "[CALL_ID]") if self.body == "named" else ()
        return list(filter(None, (self.opener, self.closer, *inner)))

    def parse(self, text: str, names: Collection[str]) -> tuple[list[ToolCall], str]:
        """The calls in `text`, and all else. What is no whole call of one of `names` stays text."""
        calls: list[ToolCall] = []
        others: list[str] = []
        at = 0
        while (start := text.find(self.opener, at)) >= 0:
            try:
                found, end = self._read(text, start + len(self.opener), names)
            except (ValueError, RecursionError):
                if not self.opener:
                    break
                found, end = [], start + len(self.opener)
            calls += found
            others.append(text[at : start if found else end])
            at = end
        return calls, "".join(others) + text[at:]

    def _read(self, text: str, at: int, names: Collection[str]) -> tuple[list[ToolCall], int]:
        at = _skip_gap(text, at)
        named = _NAME_THEN_ARGUMENTS.match(text, at) if self.body == "named" else None
        value, at = _JSON.raw_decode(text, named.end() if named else at)
        if named:
            value = {"name": named[1], "arguments": value}
        items = value if self.body == "list" and isinstance(value, list) and value else [value]
        at = _skip_gap(text, at)
        if at < len(text) and not text.startswith(self.closer, at):
            raise ValueError("the call is not closed")
        return [_call(item, names) for item in items], _skip_gap(text, at + len(self.closer))


@dataclass(frozen=True)
class _Decimal:
    """As the model wrote it, since a float would round it."""

    text: str


_JSON = json.JSONDecoder(parse_float=_Decimal)


def _to_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_to_json(k)}: {_to_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_to_json, value)) + "]"
    if isinstance(value, _Decimal):
        return value.text
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _skip_gap(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _call(item: Any, names: Collection[str]) -> ToolCall:
    if not isinstance(item, dict) or not isinstance(item.get("name"), str):
        raise ValueError("it is no call")
    arguments = item.get("arguments", item.get("parameters", {}))
    if isinstance(arguments, str):
        arguments = _JSON.decode(arguments)
    if item["name"] not in names or not isinstance(arguments, dict):
        raise ValueError("it is no call of a known tool")
    return ToolCall(item["name"], _to_json(arguments))


FORMATS = {
    "Qwen and Hermes": ToolFormat("<tool_call>", "</tool_call>"),
    "Mistral": ToolFormat("[TOOL_CALLS]", body="list"),
    "Mistral, from 2025": ToolFormat("[TOOL_CALLS]", body="named"),
    "Llama 3": ToolFormat("", arguments_key="parameters"),
}


def find_format(template: ChatTemplate) -> ToolFormat | None:
    """The format in which the template writes a call, if it also shows the model its tools."""
    schema = {
        "type": "object",
        "properties": {"city": {"type": "string", "description": "Its name"}},
    }
    tool = {"name": "find_city", "description": "Finds a city on a map", "parameters": schema}
    function = {"name": "find_city", "arguments": {"city": "Oslo"}}
    call = {"id": new_call_id(), "type": "function", "function": function}
    turns = [{"role": "user", "content": "Where?"}, {"role": "assistant", "tool_calls": [call]}]
    try:
        text = template.transcript(turns, [{"type": "function", "function": tool}])
    except ValueError:
        return None
    if "Finds a city on a map" not in text:
        return None
    expected = [ToolCall("find_city", '{"city": "Oslo"}')]
    for each in FORMATS.values():
        start = text.rfind(each.opener or '{"name": "find_city", "parameters": {"city": "Oslo"}}')
        written = text[start:] if start >= 0 else ""
        is_named = bool(_NAME_THEN_ARGUMENTS.match(written, len(each.opener)))
        if each.parse(written, ["find_city"])[0] == expected and is_named == (each.body == "named"):
            return each
    return None


def new_call_id() -> str:
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(_ID_LENGTH))


class CallReader:
    """Passes on a reply's text until a call may begin, and holds back the rest until the end.

    Only then is it known whether that is a call, or text after all. A call that the model only
    drafts as it reasons is text.
    """

    def __init__(self, format: ToolFormat, names: Collection[str], *, is_thinking: bool) -> None:
        self._format = format
        self._names = names
        self._splitter = self._watch(is_thinking)
        self._is_at_start = not is_thinking
        self._space = ""  # The space before a call belongs to the call.
        self._held: list[str] = []

    def add(self, piece: str) -> str:
        if self._is_at_start and piece.strip():
            self._is_at_start = False
            if not self._format.opener and piece.lstrip().startswith("{"):
                self._held.append("")
        if self._held:
            self._held.append(piece)
            return ""
        text = self._space + self._splitter.add(piece)
        while (rest := self._splitter.rest) and rest.startswith((THINK, END_THINK)):
            self._splitter = self._watch(is_thinking=rest.startswith(THINK))
            text += self._splitter.add(rest)
        if rest:
            self._held.append(rest)
        shown = text.rstrip()
        self._space = text[len(shown) :]
        return shown

    def _watch(self, is_thinking: bool) -> Splitter:
        markers = (END_THINK,) if is_thinking else (THINK, self._format.opener)
        return Splitter(list(filter(None, markers)))

    def finish(self) -> tuple[list[ToolCall], str]:
        calls, text = self._format.parse("".join(self._held), self._names)
        return calls, (self._space if text or not calls else "") + text + self._splitter.finish()
