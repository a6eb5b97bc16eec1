"""Reductions and elementwise functions that are composed of operators."""

import math
import numbers
from typing import Any

import numpy as np

from infini import _core, _operators
from infini._core import DType, Tensor, as_tensor
from infini.ops._axes import resolve_axes
from infini.ops._creation import default_dtype, full
from infini.ops._types import Dims, Number, TensorLike

_HALVES = (DType.float16, DType.bfloat16)
FLOATS = (*_HALVES, DType.float32, DType.float64)
_UNSIGNED = (DType.uint8, DType.uint16, DType.uint32, DType.uint64)


def is_number(value: object) -> bool:
    return type(value) is not Tensor and (
        _core.is_symbolic(value) or isinstance(value, numbers.Real | np.generic)
    )


# Operators that take a number in more places here than in C


def maximum(
    input: TensorLike | Number,
    other: TensorLike | Number,
    out: TensorLike | None = None,
    **options: Any,
) -> Any:
    """The larger one, or NaN if either is. One of the two may be a number."""
    return _extreme(_operators.maximum, "min", input, other, out, options)


def minimum(
    input: TensorLike | Number,
    other: TensorLike | Number,
    out: TensorLike | None = None,
    **options: Any,
) -> Any:
    """The smaller one, or NaN if either is. One of the two may be a number."""
    return _extreme(_operators.minimum, "max", input, other, out, options)


def _extreme(operator: Any, bound: str, a: Any, b: Any, out: Any, options: dict[str, Any]) -> Any:
    if is_number(a):
        a, b = b, a
    if is_number(b) and not is_number(a):
        return _operators.clamp(a, out=out, **{bound: b}, **options)
    return operator(a, b, out, **options)


def where(
    condition: TensorLike,
    input: TensorLike | Number,
    other: TensorLike | Number,
    out: TensorLike | None = None,
    **options: Any,
) -> Any:
    """`input` where the bool or uint8 `condition` is true, and else `other`, all broadcast.

    Either may be a number. Two give the dtype of `out`, or else the one that `full` would choose
    for the more general of them.
    """
    operators: Any = _operators
    if not is_number(input):
        return operators.where(condition, input, other, out, **options)
    if not is_number(other):
        return operators.masked_fill(other, condition, input, out, **options)
    dtype = _dtype_of_numbers(input, other) if out is None else as_tensor(out).dtype
    chosen = operators.fill(operators.cast(condition, dtype, **options), input, **options)
    return operators.where(condition, chosen, other, out, **options)


def _dtype_of_numbers(*values: Any) -> DType:
    order = [DType.bool, DType.int64, DType.float32]
    return max(map(default_dtype, values), key=order.index)


# Compositions


def bitwise_not(input: TensorLike) -> Tensor:
    """Flips every bit of an integer, and negates a bool. `~input` does the same."""
    x = as_tensor(input)
    if x.dtype in FLOATS:
        raise ValueError(f"bitwise_not: input has dtype {x.dtype}, but must be an integer or bool")
    if x.dtype is DType.bool:
        return _operators.logical_not(x)
    return _operators.bitwise_xor(x, 256**x.dtype.itemsize - 1 if x.dtype in _UNSIGNED else -1)


def any(input: TensorLike, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    """Whether some element is not 0, over the axes in `dim`, or over all if it names none."""
    x = as_tensor(input).to(DType.bool)
    return _operators.sum(x, _reduced_axes("any", x, dim), keepdim) > 0


def all(input: TensorLike, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    """Whether no element is 0, over the axes in `dim`, or over all if it names none."""
    x = _operators.logical_not(input)
    return _operators.sum(x, _reduced_axes("all", x, dim), keepdim) == 0


def _reduced_axes(function: str, x: Tensor, dim: Dims | None) -> list[int]:
    return resolve_axes(function, () if dim is None else dim, x.ndim)


def argmin(input: TensorLike, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The int64 index of the first NaN, or else the first minimum, along `dim` or over all."""
    x = as_tensor(input)
    _reduced_axes("argmin", x, dim)
    # Negating an integer can wrap around.
    return _operators.argmax(-x if x.dtype in FLOATS else bitwise_not(x), dim, keepdim)


def var(
    input: TensorLike,
    dim: Dims | None = None,
    *,
    correction: float | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
) -> Tensor:
    """The variance of floats, over the axes in `dim`, or over all if it names none.

    It divides by the number of terms less `correction`. The default is PyTorch's, 1; NumPy's is 0.
    `unbiased` is PyTorch's older way to say 1 or 0.
    """
    x = as_tensor(input)
    return _variance("var", x, dim, correction, unbiased, keepdim).to(x.dtype)


def std(
    input: TensorLike,
    dim: Dims | None = None,
    *,
    correction: float | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
) -> Tensor:
    """The square root of `var`."""
    x = as_tensor(input)
    return _operators.sqrt(_variance("std", x, dim, correction, unbiased, keepdim)).to(x.dtype)


def _variance(
    function: str,
    x: Tensor,
    dim: Dims | None,
    correction: float | None,
    unbiased: bool | None,
    keepdim: bool,
) -> Tensor:
    if isinstance(dim, bool):
        raise TypeError(f"{function}: the axis is {dim}, which is a bool; write unbiased={dim}")
    if correction is None:
        correction = 1 if unbiased is None or unbiased else 0
    elif unbiased is not None:
        raise TypeError(f"{function}: give either correction or unbiased, but not both")
    if x.dtype not in FLOATS:
        raise ValueError(f"{function}: input has dtype {x.dtype}, but must be a float")
    axes = _reduced_axes(function, x, dim)
    wide = _widened(x)
    deviation = wide - _operators.mean(wide, axes, True)
    variance = _operators.mean(deviation * deviation, axes, keepdim)
    if correction == 0:
        return variance
    count = math.prod(x.shape[axis] for axis in axes or range(x.ndim))
    terms = full((), count, DType.float64, x.device)
    return variance * (terms / _operators.relu(terms - correction)).to(variance.dtype)


def batch_norm(
    input: TensorLike,
    running_mean: TensorLike,
    running_var: TensorLike,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    *,
    eps: float = 1e-5,
) -> Tensor:
    """Normalises each channel of `[N, C, ...]` by the given statistics, which are all `[C]`."""
    x = as_tensor(input)
    if x.dtype not in FLOATS or x.ndim < 2:
        raise ValueError(f"batch_norm: input is {x.dtype} {x.shape}, but must be float [N, C, ...]")
    wide = _widened(x)

    def by_channel(values: TensorLike) -> Tensor:
        return as_tensor(values).to(wide.dtype).reshape(x.shape[1], *[1] * (x.ndim - 2))

    scale = _operators.rsqrt(by_channel(running_var) + eps)
    scale = scale if weight is None else scale * by_channel(weight)
    shift = -by_channel(running_mean) * scale
    shift = shift if bias is None else shift + by_channel(bias)
    return (wide * scale + shift).to(x.dtype)


def _widened(x: Tensor) -> Tensor:
    return x.to(DType.float32) if x.dtype in _HALVES else x
