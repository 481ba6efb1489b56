"""Downloads, from a server on the loopback interface."""

import io
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import spectile
from spectile import SpectileError
from spectile.formats.downloads import download_folder, fetch, fetch_dataset
from spectile.formats.splits import read_split
from tests.support.spectra_cases import SPECTRUM_ROWS, TWO, assert_same


class LikeZenodo(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["User-Agent"].startswith("spectile/"):
            super().do_GET()
        else:
            self.send_error(403)


@pytest.fixture
def served(tmp_path, monkeypatch):
    folder = tmp_path / "served"
    folder.mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(LikeZenodo, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("SPECTILE_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("SPECTILE_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def serve_archive(folder, members):
    with tarfile.open(folder / "canopus_train_export_v2.tar", "w") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def test_a_data_set_is_downloaded_once(served):
    (served / "MassSpecGym1.5.tsv").write_text(SPECTRUM_ROWS, encoding="utf-8")
    path = fetch_dataset("massspecgym")
    (served / "MassSpecGym1.5.tsv").unlink()
    assert fetch_dataset("massspecgym") == path
    assert_same(spectile.read(path), TWO)


def test_an_archive_is_unpacked_with_its_splits(served):
    members = {
        "export/labels.tsv": b"spec\tsmiles\ns1\tCCO\n",
        "export/spec_files/s1.ms": b">parentmass 47.05\n>ms2peaks\n29.04 5\n",
        "export/splits/one.tsv": b"name\tsplit\ns1\ttrain\n",
    }
    serve_archive(served, members)
    folder = fetch_dataset("nplib1")
    assert spectile.read(folder).peaks(0).tolist() == [[29.04, 1]]
    assert read_split(folder / "splits" / "one.tsv")["train"] == ["s1"]


def test_an_archive_cannot_write_outside_its_folder(served):
    serve_archive(served, {"../../outside.txt": b"x"})
    with pytest.raises(SpectileError, match="cannot be unpacked"):
        fetch_dataset("nplib1")
    assert not list(served.parent.rglob("outside.txt"))


@pytest.mark.parametrize("name", ["absent.pt", "altered.pt"])
def test_a_failed_download_leaves_nothing(served, name):
    (served / "altered.pt").write_text("other content")
    with pytest.raises(SpectileError, match="Could not download"):
        fetch("http://127.0.0.1/replaced-by-the-mirror", name, "sha256:" + "0" * 64)
    assert not list(download_folder().iterdir())


def test_a_web_page_is_never_kept_as_the_data(served):
    page = "\n<!DOCTYPE html><title>Sign in</title>"
    (served / "MassSpecGym1.5.tsv").write_text(page)
    with pytest.raises(SpectileError, match="the answer is a web page"):
        fetch_dataset("massspecgym")
    assert not list(download_folder().iterdir())
    (download_folder() / "MassSpecGym1.5.tsv").write_text(page)  # as 0.1.0 could leave it
    (served / "MassSpecGym1.5.tsv").write_text(SPECTRUM_ROWS, encoding="utf-8")
    assert_same(spectile.read(fetch_dataset("massspecgym")), TWO)
