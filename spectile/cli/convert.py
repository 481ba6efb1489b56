"""`spectile convert`: spectra from any format into another."""

from pathlib import Path
from typing import Any

import click

from spectile.cli.verbs import given_settings, setting_options
from spectile.errors import InputError

_STEP_SETTINGS = (
    "mode order mz_min mz_max intensity_min intensity_max centroid_window noise_threshold "
    "mz_power intensity_power entropy_threshold max_peaks"
)


@click.command("convert")
@click.argument("inputs", metavar="IN...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.argument("output", metavar="OUT", type=click.Path(path_type=Path))
@click.option("--append", is_flag=True, help="Add to the .zarr library OUT, all or nothing.")
@click.option("--overwrite", is_flag=True, help="Replace OUT if it exists.")
def command(
    inputs: tuple[Path, ...], output: Path, append: bool, overwrite: bool, **options: Any
) -> None:
    """Write the spectra of files or folders to OUT.

    OUT ends in .mgf, .msp, .tsv or .csv (with or without .gz), .parquet or .zarr.
    A .zarr library opens much faster than the others.
    No peak changes unless an option asks for a preprocessing step.
    """
    from spectile.formats.outputs import refuse_overwrite
    from spectile.formats.readers.records import NO_PEAKS
    from spectile.formats.reading import read_files
    from spectile.formats.writing import output_format, write_spectra

    is_library = output_format(output) == ".zarr"
    settings = given_settings(options, _STEP_SETTINGS.split())
    refuse_overwrite([output], inputs)
    if append and overwrite:
        raise click.UsageError("Give --append or --overwrite, not both.")
    if append and not (is_library and output.exists()):
        raise InputError(f"--append needs an existing .zarr library, which {output} is not.")
    # A forgotten OUT or --append must not cost the user a file.
    if output.exists() and not (append or overwrite):
        choices = "--append to add to it, or " * is_library + "--overwrite to replace it"
        raise InputError(f"{output} exists. Give {choices}.")
    reading = read_files(inputs)
    for message in reading.messages():
        click.echo(message, err=True)
    spectra = reading.spectra
    if settings:
        spectra = spectra.clean(**settings)
        if emptied := int((spectra.sizes == 0).sum()):
            click.echo(f"The steps leave {emptied:,} of the spectra without a peak.", err=True)
    count = len(spectra)
    what = "1 spectrum" if count == 1 else f"{count:,} spectra"
    if append:
        from spectile.storage.library import append_library

        if (reading.skipped["reason"] != NO_PEAKS).any():
            raise InputError(
                f"Nothing was added to {output}, because some records were skipped. Mend them, "
                "or convert the usable ones to a file and append that."
            )
        total = append_library(spectra, output)
        click.echo(f"Added {what} to {output}, which now holds {total:,}.")
    else:
        write_spectra(spectra, output)
        click.echo(f"Wrote {what} to {output}.")


command.params += setting_options(_STEP_SETTINGS.split())
