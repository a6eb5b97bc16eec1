"""The workloads that run from Python. Each prints its figures as JSON: `workloads.py NAME`."""

import json
import sys
import time
import timeit
from collections.abc import Callable

import numpy as np

from infini import models, ops

SMOLLM2_135M = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
}
DECODED_TOKENS = 64


def _nanoseconds(statement: str, names: dict[str, object]) -> float:
    repeats = 100_000
    return float(np.median(timeit.repeat(statement, globals=names, number=repeats))) / repeats * 1e9


def call(add: Callable[..., object], wrap: Callable[..., object]) -> dict[str, float]:
    """One add of 16 elements into a given output."""
    a, b, out = np.random.default_rng(0).standard_normal((3, 16), np.float32)
    names = {"add": add, "a": wrap(a), "b": wrap(b), "out": wrap(out)}
    nanoseconds = _nanoseconds("add(a, b, out)", names)
    if not np.array_equal(out, a + b):
        raise SystemExit("the sum is wrong")
    return {"ns": nanoseconds}


def decode(dtype: ops.DType) -> dict[str, float]:
    """64 tokens for one sequence, replayed and eagerly."""
    model = models.seeded_llama(SMOLLM2_135M, dtype=dtype)
    session = model.session(1 + DECODED_TOKENS)
    figures, results = {"weight_bytes": float(model.step_weight_bytes)}, []
    for name, replay in (("eager", False), ("replay", True)):
        session.prefill([1])
        start = time.perf_counter()
        tokens = [session.step(replay=replay) for _ in range(DECODED_TOKENS)]
        figures[name] = DECODED_TOKENS / (time.perf_counter() - start)
        results.append((tokens, session.logits().tobytes()))
    if results[0] != results[1]:
        raise SystemExit("the replay differs from the eager calls")
    return figures


WORKLOADS: dict[str, Callable[[], dict[str, float]]] = {
    "call": lambda: call(ops.add, ops.from_dlpack),
    "call_on_arrays": lambda: call(ops.add, np.asarray),
    "call_numpy": lambda: call(np.add, np.asarray),
    "decode_bfloat16": lambda: decode(ops.bfloat16),
    "decode_float16": lambda: decode(ops.float16),
}

if __name__ == "__main__":
    print(json.dumps(WORKLOADS[sys.argv[1]]()))
