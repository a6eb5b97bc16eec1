"""Grammars for JSON and for tool calls, and the token masks that enforce them, from llguidance."""

import copy
import json
from collections.abc import Collection, Mapping
from typing import Any

import llguidance
import numpy as np
import numpy.typing as npt

from infini.serve._errors import ApiError
from infini.serve._tools import END_THINK, THINK, ToolFormat

Schema = Mapping[str, Any]
Mask = npt.NDArray[np.int32]

# With free whitespace, a model may write nothing else. This also replaces a client's own options.
_JSON_STYLE = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False}
_SPARE_END = "<|end of the grammar|>"
# llguidance would tokenize forced text itself, and make control tokens of their spellings.
_OPTIONS = '%llguidance {"no_forcing": true}\n'
_MAX_ERROR_CHARACTERS = 500
_MAX_GRAMMAR_CHARACTERS = 2**20


class Constraint:
    """One reply's place in a grammar. Its methods release the GIL, and may take milliseconds."""

    def __init__(self, matcher: llguidance.LLMatcher, words: int) -> None:
        self._matcher = matcher
        self._words = words

    def copy(self) -> "Constraint":
        return Constraint(self._matcher.deep_copy(), self._words)

    def mask_after(self, token: int | None) -> Mask | None:
        """The tokens that may follow, or None once the reply is complete."""
        if token is not None:
            self._matcher.consume_token(token)
        mask = None if self._matcher.is_stopped() else self._matcher.compute_bitmask()
        if self._matcher.is_error():
            cause = " ".join(self._matcher.get_error().split())[:_MAX_ERROR_CHARACTERS]
            raise ApiError(f"the JSON schema cannot be enforced: {cause}", code="invalid_schema")
        return None if mask is None else np.frombuffer(mask, np.int32, self._words)


class Grammars:
    """Writes grammars in llguidance's dialect of Lark, and compiles them for one vocabulary."""

    def __init__(self, backend: Any, vocab_size: int, end_tokens: Collection[int]) -> None:
        self._added = {
            token.content: index for index, token in backend.get_added_tokens_decoder().items()
        }
        self._words = -(-vocab_size // 32)
        if not end_tokens:  # llguidance needs one, so a copy of the tokenizer gets a new one.
            backend = copy.deepcopy(backend)
            backend.add_special_tokens([_SPARE_END])
            end_tokens = [backend.token_to_id(_SPARE_END)]
        size = max(vocab_size, backend.get_vocab_size())
        self._tokenizer = llguidance.LLTokenizer(backend.to_str(), size, sorted(end_tokens))

    def token_bytes(self, token: int) -> bytes:
        return self._tokenizer.decode_bytes([token])

    def compile(self, grammar: str) -> Constraint:
        if len(grammar) > _MAX_GRAMMAR_CHARACTERS:
            message = f"the JSON schemas have more than {_MAX_GRAMMAR_CHARACTERS:,} characters"
            raise ApiError(message, code="invalid_schema")
        limits = llguidance.LLParserLimits(verbose_errors=False)
        matcher = llguidance.LLMatcher(
            self._tokenizer, _OPTIONS + grammar, log_level=0, limits=limits
        )
        return Constraint(matcher, self._words)

    def of_json(self, schema: Schema) -> str:
        return f"start: {_json(schema)}"

    def of_calls(
        self,
        format: ToolFormat,
        tools: Mapping[str, Schema],
        *,
        is_required: bool,
        is_parallel: bool,
        answer: Schema | None,
    ) -> str:
        """Calls of `tools`. Unless `is_required`, text or an `answer` may come instead."""
        rules = {f"arguments_{index}": _json(each) for index, each in enumerate(tools.values())}
        rules["call"] = " | ".join(
            self._call(format, name, arguments)
            for name, arguments in zip(tools, rules, strict=True)
        )
        opener = self._marker(format.opener)
        if format.body == "list":
            rules["opened"] = (
                '" "? "[" call (", " call)* "]"' if is_parallel else '" "? "[" call "]"'
            )
        else:
            gap = _literal("\n") if format.closer else ""
            rules["body"] = f"{gap} call {gap} {self._marker(format.closer)}"
            more = f"({gap} {opener} body)*" if is_parallel and format.opener else ""
            rules["opened"] = f"body {more}"

        calls = f"{opener} opened"
        if is_required:
            rules["start"] = calls
        elif answer is not None:
            rules |= {"start": f"answer | {calls}", "answer": _json(answer)}
        elif not format.opener:
            rules |= {"start": f"TEXT | {calls}", "TEXT": r"/\s*[^{\s](?s:.*)/"}
        else:
            thinking = "".join(
                f" | {self._marker(tag)}" for tag in (THINK, END_THINK) if tag in self._added
            )
            rules |= {"TEXT": "/(?s:.+)/", "text": f"(TEXT{thinking})*"}
            if format.opener in self._added:
                rules["start"] = f"text ({calls})?"
            else:
                rules |= {"start": "text (lead opened)?", "lead[lazy]": f"/(?s:.*)/ {opener}"}
        return "\n".join(f"{name}: {rule}" for name, rule in rules.items())

    def _call(self, format: ToolFormat, name: str, arguments: str) -> str:
        if format.body == "named":
            return f"{_literal(name)} {self._marker('[ARGS]')} {arguments}"
        # Cut as a JSON answer is, since the lexer is greedy and never goes back.
        key = json.dumps(format.arguments_key)
        start = ("{", '"name"', ": ", json.dumps(name), ", ", key, ": ")
        return " ".join((*map(_literal, start), arguments, _literal("}")))

    def _marker(self, text: str) -> str:
        return f"<[{self._added[text]}]>" if text in self._added else _literal(text)


def _literal(text: str) -> str:
    return json.dumps(text) if text else ""


def _json(schema: Schema) -> str:
    return f"%json {json.dumps({**schema, 'x-guidance': _JSON_STYLE})}"
