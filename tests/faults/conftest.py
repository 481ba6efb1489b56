import shutil

import pytest

from tests.faults.rig import Api, Rig

SETTINGS = ["--setting", "binned_subformula_match"]  # several stages, and no wait for matchms


@pytest.fixture(scope="session")
def api(server):
    return Api(server.address, server.auth_string)


@pytest.fixture(scope="session")
def benchmark(simulated):
    return ["benchmark", simulated, *SETTINGS]


@pytest.fixture(scope="session")
def reference(cli, benchmark, tmp_path_factory):
    """The output of an undisturbed run on a laptop."""
    out = tmp_path_factory.mktemp("reference")
    done = cli(*benchmark, "--out", out)
    assert done.returncode == 0, done.stderr
    return out


@pytest.fixture
def rig(server, tmp_path):
    with Rig(tmp_path) as made:
        yield made


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def tables(folder):
    found = {path.name: path.read_bytes() for path in folder.glob("*.csv")}
    assert found
    return found
