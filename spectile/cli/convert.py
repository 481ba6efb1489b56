"""`spectile convert`: spectra from any format into another."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spectile.api.retention import LADDER_HELP
from spectile.cli.inspect import label_of
from spectile.cli.verbs import given_settings, setting_options
from spectile.errors import InputError, printable

if TYPE_CHECKING:
    from spectile.spectra import Spectra

_STEP_SETTINGS = (
    "mode order mz_min mz_max intensity_min intensity_max centroid_window noise_threshold "
    "mz_power intensity_power entropy_threshold max_peaks"
)


@click.command("convert")
@click.argument("inputs", metavar="IN...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.argument("output", metavar="OUT", type=click.Path(path_type=Path))
@click.option("--append", is_flag=True, help="Add to the .zarr library OUT, all or nothing.")
@click.option("--overwrite", is_flag=True, help="Replace OUT if it exists.")
@click.option(
    "--repair",
    is_flag=True,
    help="Mend the faults of `inspect --check` that are unambiguous, and list each change.",
)
@click.option(
    "--deduplicate",
    is_flag=True,
    help="Drop exact copies; with --append, also the spectra that the library has already.",
)
@click.option(
    "--ladder", type=click.Path(exists=True, dir_okay=False, path_type=Path), help=LADDER_HELP
)
def command(
    inputs: tuple[Path, ...],
    output: Path,
    append: bool,
    overwrite: bool,
    repair: bool,
    deduplicate: bool,
    ladder: Path | None,
    **options: Any,
) -> None:
    """Write the spectra of files or folders to OUT.

    OUT ends in .mgf, .msp, .tsv or .csv (with or without .gz), .parquet or .zarr.
    A .zarr library opens at once, may be larger than memory, and can be indexed.
    No peak changes unless an option asks for it, but profile spectra are centroided.
    """
    from spectile.formats.outputs import refuse_overwrite
    from spectile.formats.streams import SourceStream
    from spectile.formats.writing import output_format, write_batches

    is_library = output_format(output) == ".zarr"
    settings = given_settings(options, _STEP_SETTINGS.split())
    refuse_overwrite([output], [*inputs, ladder] if ladder else inputs)
    if append and overwrite:
        raise click.UsageError("Give --append or --overwrite, not both.")
    if append and not (is_library and output.exists()):
        raise InputError(f"--append needs an existing .zarr library, which {output} is not.")
    # A forgotten OUT or --append must not cost the user a file.
    if output.exists() and not (append or overwrite):
        choices = "--append to add to it, or " * is_library + "--overwrite to replace it"
        raise InputError(f"{output} exists. Give {choices}.")
    stream = SourceStream(inputs, names_files=append)

    def prepared(batches: "Iterable[Spectra]") -> "Iterator[Spectra]":
        if ladder:
            batches = _indexed(batches, ladder)
        # A repair may make one record the copy of another, and the steps may make any two alike.
        if repair:
            batches = _repaired(batches)
        if deduplicate:
            batches = _deduplicated(batches)
        return _cleaned(batches, settings)

    if append:
        from spectile.matching.appending import append_batches, whole_files

        batches = prepared(whole_files(stream, output))
        done = append_batches(output, batches, stream.names, skips_held=deduplicate)
        notes = done.notes
        outcome = f"Added {_counted(done.added)} to {output}, which now holds {done.total:,}."
        if done.already_held:
            outcome += f" It already had {done.already_held:,} of the given spectra."
    else:
        count = write_batches(prepared(stream), output, stream.names)
        notes, outcome = (), f"Wrote {_counted(count)} to {output}."
    for message in (*stream.remarks.messages(), *notes):
        click.echo(message, err=True)
    click.echo(printable(outcome))


def _indexed(batches: "Iterable[Spectra]", path: Path) -> "Iterator[Spectra]":
    from spectile.formats.ladders import read_ladder
    from spectile.spectra.retention import with_indices

    ladder = read_ladder(path)
    for batch in batches:
        indexed = with_indices(batch, ladder)
        click.echo(printable(indexed.finding))
        for caution in indexed.cautions:
            click.echo(caution, err=True)
        yield indexed.spectra


def _repaired(batches: "Iterable[Spectra]") -> "Iterator[Spectra]":
    from spectile.formats.curation import repair

    fields = records = 0
    for batch in batches:
        spectra, changes = repair(batch)
        for change in changes.iter_rows(named=True):
            old, new = change["old"] or "(none)", change["new"] or "(none)"
            what = f"{change['field']} {old} -> {new}"
            click.echo(printable(f"{label_of(change)}: {change['fault']}: {what}"))
        fields, records = fields + changes.height, records + changes["row"].n_unique()
        yield spectra
    click.echo(f"Changed {fields:,} of the fields, in {_counted(records)}.")


def _deduplicated(batches: "Iterable[Spectra]") -> "Iterator[Spectra]":
    from spectile.formats.curation import Deduplicator

    deduplicator, dropped = Deduplicator(), 0
    for batch in batches:
        spectra = deduplicator.unique(batch)
        dropped += len(batch) - len(spectra)
        if len(spectra):
            yield spectra
    click.echo(f"Dropped {dropped:,} exact {'copy' if dropped == 1 else 'copies'}.")


def _cleaned(batches: "Iterable[Spectra]", settings: dict[str, Any]) -> "Iterator[Spectra]":
    emptied = 0
    for spectra in batches:
        if settings:
            spectra = spectra.clean(**settings)
            emptied += int((spectra.sizes == 0).sum())
        yield spectra
    if emptied:
        click.echo(f"The steps leave {emptied:,} of the spectra without a peak.", err=True)


def _counted(spectra: int) -> str:
    return "1 spectrum" if spectra == 1 else f"{spectra:,} spectra"


command.params += setting_options(_STEP_SETTINGS.split())
