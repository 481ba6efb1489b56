"""Public data sets and models, downloaded once and only when they are asked for."""

import os
import re
import shutil
import tarfile
from pathlib import Path

from platformdirs import user_cache_path

from spectile.errors import InputError, SpectileError, unknown_name
from spectile.replacing import replacing
from spectile.version import __version__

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
    # Zenodo turns away the default agent.
    headers = {"User-Agent": f"spectile/{__version__}"}
    over_http = pooch.HTTPDownloader(progressbar=True, timeout=60, headers=headers)

    def download(address: str, draft: str, owner: object) -> None:
        over_http(address, draft, owner)
        if _is_web_page(Path(draft)):
            raise ValueError("the answer is a web page, such as a proxy's or a sign-in form")

    if path.is_file() and _is_web_page(path):
        path.unlink()
    try:
        pooch.retrieve(url, known_hash, path.name, path.parent, downloader=download)
    except (OSError, ValueError) as error:
        raise SpectileError(
            f"Could not download {url}: {error}\nTo use a copy that you have, save it as {path}."
        ) from error
    return path


def _is_web_page(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(rb"(?i)\W*(!doctype html|html|head|body)\b", file.read(512)))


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
                _extract_file(tar, member, draft)
    except (tarfile.TarError, EOFError) as error:
        raise InputError(
            f"{archive} cannot be unpacked: {error}. Delete it to start again."
        ) from None


def _extract_file(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    """Only plain files are taken. tarfile's own filter is missing before Python 3.11.4."""
    target = (folder / member.name).resolve()
    if not target.is_relative_to(folder.resolve()):
        raise tarfile.TarError(f"{member.name!r} would lie outside its folder")
    if member.isfile() and (content := tar.extractfile(member)):
        target.parent.mkdir(parents=True, exist_ok=True)
        with content, target.open("wb") as file:
            shutil.copyfileobj(content, file)
