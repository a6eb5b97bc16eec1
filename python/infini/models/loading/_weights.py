"""The source of a network's weights: a checkpoint, or a random generator."""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy.typing as npt

from infini import ops

Array: TypeAlias = npt.NDArray[Any]


class Weights(ABC):
    """Makes constants one at a time, so that at most one weight is in memory twice.

    `dtype` is that of the activations. If it has 16 bits, the weights are rounded to it, since
    tensor cores want one dtype. Under float32 they stay as they are stored.
    """

    def __init__(self, device: ops.DeviceLike, dtype: ops.DType) -> None:
        self.device = device
        self.dtype = dtype
        self.taken_bytes = 0

    @abstractmethod
    def read(self, name: str, shape: tuple[int, ...]) -> Array:
        """The named weight, in the dtype that it is stored in."""

    def take(self, name: str, *shape: int) -> ops.Tensor:
        return self._constant(self.read(name, shape))

    def take_part(self, name: str, shape: tuple[int, ...], *part: slice) -> ops.Tensor:
        """The same as `take(name, *shape)[part]`, but it keeps nothing else."""
        return self._constant(self.read(name, shape)[part])

    def take_transposed(self, name: str, rows: int, columns: int) -> ops.Tensor:
        """A `[rows, columns]` matrix that is stored the other way round."""
        return self._constant(self.read(name, (columns, rows)).T)

    def take_tied(self, name: str, alias: str, *shape: int) -> ops.Tensor:
        """One constant for a weight that has two names."""
        return self.take(name, *shape)

    def _constant(self, array: Array) -> ops.Tensor:
        weight = ops.from_dlpack(array)
        if self.dtype != ops.float32:
            weight = weight.to(self.dtype)
        self.taken_bytes += weight.nbytes
        return ops.constant(weight.to(self.device))
