"""What functions accept in place of our own types."""

import os
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

from infini._core import Device, Extent, SymbolicFloat, Tensor


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


class SupportsDataPtr(Protocol):
    def data_ptr(self) -> int: ...


TensorLike: TypeAlias = Tensor | SupportsDLPack | SupportsDataPtr
DTypeLike: TypeAlias = object  # Ours, NumPy's, torch's, or a name.
DeviceLike: TypeAlias = Device | str
Number: TypeAlias = float | Extent | SymbolicFloat
ShapeLike: TypeAlias = int | Extent | Sequence[int | Extent]
Size: TypeAlias = int | Extent
Dims: TypeAlias = int | Sequence[int]
PathLike: TypeAlias = str | os.PathLike[str]
