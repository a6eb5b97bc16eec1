"""What the residual norms, the variants of softmax, the extrema and the rankings mean."""

import numpy as np

from arrays import is_float

from . import references
from .expected import EPSILON, Expected, row_epsilon, wide


def add_rms_norm(input, residual, weight, eps=None):
    total = (wide(input) + wide(residual)).astype(np.float32)
    normed = references.rms_norm(total, weight, 1e-6 if eps is None else eps)["out"]
    return {
        "out": normed._replace(dtype=input.dtype),
        "residual_out": Expected(total, input.dtype),
    }


def fused_add_rms_norm(input, residual, weight=None, epsilon=1e-6):
    total = np.asarray(wide(input) + wide(residual)).astype(input.dtype)
    return {
        "input": references.rms_norm(total, weight, epsilon)["out"],
        "residual": Expected(total, input.dtype),
    }


def log_softmax(input, dim=-1, dtype=None):
    x = np.atleast_1d(wide(input))
    shifted = x - x.max(dim, keepdims=True, initial=-np.inf)
    values = shifted - np.log(np.exp(shifted).sum(dim, keepdims=True))
    slack = row_epsilon(x.shape[dim]) + 2 * EPSILON * np.nan_to_num(abs(values), posinf=0)
    shape = input.shape
    return {"out": Expected(values.reshape(shape), dtype or input.dtype, slack.reshape(shape))}


def causal_softmax(input):
    rows, columns = input.shape[-2:]
    visible = np.tri(rows, columns, columns - rows, dtype=bool)
    values, _, slack = references.softmax(np.where(visible, wide(input), -np.inf))["out"]
    return {"out": Expected(np.where(visible, values, 0), input.dtype, np.where(visible, slack, 0))}


def _ordered(input):
    """The values in a dtype that NumPy can compare, and that loses nothing."""
    return wide(input) if is_float(input.dtype) else input


def _extremum(function):
    def reference(input, dim=None, keepdim=False):
        axes = tuple(dim) if dim and input.ndim else None
        values = function(_ordered(input), axes, keepdims=keepdim)
        return {"out": Expected(values, input.dtype, 0 if is_float(input.dtype) else None)}

    return reference


amax = _extremum(np.max)
amin = _extremum(np.min)


def cumsum(input, dim, dtype=None):
    dtype = dtype or (input.dtype if is_float(input.dtype) else np.int64)
    terms = np.atleast_1d(references.cast(input, dtype)["out"].values).astype(dtype)
    if not is_float(dtype):
        return {"out": Expected(terms.cumsum(dim, dtype).reshape(input.shape), dtype)}
    slack = terms.shape[dim] * np.finfo(np.float64).eps * abs(wide(terms)).cumsum(dim)
    values = wide(terms).cumsum(dim)
    return {"out": Expected(values.reshape(input.shape), dtype, slack.reshape(input.shape))}


def topk(input, k, dim=-1, largest=True, sorted=True):
    # Ranks can be negated where unsigned values cannot. NaNs share the highest.
    rows = np.atleast_1d(input)
    ranks = np.unique(_ordered(rows), return_inverse=True)[1].reshape(rows.shape)
    best = np.argsort(-ranks if largest else ranks, dim, kind="stable").take(range(k), dim)
    shape = best.shape if input.ndim else ()
    return {
        "values": Expected(np.take_along_axis(rows, best, dim).reshape(shape), input.dtype),
        "indices": Expected(best.reshape(shape), np.int64),
    }


def topk_softmax(gating_output, bias, is_padding, renormalize, k=None, index_dtype=np.int32):
    shares, _, slack = references.softmax(gating_output)["out"]
    scores = shares if bias is None else shares + wide(bias)
    experts = np.argsort(-scores, kind="stable")[:, :k]
    weights, slack = (np.take_along_axis(each, experts, -1) for each in (shares, slack))
    if renormalize:
        total = weights.sum(-1, keepdims=True)
        weights, slack = weights / total, (slack + weights * slack.sum(-1)[:, None] / total) / total
    if is_padding is not None:
        experts = np.where(is_padding[:, None], -1, experts)
    tokens = len(experts)
    return {
        "topk_weights": Expected(weights, np.float32, slack),
        "topk_indices": Expected(experts, index_dtype),
        "token_expert_indices": Expected(np.arange(k * tokens).reshape(k, tokens).T, np.int32),
    }
