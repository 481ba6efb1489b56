"""The published DreaMS checkpoints, and how to recognise one. Nothing here needs torch."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

REVISION = "c81a62766b10dd1d39fcda3edec5ef88623e5f6b"


@dataclass(frozen=True)
class PublishedCheckpoint:
    """A file of the Hugging Face repository roman-bushuiev/DreaMS (MIT licence)."""

    file_name: str
    sha256: str

    @property
    def url(self) -> str:
        return f"https://huggingface.co/roman-bushuiev/DreaMS/resolve/{REVISION}/{self.file_name}"


PUBLISHED = {
    "ssl": PublishedCheckpoint(
        "ssl_model.ckpt", "4b73da583a4b4e4abef4bb3ab496dc12f716ed484ea0e4066ad45d6952856fef"
    ),
    "embedding": PublishedCheckpoint(
        "embedding_model.ckpt", "630ba2e5fd0d2ac288fe32772ed73f9bc7d0f4c45759490cc856a96087dd12f4"
    ),
}

_INDEX_BYTES = 16 * 2**20


def is_dreams_checkpoint(path: str | Path) -> bool:
    """Whether a file is a torch archive that names DreaMS's tensors. Nothing is unpickled."""
    try:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if name.endswith("/data.pkl"):
                    with archive.open(name) as index:
                        return b"fourier_enc.b" in index.read(_INDEX_BYTES)
    except (OSError, zipfile.BadZipFile):
        pass
    return False
