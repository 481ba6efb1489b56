import pytest

import spectile
from spectile.evaluation.simulation import COLLISION_ENERGIES


@pytest.fixture(scope="module")
def files(simulated, tmp_path_factory):
    """Queries and a library of the same simulated compounds."""
    folder, spectra = tmp_path_factory.mktemp("files"), spectile.read(simulated)
    is_query = (spectra.metadata["collision_energy"] == COLLISION_ENERGIES[1]).to_numpy()
    spectile.write(spectra[is_query], folder / "queries.mgf")
    spectile.write(spectra[~is_query], folder / "library.mgf")
    return folder / "queries.mgf", folder / "library.mgf"
