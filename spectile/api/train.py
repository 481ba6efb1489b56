"""Train an MS2DeepScore model that has dropout, and keep spectra back to test it on."""

import os
import shlex
from dataclasses import replace
from subprocess import list2cmdline
from typing import TYPE_CHECKING

from spectile.api.options import AnySpectra, device_option, option, seed_option, spectra_argument
from spectile.api.verb import verb
from spectile.formats.downloads import DATASETS
from spectile.models import require_deep
from spectile.parameters import one_of, positive_count

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.results.training import TrainedModel


@verb(
    "model",
    "The folder for model.pt, test.mgf and the learning curve.",
    places=("store", "workers", "scheduler"),
    needs_torch=True,
    check=lambda arguments: require_deep(),
)
def train(
    run: "Run[TrainedModel]",
    data: AnySpectra = spectra_argument(
        "Spectra with structures, or massspecgym or nplib1 to download those.",
        repeat=True,
        names=DATASETS,
    ),
    *,
    split: str = option(
        "compound",
        "compound, scaffold, random, fold (the table's own column) or a file.",
        metavar="SPLIT",
    ),
    recipe: str = option(
        "default",
        "default, our more accurate recipe, or paper: that of Huber et al. (2021).",
        one_of("default", "paper"),
        metavar="NAME",
    ),
    epochs: int | None = option(
        None, "The most epochs to train for. By default the recipe's.", positive_count, metavar="N"
    ),
    seed: int = seed_option("For the split and the training."),
    device: str = device_option(),
) -> "TrainedModel":
    """Train an MS2DeepScore model with dropout.

    The data are spectra with an InChI or SMILES. `massspecgym` and `nplib1` download those data
    sets. Run the same command again to resume from the last epoch.
    """
    from spectile.formats.datasets import downloaded
    from spectile.models.ms2deepscore import recipe_named
    from spectile.plans.training import split_for_training, split_sources, train_model
    from spectile.results.training import TrainedModel

    chosen = recipe_named(recipe)
    if epochs is not None:
        chosen = replace(chosen, epochs=epochs)
    run.protect(*split_sources(split).values())
    run.claim(TrainedModel)
    reading = run.read(downloaded(data))
    rows, sizes, remarks = split_for_training(run.jobs, reading, split, seed)
    file, curve, left_out = train_model(run.jobs, reading.spectra, rows, chosen, seed, device)
    run.remark(remarks + left_out)
    run.resolved(epochs=chosen.epochs)
    if run.out:
        words = ["uncertainty", str(run.out / "test.mgf"), "--model", str(run.out / "model.pt")]
        quoted = list2cmdline(words) if os.name == "nt" else shlex.join(words)
        run.tell(f"To measure it: spectile {quoted}")
    test_spectra = reading.spectra[rows.test]
    return TrainedModel(record=run.record, file=file, test=test_spectra, curve=curve, sizes=sizes)
