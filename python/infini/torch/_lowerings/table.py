"""The table of lowerings, and what they share.

A lowering takes its result's dtype and then the ATen operator's arguments, with our tensors in
place of PyTorch's. It never writes an argument, and may return one. It rejects a case by raising
`ValueError`, as our operators do. A size may be an `ops.Extent`, and a number computed from sizes
an `ops.SymbolicFloat`.
"""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

import torch
from torch._decomp import get_decompositions

from infini import ops
from infini.ops import DType, Tensor

Lowering: TypeAlias = Callable[..., Any]
Operand: TypeAlias = Tensor | ops.Extent | ops.SymbolicFloat | float
Function = TypeVar("Function", bound=Lowering)

aten = torch.ops.aten

DTYPES: dict[torch.dtype, DType] = {getattr(torch, dtype.name): dtype for dtype in DType}
LOWERINGS: dict[Any, Lowering] = {}
# Those whose result, in PyTorch, shares the memory of their first argument.
VIEWS: set[Any] = set()
# Those whose result is their first argument with some elements changed, as functions that write it.
UPDATES: dict[Any, Callable[..., None]] = {}

# Where the running lowering's result lives, and so the tensors that it makes.
DEVICE: ContextVar[torch.device] = ContextVar("DEVICE")

_WRAPPING = (ops.int8, ops.int16, ops.uint8, ops.uint16, ops.uint32)

# PyTorch itself can rewrite these in terms of the table's.
_DECOMPOSED = """
    _prelu_kernel _safe_softmax _weight_norm_interface addcdiv addcmul baddbmm celu channel_shuffle
    clamp_max clamp_min elu eye glu hardshrink hardtanh im2col isin leaky_relu lerp
    linalg_vector_norm linspace log_sigmoid_forward logsumexp mish nan_to_num pixel_shuffle
    pixel_unshuffle softplus softshrink stack threshold tril triu
"""


def decompositions() -> dict[Any, Callable[..., Any]]:
    table = dict(get_decompositions([getattr(aten, name) for name in _DECOMPOSED.split()]))
    for target in table.keys() & {getattr(aten.linspace, x) for x in aten.linspace.overloads()}:
        table[target] = functools.partial(_for_floats, table[target])
    return table


def _for_floats(decomposition: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """For integers, PyTorch's kernel rounds in another way than its decomposition."""
    dtype = options.get("dtype")
    is_float = dtype is None or dtype.is_floating_point
    return decomposition(*args, **options) if is_float else NotImplemented


def lowers(*names: str, view: bool = False) -> Callable[[Function], Function]:
    """Registers a function for overloads such as "add.Tensor". A bare name is the default one.

    They are ATen's, unless they start with another namespace, as in "prims::abs".
    """

    def register(function: Function) -> Function:
        for target in map(_target, names):
            LOWERINGS[target] = function
            if view:
                VIEWS.add(target)
        return function

    return register


def updates(*names: str) -> Callable[[Function], Function]:
    """Registers a function that writes its first argument. The lowering gives it a copy."""

    def register(function: Function) -> Function:
        @lowers(*names)
        def on_a_copy(_: DType, x: Tensor, /, *args: Any, **options: Any) -> Tensor:
            fresh = x.clone()
            function(fresh, *args, **options)
            return fresh

        UPDATES.update(dict.fromkeys(map(_target, names), function))
        return function

    return register


def _target(name: str) -> Any:
    space, _, rest = name.rpartition("::")
    packet, _, overload = rest.partition(".")
    return getattr(getattr(getattr(torch.ops, space or "aten"), packet), overload or "default")


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ops.NotSupportedError(otherwise)


def is_size(size: int | ops.Extent, number: int) -> bool:
    """A named extent cannot be compared, and is never taken for a number."""
    return isinstance(size, int) and size == number


def scalar(value: ops.Extent | ops.SymbolicFloat | float, dtype: DType) -> Tensor:
    return ops.full((), value, dtype, DEVICE.get())


def as_tensor(value: Operand, dtype: DType) -> Tensor:
    operand = as_operand(value, dtype)
    return operand if isinstance(operand, Tensor) else scalar(operand, dtype)


def as_operand(value: Operand, dtype: DType) -> Tensor | float:
    """For where our operators take a number too."""
    if isinstance(value, ops.Extent | ops.SymbolicFloat):
        value = scalar(value, ops.int64 if isinstance(value, ops.Extent) else ops.float64)
    return converted(value, dtype) if isinstance(value, Tensor) else as_number(value, dtype)


def converted(x: Tensor, dtype: DType) -> Tensor:
    """In PyTorch a float that is too large for a small integer wraps. Ours would saturate."""
    if torch_dtype(x.dtype).is_floating_point and dtype in _WRAPPING:
        x = x.to(ops.int64)
    return x.to(dtype)


def as_number(value: float, dtype: DType) -> float:
    """Rounded or wrapped to `dtype`, as PyTorch does before it calculates."""
    exact = torch.float64 if isinstance(value, float) else torch.int64
    number: float = torch.tensor(value, dtype=exact, device="cpu").to(torch_dtype(dtype)).item()
    return number


def torch_dtype(dtype: DType) -> torch.dtype:
    return getattr(torch, dtype.name)


def widened(dtype: DType) -> DType:
    """The dtype of PyTorch's intermediate results, where 16 bits could overflow."""
    return ops.float32 if dtype in (ops.float16, ops.bfloat16) else dtype


def along(axis: int, rank: int, key: object) -> tuple[object, ...]:
    """The subscript that applies `key` to one axis."""
    return (*[slice(None)] * (axis % rank), key)
