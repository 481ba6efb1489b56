"""A dropout ensemble over all pairs of spectra, reduced to tables and plots."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import cast

import polars as pl
from prefect import flow

from spectile.errors import InputError
from spectile.evaluation.uncertainty import ErrorSums, check_max_iqr
from spectile.evaluation.uncertainty_map import MAP_SPECTRA, sample_rows
from spectile.evaluation.uncertainty_tables import check_target
from spectile.flows.outcome import Outcome, default_store, write_run_record
from spectile.formats.outputs import refuse_overwrite, write_table
from spectile.matching.tiles import blocks
from spectile.models import require_deep
from spectile.models.ensembles import LIBRARY_FIRST_ROW, check_members
from spectile.models.ms2deepscore import Model
from spectile.models.sources import ModelSource
from spectile.plans.embeddings import STRUCTURE_COLUMNS, Readable, put_rows, read_for
from spectile.prediction.labels import structures_of
from spectile.reports import uncertainty as report
from spectile.reports.pairs import write_pairs
from spectile.runtime.jobs import Jobs
from spectile.spectra import Spectra
from spectile.storage.keys import Key
from spectile.storage.models import StoredModel, put_model
from spectile.tasks.ensemble import EmbedMember, Label, ReduceTile, StoredEnsemble

TILE_ROWS = 2048  # at most; if every pair of a tile passes, they take 134 MB
MOST_TILES = 200_000
MOST_UNASKED_PAIRS = 2_000_000
ANY_IQR = 2.0


@dataclass(frozen=True)
class _Ensemble:
    jobs: Jobs
    model: StoredModel
    columns: list[str]
    members: int
    seed: int
    device: str

    def submit(self, role: str, spectra: Spectra, size: int, offset: int) -> list[StoredEnsemble]:
        stored = []
        for cut in blocks(len(spectra), size):
            span = f"{role} {cut.start:,}-{cut.stop - 1:,}"
            rows = put_rows(self.jobs, spectra[cut], [*self.columns, *STRUCTURE_COLUMNS], span)
            labels = self.jobs.submit("Labels", Label(title=f"labels, {span}", spectra=rows))
            members = (
                EmbedMember(
                    title=f"member {member}, {span}",
                    spectra=rows,
                    model=self.model,
                    device=self.device,
                    member=member,
                    seed=self.seed,
                    first_row=offset + cut.start,
                )
                for member in range(self.members)
            )
            keys = tuple(self.jobs.submit("Members", job) for job in members)
            stored.append(StoredEnsemble(keys, labels, cut.start))
        return stored


def _submit_tiles(
    jobs: Jobs, sides: list[list[StoredEnsemble]], max_iqr: float | None
) -> list[list[Key]]:
    """For each block of queries, its tiles."""
    same_set = len(sides) == 1

    def tile(queries: StoredEnsemble, library: StoredEnsemble) -> Key:
        title = f"pairs, rows from {queries.start:,} with rows from {library.start:,}"
        job = ReduceTile(
            title=title, queries=queries, library=library, same_set=same_set, max_iqr=max_iqr
        )
        return jobs.submit("Tiles", job)

    return [
        [tile(queries, library) for library in sides[-1][place * same_set :]]
        for place, queries in enumerate(sides[0])
    ]


def _count_pairs(sides: list[Readable], size: int) -> int:
    """About how many there are. Refuses none, and too many tiles."""
    first, last = len(sides[0].spectra), len(sides[-1].spectra)
    pairs = first * last if len(sides) == 2 else first * (first - 1) // 2
    if not pairs:
        raise InputError("One spectrum makes no pair. Give more, or a LIBRARY to compare it with.")
    if -(-first // size) * -(-last // size) * len(sides) > 2 * MOST_TILES:
        remedy = "Raise --block-size." if size < TILE_ROWS else "Give a sample of the spectra."
        raise InputError(f"{pairs:,} pairs make over {MOST_TILES:,} tiles, the limit. {remedy}")
    return pairs


def _sum_tiles(jobs: Jobs, strips: list[list[Key]]) -> ErrorSums:
    tiles = (jobs.load(key) for strip in strips for key in strip)
    parts = (ErrorSums(*(tile[field.name] for field in fields(ErrorSums))) for tile in tiles)
    return sum(parts, ErrorSums())


def _sample(sides: list[Readable], seed: int) -> Spectra:
    share = MAP_SPECTRA // len(sides)
    return Spectra.concatenate([s.spectra[sample_rows(len(s.spectra), seed, share)] for s in sides])


@flow(name="uncertainty", persist_result=False)
def uncertainty(
    spectra: str,
    model: str,
    library: str | None = None,
    out: str = "uncertainty",
    members: int = 10,
    seed: int = 0,
    target_rmse: float | None = None,
    max_iqr: float | None = None,
    device: str = "auto",
    store: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    block_size: int | None = None,
) -> Outcome:
    """Give every pair of spectra an MS2DeepScore and its uncertainty, and measure both.

    Args:
        spectra: A file or folder of spectra.
        model: An MS2DeepScore model with dropout.
        library: Spectra to pair them with; by default, each other.
        out: The folder for the tables and plots.
        members: The size of the dropout ensemble.
        seed: For the dropout and the t-SNE.
        target_rmse: Find the loosest IQR threshold that meets this RMSE.
        max_iqr: Write the pairs with an IQR of at most this to `pairs.csv`.
        device: Where the model runs: `auto`, `cpu`, `cuda` or `cuda:N`.
        store: The folder or URL of stored results; inside `out` by default.
        workers: Threads of the local Dask worker; one a core by default.
        scheduler: The address of an existing Dask cluster.
        block_size: Rows in a block, up to 2,048. It changes no result.
    """
    require_deep("sklearn")
    check_members(members)
    check_target(target_rmse)
    check_max_iqr(max_iqr)
    source, folder = ModelSource.checked(model, "ms2deepscore"), Path(out)
    paths = [spectra] if library is None else [spectra, library]
    refuse_overwrite([folder / name for name in report.OUTPUTS], [*paths, model])
    network = cast(Model, source.load("cpu"))
    network.require_dropout()
    sides = [read_for(network, [path]) for path in paths]
    size = min(block_size or TILE_ROWS, TILE_ROWS)
    pairs = _count_pairs(sides, size)
    # Without structures the pairs' own numbers are all that there is to give.
    unlabelled = any(structures_of(side.spectra).is_null().all() for side in sides)
    if max_iqr is None and unlabelled and pairs <= MOST_UNASKED_PAIRS:
        max_iqr = ANY_IQR
    notes = [note for side in sides for note in side.notes]

    folder.mkdir(parents=True, exist_ok=True)
    with Jobs.open(store or default_store(folder), workers, scheduler) as jobs:
        stored = put_model(jobs.store, source.path, source.sha256)
        ensemble = _Ensemble(jobs, stored, network.columns, members, seed, device)
        roles = zip(sides, ("spectra", "library"), (0, LIBRARY_FIRST_ROW), strict=False)
        embedded = [ensemble.submit(role, side.spectra, size, row) for side, role, row in roles]
        strips = _submit_tiles(jobs, embedded, max_iqr)
        sums = _sum_tiles(jobs, strips)
        summary = report.write_tables(folder, sums, target_rmse)
        notes += report.findings(sums, summary)
        if max_iqr is None:
            (folder / "pairs.csv").unlink(missing_ok=True)  # an earlier run's would mislead
            notes += ["Give --max-iqr to write the pairs' medians and IQRs."] * unlabelled
        else:
            ids = (side.spectra.metadata["id"] for side in (sides[0], sides[-1]))
            count = write_pairs(folder / "pairs.csv", (map(jobs.load, s) for s in strips), *ids)
            notes.append(f"{folder / 'pairs.csv'} has the median and IQR of {count:,} pairs.")
        write_table(pl.concat(side.skipped for side in sides), folder / "skipped.csv")
        sample = _sample(sides, seed)
        embeddings = network.embed(sample)
        plots = report.write_plots(folder, sums, target_rmse, embeddings, sample.precursor_mz, seed)
        resolved = {
            "spectra": str(Path(spectra).absolute()),
            "library": library and str(Path(library).absolute()),
            **source.record(),
            "members": members,
            "seed": seed,
            "target_rmse": target_rmse,
            "max_iqr": max_iqr,
            "device": device,
            "block_size": block_size,
        }
        write_run_record(folder, jobs, "uncertainty", resolved)
    return Outcome(report.shown_tables(sums, summary), notes, folder, jobs.states, plots)
