"""Weights in safetensors files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (safetensors finds bfloat16 in NumPy only after this import.)
import numpy as np

from infini import ops
from infini.models.loading._config import Config
from infini.models.loading._extra import require
from infini.models.loading._files import ModelFiles
from infini.models.loading._printable import printable
from infini.models.loading._weights import Array, Weights

_DTYPES = ("F32", "F16", "BF16")
_BASE_MODEL_PREFIXES = ("model.", "transformer.", "bert.")
_OLD_NAMES = {"LayerNorm.gamma": "LayerNorm.weight", "LayerNorm.beta": "LayerNorm.bias"}
# Older checkpoints store causal masks and rotary frequencies, which follow from the config.
_DERIVED_BUFFERS = (".attn.bias", ".attn.masked_bias", "rotary_emb.inv_freq")


class Checkpoint(Weights):
    """Names leave out the base model's prefix, which checkpoints may or may not have."""

    def __init__(self, files: ModelFiles, device: ops.DeviceLike, dtype: ops.DType) -> None:
        super().__init__(device, dtype)
        self._model_name = files.name
        self._unread: dict[str, tuple[Path, str]] = {}
        for path in _shards(files):
            with _open(path) as shard:
                stored_names = shard.keys()
            for stored_name in stored_names:
                name = _usual_name(stored_name)
                if name in self._unread:
                    raise ValueError(f"{files.name} has the tensor {printable(name)} twice")
                self._unread[name] = path, stored_name

    def read(self, name: str, shape: tuple[int, ...]) -> Array:
        if name not in self._unread:
            raise ValueError(f"{self._model_name} lacks the tensor {name}")
        path, stored_name = self._unread.pop(name)
        with _open(path) as shard:  # Opened each time, so that its mapped pages do not pile up.
            header = shard.get_slice(stored_name)
            if header.get_dtype() not in _DTYPES:
                raise ops.NotSupportedError(
                    f"{printable(path)}: {stored_name} has the dtype {header.get_dtype()}, which"
                    f" is not implemented (implemented: {', '.join(_DTYPES)})"
                )
            if tuple(header.get_shape()) != shape:
                raise ValueError(
                    f"{printable(path)}: {stored_name} has the shape {header.get_shape()},"
                    f" but the config implies {list(shape)}"
                )
            array: Array = shard.get_tensor(stored_name)
        return array

    def take_tied(self, name: str, alias: str, *shape: int) -> ops.Tensor:
        if alias not in self._unread:
            return self.take(name, *shape)
        array = self.read(alias, shape)
        if name in self._unread and not np.array_equal(array, self.read(name, shape)):
            raise ValueError(
                f"{self._model_name}: {alias} differs from {name}, but tie_word_embeddings is"
                " true; set it to false in config.json to use both"
            )
        return self._constant(array)

    def require_all_read(self, harmless_prefixes: tuple[str, ...] = ()) -> None:
        """An unused tensor means that the checkpoint has a layer that we do not implement."""
        names = sorted(
            stored_name
            for name, (_, stored_name) in self._unread.items()
            if not name.endswith(_DERIVED_BUFFERS) and not name.startswith(harmless_prefixes)
        )
        if names:
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            raise ops.NotSupportedError(
                f"{self._model_name} has tensors that its config has no use for:"
                f" {printable(', '.join(names[:3]))}{more}"
            )


def _shards(files: ModelFiles) -> list[Path]:
    names = "model.safetensors", "model.safetensors.index.json"
    # Either will do, so an unreachable one is an error only if the other is missing too.
    found = (find(name) for find in (files.find_if_reachable, files.find) for name in names)
    path = next(filter(None, found), None)
    if path is None:
        raise FileNotFoundError(
            f"{files.name} has neither {' nor '.join(names)}; other weight formats are not read"
        )
    if path.suffix == ".safetensors":
        return [path]
    weight_map = Config.read(path).section("weight_map")
    return [files.get(file) for file in sorted(set(map(weight_map.text, weight_map)))]


def _usual_name(name: str) -> str:
    for old, new in _OLD_NAMES.items():
        name = name.replace(old, new)
    return name.partition(".")[2] if name.startswith(_BASE_MODEL_PREFIXES) else name


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    safetensors = require("safetensors")
    try:
        with safetensors.safe_open(path, "numpy") as shard:
            yield shard
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{printable(path)} is not a valid safetensors file (an unfinished download, or a"
            f" Git LFS pointer?): {printable(error)}"
        ) from None
