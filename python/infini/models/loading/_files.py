"""Finding a model's files, in a folder or on the Hugging Face hub."""

import contextlib
import os
from http import HTTPStatus
from pathlib import Path, PurePosixPath

from infini.models.loading._config import Config
from infini.models.loading._extra import require
from infini.models.loading._printable import printable

_MAX_LISTED = 40


class _HubUnreachableError(FileNotFoundError):
    """Only the hub can tell whether the model has the file."""


class ModelFiles:
    """Hub files are fetched one by one, so that an unsupported config downloads no weights."""

    def __init__(self, name_or_folder: str | os.PathLike[str], revision: str | None) -> None:
        self.name = os.fspath(name_or_folder)
        self._revision = revision
        self._snapshot: Path | None = None  # The hub's cache of the revision, once it is known.
        self._is_on_hub = False  # Known to be.
        if not self.name:
            raise ValueError("the model's name is empty")
        path = Path(os.path.expanduser(self.name))
        self._folder = path if path.is_dir() else None
        if self._folder is not None:
            if revision is not None:
                raise ValueError(f"{self.name} is a folder, so it has no revision {revision!r}")
        elif path.exists():
            raise NotADirectoryError(
                f"{self.name} is a file; give the folder with config.json, or a GGUF file"
            )
        elif not isinstance(name_or_folder, str) or path.is_absolute() or self.name[0] == ".":
            raise FileNotFoundError(f"the folder {self.name} does not exist")

    def find(self, file: str) -> Path | None:
        """None only if the model is known to lack the file, which changes how it is run."""
        if PurePosixPath(file).is_absolute() or ".." in PurePosixPath(file).parts:
            raise ValueError(f"{self.name} names the file {file!r}, which lies outside the model")
        if self._folder is None:
            return self._find_on_hub(file)
        path = self._folder / file
        if path.is_symlink() and not path.exists():
            raise FileNotFoundError(
                printable(f"{path} is a link to {path.readlink()}, which does not exist")
            )
        return path if path.exists() else None

    def find_if_reachable(self, file: str) -> Path | None:
        """Also None if the hub is unreachable and the file is not cached."""
        try:
            return self.find(file)
        except _HubUnreachableError:
            return None

    def get(self, file: str) -> Path:
        path = self.find(file)
        if path is None:
            choices = _gguf_choices(self._listing()) if file.endswith(".gguf") else ""
            others = f"; it has {choices}" if choices else ""
            raise FileNotFoundError(f"{self.name} has no {printable(file)}{others}")
        return path

    def optional_config(self, file: str) -> Config:
        """An empty one if the model lacks the file."""
        path = self.find(file)
        return Config.read(path) if path else Config({}, file)

    def refuse_if_only_gguf(self) -> None:
        """For a model that did not load, since the caller must choose among such files."""
        files = self._listing()
        if (choices := _gguf_choices(files)) and not any(".safetensors" in file for file in files):
            raise FileNotFoundError(
                f"{self.name} has its weights only in GGUF files, so name one, as in"
                f" {self.name.rstrip('/')}/FILE.gguf; it has {choices}"
            ) from None

    def _listing(self) -> list[str]:
        """Empty if there is none to be had."""
        if self._folder is not None:
            paths = [*self._folder.glob("*"), *self._folder.glob("*/*.gguf")]
            return [path.relative_to(self._folder).as_posix() for path in paths]
        if self._is_on_hub:
            with contextlib.suppress(Exception):  # The first error says more than this one would.
                hub = require("huggingface_hub")
                return list(hub.list_repo_files(self.name, revision=self._revision))
        return []

    def _find_on_hub(self, file: str) -> Path | None:
        """The first file finds the commit. Its other cached files need no request."""
        if self._snapshot and (self._snapshot / file).exists():
            return self._snapshot / file
        path = self._download(file)
        self._is_on_hub = True
        if path and not self._snapshot:
            self._snapshot = path.parents[len(PurePosixPath(file).parts) - 1]
        return path

    def _download(self, file: str) -> Path | None:
        hub, errors = require("huggingface_hub"), require("huggingface_hub.errors")
        try:
            return Path(hub.hf_hub_download(self.name, file, revision=self._revision))
        except errors.LocalEntryNotFoundError as error:
            response = getattr(error.__cause__, "response", None)
            if getattr(response, "status_code", None) == HTTPStatus.NOT_FOUND:
                if file == "config.json":
                    raise self._unknown_name() from error
                self._cache_absence(file)
                return None
            if self._is_cached_as_absent(file):
                return None
            reason = " ".join(str(error.__cause__ or error).split())
            raise _HubUnreachableError(
                f"{self.name} is not a folder, and its {printable(file)} is neither cached nor"
                " known to be absent; load the model once with the Hugging Face hub in reach, or"
                f" give a folder with all of its files ({printable(reason)})"
            ) from error
        except errors.EntryNotFoundError:
            return None
        except errors.GatedRepoError as error:
            raise PermissionError(
                f"{self.name} is gated: accept its terms on the Hugging Face hub, and log in"
            ) from error
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise self._unknown_name() from error
        except Exception as error:  # The hub's HTTP client, and so its errors, vary by version.
            raise OSError(printable(f"cannot download {file} of {self.name}: {error}")) from error

    def _unknown_name(self) -> FileNotFoundError:
        return FileNotFoundError(
            f"{self.name} is neither a folder nor a model on the Hugging Face hub"
            " (a private one needs a login)"
        )

    def _is_cached_as_absent(self, file: str) -> bool:
        """The hub's cache records each missing file (`.no_exist`), and a snapshot's listing."""
        hub = require("huggingface_hub")
        cached = hub.try_to_load_from_cache(self.name, file, revision=self._revision)
        if cached is not None:
            return not isinstance(cached, str)
        if not hasattr(hub, "get_cached_repo_tree"):  # Older versions keep no listings.
            return False
        try:
            listing = hub.get_cached_repo_tree(self.name, revision=self._revision)
        except hub.errors.CachedRepoTreeNotFoundError:
            return False
        return all(entry.path != file for entry in listing)

    def _cache_absence(self, file: str) -> None:
        """As the hub's client does, except after the plain 404 of a mirror."""
        if self._snapshot:
            note = self._snapshot.parent.with_name(".no_exist") / self._snapshot.name / file
            with contextlib.suppress(OSError):  # The cache may be read-only.
                note.parent.mkdir(parents=True, exist_ok=True)
                note.touch()


def _gguf_choices(files: list[str]) -> str:
    names = sorted(file for file in files if file.endswith(".gguf"))
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return printable(", ".join(names[:_MAX_LISTED])) + more
