"""A dropout ensemble over all pairs of spectra, reduced to tables and plots."""

from typing import TYPE_CHECKING, cast

from spectile.api.options import (
    REQUIRED,
    AnySpectra,
    device_option,
    option,
    seed_option,
    spectra_argument,
)
from spectile.api.verb import Arguments, verb
from spectile.models import require_deep
from spectile.parameters import count, not_negative, positive

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.models.ms2deepscore import Model
    from spectile.results.uncertainty import Uncertainty


def _check_model(arguments: Arguments) -> None:
    from spectile.models.ensembles import check_members
    from spectile.models.sources import ModelSource

    ModelSource.checked(arguments["model"], "ms2deepscore")
    require_deep("sklearn")
    check_members(arguments["members"])


@verb("uncertainty", "The folder for the tables and plots.", needs_torch=True, check=_check_model)
def uncertainty(
    run: "Run[Uncertainty]",
    spectra: AnySpectra = spectra_argument("The spectra to pair."),
    library: AnySpectra = spectra_argument("Those to pair them with; by default the same.", None),
    *,
    model: str = option(
        REQUIRED, "An MS2DeepScore model with dropout, such as `train` writes.", metavar="FILE"
    ),
    members: int = option(
        10, "Passes with dropout, 2 to 256. A pair has N x N cosines.", count, metavar="N"
    ),
    target_rmse: float | None = option(
        None, "Find the loosest IQR threshold that meets this.", positive, metavar="X"
    ),
    max_iqr: float | None = option(
        None, "Write the pairs within this IQR to pairs.csv.", not_negative, metavar="X"
    ),
    seed: int = seed_option("For the dropout and the t-SNE."),
    device: str = device_option(),
) -> "Uncertainty":
    """Give every pair of spectra an MS2DeepScore and its uncertainty, and measure both.

    Spectra are paired with each other, or with those of a library. A pair's score is the median of
    a dropout ensemble's cosines, and its uncertainty is their interquartile range (IQR). Where
    the spectra have an InChI or SMILES, the scores are measured against Tanimoto similarity.
    Run the same command again to resume.
    """
    from spectile.chemistry.compounds import structures_of
    from spectile.evaluation.uncertainty_tables import summarise
    from spectile.models.sources import ModelSource
    from spectile.plans import ensemble
    from spectile.plans.embeddings import flag_for
    from spectile.reports.uncertainty import findings
    from spectile.results.uncertainty import Uncertainty

    source = ModelSource(model)
    run.protect(model)
    run.claim(Uncertainty)
    network = cast("Model", source.load("cpu"))
    network.require_dropout()
    readings = [run.read(side) for side in (spectra, library) if side is not None]
    for reading in readings:
        run.remark(flag_for(network, reading)[1])
    sides = [reading.spectra for reading in readings]
    size = min(run.block_size or ensemble.TILE_ROWS, ensemble.TILE_ROWS)
    pairs = ensemble.count_pairs(sides, size)
    # Without structures the pairs' own numbers are all that there is to give.
    if max_iqr is None and any(structures_of(side).is_null().all() for side in sides):
        if pairs <= ensemble.MOST_UNASKED_PAIRS:
            max_iqr = ensemble.ANY_IQR
        else:
            run.note("Give --max-iqr to write the pairs' medians and IQRs.")
    if max_iqr is not None:
        run.claim(Uncertainty, ["pairs.csv"])

    plan = ensemble.Ensemble.of(run.jobs, source, network.columns, members, seed, device)
    strips = plan.submit_tiles(sides, size, max_iqr)
    sums, kept = ensemble.sum_tiles(run.jobs, strips)
    summary, sample = summarise(sums, target_rmse), ensemble.sample_of(sides, seed)
    run.tell(*findings(sums, summary))
    if max_iqr is None:
        strips = []
    else:
        run.tell(f"pairs.csv has the median and IQR of {kept:,} pairs.")
    run.resolved(**source.record(), max_iqr=max_iqr)
    return Uncertainty(
        record=run.record,
        sums=sums,
        summary=summary,
        sample=(network.embed(sample), sample.precursor_mz),
        seed=seed,
        ids=(sides[0].column("id"), sides[-1].column("id")),
        store=run.jobs.store.keeping(key for strip in strips for key in strip),
        strips=strips,
    )
