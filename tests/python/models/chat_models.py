"""Tiny chat models, and a way to put words in their mouths."""

import json

import numpy as np
import tiny_models
import tiny_tokenizers
from chat_templates import QWEN3

from infini.models._request import Token

CONTEXT = 2048
HELLO = [{"role": "user", "content": "Hello"}]
WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "Tells the weather in Århus & <elsewhere>",
        "parameters": {
            "type": "object",
            "properties": {"city": {"enum": ["Oslo", "Rome"]}, "hot": {"type": "boolean"}},
            "required": ["city"],
            "additionalProperties": False,
        },
    },
}
CLOCK = {"type": "function", "function": {"name": "clock", "description": "Tells the time"}}


def save(folder, family=QWEN3, generation=(), context=CONTEXT, **tokenizer_options):
    """A random Llama, whose vocabulary is a little larger than its tokenizer's."""
    tokenizer = family.tokenizer()
    size = tokenizer.get_vocab_size() + 3
    checkpoint = tiny_models.llama(vocab_size=size, max_position_embeddings=context)
    random = np.random.default_rng(1)
    for name in ("model.embed_tokens.weight", "lm_head.weight"):
        checkpoint.tensors[name] = random.normal(0, 0.25, (size, 32)).astype(np.float32)
    checkpoint.save(folder)
    (folder / "generation_config.json").write_text(json.dumps(dict(generation)))
    return tiny_tokenizers.save(folder, tokenizer, **family.config | tokenizer_options)


class Script:
    """Has `model` reply with `text` and an end token, one token at a time."""

    def __init__(self, model, monkeypatch, text=""):
        self.text = text
        self.prompts = []
        self.requests = []
        self._backend = model._tokenizer.backend
        monkeypatch.setattr(model, "submit", self._submit)

    def _submit(self, prompt, max_new_tokens, sampling, *, stop_tokens, notify=None, **options):
        ids = [*self._backend.encode(self.text, add_special_tokens=False).ids, min(stop_tokens)]
        self.prompts.append(prompt)
        self.requests.append(_Recital(ids, max_new_tokens, notify or (lambda: None)))
        return self.requests[-1]


class _Recital:
    cached_tokens = 0

    def __init__(self, ids, limit, notify):
        self.unread = ids[:limit]
        self.finish_reason = None
        self.is_cancelled = False
        self._last_reason = "stop" if self.unread == ids else "length"
        self._notify = notify
        self._mask = None
        notify()

    def poll(self):
        token = self.unread.pop(0)
        if self._mask is not None and not self._mask[token // 32] >> token % 32 & 1:
            raise RuntimeError(f"the mask forbids {token}, with {len(self.unread)} to come")
        if self.unread:
            self._notify()
        else:
            self.finish_reason = self._last_reason
        return [Token(token)]

    def __iter__(self):
        while self.unread:
            yield from self.poll()

    def allow(self, mask):
        self._mask = mask

    def cancel(self):
        self.is_cancelled = True
