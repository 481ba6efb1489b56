"""The result of `train`."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from spectile.formats.outputs import write_table
from spectile.formats.writing import write_spectra
from spectile.reports.tables import Table
from spectile.reports.uncertainty_plots import plot_learning_curve
from spectile.results.result import Result
from spectile.spectra import Spectra


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrainedModel(Result):
    """An MS2DeepScore model, with the spectra that were kept back to test it on."""

    file: bytes  # the content of model.pt
    test: Spectra
    curve: pl.DataFrame
    sizes: dict[str, tuple[int, int]]  # the spectra and the compounds of each fold

    FILES = ("model.pt", "test.mgf", "learning_curve.csv", "learning_curve.png")

    def table(self) -> pl.DataFrame:
        """The learning curve: a row for each epoch."""
        return self.curve.with_columns(pl.col(pl.Float64).round(6))

    def summaries(self) -> list[Table]:
        sizes = [[name, *(f"{n:,}" for n in counts)] for name, counts in self.sizes.items()]
        best = self.curve.filter("kept").row(0, named=True)
        errors = [f"{best[name]:.3f}" for name in ("validation_rmse", "validation_rmse_binned")]
        header = ["Epoch kept", "RMSE", "Bin-averaged RMSE"]
        return [
            Table("Split", ["", "Spectra", "Compounds"], sizes),
            Table("On validation", header, [[f"{best['epoch']} of {len(self.curve)}", *errors]]),
        ]

    def figures(self) -> dict[str, Figure]:
        errors = "training_rmse", "validation_rmse_binned", "validation_rmse"
        points = self.curve.select("pairs", *errors).rows()
        return {"learning_curve": plot_learning_curve(points, kept=self.curve["kept"].arg_max())}

    def write_files(self, folder: Path) -> None:
        (folder / "model.pt").write_bytes(self.file)
        write_spectra(self.test, folder / "test.mgf")
        write_table(self.table(), folder / "learning_curve.csv")
