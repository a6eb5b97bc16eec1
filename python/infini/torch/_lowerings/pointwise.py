"""Elementwise operators. Ours do not promote, so these cast their operands as PyTorch would."""

import functools
from typing import Any

import torch

from infini import _core, ops
from infini.ops import DType, Tensor
from infini.torch._lowerings.table import (
    DTYPES,
    Operand,
    as_operand,
    as_tensor,
    lowers,
    torch_dtype,
    widened,
)

_UNARY = """
    abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc erfinv exp exp2 expm1
    floor frac hardsigmoid hardswish log log10 log1p log2 neg reciprocal relu round rsqrt sigmoid
    sign silu sin sinh sqrt tan tanh trunc
"""
_TESTS = "isinf isnan logical_not"
_OF_TENSORS = "atan2 fmax fmin hypot maximum minimum"
_ARITHMETIC = "bitwise_and bitwise_or bitwise_xor copysign fmod remainder"
_COMPARISONS = "eq ge gt le lt ne"
_LOGICAL = "logical_and logical_or logical_xor"


def _unary(name: str, dtype: DType, x: Tensor) -> Any:
    return getattr(ops, name)(x.to(dtype))


def _test(name: str, _: DType, x: Tensor) -> Any:
    return getattr(ops, name)(x)


def _of_tensors(name: str, dtype: DType, a: Operand, b: Operand) -> Any:
    return getattr(ops, name)(as_tensor(a, dtype), as_tensor(b, dtype))


def _arithmetic(name: str, dtype: DType, a: Operand, b: Operand, **options: Any) -> Any:
    return getattr(ops, name)(as_tensor(a, dtype), as_operand(b, dtype), **options)


def _comparison(name: str, _: DType, a: Tensor, b: Operand) -> Any:
    return _arithmetic(
        name, DTYPES[torch.result_type(_promotion_operand(a), _promotion_operand(b))], a, b
    )


def _promotion_operand(value: Operand) -> Any:
    """Promotes as `value` does: by its dtype, and by whether it has axes."""
    if not isinstance(value, Tensor):
        return _core.example_of(value)
    return torch.empty([0] if value.ndim else [], dtype=torch_dtype(value.dtype), device="meta")


for _names, _lowering, _overloads in (
    (_UNARY, _unary, [""]),
    (_TESTS, _test, [""]),
    (f"{_OF_TENSORS} {_LOGICAL}", _of_tensors, [""]),
    (_ARITHMETIC, _arithmetic, [".Tensor", ".Scalar"]),
    (_COMPARISONS, _comparison, [".Tensor", ".Scalar"]),
):
    for _name in _names.split():
        lowers(*(_name + overload for overload in _overloads))(functools.partial(_lowering, _name))


@lowers("add.Tensor", "add.Scalar")
def _add(dtype: DType, a: Operand, b: Operand, alpha: float = 1) -> Any:
    return _arithmetic("add", dtype, a, b, alpha=as_operand(alpha, dtype))


@lowers("sub.Tensor", "sub.Scalar")
def _sub(dtype: DType, a: Operand, b: Operand, alpha: float = 1) -> Any:
    return _arithmetic("sub", dtype, a, b, alpha=as_operand(alpha, dtype))


@lowers("rsub.Tensor", "rsub.Scalar")
def _rsub(dtype: DType, a: Operand, b: Operand, alpha: float = 1) -> Any:
    return _sub(dtype, b, a, alpha)


@lowers("mul.Tensor", "mul.Scalar")
def _mul(dtype: DType, a: Operand, b: Operand) -> Any:
    return _scale("mul", dtype, a, b)


@lowers("div.Tensor", "div.Scalar", "div.Tensor_mode", "div.Scalar_mode")
def _div(dtype: DType, a: Operand, b: Operand, rounding_mode: str | None = None) -> Any:
    if rounding_mode == "trunc" and widened(dtype) != dtype and not _is_single(b):
        return ops.trunc(_div(dtype, a, b))  # PyTorch rounds this quotient to 16 bits first.
    return _scale("div", dtype, a, b, rounding_mode=rounding_mode)


@lowers("floor_divide")
def _floor_divide(dtype: DType, a: Operand, b: Operand) -> Any:
    return _div(dtype, a, b, "floor")


def _scale(name: str, dtype: DType, a: Operand, b: Operand, **options: Any) -> Any:
    """PyTorch does not round a single factor or divisor to 16 bits, as it does other operands."""
    x, wide = as_tensor(a, dtype), widened(dtype)
    if isinstance(b, int | float):
        return getattr(ops, name)(x, as_operand(b, wide), **options)
    if wide != dtype and (not isinstance(b, Tensor) or (b.dtype != dtype and _is_single(b))):
        return _arithmetic(name, wide, x, b, **options).to(dtype)
    return _arithmetic(name, dtype, x, b, **options)


def _is_single(value: Operand) -> bool:
    """Whether it is one number, or would be if its named extents were 1."""
    shape = value.shape if isinstance(value, Tensor) else ()
    return all(isinstance(size, ops.Extent) or size == 1 for size in shape)


@lowers("isposinf")
def _isposinf(_: DType, x: Tensor) -> Tensor:
    return x.isinf() & (x > 0)


@lowers("isneginf")
def _isneginf(_: DType, x: Tensor) -> Tensor:
    return x.isinf() & (x < 0)


@lowers("bitwise_not")
def _bitwise_not(_: DType, x: Tensor) -> Tensor:
    return ~x


@lowers("pow.Tensor_Scalar", "pow.Tensor_Tensor", "pow.Scalar")
def _pow(dtype: DType, base: Operand, exponent: Operand) -> Any:
    x = as_tensor(base, dtype)
    if isinstance(exponent, int | float) and exponent in (2, 3):
        return x * x if exponent == 2 else x * x * x
    return _arithmetic("pow", dtype, x, exponent)


@lowers("gelu")
def _gelu(_: DType, x: Tensor, approximate: str = "none") -> Tensor:
    return ops.gelu(x, approximate)


@lowers("clamp", "clamp.Tensor")
def _clamp(
    dtype: DType, x: Tensor, min: Operand | None = None, max: Operand | None = None
) -> Tensor:
    x = x.to(dtype)
    x = x if min is None else ops.maximum(x, _bound(min, dtype))
    return x if max is None else ops.minimum(x, _bound(max, dtype))


def _bound(value: Operand, dtype: DType) -> Tensor:
    """Unlike other numbers, a bound beyond an integer's range does not wrap."""
    kind = torch_dtype(dtype)
    if not isinstance(value, Tensor) and not kind.is_floating_point and dtype != ops.bool:
        limits = torch.iinfo(kind)
        if isinstance(value, ops.Extent | ops.SymbolicFloat):
            return _clamp(ops.int64, as_tensor(value, ops.int64), limits.min, limits.max).to(dtype)
        value = min(max(value, limits.min), limits.max)
    return as_tensor(value, dtype)


@lowers("where.self")
def _where(dtype: DType, condition: Tensor, a: Tensor, b: Tensor) -> Any:
    return ops.where(condition, a.to(dtype), b.to(dtype))


@lowers("masked_fill.Scalar", "masked_fill.Tensor")
def _masked_fill(dtype: DType, x: Tensor, mask: Tensor, value: Operand) -> Any:
    return ops.where(mask, as_tensor(value, dtype), x)
