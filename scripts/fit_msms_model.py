"""Refit the confidence model for MS/MS spectra that ships in the package.

    python -m scripts.fit_msms_model ../shared/data/massbank/ms2.tsv.gz

The table is MassBank's MS2 records in MassSpecGym's columns, with each one's `license`. The same
table gives the same model. `benchmarks/identification_accuracy.py` measures it.
"""

import argparse
from pathlib import Path

from scripts.massbank_tasks import FREE_LICENCES, training_examples
from spectile import Library
from spectile.identification.confidence import shipped_path
from spectile.identification.fitting import fit_model
from spectile.identification.msms import KIND


def credit(sources):
    laboratories = ", ".join(sources["laboratory"].unique().sort())
    return (
        "Fitted on records of MassBank 2025.05.1 (github.com/MassBank/MassBank-data) under the "
        f"licences {', '.join(FREE_LICENCES)}, measured and annotated by its contributors: "
        f"{laboratories}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("massbank", type=Path)
    parser.add_argument("--out", type=Path, default=shipped_path(KIND))
    arguments = parser.parse_args()
    examples, sources = training_examples(Library(arguments.massbank).spectra)
    fit_model(examples, KIND, credit(sources)).save(arguments.out)
    compounds = sources["inchikey"].n_unique()
    print(f"Wrote {arguments.out}, from {len(examples):,} examples of {compounds:,} compounds.")


if __name__ == "__main__":
    main()
