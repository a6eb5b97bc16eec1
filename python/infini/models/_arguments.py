"""Checking what callers pass to a model."""

import numbers
from collections.abc import Iterable

from infini import ops


def checked_count(name: str, value: object, minimum: int) -> int:
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} is {value!r}, but must be an integer")
    if int(value) < minimum:
        raise ValueError(f"{name} is {value}, but must be at least {minimum}")
    return int(value)


def checked_number(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} is {value!r}, but must be a number")
    return float(value)


def checked_tokens(prompt: object, vocab_size: int) -> list[int]:
    if hasattr(prompt, "tolist"):
        prompt = prompt.tolist()
    if isinstance(prompt, str | bytes) or not isinstance(prompt, Iterable):
        raise TypeError(f"expected a list of token ids, not {type(prompt).__name__}")
    tokens = list(prompt)
    if not tokens:
        raise ValueError("the prompt is empty")
    if set(map(type, tokens)) == {int} and min(tokens) >= 0 and max(tokens) < vocab_size:
        return tokens  # The usual case, at a tenth of the loop's cost.
    for token in tokens:
        if not isinstance(token, numbers.Integral):
            raise TypeError(f"a token id must be an integer, not {token!r}")
        if not 0 <= int(token) < vocab_size:
            raise ValueError(f"the token id {token} is outside the vocabulary of {vocab_size}")
    return [int(token) for token in tokens]


def checked_float_dtype(name: str, dtype: ops.DTypeLike) -> ops.DType:
    resolved = ops.empty(0, dtype).dtype
    if resolved not in (ops.float32, ops.float16, ops.bfloat16):
        raise ValueError(f"{name} is {resolved.name}, but must be float32, float16 or bfloat16")
    return resolved
