"""Attention: dense, over a KV cache, and over packed variable-length sequences."""

import math

import numpy as np

from arrays import epsilon, is_float

from ..expected import EPSILON, Expected, dot_slack, row_epsilon, wide
from .rotary import rotate


def _attend(query, key, value, bias, scale, softcap=0, query_slack=0, key_slack=0):
    """Returns the result, the log of each row's sum, and the slack of both. Masks are -inf."""
    if scale is None:
        scale = 1 / math.sqrt(max(query.shape[-1], 1))
    scores = scale * query @ key.mT
    magnitude = abs(scale) * abs(query) @ abs(key).mT
    inherited = abs(scale) * (abs(query) + query_slack) @ (abs(key) + key_slack).mT - magnitude
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    errors = dot_slack(magnitude, query.shape[-1]) + inherited + 2 * EPSILON * abs(bias)
    masked = np.isneginf(bias)
    scores = np.where(masked, -np.inf, scores + bias)
    log_sum = np.logaddexp.reduce(scores, -1, keepdims=True, initial=-np.inf)
    weights = np.where(masked, 0, np.exp(scores - log_sum))

    # A weight is off by the error of its own score, and by that of the sum.
    weighted_errors = np.where(masked, 0, weights * errors)
    sum_error = weighted_errors.sum(-1, keepdims=True) + row_epsilon(key.shape[-2])
    slack = (weighted_errors + weights * sum_error) @ abs(value)
    log_sum = np.where(np.isneginf(log_sum), np.inf, log_sum)
    return weights @ value, slack, log_sum[..., 0], (sum_error + EPSILON * abs(log_sum))[..., 0]


def _for_each_query_head(grouped, heads):
    return np.repeat(grouped, heads // max(grouped.shape[-3], 1), axis=-3)


def scaled_dot_product_attention(
    query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False
):
    key, value = wide(key), wide(value)
    if enable_gqa:
        key, value = (_for_each_query_head(each, query.shape[-3]) for each in (key, value))
    bias = np.zeros((query.shape[-2], key.shape[-2]))
    if is_causal:
        bias[~np.tri(*bias.shape, dtype=bool)] = -np.inf
    if attn_mask is not None:
        is_added = is_float(attn_mask.dtype)
        bias = bias + (wide(attn_mask) if is_added else np.where(attn_mask, 0, -np.inf))
    values, slack, _, _ = _attend(wide(query), key, value, bias, scale)
    return {"out": Expected(values, query.dtype, slack)}


def _bottom_right_bias(queries, keys, window, slopes):
    ahead = np.arange(keys) - (np.arange(queries) + keys - queries)[:, None]
    left, right = (math.inf if bound < 0 else bound for bound in window)
    return np.where((ahead < -left) | (ahead > right), -np.inf, -slopes[:, None, None] * abs(ahead))


def flash_attn_with_kvcache(
    q,
    k_cache,
    v_cache,
    k=None,
    v=None,
    rotary_cos=None,
    rotary_sin=None,
    cache_seqlens=None,
    cache_batch_idx=None,
    cache_leftpad=None,
    block_table=None,
    alibi_slopes=None,
    softmax_scale=None,
    causal=False,
    window_size=(-1, -1),
    softcap=0.0,
    rotary_interleaved=True,
    num_splits=0,
    return_softmax_lse=False,
):
    batch, queries, heads, _ = q.shape
    if block_table is None:
        block_table = (np.arange(batch) if cache_batch_idx is None else cache_batch_idx)[:, None]
    page_size = k_cache.shape[1]
    capacity = block_table.shape[1] * page_size
    lengths = np.broadcast_to(capacity if cache_seqlens is None else cache_seqlens, batch)
    starts = np.broadcast_to(0 if cache_leftpad is None else cache_leftpad, batch)
    slopes = np.broadcast_to(0.0 if alibi_slopes is None else wide(alibi_slopes), (batch, heads))
    window = (window_size[0], 0 if causal else window_size[1])
    added = 0 if k is None else k.shape[1]

    keys, values, key_slack = wide(k_cache), wide(v_cache), np.zeros(k_cache.shape)
    out, out_slack = np.zeros((2, batch, heads, queries, v_cache.shape[-1]))
    log_sums, log_sum_slack = np.zeros((2, batch, heads, queries))
    for b, (start, length) in enumerate(zip(starts, lengths, strict=True)):

        def places(begin, end, pages=block_table[b]):
            page, row = np.divmod(np.arange(begin, end), page_size)
            return pages[page], row

        def rotated(tokens, positions):
            return rotate(tokens, rotary_cos[positions], rotary_sin[positions], rotary_interleaved)

        query, query_slack = wide(q[b]), np.zeros(q.shape[1:])
        new = places(length, length + added)
        if k is not None:
            keys[new], values[new] = (
                wide(k[b].astype(k_cache.dtype)),
                wide(v[b].astype(v_cache.dtype)),
            )
        if rotary_cos is not None:
            keys[new], key_slack[new] = rotated(k[b], length + np.arange(added))
            advances = window != (-1, -1)
            query, query_slack = rotated(q[b], length + advances * np.arange(queries))

        seen = places(start, length + added)
        key, value, slack = (
            _for_each_query_head(each[seen].swapaxes(0, 1), heads)
            for each in (keys, values, key_slack)
        )
        # Rotated keys are rounded once more, on their way through the cache.
        slack = slack + (slack > 0) * epsilon(k_cache.dtype) / 2 * abs(key)
        bias = _bottom_right_bias(queries, key.shape[1], window, slopes[b])
        query, query_slack = query.swapaxes(0, 1), query_slack.swapaxes(0, 1)
        out[b], out_slack[b], log_sums[b], log_sum_slack[b] = _attend(
            query, key, value, bias, softmax_scale, softcap, query_slack, slack
        )

    results = {"out": Expected(out.swapaxes(1, 2), q.dtype, out_slack.swapaxes(1, 2))}
    if return_softmax_lse:
        results["softmax_lse"] = Expected(log_sums, np.float32, log_sum_slack)
    if k is not None:
        results["k_cache"] = Expected(keys, k_cache.dtype, key_slack)
        results["v_cache"] = Expected(values, v_cache.dtype, 0)
    return results


def flash_attn_varlen_func(
    q,
    k,
    v,
    cu_seqlens_q,
    cu_seqlens_k,
    alibi_slopes=None,
    block_table=None,
    max_seqlen_q=0,
    max_seqlen_k=0,
    dropout_p=0.0,
    softmax_scale=None,
    causal=False,
    window_size=(-1, -1),
    softcap=0.0,
    deterministic=False,
    return_attn_probs=False,
):
    batch, (tokens, heads, _) = len(cu_seqlens_q) - 1, q.shape
    slopes = np.broadcast_to(0.0 if alibi_slopes is None else wide(alibi_slopes), (batch, heads))
    window = (window_size[0], 0 if causal else window_size[1])
    out, out_slack = np.zeros((2, heads, tokens, v.shape[-1]))
    log_sums, log_sum_slack = np.full((heads, tokens), np.inf), np.zeros((heads, tokens))
    for b in range(batch):
        rows = slice(*cu_seqlens_q[b : b + 2])
        seen = np.arange(*cu_seqlens_k[b : b + 2])
        if block_table is not None:
            page, row = np.divmod(seen - cu_seqlens_k[b], k.shape[1])
            seen = block_table[b, page], row
        query = wide(q[rows]).swapaxes(0, 1)
        key, value = (_for_each_query_head(wide(x[seen]).swapaxes(0, 1), heads) for x in (k, v))
        bias = _bottom_right_bias(query.shape[1], key.shape[1], window, slopes[b])
        out[:, rows], out_slack[:, rows], log_sums[:, rows], log_sum_slack[:, rows] = _attend(
            query, key, value, bias, softmax_scale, softcap
        )

    results = {"out": Expected(out.swapaxes(0, 1), q.dtype, out_slack.swapaxes(0, 1))}
    if return_attn_probs:
        results["softmax_lse"] = Expected(log_sums, np.float32, log_sum_slack)
        results["s_dmask"] = Expected(np.zeros(0), q.dtype)
    return results
