"""Matmuls, norms, attention, pooling and reductions.

Where ATen has several results, a lowering gives the first few. The others serve gradients.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from infini import ops
from infini.ops import DType, Tensor
from infini.torch._lowerings.movement import pad
from infini.torch._lowerings.table import (
    as_tensor,
    flattened,
    is_size,
    lowers,
    require,
    torch_dtype,
    widened,
)


@lowers("mm", "bmm", "mv", "dot")
def _matmul(_: DType, a: Tensor, b: Tensor) -> Tensor:
    return ops.matmul(a, b)


@lowers("addmm")
def _addmm(
    dtype: DType, bias: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1
) -> Tensor:
    if beta == alpha == 1 and bias.ndim == 1 and not is_size(bias.shape[0], 1):
        return ops.linear(a, b.T, bias)
    scaled = ops.matmul(a.to(widened(dtype)), b) * alpha
    return (ops.add(scaled, bias.to(scaled.dtype), beta) if beta else scaled).to(dtype)


@lowers("convolution")
def _convolution(
    _: DType,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Tensor:
    require(not transposed and x.ndim <= 4, "transposed and 3D convolutions are not supported")
    if x.ndim == 4:
        return ops.conv2d(x, weight, bias, _pair(stride), _pair(padding), _pair(dilation), groups)
    x, weight = x[:, :, None], weight[:, :, None]
    return ops.conv2d(x, weight, bias, [1, *stride], [0, *padding], [1, *dilation], groups)[:, :, 0]


def _pair(values: Sequence[int]) -> list[int]:
    return [values[0], values[-1]]


@lowers("max_pool2d_with_indices")
def _max_pool2d(
    dtype: DType,
    x: Tensor,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> tuple[Tensor]:
    require(not ceil_mode, "ceil_mode=True is not supported")
    if any(padding):
        kind = torch_dtype(dtype)
        lowest = -math.inf if kind.is_floating_point else torch.iinfo(kind).min
        x = pad(dtype, x, [padding[-1]] * 2 + [padding[0]] * 2, lowest)
    for window in zip(*map(_pair, (kernel, stride or kernel, dilation)), (-2, -1), strict=True):
        x = functools.reduce(ops.maximum, _taps(x, *window))
    return (x,)


def _taps(x: Tensor, kernel: int, stride: int, dilation: int, axis: int) -> Iterator[Tensor]:
    """For each place in a sliding window, what it sees."""
    reach = (kernel - 1) * dilation
    for start in range(0, reach + 1, dilation):
        yield ops.slice(x, axis, start, x.shape[axis] - reach + start, stride)


@lowers("native_layer_norm")
def _layer_norm(
    _: DType,
    x: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> tuple[Tensor]:
    if len(normalized_shape) == 1:
        return (ops.layer_norm(x, weight, bias, eps),)
    weight, bias = (None if each is None else each.reshape(-1) for each in (weight, bias))
    rows = flattened(x, x.ndim - len(normalized_shape), x.ndim)
    return (ops.layer_norm(rows, weight, bias, eps).reshape(x.shape),)


@lowers("_fused_rms_norm")
def _rms_norm(
    dtype: DType,
    x: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None,
    eps: float | None,
) -> tuple[Tensor]:
    rows = flattened(x, x.ndim - len(normalized_shape), x.ndim)
    if weight is None:
        weight = ops.full(rows.shape[-1:], 1, dtype, x.device)
    if eps is None:
        eps = torch.finfo(torch_dtype(widened(dtype))).eps
    return (ops.rms_norm(rows, weight.reshape(-1), eps).reshape(x.shape),)


@lowers("_native_batch_norm_legit_no_training")
def _batch_norm(
    dtype: DType,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    momentum: float,
    eps: float,
) -> tuple[Tensor]:
    def by_channel(values: Tensor) -> Tensor:
        return values.to(widened(dtype)).reshape(-1, *[1] * (x.ndim - 2))

    scale = ops.rsqrt(by_channel(variance) + eps)
    scale = scale if weight is None else scale * by_channel(weight)
    shift = -by_channel(mean) * scale
    shift = shift if bias is None else shift + by_channel(bias)
    return ((x.to(scale.dtype) * scale + shift).to(dtype),)


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def _attention(
    _: DType,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor]:
    # Heads lie side by side in the result, so joining them afterwards copies nothing.
    batch, heads, length, _width = query.shape
    out = ops.empty((batch, length, heads, value.shape[-1]), query.dtype, query.device)
    out = out.transpose(1, 2)
    ops.scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa=True, out=out
    )
    return (out,)


@lowers("_scaled_dot_product_efficient_attention", "_scaled_dot_product_cudnn_attention")
def _cuda_attention(
    dtype: DType,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | None,
    compute_log_sumexp: bool,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    scale: float | None = None,
) -> tuple[Tensor]:
    return _attention(dtype, query, key, value, dropout_p, is_causal, attn_bias, scale)


@lowers("_scaled_dot_product_flash_attention")
def _cuda_flash_attention(
    dtype: DType,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    scale: float | None = None,
) -> tuple[Tensor]:
    # Unlike the other kernels, it lines the last query up with the last key.
    length, keys = query.shape[2], key.shape[2]
    if not is_causal or is_size(keys - length, 0):
        return _attention(dtype, query, key, value, dropout_p, is_causal, None, scale)
    last_key = ops.arange(keys - length, keys, device=query.device)[:, None]
    mask = ops.arange(keys, device=query.device) <= last_key
    return _attention(dtype, query, key, value, dropout_p, False, mask, scale)


@lowers("_softmax")
def _softmax(dtype: DType, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return ops.softmax(x, dim, dtype)


@lowers("_log_softmax")
def _log_softmax(dtype: DType, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return ops.log_softmax(x, dim, dtype)


@lowers("sum", "sum.dim_IntList")
def _sum(
    dtype: DType, x: Tensor, dim: list[int] | None = None, keepdim: bool = False, /, **_: Any
) -> Tensor:
    return ops.sum(x, dim, keepdim, dtype)


@lowers("mean", "mean.dim")
def _mean(
    dtype: DType, x: Tensor, dim: list[int] | None = None, keepdim: bool = False, /, **_: Any
) -> Tensor:
    return ops.mean(x, dim, keepdim, dtype)


@lowers("var_mean.correction")
def _var_mean(
    dtype: DType,
    x: Tensor,
    dim: list[int] | None = None,
    correction: float | None = None,
    keepdim: bool = False,
) -> tuple[Tensor, Tensor]:
    wide = x.to(widened(dtype))
    mean = ops.mean(wide, dim, True)
    deviation = wide - mean
    variance = ops.mean(deviation * deviation, dim, keepdim)
    if correction != 0:
        count = math.prod(x.shape[axis] for axis in dim or range(x.ndim))
        values = as_tensor(count, ops.float64)
        freedom = ops.relu(values - (1 if correction is None else correction))
        variance = variance * (values / freedom).to(variance.dtype)
    return variance.to(dtype), mean.reshape(variance.shape).to(dtype)


@lowers("var.correction")
def _var(*args: Any, **options: Any) -> Tensor:
    return _var_mean(*args, **options)[0]


@lowers("amax", "max")
def _amax(_: DType, x: Tensor, dim: Sequence[int] = (), keepdim: bool = False) -> Tensor:
    return ops.amax(x, list(dim), keepdim)


@lowers("amin", "min")
def _amin(_: DType, x: Tensor, dim: Sequence[int] = (), keepdim: bool = False) -> Tensor:
    return ops.amin(x, list(dim), keepdim)


@lowers("argmax")
def _argmax(_: DType, x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return ops.argmax(x, dim, keepdim)


@lowers("max.dim")
def _max(dtype: DType, x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return _amax(dtype, x, [dim], keepdim), ops.argmax(x, dim, keepdim)


@lowers("any", "any.dim", "any.dims")
def _any(dtype: DType, x: Tensor, dim: int | list[int] | None = None, keepdim: bool = False) -> Any:
    return (_count(x.to(ops.bool), dim, keepdim) > 0).to(dtype)


@lowers("all", "all.dim", "all.dims")
def _all(dtype: DType, x: Tensor, dim: int | list[int] | None = None, keepdim: bool = False) -> Any:
    return (_count(ops.logical_not(x), dim, keepdim) == 0).to(dtype)


def _count(mask: Tensor, dim: int | list[int] | None, keepdim: bool) -> Tensor:
    require(dim != [], "dim=[] is not supported; name the axes, or pass None")
    return ops.sum(mask, [dim] if isinstance(dim, int) else dim, keepdim)


@lowers("cumsum")
def _cumsum(dtype: DType, x: Tensor, dim: int, /, **_: Any) -> Tensor:
    return ops.cumsum(x, dim, dtype)


@lowers("topk")
def _topk(
    _: DType, x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Any:
    return ops.topk(x, k, dim, largest, sorted)
