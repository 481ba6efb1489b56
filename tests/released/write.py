"""Write this release's stored formats, from simulated spectra: `python -m tests.released.write`.

Run it once for each release. The files of an earlier release are never written again.
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from shutil import copytree, ignore_patterns

import spectile
from spectile.evaluation.simulation import simulate_spectra
from spectile.formats.writing import write_spectra
from spectile.models.ms2deepscore import RECIPES, model_bytes, train
from spectile.models.ms2deepscore.encoding import Grid

RECIPE = replace(
    RECIPES["default"],
    encoding=replace(RECIPES["default"].encoding, grids=(Grid(10, 400, 4),)),
    widths=(8, 16, 8),
    pairs=16,
    epochs=2,
    least_steps=2,
)
COMMANDS = (
    "convert library.mgf library.zarr",
    "index library.zarr",
    "search queries.mgf library.zarr --similarity cosine --top 2 --all-scores scores.zarr"
    " --store store.zarr",
    "embed queries.mgf --model model.pt --out embeddings.zarr --store dropped",
    "tune queries.mgf library.zarr --grid mz_power=0,1 --out tuning --store dropped",
    "predict queries.mgf library.zarr --out predictions --save-predictor predictor.npz",
    "identify queries.mgf library.zarr --out identified",
    "evaluate library.mgf library.zarr --refit --out evaluation",
    "uncertainty queries.mgf --model model.pt --members 2 --out uncertainty --store dropped",
)


def train_on(library, **options):
    return train(library[:30], library[30:], RECIPE, device="cpu", **options)


def write(folder):
    spectra = simulate_spectra(24)
    write_spectra(spectra[:18:3], folder / "queries.mgf")
    write_spectra(spectra[[r for r in range(len(spectra)) if r % 3]], folder / "library.mgf")
    checkpoints = []
    library = spectile.read(folder / "library.mgf")
    trained = train_on(library, on_epoch=lambda _, content: checkpoints.append(content))
    (folder / "checkpoint.pt").write_bytes(checkpoints[0])
    (folder / "model.pt").write_bytes(model_bytes(trained.model))
    for command in COMMANDS:
        subprocess.run([sys.executable, "-m", "spectile", *command.split()], cwd=folder, check=True)
    for record in folder.rglob("*.json"):  # they name the folder that they were written in
        record.write_bytes(record.read_bytes().replace(f"{folder}/".encode(), b""))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch).resolve())
        unwanted = ignore_patterns("dropped", "activity", "*.png", "*.html")
        copytree(scratch, Path(__file__).parent / spectile.__version__, ignore=unwanted)
