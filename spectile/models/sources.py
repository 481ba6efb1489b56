"""Find and load a model of either kind. Importing this does not load torch."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from spectile.errors import InputError
from spectile.formats.downloads import fetch
from spectile.models import require_deep
from spectile.models.dreams_files import PUBLISHED, is_dreams_checkpoint

if TYPE_CHECKING:
    from spectile.models.dreams import Dreams
    from spectile.models.ms2deepscore import Model

MS2DEEPSCORE_URL = "https://zenodo.org/records/17826815/files/ms2deepscore_model.pt"
DOWNLOADS = {"ms2deepscore": "ms2deepscore", **dict.fromkeys(PUBLISHED, "dreams")}
_TITLES = {"ms2deepscore": "an MS2DeepScore model", "dreams": "a DreaMS checkpoint"}
_LOADING = Lock()


@dataclass(frozen=True)
class ModelSource:
    """A model's file, or the name of a published one. A file of that name comes first."""

    name: str

    @classmethod
    def checked(cls, name: str, kind: str | None = None) -> ModelSource:
        """Refuse what can be refused without torch or a download."""
        require_deep()
        source = cls(name)
        if not (source.is_download or Path(name).is_file()):
            names = [known for known, its in DOWNLOADS.items() if kind in (None, its)]
            folder = Path(name, "model.pt")
            hint = f"Did you mean {folder}?" if folder.is_file() else ""
            hint = hint or f"To download a published one, give {' or '.join(names)}."
            raise InputError(f"{name} is not a model's file. {hint}")
        if kind not in (None, source.kind):
            raise InputError(f"{name} is not {_TITLES[kind or '']}.")
        return source

    @property
    def is_download(self) -> bool:
        return self.name.lower() in DOWNLOADS and not Path(self.name).is_file()

    @property
    def kind(self) -> str:
        """`dreams` or `ms2deepscore`."""
        if self.is_download:
            return DOWNLOADS[self.name.lower()]
        return "dreams" if is_dreams_checkpoint(self.name) else "ms2deepscore"

    @cached_property
    def path(self) -> Path:
        """The file, downloaded first if need be."""
        if not self.is_download:
            return Path(self.name).absolute()
        if checkpoint := PUBLISHED.get(self.name.lower()):
            return fetch(checkpoint.url, checkpoint.file_name, checkpoint.sha256)
        return fetch(MS2DEEPSCORE_URL, MS2DEEPSCORE_URL.rpartition("/")[2])

    @cached_property
    def sha256(self) -> str:
        with self.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def state(self) -> str:
        """Text that changes when the file does, and costs no reading."""
        status = self.path.stat()
        return f"{status.st_mtime_ns} {status.st_size}"

    def record(self) -> dict[str, Any]:
        """What a run's record says of the model."""
        return {"model": str(self.path), "model_sha256": self.sha256}

    def load(self, device: str) -> Model | Dreams:
        """The model, loaded once for as long as its file stays the same."""
        with _LOADING:
            return _load_once(self.path, device, self.state())


@lru_cache(2)
def _load_once(path: Path, device: str, _state_of_file: str) -> Model | Dreams:
    return load_either(path, device)


def load_either(path: Path, device: str) -> Model | Dreams:
    require_deep()
    if is_dreams_checkpoint(path):
        from spectile.models.dreams import load_dreams

        return load_dreams(path, device)
    from spectile.models.ms2deepscore import load_model

    return load_model(path, device)
