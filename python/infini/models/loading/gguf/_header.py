"""The header of one GGUF file: its keys, and where its tensors lie.

The `gguf` package takes seconds for a vocabulary, and trusts the counts that it reads.
"""

import itertools
import math
import os
import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import ml_dtypes
import numpy as np

from infini import ops
from infini.models.loading._config import Config
from infini.models.loading._printable import printable
from infini.models.loading._weights import PLAIN, Array

MAGIC = b"GGUF"

# Several times what the largest vocabularies need.
_MAX_HEADER_BYTES = 128 << 20
_MAX_ITEMS = 1 << 22  # Of all arrays together.
_MAX_RECORDS = 1 << 16  # Keys, and tensors.
_MAX_NAME_BYTES = 256
_MAX_RANK = 4

_STRING, _ARRAY = 8, 9
_NUMBERS = {
    0: "u1", 1: "i1", 2: "<u2", 3: "<i2", 4: "<u4", 5: "<i4", 6: "<f4", 7: "?",
    10: "<u8", 11: "<i8", 12: "<f8",
}  # fmt: skip
_TENSOR_TYPES = {
    0: "F32", 1: "F16", 2: "Q4_0", 3: "Q4_1", 6: "Q5_0", 7: "Q5_1", 8: "Q8_0", 9: "Q8_1",
    10: "Q2_K", 11: "Q3_K", 12: "Q4_K", 13: "Q5_K", 14: "Q6_K", 15: "Q8_K", 16: "IQ2_XXS",
    17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S", 20: "IQ4_NL", 21: "IQ3_S", 22: "IQ2_S",
    23: "IQ4_XS", 24: "I8", 25: "I16", 26: "I32", 27: "I64", 28: "F64", 29: "IQ1_M", 30: "BF16",
    34: "TQ1_0", 35: "TQ2_0", 39: "MXFP4", 40: "NVFP4", 41: "Q1_0", 42: "Q2_0", 43: "F8_E4M3",
}  # fmt: skip
_FLOATS: dict[str, Any] = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}
# The elements and bytes of a block.
_BLOCKS = {name: (1, np.dtype(dtype).itemsize) for name, dtype in _FLOATS.items()} | {
    name.upper(): block for name, block in ops.weight_formats().items()
}
_UINT32, _UINT64 = struct.Struct("<I"), struct.Struct("<Q")


@dataclass(frozen=True)
class TensorRecord:
    path: Path
    name: str
    shape: tuple[int, ...]  # Outermost first, unlike in the file.
    type: str
    offset: int

    @property
    def format(self) -> str:
        return PLAIN if self.type in _FLOATS else self.type.lower()

    @property
    def nbytes(self) -> int:
        size, nbytes = _BLOCKS[self.type]
        return math.prod(self.shape) // size * nbytes

    def read(self) -> Array:
        """Floats, or each row's bytes. A map of the file would stay resident beside the weights."""
        data = np.fromfile(self.path, np.uint8, self.nbytes, offset=self.offset)
        if len(data) != self.nbytes:
            raise ValueError(f"{printable(self.path)} became shorter while it was read")
        values: Array = data.view(_FLOATS.get(self.type, np.uint8))
        return values.reshape(*self.shape[:-1], -1)


def read_header(path: Path) -> tuple[Config, list[TensorRecord]]:
    """The keys, and tensors of types that we implement, which lie apart and within the file."""
    with path.open("rb") as file:
        reader = _Reader(path, file)
        reader.check_version()
        tensor_count, key_count = reader.record_count("tensors"), reader.record_count("keys")
        keys = Config(reader.keys(key_count), str(path))
        tensors = [reader.tensor() for _ in range(tensor_count)]
        return keys, reader.placed(tensors, _alignment(keys))


def _alignment(keys: Config) -> int:
    alignment = keys.count("general.alignment", 32)
    if alignment.bit_count() != 1:
        raise keys.invalid("general.alignment", "a power of two")
    return alignment


class _Reader:
    """Checks each length against the file's before it reads or allocates."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path = path
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        self._end = min(self._size, _MAX_HEADER_BYTES)
        self._position = 0
        self._items = 0
        self._subject = "the header"  # What is being read, for errors.

    def check_version(self) -> None:
        if self._size < len(MAGIC) or self._bytes(len(MAGIC)) != MAGIC:
            raise self._damaged("it does not start with 'GGUF' (is it a Git LFS pointer?)")
        version = self._integer(_UINT32)
        if version not in (2, 3):
            kind = "a big-endian file" if version in (2 << 24, 3 << 24) else f"version {version}"
            raise self._unsupported(kind, "little-endian files of versions 2 and 3")

    def record_count(self, kind: str) -> int:
        count = self._integer(_UINT64)
        if count > _MAX_RECORDS:
            raise self._damaged(f"it has {count:,} {kind}, and the limit is {_MAX_RECORDS:,}")
        return count

    def keys(self, count: int) -> dict[str, Any]:
        values = {}
        for _ in range(count):
            key = self._name("key")
            if key in values:
                raise self._damaged(f"it has {self._subject} twice")
            kind = self._integer(_UINT32)
            values[key] = self._array() if kind == _ARRAY else self._scalar(kind)
        return values

    def tensor(self) -> TensorRecord:
        name = self._name("tensor")
        rank = self._integer(_UINT32)
        if not 1 <= rank <= _MAX_RANK:
            raise self._damaged(f"{self._subject} has the rank {rank}")
        shape = tuple(reversed([self._integer(_UINT64) for _ in range(rank)]))
        number = self._integer(_UINT32)
        kind = _TENSOR_TYPES.get(number, f"number {number}")
        if kind not in _BLOCKS:
            raise self._unsupported(f"the type {kind}, of {self._subject},", ", ".join(_BLOCKS))
        if 0 in shape or shape[-1] % _BLOCKS[kind][0]:
            raise self._damaged(f"{self._subject}, of {kind}, has the shape {list(shape)}")
        return TensorRecord(self._path, name, shape, kind, self._integer(_UINT64))

    def placed(self, tensors: list[TensorRecord], alignment: int) -> list[TensorRecord]:
        """With offsets from the start of the file, instead of the start of the data."""
        data = -(-self._position // alignment) * alignment
        tensors = sorted(tensors, key=lambda tensor: tensor.offset)
        for tensor in tensors:
            if tensor.offset % alignment:
                raise self._damaged(f"the tensor {tensor.name} is not aligned to {alignment} bytes")
            if (end := data + tensor.offset + tensor.nbytes) > self._size:
                raise self._damaged(
                    f"the tensor {tensor.name} ends at byte {end:,}, but the file has only"
                    f" {self._size:,} (an unfinished download?)"
                )
        for first, second in itertools.pairwise(tensors):
            if first.offset + first.nbytes > second.offset:
                raise self._damaged(f"the tensors {first.name} and {second.name} overlap")
        return [replace(tensor, offset=data + tensor.offset) for tensor in tensors]

    def _name(self, kind: str) -> str:
        self._subject = f"the name of a {kind}"
        length = self._integer(_UINT64)
        if length > _MAX_NAME_BYTES:
            raise self._damaged(
                f"{self._subject} has {length:,} bytes, and the limit is {_MAX_NAME_BYTES:,}"
            )
        name = self._text(length)
        self._subject = f"the {kind} {name}"
        return name

    def _scalar(self, kind: int) -> Any:
        if kind == _STRING:
            return self._text(self._integer(_UINT64))
        number = self._numbers(kind, 1)[0]
        # The shortest decimal is what the model's config had: 0.6, and not 0.6000000238.
        return float(str(number)) if isinstance(number, np.floating) else number.item()

    def _array(self) -> list[Any]:
        kind, count = self._integer(_UINT32), self._integer(_UINT64)
        self._items += count
        if self._items > _MAX_ITEMS:
            raise self._damaged(
                f"{self._subject} has {count:,} items, and the limit for all is {_MAX_ITEMS:,}"
            )
        if kind == _ARRAY:
            raise self._unsupported(f"an array of arrays, in {self._subject},", "flat arrays")
        if kind == _STRING:
            return [self._text(self._integer(_UINT64)) for _ in range(count)]
        return list(self._numbers(kind, count).tolist())

    def _numbers(self, kind: int, count: int) -> Array:
        if kind not in _NUMBERS:
            raise self._damaged(f"{self._subject} has the unknown type {kind}")
        dtype = np.dtype(_NUMBERS[kind])
        return np.frombuffer(self._bytes(count * dtype.itemsize), dtype)

    def _text(self, length: int) -> str:
        try:
            return self._bytes(length).decode()
        except UnicodeDecodeError:
            raise self._damaged(f"{self._subject} is not valid UTF-8") from None

    def _integer(self, layout: struct.Struct) -> int:
        value: int = layout.unpack(self._bytes(layout.size))[0]
        return value

    def _bytes(self, count: int) -> bytes:
        self._position += count
        if self._position <= self._end and len(data := self._file.read(count)) == count:
            return data
        if _MAX_HEADER_BYTES < self._position <= self._size:
            raise self._damaged(
                f"{self._subject} ends past the header's limit of {self._end:,} bytes"
            )
        raise self._damaged(f"it ends within {self._subject} (an unfinished download?)")

    def _damaged(self, reason: str) -> ValueError:
        return ValueError(printable(f"{self._path} is not a valid GGUF file: {reason}"))

    def _unsupported(self, what: str, implemented: str) -> ops.NotSupportedError:
        return ops.NotSupportedError(
            printable(f"{self._path}: {what} is not implemented (implemented: {implemented})")
        )
