"""What the operators mean, in float64 NumPy and in Python's integers."""

import math

import numpy as np

from arrays import is_float

from .convolution_references import conv2d as conv2d
from .expected import EPSILON, Expected, dot_slack, row_epsilon, wide, working_epsilon


def _out(values, dtype, slack=None):
    return {"out": Expected(values, dtype, slack)}


def _each(function, *arrays):
    """Applies `function` to Python numbers, which do not overflow."""
    arrays = [np.asarray(array, dtype=object) for array in arrays]
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), dtype=object)


def _wrapped(function, dtype, *arrays):
    bits = _each(lambda *numbers: function(*map(int, numbers)) % 2**64, *arrays)
    return _out(bits.astype(np.uint64).astype(dtype), dtype)


def add(input, other, alpha=1):
    if not is_float(input.dtype):
        return _wrapped(lambda a, b: a + int(alpha) * b, input.dtype, input, other)
    a, b = wide(input), alpha * wide(other)
    return _out(a + b, input.dtype, 2 * working_epsilon(input.dtype) * (abs(a) + abs(b)))


def all_reduce(input, reduction="sum"):
    return _out(input, input.dtype)


def all_gather(input, dim=0):
    return _out(input, input.dtype)


def broadcast(input, root=0):
    return _out(input, input.dtype)


def sub(input, other, alpha=1):
    return add(input, other, -alpha)


def mul(input, other):
    if not is_float(input.dtype):
        return _wrapped(lambda a, b: a * b, input.dtype, input, other)
    product = wide(input) * wide(other)
    return _out(product, input.dtype, working_epsilon(input.dtype) * abs(product))


def _truncated_quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def div(input, other, rounding_mode=None):
    if rounding_mode is None:
        dtype = input.dtype if is_float(input.dtype) else np.float32
        quotient = wide(input) / wide(other)
        return _out(quotient, dtype, 1.5 * working_epsilon(dtype) * abs(quotient))
    floors = rounding_mode == "floor"
    if is_float(input.dtype):
        a, b = wide(input), wide(other)
        return _out(a // b if floors else np.trunc(a / b), input.dtype, 0)
    return _wrapped(int.__floordiv__ if floors else _truncated_quotient, input.dtype, input, other)


def relu(input):
    return _out(np.where(input < 0, np.zeros_like(input), input), input.dtype)


def _gated(input, gate, exponent=0):
    """`x * gate(x)`. The gate may underflow, and it magnifies the rounding of its `exponent`."""
    x = wide(input)
    values = x * gate
    limits = np.finfo(np.float64 if input.dtype == np.float64 else np.float32)
    slack = (4 + 2 * exponent) * float(limits.eps) * abs(values)
    return _out(values, input.dtype, slack + abs(x) * float(limits.smallest_normal))


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def silu(input):
    return _gated(input, _sigmoid(wide(input)))


def tanh(input):
    values = np.tanh(wide(input))
    return _out(values, input.dtype, 3 * working_epsilon(input.dtype) * abs(values))


def gelu(input, approximate="none"):
    x = wide(input)
    if approximate == "none":
        gate = wide(_each(math.erfc, -x / math.sqrt(2))) / 2
        return _gated(input, gate, np.minimum(x, 0) ** 2)
    doubled = 2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
    return _gated(input, _sigmoid(doubled), np.maximum(-doubled, 0))


def silu_and_mul(input):
    first, second = np.split(input, 2, axis=-1)
    values, dtype, slack = silu(first)["out"]
    return _out(values * wide(second), dtype, slack * abs(wide(second)))


def cast(input, dtype=None, out_dtype=None):
    target = np.dtype(out_dtype or dtype)
    if target == np.bool_:
        return _out(wide(input) != 0, target)
    if is_float(target):
        return _out(wide(input), target, 0)
    if not is_float(input.dtype):
        return _wrapped(int, target, input)
    limits = np.iinfo(target)
    saturated = _each(
        lambda x: int(min(max(x, limits.min), limits.max)) if x == x else 0, wide(input)
    )
    return _wrapped(int, target, saturated)


def copy(src, non_blocking=False, out_shape=None):
    return _out(np.broadcast_to(src, out_shape or src.shape), src.dtype)


def fill(input, value):
    return _out(np.full(input.shape, value, input.dtype), input.dtype)


def arange(start, end, step=1, out_dtype=None):
    whole = all(isinstance(number, int) for number in (start, end, step))
    dtype = out_dtype or (np.int64 if whole else np.float32)
    if not is_float(dtype):
        return _out(np.array(range(int(start), int(end), int(step)), dtype), dtype)
    steps = step * np.arange(math.ceil((end - start) / step), dtype=np.float64)
    return _out(start + steps, dtype, np.finfo(np.float64).eps * (abs(start) + abs(steps)))


def cat(tensors, dim=0):
    joined = [tensor for tensor in tensors if tensor.shape != (0,)] or tensors
    return _out(np.concatenate(joined, dim), tensors[0].dtype)


def embedding(
    input,
    weight,
    padding_idx=None,
    max_norm=None,
    norm_type=2.0,
    scale_grad_by_freq=False,
    sparse=False,
    out_dtype=None,
):
    if max_norm is None:
        return _out(weight[input], out_dtype or weight.dtype)
    table = wide(weight)
    for row in np.unique(input):
        norm = np.linalg.norm(table[row], norm_type)
        if norm > max_norm:
            table[row] *= max_norm / (norm + 1e-7)
    slack = row_epsilon(table.shape[1]) * abs(table) * (table != wide(weight))
    return {
        "out": Expected(table[input], weight.dtype, slack[input]),
        "weight": Expected(table, weight.dtype, slack),
    }


def _product(a, b, alpha=1, bias=0):
    values = alpha * (wide(a) @ wide(b)) + wide(bias)
    magnitude = abs(alpha) * (abs(wide(a)) @ abs(wide(b))) + abs(wide(bias))
    return Expected(values, a.dtype, dot_slack(magnitude, a.shape[-1]))


def linear(input, weight, bias=None):
    return {"out": _product(input, weight.T, bias=0 if bias is None else bias)}


def matmul(input, other):
    return {"out": _product(input, other)}


def gemm(a, b, c=None, alpha=None, beta=None, trans_a=None, trans_b=None):
    return {"y": _product(a.mT if trans_a else a, b.mT if trans_b else b, alpha or 1)}


def _row_mean(x):
    return x.sum(-1, keepdims=True) / x.shape[-1]


def _norm(input, weight, bias, eps, centers):
    x = wide(input)
    centered = x - _row_mean(x) if centers else x
    gain = (1 if weight is None else wide(weight)) / np.sqrt(_row_mean(centered**2) + eps)
    offset = 0 if bias is None else wide(bias)
    magnitude = (abs(centered) + centers * _row_mean(abs(x))) * abs(gain) + abs(offset)
    return _out(centered * gain + offset, input.dtype, row_epsilon(x.shape[-1]) * magnitude)


def rms_norm(input, weight, eps=1e-6):
    return _norm(input, weight, None, eps, centers=False)


def layer_norm(input, weight=None, bias=None, eps=1e-5):
    return _norm(input, weight, bias, eps, centers=True)


def softmax(input, dim=-1, dtype=None):
    x = np.atleast_1d(wide(input))
    shifted = x - x.max(dim, keepdims=True, initial=-np.inf)
    values = np.exp(shifted) / np.exp(shifted).sum(dim, keepdims=True)
    relative = row_epsilon(x.shape[dim]) + EPSILON * np.minimum(abs(shifted), 104)
    slack = relative * values + float(np.finfo(np.float32).smallest_normal)
    return _out(values.reshape(input.shape), dtype or input.dtype, slack.reshape(input.shape))


def argmax(input, dim=None, keepdim=False):
    values = wide(input) if is_float(input.dtype) else input
    return _out(np.argmax(values, dim if input.ndim else None, keepdims=keepdim), np.int64)


def _comparison(relation):
    def reference(input, other):
        # A number stands for the nearest value of the tensor's dtype.
        pair = [input, np.asarray(other).astype(input.dtype)]
        return _out(relation(*(map(wide, pair) if is_float(input.dtype) else pair)), np.bool_)

    return reference


eq = _comparison(np.equal)
ne = _comparison(np.not_equal)
lt = _comparison(np.less)
le = _comparison(np.less_equal)
gt = _comparison(np.greater)
ge = _comparison(np.greater_equal)


def where(condition, input, other):
    return _out(np.where(condition, input, np.asarray(other).astype(input.dtype)), input.dtype)


def index_select(input, index, dim=0):
    return _out(np.take(input, index.reshape(-1), dim), input.dtype)


def gather(input, index, dim=0, sparse_grad=False):
    places = list(np.indices(np.atleast_1d(index).shape))
    places[dim] = index
    return _out(np.atleast_1d(input)[tuple(places)].reshape(index.shape), input.dtype)


def _summed(input, dim, keepdim, dtype, averages):
    dtype = dtype or (input.dtype if is_float(input.dtype) else np.int64)
    terms = np.asarray(cast(input, dtype)["out"].values).astype(dtype)
    axes = tuple(np.atleast_1d(dim).tolist()) if dim not in (None, []) and input.ndim else None

    def total(values):
        return np.sum(values, axes, values.dtype, keepdims=keepdim)

    if not is_float(dtype):
        return _out(total(terms), dtype)
    count = total(np.ones(input.shape))
    divisor = count if averages else 1
    slack = count * np.finfo(np.float64).eps * total(abs(wide(terms)))
    return _out(total(wide(terms)) / divisor, dtype, slack / divisor)


def sum(input, dim=None, keepdim=False, dtype=None):
    return _summed(input, dim, keepdim, dtype, averages=False)


def mean(input, dim=None, keepdim=False, dtype=None):
    return _summed(input, dim, keepdim, dtype, averages=True)


def token_probabilities(logits, temperature, top_k, top_p, joint=False):
    """Of one row, by sorting it."""
    logits = wide(logits)
    probabilities = np.zeros(len(logits))
    if not temperature > 0 or not np.isfinite(logits.max()):
        probabilities[logits.argmax()] = 1
        return probabilities
    best = np.argsort(-logits, kind="stable")[: top_k if top_k > 0 else None]
    weights = np.exp((logits[best] - logits.max()) / temperature)
    if 0 < top_p < 1:
        total = np.exp((logits - logits.max()) / temperature).sum() if joint else weights.sum()
        weights = weights[: np.searchsorted(weights.cumsum(), top_p * total) + 1]
    probabilities[best[: len(weights)]] = weights / weights.sum()
    return probabilities


def chance_of(seed, counter, stream=0):
    counter = int(counter) % 2**64 + (stream << 64)
    generator = np.random.Philox(key=int(seed) % 2**64, counter=counter)
    return np.random.Generator(generator).random()


def sample(logits, temperature, top_k, top_p, state):
    rows = zip(logits, temperature.tolist(), top_k.tolist(), top_p.tolist(), state, strict=True)
    tokens = [
        np.searchsorted(token_probabilities(*row).cumsum(), chance_of(*words), side="right")
        for *row, words in rows
    ]
    advanced = state + np.array([0, 1], state.dtype)
    return _out(np.array(tokens), np.int64) | {"state": Expected(advanced, state.dtype)}


def top_k_top_p_sampling_from_logits(
    logits,
    top_k,
    top_p,
    indices=None,
    filter_apply_order="top_k_first",
    deterministic=True,
    check_nan=False,
    seed=None,
    offset=None,
):
    tokens = []
    for i, row in enumerate(logits if indices is None else logits[indices]):
        joint = filter_apply_order == "joint"
        shares = token_probabilities(row, 1, int(top_k[i]), float(top_p[i]), joint)
        tokens.append(np.searchsorted(shares.cumsum(), chance_of(seed, offset or 0, i), "right"))
    return _out(np.array(tokens), np.int32)
