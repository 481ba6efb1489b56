"""Dask workers search a library that lies on S3, which the driver never loads."""

import pytest

import spectile
from tests.faults.conftest import needs
from tests.faults.rig import Rig

pytestmark = [pytest.mark.slow, needs("weed"), pytest.mark.filterwarnings("ignore::UserWarning")]


def test_a_flow_searches_a_library_on_s3(simulated, server, tmp_path):
    s3fs = pytest.importorskip("s3fs")
    spectra, path = spectile.read(simulated), tmp_path / "l.zarr"
    spectile.write(spectra, path)
    spectile.index(path, "cosine")
    spectile.write(spectra[:40], queries := tmp_path / "queries.mgf")
    spectile.search(queries, spectra, "cosine", out=tmp_path / "expected.csv")
    with Rig(tmp_path) as rig:
        rig.start_s3()
        rig.start_dask()
        files = s3fs.S3FileSystem(
            endpoint_url=rig.env["FSSPEC_S3_ENDPOINT_URL"],
            key=rig.env["AWS_ACCESS_KEY_ID"],
            secret=rig.env["AWS_SECRET_ACCESS_KEY"],
        )
        files.mkdir("bucket")
        files.put(str(path), "bucket/l.zarr", recursive=True)
        places = ["--scheduler", rig.address, "--store", "s3://bucket/store.zarr"]
        options = ["--similarity", "cosine", "--out", tmp_path / "hits.csv"]
        rig.spectile("search", queries, "s3://bucket/l.zarr", *options, *places).end()
        assert len(files.glob("bucket/store.zarr/spectra/*/zarr.json")) == 1  # the queries
    assert (tmp_path / "hits.csv").read_bytes() == (tmp_path / "expected.csv").read_bytes()
