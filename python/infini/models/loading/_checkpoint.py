"""Weights in safetensors files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (safetensors finds bfloat16 in NumPy only after this import.)
import numpy as np

from infini import ops
from infini.models.loading._config import Config
from infini.models.loading._extra import require
from infini.models.loading._file_weights import FileWeights
from infini.models.loading._files import ModelFiles
from infini.models.loading._printable import printable
from infini.models.loading._weights import Array, Stored

_DTYPES = ("F32", "F16", "BF16")
_BASE_MODEL_PREFIX = re.compile(r"^(model\.|transformer\.|bert\.)?(language_model\.(model\.)?)?")
_OLD_NAMES = {"LayerNorm.gamma": "LayerNorm.weight", "LayerNorm.beta": "LayerNorm.bias"}
# Older checkpoints store causal masks and rotary frequencies, which follow from the config.
_DERIVED_BUFFERS = (".attn.bias", ".attn.masked_bias", "rotary_emb.inv_freq")
# By `model_type`: what pre-training adds to BERT, a table of 0, 1, 2 and so on, and Gemma's vision.
_SKIPPED_PREFIXES = {
    "bert": ("pooler.", "cls.", "embeddings.position_ids"),
    "gemma3": ("vision_tower.", "multi_modal_projector."),
}


class Checkpoint(FileWeights):
    """Names leave out the base model's prefix, which checkpoints may or may not have."""

    def __init__(
        self,
        files: ModelFiles,
        config: Config,
        device: ops.DeviceLike,
        dtype: ops.DType,
        quantize: str | None,
    ) -> None:
        shards = _shards(files)
        file_bytes = sum(path.stat().st_size for path in shards)
        super().__init__(files.name, file_bytes, device, dtype, quantize)
        self._skipped_prefixes = _SKIPPED_PREFIXES.get(config.text("model_type"), ())
        self._unread: dict[str, tuple[Path, str]] = {}
        for path in shards:
            with _open(path) as shard:
                stored_names = shard.keys()
            for stored_name in stored_names:
                name = _usual_name(stored_name)
                if name in self._unread:
                    raise ValueError(f"{files.name} has the tensor {printable(name)} twice")
                self._unread[name] = path, stored_name

    def has(self, name: str) -> bool:
        return name in self._unread

    def read(self, name: str, shape: tuple[int, ...]) -> Array:
        if len(shape) == 3 and name not in self._unread:  # Each expert has a tensor of its own.
            names = (name.replace(".experts.", f".experts.{each}.") for each in range(shape[0]))
            return np.stack([self.read(each, shape[1:]) for each in names])
        if name not in self._unread:
            raise ValueError(f"{self.model_name} lacks the tensor {name}")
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

    def fetch_tied(self, name: str, alias: str, *shape: int) -> Stored:
        if alias not in self._unread:
            return self.fetch(name, *shape)
        weight = self.fetch(alias, *shape)
        if self.has(name) and not np.array_equal(weight.values, self.fetch(name, *shape).values):
            raise ValueError(
                f"{self.model_name}: {alias} differs from {name}, but tie_word_embeddings is"
                " true; set it to false in config.json to use both"
            )
        return weight

    def unused_names(self) -> list[str]:
        return [
            stored_name
            for name, (_, stored_name) in self._unread.items()
            if not name.endswith(_DERIVED_BUFFERS) and not name.startswith(self._skipped_prefixes)
        ]


def _shards(files: ModelFiles) -> list[Path]:
    names = "model.safetensors", "model.safetensors.index.json"
    # Either will do, so an unreachable one is an error only if the other is missing too.
    found = (find(name) for find in (files.find_if_reachable, files.find) for name in names)
    path = next(filter(None, found), None)
    if path is None:
        raise FileNotFoundError(
            f"{files.name} has neither {' nor '.join(names)}; the only other format is GGUF"
        )
    if path.suffix == ".safetensors":
        return [path]
    weight_map = Config.read(path).section("weight_map")
    return [files.get(file) for file in sorted(set(map(weight_map.text, weight_map)))]


def _usual_name(name: str) -> str:
    for old, new in _OLD_NAMES.items():
        name = name.replace(old, new)
    if name.endswith("_proj"):  # Fused experts are parameters, and not modules with a weight.
        name += ".weight"
    return _BASE_MODEL_PREFIX.sub("", name)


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
