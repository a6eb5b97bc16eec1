"""Operators at the shapes of real models, to check, time and tune."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.common import arrays
from benchmarks.gpu import cases
from benchmarks.gpu.cases import Setting, Sizes
from infini import ops

PAGE_SIZE = 16
# Of the largest result. TF32 would miss float32's.
TOLERANCES = {ops.float32: 1e-4, ops.float16: 3e-3, ops.bfloat16: 2e-2, ops.int64: 0}
# Seeded values repeat after this prime, so that large tensors are made on the device.
_PERIOD = 100_003
_MIN_COPIES, _MAX_COPIES = 2, 64
_EXPERTS, _CHOSEN = 32, 4


@dataclass(frozen=True)
class Normal:
    shape: tuple[int, ...]
    dtype: ops.DType = ops.float32
    scale: float = 1
    mean: float = 0
    format: str | None = None  # For a quantised constant.

    def make(self, seed: int, device: str) -> ops.Tensor:
        count = math.prod(self.shape)
        values = arrays.seeded(seed, min(count, _PERIOD), scale=self.scale) + self.mean
        repeats = -(-count // len(values)), len(values)
        tiled = ops.tensor(values, self.dtype, device).broadcast_to(repeats).contiguous()
        plain = tiled.reshape(-1)[:count].reshape(self.shape)
        return ops.quantize(plain, self.format) if self.format else plain


@dataclass(frozen=True)
class Problem:
    """`call` takes the inputs, and `out=` or not. `shapes.py` has a reference for each `kind`."""

    kind: str
    label: str
    call: Callable[..., Any]
    inputs: tuple[Normal | arrays.Array, ...]
    min_tolerance: float = 0

    @property
    def name(self) -> str:
        return f"{self.kind} {self.label}"

    def tolerance(self, dtype: ops.DType) -> float:
        return max(TOLERANCES[dtype], self.min_tolerance)

    def make_inputs(self, device: str) -> list[ops.Tensor]:
        return [
            each.make(seed, device) if isinstance(each, Normal) else ops.tensor(each, device=device)
            for seed, each in enumerate(self.inputs)
        ]


def _stored_bytes(tensor: ops.Tensor) -> int:
    size, block_bytes = ops.weight_formats().get(tensor.format, (1, 0))
    return math.prod(tensor.shape) // size * block_bytes or tensor.nbytes


def _copy(tensor: ops.Tensor) -> ops.Tensor:
    """A clone of a quantised constant would be plain."""
    if tensor.format not in ops.weight_formats():
        return tensor.clone()
    return ops.from_blocks(ops.to_blocks(tensor), tensor.format, tensor.shape, tensor.device)


class Replays:
    """A problem recorded on enough copies of its inputs that none is read from the L2 cache.

    Attributes:
        eager: The result of an eager call.
        out: What the replays write. The calls share it, so they run one after the other.
    """

    def __init__(self, problem: Problem, setting: Setting) -> None:
        self.inputs = problem.make_inputs(setting.device)
        self.eager: ops.Tensor = problem.call(*self.inputs)
        poison = -1 if self.eager.dtype == ops.int64 else math.nan
        self.out = ops.full(self.eager.shape, poison, self.eager.dtype, setting.device)
        self.nbytes = sum(map(_stored_bytes, (*self.inputs, self.out)))
        count = -(-setting.sizes.cold_bytes // (self.nbytes - self.out.nbytes))
        self._copies = min(max(count, _MIN_COPIES), _MAX_COPIES)
        copies = [list(map(_copy, self.inputs)) for _ in range(self._copies - 1)]
        with ops.capture(disable="drop_dead_calls") as self._graph:
            for inputs in (self.inputs, *copies):
                problem.call(*inputs, out=self.out)
        self._replays = 1
        self.rate()
        self._replays = math.ceil(setting.sizes.round_seconds * self.rate() / self._copies) or 1

    def rate(self) -> float:
        """Calls a second."""
        ops.synchronize()
        start = time.perf_counter()
        cases.repeated(self._graph.replay, self._replays, ops.synchronize)
        return self._replays * self._copies / (time.perf_counter() - start)


def to_numpy(tensor: ops.Tensor) -> arrays.Array:
    values = tensor.numpy()
    return values.astype(np.float32) if tensor.dtype == ops.bfloat16 else values


def _gated(
    x: ops.Tensor, scale: ops.Tensor, gate: ops.Tensor, up: ops.Tensor, **out: Any
) -> ops.Tensor:
    x = ops.rms_norm(x, scale)
    gates, ups = ops.linear(x, gate), ops.linear(x, up)
    result: ops.Tensor = ops.mul(ops.silu(gates), ups, **out)
    return result


def _matmuls(sizes: Sizes, dtype: ops.DType) -> Iterator[Problem]:
    config = dict(sizes.large_llama)
    width, mlp = config["hidden_size"], config["intermediate_size"]
    kv_width = width // config["num_attention_heads"] * config["num_key_value_heads"]

    def weight(n: int, k: int, dtype: ops.DType = ops.bfloat16) -> Normal:
        return Normal((n, k), dtype, k**-0.5)

    for rows in (1, 4, sizes.batch, sizes.prompt):
        shapes = [(width, width), (kv_width, width), (mlp, width), (width, mlp)]
        shapes += [(config["vocab_size"], width)] * (rows != sizes.prompt)
        for n, k in dict.fromkeys(shapes):
            inputs = Normal((rows, k), dtype), weight(n, k)
            yield Problem("linear", f"{rows}x{k}x{n} {dtype.name}", ops.linear, inputs)
    for rows in (1, sizes.batch):
        norm = Normal((rows, width), dtype), Normal((width,), ops.bfloat16)
        inputs_and_weights = *norm, weight(mlp, width), weight(mlp, width)
        yield Problem("gated", f"{rows}x{width}x{mlp} {dtype.name}", _gated, inputs_and_weights)
    other = ops.float32 if dtype == ops.float32 else ops.float16
    for rows in (1, sizes.prompt):
        inputs = Normal((rows, width), other), weight(mlp, width, other)
        yield Problem("linear", f"{rows}x{width}x{mlp} all {other.name}", ops.linear, inputs)


def _quantized(sizes: Sizes, dtype: ops.DType) -> Iterator[Problem]:
    config = dict(sizes.large_llama)
    width, mlp = config["hidden_size"], config["intermediate_size"]
    for format in ("q8_0", "q4_0"):
        weight = Normal((mlp, width), scale=width**-0.5, format=format)
        label = f"x{width}x{mlp} {dtype.name} {format}"
        norm = Normal((1, width), dtype), Normal((width,), ops.bfloat16)
        yield Problem("gated", f"1{label}", _gated, (*norm, weight, weight))
        for rows in (1, 4, sizes.prompt):
            inputs = Normal((rows, width), dtype), weight
            # Many rows meet the weights rounded to 16 bits.
            tolerance = TOLERANCES[ops.float16] if rows == sizes.prompt else 0
            yield Problem("linear", f"{rows}{label}", ops.linear, inputs, tolerance)
    if dtype != ops.float32:
        return
    experts = Normal((_EXPERTS, width // 4, width), scale=width**-0.5, format="q4_0")
    for rows in (1, sizes.prompt // 4):
        chosen = np.random.default_rng(0).integers(_EXPERTS, size=(rows, _CHOSEN))
        routed = Normal((rows, 1, width)), experts, chosen
        label = f"{rows}x{_CHOSEN} of {_EXPERTS}x{width}x{width // 4} q4_0"
        yield Problem("grouped", label, ops.grouped_linear, routed)


def _paged(q: ops.Tensor, k: ops.Tensor, v: ops.Tensor, *tables: ops.Tensor, **out: Any) -> Any:
    pages, lengths = tables
    return ops.flash_attn_with_kvcache(
        q, k, v, cache_seqlens=lengths, block_table=pages, causal=True, **out
    )


def _packed(q: ops.Tensor, k: ops.Tensor, v: ops.Tensor, *tables: ops.Tensor, **out: Any) -> Any:
    pages, query_starts, key_starts = tables
    return ops.flash_attn_varlen_func(
        q, k, v, query_starts, key_starts, block_table=pages, causal=True, **out
    )


def _attentions(sizes: Sizes, dtype: ops.DType) -> Iterator[Problem]:
    config = dict(sizes.large_llama)
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    size = config["hidden_size"] // heads

    def caches(batch: int, keys: int) -> tuple[Normal, Normal, arrays.Array]:
        pages = batch * -(-keys // PAGE_SIZE)
        cache = Normal((pages, PAGE_SIZE, kv_heads, size), dtype)
        table = np.random.default_rng(0).permutation(pages).astype(np.int32)
        return cache, cache, table.reshape(batch, -1)

    for keys in (sizes.batch_keys, sizes.long_keys):
        lengths = np.array([keys - 1], np.int32)  # The last page is not full.
        inputs = Normal((1, 1, heads, size), dtype), *caches(1, keys), lengths
        yield Problem("paged", f"1x{keys} {dtype.name}", _paged, inputs)
    for batch, queries, keys in (
        (sizes.batch, 1, sizes.batch_keys),
        (1, sizes.prompt, sizes.prompt),
        (2, sizes.prompt // 4, sizes.prompt),
    ):
        starts = np.arange(batch + 1, dtype=np.int32)
        query = Normal((batch * queries, heads, size), dtype)
        packed = query, *caches(batch, keys), starts * queries, starts * keys
        yield Problem("packed", f"{batch}x{queries}x{keys} {dtype.name}", _packed, packed)
    causal = partial(ops.scaled_dot_product_attention, is_causal=True, enable_gqa=True)
    for wide in (size, 2 * size):
        key = Normal((1, kv_heads, sizes.prompt, wide), dtype)
        dense = Normal((1, heads, sizes.prompt, wide), dtype), key, key
        yield Problem("causal", f"{sizes.prompt}x{wide} {dtype.name}", causal, dense)


def _convolutions(sizes: Sizes, dtype: ops.DType) -> Iterator[Problem]:
    batch, channels, side = sizes.image
    for window in (1, 3):
        weight = Normal((2 * channels, channels, window, window), dtype, channels**-0.5)
        inputs = (
            Normal((batch, channels, side, side), dtype),
            weight,
            Normal((2 * channels,), dtype),
        )
        call = partial(ops.conv2d, padding=(window // 2, window // 2))
        yield Problem("conv2d", f"{window}x{window} {dtype.name}", call, inputs)


def _rows(sizes: Sizes, dtype: ops.DType) -> Iterator[Problem]:
    config = dict(sizes.large_llama)
    x = Normal((sizes.prompt, config["intermediate_size"]), dtype, mean=1)
    label = f"{x.shape[0]}x{x.shape[1]} {dtype.name}"
    yield Problem("add", label, ops.add, (x, x))
    yield Problem("gelu", label, ops.gelu, (x,))
    yield Problem("rms_norm", label, ops.rms_norm, (x, Normal(x.shape[1:], dtype)))
    yield Problem("softmax", label, ops.softmax, (x,))
    yield Problem("column_sum", label, partial(ops.sum, dim=0), (x,))
    yield Problem("row_sum", label, partial(ops.sum, dim=1), (x,))
    count = math.prod(sizes.streamed_shape)
    yield Problem("sum", f"{count} {dtype.name}", ops.sum, (Normal((count,), dtype, mean=1),))


def _sample(*inputs: ops.Tensor, **out: Any) -> Any:
    logits, temperature, top_k, top_p, state = inputs
    return ops.sample(logits, temperature, top_k, top_p, state.clone(), **out)


def _choices(sizes: Sizes) -> Iterator[Problem]:
    for rows in (1, sizes.batch):
        logits = Normal((rows, dict(sizes.large_llama)["vocab_size"]), scale=4)
        label = f"{rows}x{logits.shape[1]}"
        yield Problem("argmax", label, partial(ops.argmax, dim=1), (logits,))
        temperature, top_p = (np.full(rows, value, np.float32) for value in (0.8, 0.9))
        state = np.arange(2 * rows).reshape(rows, 2)
        for top_k in (0, 50):
            inputs = logits, temperature, np.full(rows, top_k), top_p, state
            yield Problem("sample", f"{label} top_k={top_k}", _sample, inputs)


def families(sizes: Sizes) -> dict[str, list[Problem]]:
    makers = {
        "matmul": _matmuls,
        "quantized": _quantized,
        "attention": _attentions,
        "conv": _convolutions,
        "rows": _rows,
    }
    dtypes = ops.float32, ops.bfloat16
    return {
        **{
            name: [problem for dtype in dtypes for problem in make(sizes, dtype)]
            for name, make in makers.items()
        },
        "sampling": list(_choices(sizes)),
    }


def by_name(sizes: Sizes) -> dict[str, Problem]:
    return {problem.name: problem for family in families(sizes).values() for problem in family}
