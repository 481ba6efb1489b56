"""Tiny simulated files under the names that the examples in the docs use."""

import json
from base64 import b64encode
from functools import cache

from spectile.evaluation.simulation import simulate_spectra
from spectile.formats.writing import write_spectra
from tests.support import gcms_inputs, study_inputs


@cache
def spectra():
    """Three spectra of each of 40 compounds."""
    return simulate_spectra(40)


def rows(picked):
    return lambda path: write_spectra(spectra()[picked], path)


def split(path):
    ids = spectra().metadata["id"].to_list()
    path.write_text(json.dumps({"train": ids[:84], "val": ids[84:102], "test": ids[102:]}))


def smiles(path):
    path.write_text("\n".join(spectra().metadata["smiles"]))


def mzml(path):
    arrays = "".join(
        f'<binaryDataArray><cvParam accession="MS:{kind}"/><cvParam accession="MS:1000523"/>'
        f"<binary>{b64encode(values.tobytes()).decode()}</binary></binaryDataArray>"
        for kind, values in zip((1000514, 1000515), spectra().peaks(0).T, strict=True)
    )
    path.write_text(f'<mzML><spectrum id="scan=1">{arrays}</spectrum></mzML>')


def dreams(path):
    from tests.models.test_dreams import checkpoint

    checkpoint(path)


def evaluator(path):
    from ms2deepscore.models import EmbeddingEvaluationModel
    from ms2deepscore.SettingsMS2Deepscore import SettingsEmbeddingEvaluator

    EmbeddingEvaluationModel(SettingsEmbeddingEvaluator(evaluator_depth=3)).save(path)


_QUERIES = "queries.mgf unknowns.mgf features.mgf in-house.mgf GNPS.mgf"
_LIBRARIES = "library.msp library.mgf massbank.msp MoNA.msp.gz"
_DATA_SETS = "spectra.tsv spectra.mgf data.tsv ms2.tsv.gz MassSpecGym.tsv annotated.mgf"
_SPLITS = "split.json split-positive-scaffold.json split-positive-compound.json"

WRITERS = {
    **study_inputs.WRITERS,
    **gcms_inputs.WRITERS,
    **dict.fromkeys(_QUERIES.split(), rows(slice(0, None, 3))),
    **dict.fromkeys(_LIBRARIES.split(), rows([row for row in range(120) if row % 3])),
    **dict.fromkeys(_DATA_SETS.split(), rows(slice(None))),
    **dict.fromkeys(_SPLITS.split(), split),
    # A file with a published model's name comes before the download.
    **dict.fromkeys(["ssl", "embedding", "embedding_model.ckpt"], dreams),
    "train.mgf": rows(slice(90)),
    "validation.mgf": rows(slice(90, None)),
    "suspects.smi": smiles,
    "run.mzML": mzml,
    "embedding_evaluator.pt": evaluator,
}
