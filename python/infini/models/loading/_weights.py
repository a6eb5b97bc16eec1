"""The source of a network's weights: a checkpoint, or a random generator."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from infini import ops

Array: TypeAlias = npt.NDArray[Any]

PLAIN = "plain"
# The elements and bytes of a block. An array counts the elements of a plain weight itself.
_BLOCKS = {PLAIN: (1, 1)} | ops.weight_formats()
_ALL = slice(None)


@dataclass(frozen=True)
class Stored:
    """A weight on the host: floats, or in a quantised format the bytes of each row's blocks."""

    name: str
    values: Array
    format: str = PLAIN

    @property
    def shape(self) -> tuple[int, ...]:
        size, nbytes = _BLOCKS[self.format]
        return (*self.values.shape[:-1], self.values.shape[-1] // nbytes * size)

    def rows(self, part: slice) -> "Stored":
        """Some outputs of a bias, of a matrix or of each expert."""
        values = self.values[part] if self.values.ndim == 1 else self.values[..., part, :]
        return replace(self, values=values)

    def columns(self, start: int, stop: int) -> "Stored":
        """The bounds lie between blocks."""
        size, nbytes = _BLOCKS[self.format]
        return replace(
            self, values=self.values[..., start // size * nbytes : stop // size * nbytes]
        )


class Weights(ABC):
    """Makes constants one at a time, so that at most one weight is in memory twice.

    `dtype` is that of the activations. If it has 16 bits, float weights are rounded to it, since
    tensor cores want one dtype. Under float32 they stay as they are stored. `quantize` is the
    format that float matrices get. Weights have the names that transformers gives them.
    """

    def __init__(
        self, device: ops.DeviceLike, dtype: ops.DType, quantize: str | None = None
    ) -> None:
        self.device = device
        self.dtype = dtype
        self.taken_bytes = 0
        self._quantize = quantize

    @abstractmethod
    def read(self, name: str, shape: tuple[int, ...]) -> Array:
        """The named weight as it is stored: the `values` of a `Stored`."""

    def has(self, name: str) -> bool:
        """Whether there is a weight that a network could do without, such as a fused one."""
        return False

    def format_of(self, name: str) -> str:
        return PLAIN

    def block_size(self, name: str, inputs: int) -> int:
        """How many of its `inputs` columns make a block, once the named matrix is a constant."""
        return _BLOCKS[self._matrix_format(self.format_of(name), inputs)][0]

    def fetch(self, name: str, *shape: int) -> Stored:
        return Stored(name, format=self.format_of(name), values=self.read(name, shape))

    def fetch_transposed(self, name: str, rows: int, columns: int) -> Stored:
        """A `[rows, columns]` matrix that transformers stores the other way round."""
        return Stored(name, self.fetch(name, columns, rows).values.T)

    def fetch_tied(self, name: str, alias: str, *shape: int) -> Stored:
        """A weight that has two names."""
        return self.fetch(name, *shape)

    def fetch_zero_centred(self, name: str, width: int) -> Stored:
        """The weight of a norm, which transformers stores minus 1."""
        return Stored(name, self.fetch(name, width).values.astype(np.float32) + 1)

    def take(self, name: str, *shape: int) -> ops.Tensor:
        return self.constant(self.fetch(name, *shape))

    def constant(self, weight: Stored, *, rounded: bool = True) -> ops.Tensor:
        """One that `quantize` leaves alone, such as a norm, a bias or a router."""
        return self._make(weight, weight.format, self.dtype if rounded else ops.float32)

    def matrix(self, weight: Stored, columns: slice = _ALL) -> ops.Tensor:
        """The weight of a linear layer, or experts. `columns` are this rank's."""
        inputs = weight.shape[-1]
        target = self._matrix_format(weight.format, inputs)
        (start, stop, _), size = columns.indices(inputs), _BLOCKS[target][0]
        if start % size or stop % size:
            raise ops.NotSupportedError(
                f"{weight.name} cannot be split among these processes: one needs its columns"
                f" {start} to {stop}, but a block of {target} holds {size}"
            )
        return self._make(weight.columns(start, stop), target, self.dtype)

    def vocabulary(self, weight: Stored) -> ops.Tensor:
        """A token embedding or LM head. Its errors reach the logits, so it keeps 8 bits."""
        target = self._matrix_format(weight.format, weight.shape[-1])
        return self._make(weight, weight.format if target == weight.format else "q8_0", self.dtype)

    def _matrix_format(self, stored: str, inputs: int) -> str:
        if stored != PLAIN or self._quantize is None or inputs % _BLOCKS[self._quantize][0]:
            return stored
        return self._quantize

    def _make(self, weight: Stored, target: str, dtype: ops.DType) -> ops.Tensor:
        if weight.format != PLAIN:
            made = ops.from_blocks(weight.values, weight.format, weight.shape, self.device)
        elif target != PLAIN:
            try:
                made = ops.quantize(ops.from_dlpack(weight.values), target).to(self.device)
            except ValueError as error:
                raise ValueError(f"cannot quantise {weight.name}: {error}") from None
        else:
            # Only a matrix is packed, so experts are a view of one.
            are_experts = weight.values.ndim == 3
            values = weight.values.reshape(-1, weight.shape[-1]) if are_experts else weight.values
            floats = ops.from_dlpack(values)
            if dtype != ops.float32:
                floats = floats.to(dtype)
            made = ops.constant(floats.to(self.device)).reshape(weight.shape)
        self.taken_bytes += stored_bytes(made)
        return made


def stored_bytes(constant: ops.Tensor) -> int:
    if constant.format == PLAIN:
        return constant.nbytes
    size, nbytes = _BLOCKS[constant.format]
    return constant.numel() // size * nbytes
