"""`pad`."""

import numpy as np

from ..expected import output


def pad(input, pad, mode="constant", value=0):
    pairs = [(0, 0)] * (input.ndim - len(pad) // 2) + np.reshape(pad, (-1, 2)).tolist()[::-1]
    kept = [
        slice(max(-before, 0), size + min(after, 0))
        for (before, after), size in zip(pairs, input.shape, strict=True)
    ]
    name = {"replicate": "edge", "circular": "wrap"}.get(mode, mode)
    options = {"constant_values": value} if mode == "constant" else {}
    return output(np.pad(input[tuple(kept)], np.maximum(pairs, 0), name, **options), input.dtype)
