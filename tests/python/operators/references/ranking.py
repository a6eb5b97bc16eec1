"""`topk` and `topk_softmax`."""

import numpy as np

from ..expected import Expected, comparable, wide
from .softmax import softmax


def topk(input, k, dim=-1, largest=True, sorted=True):
    # Ranks can be negated where unsigned values cannot. NaNs share the highest.
    rows = np.atleast_1d(input)
    ranks = np.unique(comparable(rows), return_inverse=True)[1].reshape(rows.shape)
    best = np.argsort(-ranks if largest else ranks, dim, kind="stable").take(range(k), dim)
    shape = best.shape if input.ndim else ()
    return {
        "values": Expected(np.take_along_axis(rows, best, dim).reshape(shape), input.dtype),
        "indices": Expected(best.reshape(shape), np.int64),
    }


def topk_softmax(gating_output, bias, is_padding, renormalize, k=None, index_dtype=np.int32):
    shares, _, slack = softmax(gating_output)["out"]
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
