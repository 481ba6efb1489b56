"""A dropout ensemble over all pairs of spectra, as jobs."""

from dataclasses import dataclass, fields
from typing import Self

from spectile.chemistry.compounds import STRUCTURE_COLUMNS
from spectile.errors import InputError
from spectile.evaluation.uncertainty import ErrorSums
from spectile.evaluation.uncertainty_map import MAP_SPECTRA, sample_rows
from spectile.matching.tiles import blocks
from spectile.models.ensembles import LIBRARY_FIRST_ROW
from spectile.models.sources import ModelSource
from spectile.plans.jobs import Jobs
from spectile.spectra import Spectra
from spectile.storage.blocks import put_spectra
from spectile.storage.keys import Key
from spectile.storage.models import StoredModel, put_model
from spectile.tasks.ensemble import EmbedMember, Label, ReduceTile, StoredEnsemble

TILE_ROWS = 2048  # at most; if every pair of a tile passes, they take 134 MB
MOST_TILES = 200_000
MOST_UNASKED_PAIRS = 2_000_000
ANY_IQR = 2.0


@dataclass(frozen=True)
class Ensemble:
    jobs: Jobs
    model: StoredModel
    columns: list[str]
    members: int
    seed: int
    device: str

    @classmethod
    def of(
        cls,
        jobs: Jobs,
        source: ModelSource,
        columns: list[str],
        members: int,
        seed: int,
        device: str,
    ) -> Self:
        model = put_model(jobs.store, source.path, source.sha256)
        return cls(jobs, model, [*columns, *STRUCTURE_COLUMNS], members, seed, device)

    def _submit_members(
        self, role: str, spectra: Spectra, size: int, offset: int
    ) -> list[StoredEnsemble]:
        stored = []
        for cut in blocks(len(spectra), size):
            span = f"{role} {cut.start:,}-{cut.stop - 1:,}"
            rows = put_spectra(self.jobs.store, spectra[cut], role, self.columns)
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

    def submit_tiles(
        self, sides: list[Spectra], size: int, max_iqr: float | None
    ) -> list[list[Key]]:
        """For each block of queries, its tiles. One side alone is paired with itself."""
        roles = zip(sides, ("spectra", "library"), (0, LIBRARY_FIRST_ROW), strict=False)
        embedded = [self._submit_members(role, side, size, row) for side, role, row in roles]
        same_set = len(sides) == 1

        def tile(queries: StoredEnsemble, library: StoredEnsemble) -> Key:
            title = f"pairs, rows from {queries.start:,} with rows from {library.start:,}"
            job = ReduceTile(
                title=title, queries=queries, library=library, same_set=same_set, max_iqr=max_iqr
            )
            return self.jobs.submit("Tiles", job)

        return [
            [tile(queries, library) for library in embedded[-1][place if same_set else 0 :]]
            for place, queries in enumerate(embedded[0])
        ]


def count_pairs(sides: list[Spectra], size: int) -> int:
    """About how many there are. Refuses none, and too many tiles."""
    first, last = len(sides[0]), len(sides[-1])
    pairs = first * last if len(sides) == 2 else first * (first - 1) // 2
    if not pairs:
        raise InputError("One spectrum makes no pair. Give more, or a LIBRARY to compare it with.")
    if -(-first // size) * -(-last // size) * len(sides) > 2 * MOST_TILES:
        remedy = "Raise --block-size." if size < TILE_ROWS else "Give a sample of the spectra."
        raise InputError(f"{pairs:,} pairs make over {MOST_TILES:,} tiles, the limit. {remedy}")
    return pairs


def sum_tiles(jobs: Jobs, strips: list[list[Key]]) -> tuple[ErrorSums, int]:
    """The tiles' sums, and how many pairs they kept."""
    sums, kept = ErrorSums(), 0
    for tile in (jobs.load(key) for strip in strips for key in strip):
        sums += ErrorSums(*(tile[field.name] for field in fields(ErrorSums)))
        kept += len(tile["query_row"])
    return sums, kept


def sample_of(sides: list[Spectra], seed: int) -> Spectra:
    """As many spectra as a map can show."""
    share = MAP_SPECTRA // len(sides)
    return Spectra.concatenate([side[sample_rows(len(side), seed, share)] for side in sides])
