"""A GGUF model, in one file or split into several."""

import re
from functools import cached_property

from infini.models.loading._files import ModelFiles
from infini.models.loading._printable import printable
from infini.models.loading.gguf._header import TensorRecord, read_header

_SPLIT_NAME = re.compile(r"(.*)-[0-9]{5}-of-((?!00000)[0-9]{5})\.gguf", re.DOTALL)


class GgufFile:
    """The first part has the keys. The others are fetched only once `tensors` is read."""

    def __init__(self, files: ModelFiles, file: str) -> None:
        """`file` may name any of the parts."""
        self._files = files
        self._parts = [file]
        if split := _SPLIT_NAME.fullmatch(file):
            numbers = range(1, int(split[2]) + 1)
            self._parts = [f"{split[1]}-{number:05}-of-{split[2]}.gguf" for number in numbers]
        self.keys, self._first_tensors = read_header(files.get(self._parts[0]))
        self.name = self.keys.source
        # A merged file keeps the key, as 0.
        if max(self.keys.count("split.count", 0, minimum=0), 1) != len(self._parts):
            raise self.keys.invalid(
                "split.count",
                f"{len(self._parts)} to suit the file's name; the parts of a split model are named"
                " like NAME-00001-of-00003.gguf",
            )

    @cached_property
    def tensors(self) -> dict[str, TensorRecord]:
        tensors: dict[str, TensorRecord] = {}
        for index, part in enumerate(self._parts):
            keys, records = (
                read_header(self._files.get(part)) if index else (self.keys, self._first_tensors)
            )
            if keys.count("split.no", 0, minimum=0) != index:
                raise keys.invalid("split.no", f"{index} to suit the file's name")
            for record in records:
                if tensors.setdefault(record.name, record) is not record:
                    raise ValueError(f"{self.name} has the tensor {printable(record.name)} twice")
        if self.keys.get("split.tensors.count", len(tensors)) != len(tensors):
            raise self.keys.invalid("split.tensors.count", f"{len(tensors)}, as the parts have")
        return tensors

    def tensor(self, name: str) -> TensorRecord:
        if name not in self.tensors:
            raise ValueError(f"{self.name} lacks the tensor {name}")
        return self.tensors[name]
