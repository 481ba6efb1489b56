"""`spectile inspect`: what is in a file, and what could not be read."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

_SHOWN = 10


@click.command("inspect")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every duplicate.")
def command(files: tuple[Path, ...], as_json: bool) -> None:
    """Report the format, spectra, metadata, duplicates and skipped records of FILES or folders."""
    from spectile.formats.reading import read_files
    from spectile.formats.summary import summarise

    summary = summarise(read_files(files))
    if as_json:
        click.echo(json.dumps(summary, indent=2))
    else:
        for line in _lines(summary):
            # Control characters in a file's text must not reach the terminal.
            click.echo(re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", line))


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    from spectile.remarks import describe_skipped

    yield f"format      {summary['format']}"
    yield f"spectra     {summary['spectra']:,}"
    yield f"peaks       {summary['peaks']:,}"
    if summary["mz_range"]:
        yield "m/z         {:g} to {:g}".format(*summary["mz_range"])
    yield "MS levels   " + "; ".join(f"{k}: {n:,}" for k, n in summary["ms_levels"].items())
    yield "metadata    (spectra that have each field)"
    width = max(map(len, summary["metadata"]), default=0)
    yield from (f"  {name:<{width}}  {n:>9,}" for name, n in summary["metadata"].items())
    yield f"duplicates  {len(summary['duplicates']):,} (groups with the same precursor and peaks)"
    yield from (f"  {_some(group)}" for group in summary["duplicates"][:_SHOWN])
    if len(summary["duplicates"]) > _SHOWN:
        yield "  ... (--json lists them all)"
    if repeated := list(summary["repeated_ids"]):
        yield f"shared ids  {len(repeated):,} (their spectra stay apart): {_some(repeated)}"
    yield f"skipped     {len(summary['skipped']):,}"
    yield from (f"  {describe_skipped(**record)}" for record in summary["skipped"])
    yield from (f"note        {note}" for note in summary["notes"])


def _some(ids: list[str]) -> str:
    return ", ".join(ids[:_SHOWN]) + ", ..." * (len(ids) > _SHOWN)
