"""What the weights of all file formats share: progress, and the check that none is left over."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from infini import ops
from infini.models.loading._extra import require
from infini.models.loading._printable import printable
from infini.models.loading._weights import Stored, Weights

Network = TypeVar("Network")


class FileWeights(Weights):
    def __init__(
        self,
        model_name: str,
        file_bytes: int,
        device: ops.DeviceLike,
        dtype: ops.DType,
        quantize: str | None,
    ) -> None:
        super().__init__(device, dtype, quantize)
        self.model_name = printable(model_name)
        self._file_bytes = file_bytes
        self._advance: Callable[[int], object] = _ignore

    @abstractmethod
    def unused_names(self) -> list[str]:
        """The stored names of the tensors that were not read, and that matter."""

    def fetch(self, name: str, *shape: int) -> Stored:
        weight = super().fetch(name, *shape)
        self._advance(weight.values.nbytes)
        return weight

    def build(self, make: Callable[[Weights], Network]) -> Network:
        """An unused tensor means that the model has a layer that we do not implement."""
        with _progress_bar(self._file_bytes) as self._advance:
            network = make(self)
        if names := sorted(self.unused_names()):
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            raise ops.NotSupportedError(
                f"{self.model_name} has tensors that its config has no use for:"
                f" {printable(', '.join(names[:3]))}{more}"
            )
        return network


@contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[int], object]]:
    if not (sys.stderr and sys.stderr.isatty()):  # Even a disabled bar would start a thread.
        yield _ignore
        return
    with require("tqdm").tqdm(
        desc="Loading", total=total, unit="B", unit_scale=True, leave=False
    ) as bar:
        yield bar.update


def _ignore(count: int) -> None:
    pass
