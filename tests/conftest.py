import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from spectile.runtime.server.local import local_server

# Seeded, and without a deadline because the first example compiles kernels.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """The folder of public test data, which is kept outside the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip("../shared/data is absent")
    return SHARED_DATA


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """No test touches the user's own state or Prefect server."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPECTILE_HOME", str(folder))
        patch.setenv("PREFECT_HOME", str(folder / "client"))
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        patch.delenv("PREFECT_API_URL", raising=False)
        yield folder


@pytest.fixture(scope="session")
def server(home):
    """One Prefect server for the whole session, which every command then finds."""
    with local_server() as running:
        yield running


@pytest.fixture(scope="session")
def cli(server):
    """Run the real command. It must never show a traceback."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "spectile", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A table of 450 simulated spectra of 150 compounds."""
    from spectile.evaluation.simulation import simulate_spectra
    from spectile.formats.writing import write_spectra

    path = tmp_path_factory.mktemp("simulated") / "simulated.tsv"
    write_spectra(simulate_spectra(150), path)
    return path


@pytest.fixture(scope="session")
def massbank(shared):
    import spectile

    return spectile.read(shared / "massbank" / "ms2.tsv.gz")
