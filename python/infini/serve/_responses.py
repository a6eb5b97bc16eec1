"""The bodies and the stream chunks of chat and completion responses."""

import secrets
import time
from collections.abc import Iterable, Iterator
from typing import Any

from infini.models._request import Token
from infini.serve._decoder import Decoder, Job
from infini.serve._generation import Delta
from infini.serve._tools import ToolCall, new_call_id

Json = dict[str, Any]
_LEAST_LOGPROB = -9999.0  # OpenAI's stand-in for minus infinity, which JSON lacks.


class Responses:
    """Of one job: either `whole` once, or the chunks of a stream."""

    def __init__(self, decoder: Decoder, job: Job, model_name: str) -> None:
        self._decoder = decoder
        self._job = job
        chat_kind = "chat.completion.chunk" if job.is_streamed else "chat.completion"
        self._head: Json = {
            "id": f"{'chatcmpl' if job.is_chat else 'cmpl'}-{secrets.token_hex(12)}",
            "object": chat_kind if job.is_chat else "text_completion",
            "created": int(time.time()),
            "model": model_name,
        }
        if job.is_streamed and job.streams_usage:
            self._head["usage"] = None
        self._offsets = [0] * (len(job.prompts) * len(job.samplings))

    def whole(self, deltas: Iterable[Delta], usage: Json) -> Json:
        texts: list[list[str]] = [[] for _ in self._offsets]
        joined = [Delta(index) for index in range(len(texts))]
        for delta in deltas:
            texts[delta.index].append(delta.text)
            total = joined[delta.index]
            total.tokens += delta.tokens
            total.calls, total.finish_reason = delta.calls, delta.finish_reason
        choices = [
            self._choice(total, self._whole_text("".join(pieces), total.calls))
            for total, pieces in zip(joined, texts, strict=True)
        ]
        return {**self._head, "choices": choices, "usage": usage}

    def first_chunks(self) -> Iterator[Json]:
        for index in range(len(self._offsets) if self._job.is_chat else 0):
            yield self._chunk(Delta(index), {"delta": {"role": "assistant", "content": ""}})

    def chunks(self, delta: Delta) -> Iterator[Json]:
        if not self._job.is_chat:
            yield self._chunk(delta, {"text": delta.text})
            return
        if delta.text or delta.tokens:
            written = Delta(delta.index, tokens=delta.tokens)
            yield self._chunk(written, {"delta": {"content": delta.text}})
        for place, call in enumerate(delta.calls):
            calls = [{"index": place, **_call(call)}]
            yield self._chunk(Delta(delta.index), {"delta": {"tool_calls": calls}})
        if delta.finish_reason:
            yield self._chunk(Delta(delta.index, finish_reason=delta.finish_reason), {"delta": {}})

    def usage_chunk(self, usage: Json) -> Json:
        return {**self._head, "choices": [], "usage": usage}

    def _whole_text(self, text: str, calls: list[ToolCall]) -> Json:
        if not self._job.is_chat:
            return {"text": text}
        message: Json = {"role": "assistant", "content": text, "refusal": None}
        if calls:
            message |= {"content": text or None, "tool_calls": list(map(_call, calls))}
        return {"message": message}

    def _chunk(self, delta: Delta, content: Json) -> Json:
        return {**self._head, "choices": [self._choice(delta, content)]}

    def _choice(self, delta: Delta, content: Json) -> Json:
        has_logprobs = delta.tokens or not (self._job.logprobs is None or self._job.is_streamed)
        return {
            "index": delta.index,
            **content,
            "logprobs": self._logprobs(delta) if has_logprobs else None,
            "finish_reason": delta.finish_reason,
        }

    def _logprobs(self, delta: Delta) -> Json:
        entries = list(map(self._entry_with_top, delta.tokens))
        if self._job.is_chat:
            return {"content": entries, "refusal": None}
        offsets = []
        for entry in entries:
            offsets.append(self._offsets[delta.index])
            # Each character has one byte that is not a continuation byte.
            self._offsets[delta.index] += sum(byte >> 6 != 0b10 for byte in entry["bytes"])
        return {
            "tokens": [entry["token"] for entry in entries],
            "token_logprobs": [entry["logprob"] for entry in entries],
            "top_logprobs": [
                {each["token"]: each["logprob"] for each in (*entry["top_logprobs"], entry)}
                for entry in entries
            ],
            "text_offset": offsets,
        }

    def _entry_with_top(self, token: Token) -> Json:
        top = [self._entry(*each) for each in token.top_logprobs]
        return {**self._entry(token.id, token.logprob or 0.0), "top_logprobs": top}

    def _entry(self, token: int, logprob: float) -> Json:
        data = self._decoder.grammars("logprobs").token_bytes(token)
        return {
            "token": data.decode(errors="backslashreplace"),
            "logprob": max(_LEAST_LOGPROB, logprob),
            "bytes": list(data),
        }


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": new_call_id(), "type": "function", "function": function}
