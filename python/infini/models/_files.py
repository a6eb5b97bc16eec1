"""Finding a model's files, in a folder or on the Hugging Face hub."""

import os
from pathlib import Path

from infini.models._extra import require


class ModelFiles:
    """Hub files are fetched one by one, so that a refused config costs no download of weights."""

    def __init__(self, name_or_folder: str | os.PathLike[str], revision: str | None) -> None:
        self.name = os.fspath(name_or_folder)
        self._revision = revision
        if not self.name:
            raise ValueError("the model's name is empty")
        path = Path(os.path.expanduser(self.name))
        self._folder = path if path.is_dir() else None
        if self._folder is not None:
            if revision is not None:
                raise ValueError(f"{self.name} is a folder, so it has no revision {revision!r}")
        elif path.exists():
            raise NotADirectoryError(f"{self.name} is a file; give the folder with config.json")
        elif not isinstance(name_or_folder, str) or path.is_absolute() or self.name[0] == ".":
            raise FileNotFoundError(f"the folder {self.name} does not exist")

    def find(self, file: str) -> Path | None:
        if self._folder is None:
            return self._download(file, required=False)
        path = self._folder / file
        return path if path.exists() else None

    def get(self, file: str) -> Path:
        path = self._download(file, required=True) if self._folder is None else self.find(file)
        if path is None:
            raise FileNotFoundError(f"{self.name} has no {file}")
        return path

    def _download(self, file: str, *, required: bool) -> Path | None:
        hub, errors = require("huggingface_hub"), require("huggingface_hub.errors")
        try:
            return Path(hub.hf_hub_download(self.name, file, revision=self._revision))
        except errors.LocalEntryNotFoundError as error:
            if not required:  # Offline, a cached model must load without the files that it lacks.
                return None
            raise FileNotFoundError(
                f"{self.name} is not a folder, and its {file} is neither cached nor to be had from"
                f" the Hugging Face hub: {error.__cause__ or error}"
            ) from error
        except errors.EntryNotFoundError:
            return None
        except errors.GatedRepoError as error:
            raise PermissionError(
                f"{self.name} is gated: accept its terms on the Hugging Face hub, and log in"
            ) from error
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise FileNotFoundError(
                f"{self.name} is neither a folder nor a model on the Hugging Face hub"
                " (a private one needs a login)"
            ) from error
        except Exception as error:  # The hub's HTTP client, and so its errors, vary by version.
            raise OSError(f"cannot download {file} of {self.name}: {error}") from error
