"""`spectile convert`: spectra from any format into another."""

from pathlib import Path

import click

from spectile.errors import InputError


@click.command("convert")
@click.argument("inputs", metavar="IN...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.argument("output", metavar="OUT", type=click.Path(path_type=Path))
@click.option("--append", is_flag=True, help="Add to the .zarr library OUT, all or nothing.")
@click.option("--overwrite", is_flag=True, help="Replace OUT if it exists.")
def command(inputs: tuple[Path, ...], output: Path, append: bool, overwrite: bool) -> None:
    """Write the spectra of files or folders to OUT.

    OUT ends in .mgf, .msp, .tsv or .csv (with or without .gz), .parquet or .zarr.
    A .zarr library opens much faster than the others.
    """
    from spectile.formats.outputs import refuse_overwrite
    from spectile.formats.reading import input_files, read_files
    from spectile.formats.records import NO_PEAKS
    from spectile.formats.writing import output_format, write_spectra

    is_library = output_format(output) == ".zarr"
    refuse_overwrite(output, input_files(inputs))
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
    count = len(reading.spectra)
    what = "1 spectrum" if count == 1 else f"{count:,} spectra"
    if append:
        from spectile.storage.library import append_library

        if (reading.skipped["reason"] != NO_PEAKS).any():
            raise InputError(
                f"Nothing was added to {output}, because some records were skipped. Mend them, "
                "or convert the usable ones to a file and append that."
            )
        total = append_library(reading.spectra, output)
        click.echo(f"Added {what} to {output}, which now holds {total:,}.")
    else:
        write_spectra(reading.spectra, output)
        click.echo(f"Wrote {what} to {output}.")
