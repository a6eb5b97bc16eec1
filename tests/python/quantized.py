"""Quantised weights for tests. The `gguf` package says what their blocks mean."""

import gguf
import numpy as np

FORMATS = ("q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs")

_WITH_MIN = ("q4_1", "q5_1", "q4_k", "q5_k")


def gguf_type(format):
    return gguf.GGMLQuantizationType[format.upper()]


def with_scales(blocks, format, draw):
    """Sets the float16 fields of `blocks`, `[..., bytes of a row]`, to `draw(shape)`."""
    each = blocks.reshape(-1, gguf.GGML_QUANT_SIZES[gguf_type(format)][1]).copy()
    start, count = 208 if format == "q6_k" else 0, 2 if format in _WITH_MIN else 1
    halves = np.asarray(draw((len(each), count)), np.float16)
    each[:, start : start + 2 * count] = halves.view(np.uint8)
    return each.reshape(blocks.shape)


def random_blocks(format, shape, seed=0):
    """uint8 `[..., bytes of a row]`. Every bit is random, but that the values are about 1."""
    random = np.random.default_rng(seed)
    blocks = random.integers(
        256, size=gguf.quant_shape_to_byte_shape(shape, gguf_type(format)), dtype=np.uint8
    )
    spread = dequantized(with_scales(blocks, format, np.ones), format).std()
    return with_scales(blocks, format, lambda size: random.standard_normal(size) / spread)


def dequantized(blocks, format):
    return gguf.dequantize(blocks, gguf_type(format))


def as_int8(activations):
    """What a CPU multiplies a quantised weight with, in float64."""
    runs = activations.astype(np.float32).reshape(*activations.shape[:-1], -1, 32)
    largest = np.abs(runs).max(-1, keepdims=True)
    with np.errstate(divide="ignore"):
        codes = np.rint(runs * np.where(largest > 0, np.float32(127) / largest, 0))
    return (codes * (largest.astype(np.float64) / 127)).reshape(activations.shape)
