"""The two forms that a model comes in: Hugging Face's files, and GGUF."""

import os
from pathlib import Path, PurePosixPath
from typing import Protocol

from infini import ops
from infini.models._generation_config import GenerationConfig, read_generation_config
from infini.models.loading._checkpoint import Checkpoint
from infini.models.loading._config import Config
from infini.models.loading._file_weights import FileWeights
from infini.models.loading._files import ModelFiles
from infini.models.loading._pooling_config import PoolingConfig, read_pooling_config
from infini.models.loading._tokenizer import Tokenizer
from infini.models.loading._tokenizer_config import load_tokenizer
from infini.models.loading.gguf._config import read_config, read_generation_options, read_pooling
from infini.models.loading.gguf._file import GgufFile
from infini.models.loading.gguf._header import MAGIC
from infini.models.loading.gguf._tokenizer import build_tokenizer, read_vocabulary
from infini.models.loading.gguf._weights import GgufWeights


class Source(Protocol):
    name: str
    config: Config  # With the keys of a `config.json`.

    def decoder_parts(self) -> tuple[GenerationConfig, Tokenizer | None]: ...

    def encoder_parts(self, positions: int) -> tuple[PoolingConfig, Tokenizer | None]: ...

    def weights(
        self, device: ops.DeviceLike, dtype: ops.DType, quantize: str | None
    ) -> FileWeights: ...


class HuggingFaceSource:
    def __init__(self, files: ModelFiles) -> None:
        self.name = files.name
        self.config = Config.read(files.get("config.json"))
        self._files = files
        if files.find_if_reachable("adapter_config.json"):
            raise ops.NotSupportedError(
                f"{files.name} has an adapter_config.json, but adapters are not implemented; load a"
                " folder with the merged weights and without that file"
            )

    def decoder_parts(self) -> tuple[GenerationConfig, Tokenizer | None]:
        generation = read_generation_config(self._files, self.config)
        return generation, load_tokenizer(self._files, self.config, chats=True)

    def encoder_parts(self, positions: int) -> tuple[PoolingConfig, Tokenizer | None]:
        pooling = read_pooling_config(self._files, positions)
        return pooling, load_tokenizer(self._files, self.config, lower_case=pooling.lower_case)

    def weights(
        self, device: ops.DeviceLike, dtype: ops.DType, quantize: str | None
    ) -> FileWeights:
        return Checkpoint(self._files, self.config, device, dtype, quantize)


class GgufSource:
    def __init__(self, files: ModelFiles, file: str) -> None:
        self._file = GgufFile(files, file)
        self.name = self._file.name
        self.config = read_config(self._file)
        self._vocabulary = read_vocabulary(self._file.keys, self.config.count("vocab_size"))

    def decoder_parts(self) -> tuple[GenerationConfig, Tokenizer | None]:
        end_tokens = self._vocabulary.end_tokens() if self._vocabulary else frozenset()
        options = read_generation_options(self._file.keys)
        return GenerationConfig(end_tokens, options=options), self._tokenizer()

    def encoder_parts(self, positions: int) -> tuple[PoolingConfig, Tokenizer | None]:
        return read_pooling(self._file.keys, positions), self._tokenizer()

    def weights(
        self, device: ops.DeviceLike, dtype: ops.DType, quantize: str | None
    ) -> FileWeights:
        return GgufWeights(self._file, self.config, device, dtype, quantize)

    def _tokenizer(self) -> Tokenizer | None:
        return build_tokenizer(self._vocabulary) if self._vocabulary else None


def split_off_gguf_file(
    name: str | os.PathLike[str],
) -> tuple[str | os.PathLike[str], str | None]:
    """The folder or repository that `name` means, and the GGUF file in it if it means one."""
    text = os.fspath(name)
    path = Path(os.path.expanduser(text))
    has_suffix = path.suffix.lower() == ".gguf"
    if path.is_file():
        with path.open("rb") as file:  # Some tools keep their models under a hash.
            is_gguf = has_suffix or file.read(len(MAGIC)) == MAGIC
        return (path.parent, path.name) if is_gguf else (name, None)
    if not has_suffix or path.is_dir():
        return name, None
    is_local = not isinstance(name, str) or path.is_absolute() or text.startswith(".")
    if is_local or path.parent.is_dir():
        raise FileNotFoundError(f"the file {text} does not exist")
    owner, repository, *inside = PurePosixPath(text).parts
    return f"{owner}/{repository}", "/".join(inside) or None
