"""Running a job's choices on the engine, from the event loop."""

import asyncio
import time
from collections.abc import AsyncIterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from infini.models._request import Request, Token
from infini.models.chat._reply import Reply
from infini.serve._decoder import Decoder, Job
from infini.serve._errors import ApiError
from infini.serve._grammar import Constraint
from infini.serve._tools import CallReader, ToolCall


@dataclass
class Delta:
    """What one choice has added. Its last has a `finish_reason`, and any calls."""

    index: int
    text: str = ""
    tokens: list[Token] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    finish_reason: str | None = None


@dataclass
class _Choice:
    request: Request
    reply: Reply
    calls: CallReader | None
    constraint: Constraint | None
    token_count: int = 0
    is_done: bool = False


class Generation:
    """Call `cancel` at the end, whatever happened.

    Attributes:
        first_token_time: By `time.monotonic`.
    """

    def __init__(self, decoder: Decoder, job: Job, mask_threads: Executor) -> None:
        self.first_token_time: float | None = None
        self._decoder = decoder
        self._job = job
        self._mask_threads = mask_threads
        self._choices: list[_Choice] = []
        self._loop = asyncio.get_running_loop()
        self._ready: asyncio.Queue[int] = asyncio.Queue()

    def submit(self) -> None:
        job, tools = self._job, self._job.tools
        for prompt in job.prompts:
            for sampling in job.samplings:
                index = len(self._choices)
                request = self._decoder.model.submit(
                    prompt,
                    job.max_new_tokens,
                    sampling,
                    stop_tokens=job.end_tokens,
                    logprobs=job.logprobs,
                    masked=job.constraints is not None,
                    notify=partial(_notify, self._loop, self._ready, index),
                )
                # A turn is a text of its own, so it gets no space to part it from the prompt.
                before = [] if job.is_chat else prompt
                spelled = tools.spelled if tools else None
                reply = Reply(self._decoder.tokenizer, before, job.end_tokens, job.stop, spelled)
                calls = None
                if tools:
                    calls = CallReader(tools.format, tools.schemas, is_thinking=job.is_thinking)
                constraint = job.constraints[index] if job.constraints else None
                self._choices.append(_Choice(request, reply, calls, constraint))
                if job.first_mask is not None:
                    request.allow(job.first_mask)

    def cancel(self) -> None:
        for choice in self._choices:
            choice.request.cancel()

    async def deltas(self) -> AsyncIterator[Delta]:
        for index in range(len(self._choices) if self._job.echoes else 0):
            yield Delta(index, (self._job.echoes or [])[index // len(self._job.samplings)])
        unfinished = len(self._choices)
        while unfinished:
            index = await self._ready.get()
            if not self._choices[index].is_done:
                delta = await self._advance(index)
                unfinished -= delta.finish_reason is not None
                if delta.text or delta.tokens or delta.finish_reason:
                    yield delta

    def usage(self) -> dict[str, object]:
        """A prompt counts once, however many choices it has."""
        firsts = [choice.request for choice in self._choices[:: len(self._job.samplings)]]
        prompt = sum(map(len, self._job.prompts))
        completion = sum(choice.token_count for choice in self._choices)
        return {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "prompt_tokens_details": {"cached_tokens": sum(r.cached_tokens for r in firsts)},
        }

    async def _advance(self, index: int) -> Delta:
        choice, delta = self._choices[index], Delta(index)
        tokens = choice.request.poll()
        reason = choice.request.finish_reason
        if tokens and self.first_token_time is None:
            self.first_token_time = time.monotonic()
        for token in tokens:
            choice.token_count += 1
            delta.text += choice.reply.add(token.id)
            if self._job.logprobs is not None and token.id not in self._job.end_tokens:
                delta.tokens.append(token)
            if choice.reply.is_stopped:
                reason = "stop"
                break
        if tokens and choice.constraint and reason in (None, "length"):
            make_mask = partial(choice.constraint.mask_after, tokens[-1].id)
            mask = await self._loop.run_in_executor(self._mask_threads, make_mask)
            if mask is None:
                reason = "stop"
            elif reason is None:
                choice.request.allow(mask)
        if reason == "cancelled":
            raise ApiError("the model was closed", 503)

        if reason is not None:
            choice.is_done = True
            choice.request.cancel()
            delta.text += choice.reply.finish()
            delta.finish_reason = "stop" if choice.reply.is_stopped else reason
        if choice.calls:
            self._read_calls(choice.calls, delta)
        return delta

    def _read_calls(self, reader: CallReader, delta: Delta) -> None:
        delta.text = reader.add(delta.text)
        if delta.finish_reason is not None:
            calls, text = reader.finish()
            delta.text += text
            delta.calls = calls if self._job.tools and self._job.tools.is_parallel else calls[:1]
            if calls and delta.finish_reason == "stop":
                delta.finish_reason = "tool_calls"


def _notify(loop: asyncio.AbstractEventLoop, ready: asyncio.Queue[int], index: int) -> None:
    """From the model's thread. A cancelled request may report after the loop has closed."""
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(ready.put_nowait, index)
