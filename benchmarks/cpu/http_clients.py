"""The `http16` workload: 16 prompts at once, from HTTP clients or in one call of `generate`."""

import asyncio
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.cpu.setting import Setting
from infini import models, ops

_MODEL, _FORMAT = "HuggingFaceTB/SmolLM2-135M-Instruct", "q8_0"
_CLIENTS = 16
_NEW_TOKENS = 128
_PROMPT_TOKENS = np.linspace(32, 512, _CLIENTS, dtype=int)
# Each is one token, with its space.
_WORDS = ("tree", "house", "water", "light", "green", "stone", "river", "bread", "small", "night")
# The model counts on, so it does not stop early, and its text can be checked.
_ENDING, _ENDING_TOKENS, _CONTINUATION = "\n1, 2, 3, 4, 5, 6, 7,", 21, " 8, 9, 10, 11, 12,"


def _rounds() -> Iterator[list[str]]:
    """The same for both contenders, and new in each round, so that no prefix is cached."""
    random = np.random.default_rng(0)
    while True:
        counts = random.permutation(_PROMPT_TOKENS) - _ENDING_TOKENS
        yield [f" {' '.join(random.choice(_WORDS, count))}{_ENDING}" for count in counts]


def _check(texts: list[str], prompt_tokens: int, new_tokens: int) -> None:
    if (prompt_tokens, new_tokens) != (_PROMPT_TOKENS.sum(), _CLIENTS * _NEW_TOKENS):
        raise ValueError(f"wrong work: {prompt_tokens} prompt tokens and {new_tokens} new ones")
    if wrong := [text for text in texts if not text.startswith(_CONTINUATION)]:
        raise ValueError(f"wrong result: {wrong[0]!r}")


class Generate:
    def __init__(self, setting: Setting) -> None:
        ops.set_num_threads(setting.threads)
        self._model = models.load(_MODEL, quantize=_FORMAT)
        self._rounds = _rounds()

    def rate(self) -> float:
        prompts, before = next(self._rounds), self._model.statistics()
        start = time.perf_counter()
        self._texts = self._model.generate(prompts, _NEW_TOKENS)
        seconds, after = time.perf_counter() - start, self._model.statistics()
        self._prompt_tokens = after.prompt_tokens - before.prompt_tokens
        self._new_tokens = after.generated_tokens - before.generated_tokens
        return self._new_tokens / seconds

    def check(self) -> None:
        _check(self._texts, self._prompt_tokens, self._new_tokens)


class Clients:
    """They share the server's cores, so they read the stream from bare sockets."""

    def __init__(self, setting: Setting) -> None:
        options = ["--quantize", _FORMAT, "--threads", str(setting.threads), "--port", "0"]
        command = [sys.executable, "-m", "infini", "serve", _MODEL, *options]
        # It is in this worker's process group, so it is suspended and killed with it.
        self._server = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *command], stderr=subprocess.PIPE, text=True
        )
        for line in self._server.stderr or ():
            if found := re.search(r":(\d+)/v1$", line):
                self._port = int(found[1])
                break
            print(line, end="", file=sys.stderr)
        else:
            raise RuntimeError("the server did not start")
        self._rounds = _rounds()
        self._first_token_seconds: list[float] = []

    def rate(self) -> float:
        prompts = next(self._rounds)
        self._texts: list[str] = []
        self._prompt_tokens = self._new_tokens = 0
        start = time.perf_counter()
        asyncio.run(self._ask_all(prompts))
        return self._new_tokens / (time.perf_counter() - start)

    def check(self) -> None:
        _check(self._texts, self._prompt_tokens, self._new_tokens)
        self._first_token_seconds.clear()  # Those of the warm-up.

    def remark(self) -> str:
        median, tail = np.percentile(self._first_token_seconds, (50, 99))
        return f"first token p50 {median:.2f} s, p99 {tail:.2f} s"

    async def _ask_all(self, prompts: list[str]) -> None:
        await asyncio.gather(*map(self._ask, prompts))

    async def _ask(self, prompt: str) -> None:
        start = time.perf_counter()
        options = {"stream": True, "stream_options": {"include_usage": True}}
        body = json.dumps({"prompt": prompt, "max_tokens": _NEW_TOKENS, **options})
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        writer.write(
            "POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        pieces: list[str] = []
        async for line in reader:  # The server never splits an event between HTTP chunks.
            if line.startswith(b"data: {"):
                event = json.loads(line[len("data: ") :])
                if not pieces:
                    self._first_token_seconds.append(time.perf_counter() - start)
                pieces += (choice["text"] for choice in event["choices"])
        writer.close()
        self._texts.append("".join(pieces))
        self._prompt_tokens += event["usage"]["prompt_tokens"]
        self._new_tokens += event["usage"]["completion_tokens"]
