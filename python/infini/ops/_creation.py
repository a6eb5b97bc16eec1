"""Making tensors. During a capture, all but `from_dlpack` make temporaries."""

import math
import numbers
from typing import Any

import numpy as np

from infini import _core, _operators
from infini._core import DType, Tensor
from infini.ops._types import DeviceLike, DTypeLike, Number, ShapeLike, TensorLike


def from_dlpack(source: TensorLike) -> Tensor:
    """A tensor on the memory of a NumPy array, a torch tensor or any DLPack producer."""
    return _core.as_tensor(source)


def tensor(data: Any, dtype: DTypeLike = None, device: DeviceLike = "cpu") -> Tensor:
    """A copy of a tensor, an array, a number or nested lists. Python's floats give float32.

    A capture records the copy of one of our tensors. Other data is read at once, and must keep
    those values for as long as the graph is replayed.
    """
    if isinstance(data, Tensor):
        converted = data.to(dtype=dtype, device=device)
        return data.clone() if converted is data else converted
    if _core.is_symbolic(data):
        return full((), data, dtype, device)
    _core.observe("copy", data)
    array = np.asarray(data)
    if array.dtype == object and any(map(_core.is_symbolic, array.flat)):
        raise TypeError(
            "a list cannot hold a symbolic size; join ops.full((1,), size) with ops.cat"
        )
    if dtype is not None:
        target = _core.numpy_dtype(dtype)
    elif array.dtype == np.float64 and not hasattr(data, "dtype"):
        target = np.dtype(np.float32)
    else:
        target = array.dtype.newbyteorder("=")
    source = array if hasattr(data, "dtype") else data
    copy = np.array(source, target, order="C")
    copy.flags.writeable = not _core.is_capturing()  # All replays share it.
    values = from_dlpack(copy)
    if values.device != _core.Device(device):
        values = _core.snapshot(values, device)
    # Otherwise what one replay writes into it would be there for the next.
    return values.clone() if _core.is_capturing() else values


def empty(shape: ShapeLike, dtype: DTypeLike = DType.float32, device: DeviceLike = "cpu") -> Tensor:
    """A row-major tensor with arbitrary contents."""
    if isinstance(dtype, numbers.Number | _core.Extent):
        raise TypeError(
            f"the dtype is the number {dtype}; a shape is one argument, as in ops.zeros((2, 3))"
        )
    return _core.empty(shape, dtype, device)


def zeros(shape: ShapeLike, dtype: DTypeLike = DType.float32, device: DeviceLike = "cpu") -> Tensor:
    """A tensor of zeros."""
    return full(shape, 0, DType.float32 if dtype is None else dtype, device)


def ones(shape: ShapeLike, dtype: DTypeLike = DType.float32, device: DeviceLike = "cpu") -> Tensor:
    """A tensor of ones."""
    return full(shape, 1, DType.float32 if dtype is None else dtype, device)


def full(
    shape: ShapeLike, value: Number, dtype: DTypeLike = None, device: DeviceLike = "cpu"
) -> Tensor:
    """A tensor with `value` everywhere.

    The dtype defaults to bool for a bool, to int64 for an integer, and to float32 otherwise.
    """
    result = empty(shape, default_dtype(value) if dtype is None else dtype, device)
    _operators.fill(result, value, result)
    return result


def default_dtype(value: Number) -> DType:
    example = _core.example_of(value)
    if isinstance(example, bool | np.bool_):
        return DType.bool
    return DType.int64 if isinstance(example, numbers.Integral) else DType.float32


def empty_like(
    input: TensorLike, dtype: DTypeLike = None, device: DeviceLike | None = None
) -> Tensor:
    """As `empty`, with the shape of `input`, and by default its dtype and device."""
    like = _core.as_tensor(input)
    return empty(
        like.shape,
        like.dtype if dtype is None else dtype,
        like.device if device is None else device,
    )


def zeros_like(
    input: TensorLike, dtype: DTypeLike = None, device: DeviceLike | None = None
) -> Tensor:
    """Zeros, with the shape of `input`, and by default its dtype and device."""
    return full_like(input, 0, dtype, device)


def ones_like(
    input: TensorLike, dtype: DTypeLike = None, device: DeviceLike | None = None
) -> Tensor:
    """Ones, with the shape of `input`, and by default its dtype and device."""
    return full_like(input, 1, dtype, device)


def full_like(
    input: TensorLike, value: Number, dtype: DTypeLike = None, device: DeviceLike | None = None
) -> Tensor:
    """`value` everywhere, with the shape of `input`, and by default its dtype and device."""
    result = empty_like(input, dtype, device)
    _operators.fill(result, value, result)
    return result


def arange(
    start: Number,
    end: Number | None = None,
    step: Number = 1,
    out: TensorLike | None = None,
    *,
    dtype: DTypeLike = None,
    device: DeviceLike = "cpu",
    **options: Any,
) -> Any:
    """The values from `start` up to, but without, `end`; `arange(n)` counts from 0.

    The dtype defaults to int64 for integer arguments, and to float32 otherwise.
    """
    if end is None:
        start, end = 0, start
    if out is not None:
        return _operators.arange(start, end, step, out, **options)
    count, default = _describe_range(*map(_core.example_of, (start, end, step)))
    make = _core.result if any(map(_core.is_symbolic, (start, end, step))) else empty
    result = make(max(count, 0), default if dtype is None else dtype, device)
    _operators.arange(start, end, step, result, **options)
    return result


def _describe_range(start: float, end: float, step: float) -> tuple[int, DType]:
    if step == 0 or not all(map(math.isfinite, (start, end, step))):
        raise ValueError(
            f"arange: got start {start}, end {end} and step {step}, but all must be finite, and"
            " the step must not be 0"
        )
    if all(isinstance(value, numbers.Integral) for value in (start, end, step)):
        return len(range(int(start), int(end), int(step))), DType.int64
    return math.ceil((float(end) - float(start)) / float(step)), DType.float32
