"""A decoder that a user wrote on `infini.ops`, and the same in NumPy."""

import numpy as np

from infini import ops

VOCAB, WIDTH, CONTEXT, PAGE = 50, 16, 96, 4
_random = np.random.default_rng(0)
WORDS, PLACES, HEAD = (
    _random.standard_normal((rows, WIDTH), np.float32) for rows in (VOCAB, CONTEXT, VOCAB)
)


def step_graph(max_batch=4, device="cpu", words=WORDS, watch=None, **settings):
    """`watch` gets each step's tokens, as a list for each sequence."""
    words, places, head = (
        table if isinstance(table, ops.Tensor) else ops.constant(ops.tensor(table, device=device))
        for table in (words, PLACES, HEAD)
    )

    def watched(x, tokens, starts):
        parts = np.split(tokens.numpy(), starts.numpy()[1:])[:-1]
        watch([part.tolist() for part in parts if len(part)])
        return x.numpy().copy()

    settings = {
        name: ops.tensor(values, ops.float32 if "penalty" in name else ops.int64, device)
        for name, values in ({"context_length": [CONTEXT]} | settings).items()
    }
    with ops.capture() as graph:
        last_rows = graph.input("last_rows", ("choices",), ops.int64, device)
        tokens, positions, slots = (
            graph.input(name, ("tokens",), ops.int64, device)
            for name in ("tokens", "positions", "slots")
        )
        table = graph.input("block_table", (max_batch, "width"), ops.int32, device)
        starts = [
            graph.input(name, (max_batch + 1,), ops.int32, device)
            for name in ("query_starts", "key_starts")
        ]
        keys, values = (
            graph.state(name, ("pages", PAGE, 1, WIDTH), device=device) for name in "kv"
        )
        for name, value in settings.items():
            graph.state(name, value.shape, value.dtype, device)

        x = ops.embedding(tokens, words) + ops.embedding(positions, places)
        if watch:
            x = ops.custom_op(lambda x, tokens, starts: x, replace=True)(watched)(
                x, tokens, starts[0]
            )
        heads = x.reshape(x.shape[0], 1, WIDTH)
        ops.reshape_and_cache_flash(heads, heads, slots, None, None, "auto", keys, values)
        seen = ops.flash_attn_varlen_func(
            -heads, keys, values, *starts, block_table=table, causal=True
        )
        hidden = ops.index_select(x * 0.25 + seen.reshape(x.shape), last_rows)
        graph.output(ops.linear(hidden, head), "logits")
    for name, value in settings.items():
        graph.bind_state(name, value)
    return graph


def logits(tokens):
    """In float64, after all of `tokens`."""
    x = WORDS[tokens].astype(np.float64) + PLACES[: len(tokens)]
    weights = np.exp(-x @ x[-1] / np.sqrt(WIDTH))
    return HEAD @ (x[-1] * 0.25 + weights @ x / weights.sum())


def greedy(prompt, count, adjust=lambda scores, new: scores):
    new = []
    for _ in range(count):
        new.append(int(adjust(logits(prompt + new), new).argmax()))
    return new
