"""Public data sets and models, downloaded once and only when they are asked for."""

import os
import tarfile
from pathlib import Path

from platformdirs import user_cache_path

from spectile.errors import InputError, SpectileError, unknown_name
from spectile.replacing import replacing

MAX_ARCHIVE_BYTES = 8 << 30

DATASETS = {
    "massspecgym": "https://huggingface.co/datasets/roman-bushuiev/MassSpecGym"
    "/resolve/main/data/MassSpecGym1.5.tsv",
    "nplib1": "https://zenodo.org/records/8316682/files/canopus_train_export_v2.tar",
}


def download_folder() -> Path:
    """`downloads` in SPECTILE_HOME, or else in the user's cache folder."""
    return Path(os.environ.get("SPECTILE_HOME") or user_cache_path("spectile"), "downloads")


def fetch(url: str, file_name: str, known_hash: str | None = None) -> Path:
    """The cached file, downloaded first if need be. SPECTILE_MIRROR replaces the URL's folder."""
    import pooch

    path = download_folder() / file_name
    if mirror := os.environ.get("SPECTILE_MIRROR"):
        url = f"{mirror.rstrip('/')}/{file_name}"
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=60)
    try:
        pooch.retrieve(url, known_hash, path.name, path.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        raise SpectileError(
            f"Could not download {url}: {error}\nTo use a copy that you have, save it as {path}."
        ) from error
    return path


def fetch_dataset(name: str) -> Path:
    """The file or folder of a data set in DATASETS, ready for `read_files`."""
    if name.lower() not in DATASETS:
        raise unknown_name("data set", name, DATASETS)
    url = DATASETS[name.lower()]
    file_name = url.rpartition("/")[2]
    if not file_name.endswith(".tar"):
        return fetch(url, file_name)
    folder = download_folder() / file_name.removesuffix(".tar")
    if not folder.exists():
        _extract(fetch(url, file_name), folder)
    labels = min(folder.rglob("labels.tsv"), key=lambda path: len(path.parts), default=None)
    if labels is None:
        raise InputError(f"{folder} holds no labels.tsv. Delete it and its archive to start again.")
    return labels.parent


def _extract(archive: Path, folder: Path) -> None:
    try:
        with replacing(folder) as draft, tarfile.open(archive) as tar:
            draft.mkdir()
            room = MAX_ARCHIVE_BYTES
            for member in tar:
                if (room := room - member.size - tarfile.BLOCKSIZE) < 0:
                    raise tarfile.TarError(
                        f"it holds over {MAX_ARCHIVE_BYTES >> 30} GiB, the limit"
                    )
                tar.extract(member, draft, filter="data")
    except (tarfile.TarError, EOFError) as error:
        raise InputError(
            f"{archive} cannot be unpacked: {error}. Delete it to start again."
        ) from None
