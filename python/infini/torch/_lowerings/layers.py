"""Matmuls, norms, attention and reductions.

Where ATen has several results, a lowering gives the first few. The others serve gradients.
"""

from collections.abc import Sequence
from typing import Any

import torch

from infini import ops
from infini.ops import DType, Tensor
from infini.torch._lowerings.table import (
    is_size,
    lowers,
    require,
    torch_dtype,
    widened,
)


@lowers("mm", "bmm", "mv", "dot", "matmul")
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
    rows = x.flatten(-len(normalized_shape))
    return (ops.layer_norm(rows, weight, bias, eps).reshape(x.shape),)


@lowers("_fused_rms_norm")
def _rms_norm(
    dtype: DType,
    x: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None,
    eps: float | None,
) -> tuple[Tensor]:
    rows = x.flatten(-len(normalized_shape))
    if weight is None:
        weight = ops.full(rows.shape[-1:], 1, dtype, x.device)
    if eps is None:
        eps = torch.finfo(torch_dtype(widened(dtype))).eps
    return (ops.rms_norm(rows, weight.reshape(-1), eps).reshape(x.shape),)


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


@lowers("var.correction")
def _var(
    _: DType,
    x: Tensor,
    dim: list[int] | None = None,
    correction: float | None = None,
    keepdim: bool = False,
) -> Tensor:
    return ops.var(x, dim, correction=1 if correction is None else correction, keepdim=keepdim)


@lowers("std.correction")
def _std(
    _: DType,
    x: Tensor,
    dim: list[int] | None = None,
    correction: float | None = None,
    keepdim: bool = False,
) -> Tensor:
    return ops.std(x, dim, correction=1 if correction is None else correction, keepdim=keepdim)


@lowers("var_mean.correction")
def _var_mean(
    dtype: DType,
    x: Tensor,
    dim: list[int] | None = None,
    correction: float | None = None,
    keepdim: bool = False,
) -> tuple[Tensor, Tensor]:
    return _var(dtype, x, dim, correction, keepdim), ops.mean(x, dim, keepdim)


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


@lowers("argmin")
def _argmin(_: DType, x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return ops.argmin(x, dim, keepdim)


@lowers("min.dim")
def _min(dtype: DType, x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return _amin(dtype, x, [dim], keepdim), ops.argmin(x, dim, keepdim)


@lowers("any", "any.dim", "any.dims")
def _any(dtype: DType, x: Tensor, dim: int | list[int] | None = None, keepdim: bool = False) -> Any:
    require(dim != [], "dim=[] is not supported; name the axes, or pass None")
    return ops.any(x, dim, keepdim).to(dtype)


@lowers("all", "all.dim", "all.dims")
def _all(dtype: DType, x: Tensor, dim: int | list[int] | None = None, keepdim: bool = False) -> Any:
    require(dim != [], "dim=[] is not supported; name the axes, or pass None")
    return ops.all(x, dim, keepdim).to(dtype)


@lowers("cumsum")
def _cumsum(dtype: DType, x: Tensor, dim: int, /, **_: Any) -> Tensor:
    return ops.cumsum(x, dim, dtype)
