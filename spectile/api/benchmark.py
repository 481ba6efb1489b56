"""Nearest-neighbour fingerprint prediction, from spectra to the paper's tables."""

from typing import TYPE_CHECKING

from spectile.api.options import (
    AnySpectra,
    device_option,
    file_option,
    option,
    seed_option,
    spectra_argument,
)
from spectile.api.verb import Arguments, verb
from spectile.baselines.settings import (
    DREAMS_REMEDY,
    SETTINGS,
    SIMILARITIES,
    assumptions_named,
    cut_named,
    models_named,
    settings_named,
)
from spectile.formats.downloads import DATASETS

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.results.benchmark import Benchmark


def _check_names(arguments: Arguments) -> None:
    has_dreams = bool(arguments["dreams_model"] or arguments["dreams_embeddings"])
    settings = settings_named(arguments["setting"], has_dreams)
    assumptions_named(arguments["assumption"], models_named(arguments["predictions"]), settings)
    if arguments["dreams_model"]:
        from spectile.models.sources import ModelSource

        ModelSource.checked(arguments["dreams_model"], "dreams")


@verb("results", "The folder for the tables.", check=_check_names)
def benchmark(
    run: "Run[Benchmark]",
    data: AnySpectra = spectra_argument(
        "Spectra with structures, or massspecgym or nplib1 to download those.",
        repeat=True,
        names=DATASETS,
    ),
    *,
    split: list[str] = option(
        None,
        "scaffold (the default), random, fold (the table's own column) or a file. Repeat it for "
        "several.",
        repeat=True,
        metavar="SPLIT",
        saved_as="splits",
    ),
    setting: list[str] = option(
        None,
        "Run only this setting, or all. Repeat it for several. By default the paper's "
        f"and the constant fingerprint. The settings are {', '.join(SETTINGS)}.",
        repeat=True,
        metavar="NAME",
        saved_as="settings",
    ),
    predictions: list[str] = option(
        None,
        "Add your model's ids and probabilities (NPZ, Zarr or a table) to the tables. Repeat it "
        "for several. {split} in FILE stands for each split's name.",
        repeat=True,
        metavar="NAME=FILE",
    ),
    assumption: list[str] = option(
        None,
        "What your model knows of a test spectrum: no_formula, formula or annotated (the "
        "default). It is compared with baselines that know no more. NAME=WORD is for one model.",
        repeat=True,
        metavar="WORD",
    ),
    cut: float | str = option(
        0.5,
        "From which probability your model's bits count as set. With validation, the best cut on "
        "the validation spectra, which your file must then hold too.",
        cut_named,
        metavar="CUT",
    ),
    seed: int = seed_option("For the splits that are made here, and for the bootstrap."),
    dreams_model: str | None = option(
        None,
        "A DreaMS checkpoint for the dreams_* settings, or ssl or embedding to download one.",
        metavar="FILE",
    ),
    dreams_embeddings: str | None = file_option(
        "Precomputed vectors for the dreams_* settings, matched by id."
    ),
    device: str = device_option(),
    remark: str | None = option(None, "A sentence to put above the tables.", metavar="TEXT"),
) -> "Benchmark":
    """Predict fingerprints from nearest neighbours and write the tables.

    The data are spectra with structures, such as MassSpecGym's table. `massspecgym` and `nplib1`
    download those data sets. Run the same command again to resume.
    """
    from spectile.chemistry.molecules import MORGAN_BITS
    from spectile.formats.datasets import MADE_SPLITS, dataset_name, downloaded, name_splits
    from spectile.formats.probabilities import read_probabilities
    from spectile.plans.labels import label
    from spectile.plans.split import SplitPlan, dreams_similarity, paper_similarity, run_splits
    from spectile.results.benchmark import Benchmark, split_file

    dreams = dreams_similarity(dreams_model, dreams_embeddings, device)
    chosen = settings_named(setting, with_dreams=dreams is not None)
    sources, models = name_splits(split or ["scaffold"]), models_named(predictions)
    files = {
        name: {model: file.replace("{split}", name) for model, file in models.items()}
        for name in sources
    }
    model_files = dict.fromkeys(file for named in files.values() for file in named.values())
    made = [name for name, source in sources.items() if source in MADE_SPLITS]
    further = [split_file(name) for name in made]
    if any(own.uses_rule for own in chosen):
        further += ["selected.csv", "grid.csv"]
    if models:
        further.append("comparisons.csv")
    run.protect(*sources.values(), *model_files, dreams_model)
    run.claim(Benchmark, further)

    read = {file: read_probabilities(file, MORGAN_BITS) for file in model_files}
    reading = run.read(downloaded(data))
    labelled = label(run.jobs, reading, sources, chosen, seed)
    run.remark(labelled.remarks)
    plans, assumptions = [], assumptions_named(assumption, models, chosen)
    for name, named in files.items():
        own = {model: read[file] for model, file in named.items()}
        plans.append(
            SplitPlan(
                run.jobs, labelled, name, chosen, run.block_size, dreams, own, assumptions, cut
            )
        )
    tables = run_splits(plans, dataset_name(data), seed)

    used = [name for name in SIMILARITIES if any(own.similarity == name for own in chosen)]
    run.resolved(
        splits=sources,
        settings=[own.name for own in chosen],
        similarities={name: paper_similarity(name, dreams).settings() for name in used},
        predictions=models,
    )
    if chosen != settings_named(setting, with_dreams=True):
        run.tell(f"The three dreams_* settings were left out. {DREAMS_REMEDY}")
    if not setting:
        run.tell("--setting all adds the three consensus settings, our own predictors.")
    ids = labelled.labels.table["id"]
    made_splits = {name: labelled.splits[name].listed(ids) for name in made}
    return Benchmark(record=run.record, tables=tables, made_splits=made_splits, remark=remark)
