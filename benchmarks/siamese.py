"""MS2DeepScore against the ms2deepscore package: embedding, and training in pairs a second.

    python -m benchmarks.siamese             # speed
    python -m benchmarks.siamese accuracy    # train both recipes, and score the test spectra

Both sides have the layers 10,000-500-500-200 and one thread. Only the pairs that a step draws
are counted, and neither side's time includes choosing partners or validation.
"""

import json
import sys
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

import spectile
from benchmarks.timing import DATA, cpu_seconds, report
from spectile.chemistry.tanimoto import structure_fingerprints, tanimoto_matrix
from spectile.evaluation.uncertainty import EnsembleBlock, reduce_tile
from spectile.evaluation.uncertainty_tables import summarise, tanimoto_bins
from spectile.models.ms2deepscore import RECIPES, load_model, train
from spectile.models.ms2deepscore.examples import fit_encoding
from spectile.models.ms2deepscore.learner import Learner

LAYERS = {"base_dims": (500, 500), "embedding_dim": 200, "mz_bin_width": 0.099, "dropout_rate": 0.2}
PAIRS = 3200


def read_split():
    spectra = spectile.read(DATA / "massbank" / "ms2.tsv.gz")
    split = json.loads((DATA / "massbank" / "split-positive-compound.json").read_text())
    return {
        part: spectra[spectra.column("id").is_in(ids).to_numpy()] for part, ids in split.items()
    }


def as_matchms(spectra, keys):
    from matchms import Spectrum

    peaks = (spectra.peaks(row).T for row in range(len(spectra)))
    return [
        Spectrum(mz, intensity / intensity.max(), {"inchikey": str(key)}, False)
        for (mz, intensity), key in zip(peaks, keys, strict=True)
    ]


def embedding(spectra, settings, folder):
    from ms2deepscore.models import SiameseSpectralModel

    theirs = SiameseSpectralModel(settings)
    theirs.save(folder / "model.pt")
    ours = load_model(folder / "model.pt", "cpu")
    spectra = spectra[ours.embed(spectra).any(axis=1)]
    converted = as_matchms(spectra, range(len(spectra)))

    def package():
        return theirs.compute_embedding_array(converted, device="cpu", progress_bar=False)

    np.testing.assert_allclose(ours.embed(spectra), package(), atol=1e-5)
    seconds = cpu_seconds(lambda: ours.embed(spectra), 3), cpu_seconds(package, 2)
    report(f"embed {len(spectra):,} spectra", *seconds, "ms2deepscore", 12)


def training(spectra, settings, folder):
    from ms2deepscore.models.SiameseSpectralModel import SiameseSpectralModel
    from ms2deepscore.models.SiameseSpectralModel import train as package_train
    from ms2deepscore.train_new_model import SpectrumPairGenerator, TrainingBatchGenerator

    random = np.random.default_rng(0)
    encoding, examples = fit_encoding(spectra, RECIPES["paper"])
    learners = [
        Learner(replace(RECIPES["paper"], pairs=pairs), encoding, examples, "cpu", random)
        for pairs in (RECIPES["paper"].pairs, settings.batch_size)
    ]
    bits = examples.fingerprints
    pairs = [
        (str(a), str(b), tanimoto_matrix(bits[[a]], bits[[b]]).item())
        for a, b in learners[0].partners.draw(PAIRS, random).reshape(2, -1).T
    ]
    drawn = SpectrumPairGenerator(pairs, as_matchms(examples.spectra, examples.compounds))
    batches = TrainingBatchGenerator(drawn, settings)
    batches.nr_of_batches = PAIRS // settings.batch_size
    model = SiameseSpectralModel(settings)
    theirs = cpu_seconds(
        lambda: package_train(
            model, batches, 1, settings.learning_rate, progress_bar=False, log_dir=str(folder)
        )
    )
    for learner in learners:
        steps = range(PAIRS // learner.recipe.pairs)
        ours = cpu_seconds(lambda it=learner, steps=steps: [it.step(1, random) for _ in steps], 3)
        case = f"train on {PAIRS:,} pairs, {learner.recipe.pairs} a step"
        report(case, ours, theirs, "ms2deepscore", 10)


def speed(split):
    from ms2deepscore import SettingsMS2Deepscore

    with tempfile.TemporaryDirectory() as folder:
        embedding(split["train"][::5], SettingsMS2Deepscore(**LAYERS), Path(folder))
        training(split["train"], SettingsMS2Deepscore(**LAYERS), Path(folder))


def score(model, spectra):
    """Print the errors of the median of 10 x 10 cosines, over all pairs."""
    members = np.stack([model.embed_member(spectra, member, seed=0) for member in range(10)])
    block = EnsembleBlock(members, fingerprints=structure_fingerprints(spectra)[0])
    sums, _ = reduce_tile(block, block, same_set=True)
    print(json.dumps(asdict(summarise(sums)), indent=1), tanimoto_bins(sums), sep="\n", flush=True)


def accuracy(split):
    for name, recipe in RECIPES.items():
        start = time.process_time()
        trained = train(split["train"], split["val"], recipe, device="cpu")
        seconds = time.process_time() - start
        print(f"{name}: best epoch {trained.best.epoch} of {len(trained.curve)}, {seconds:.0f} s")
        score(trained.model, split["test"])


def main(what="speed"):
    torch.set_num_threads(1)
    with threadpool_limits(1):
        {"speed": speed, "accuracy": accuracy}[what](read_split())


if __name__ == "__main__":
    main(*sys.argv[1:])
