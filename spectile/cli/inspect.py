"""`spectile inspect`: what is in a file, and what could not be read."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import click

from spectile.errors import printable

_SHOWN = 10


@click.command("inspect")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--check",
    is_flag=True,
    help="Also name each record whose structure, key, formula, adduct, precursor and polarity "
    "disagree or are missing, and salts, profiles and duplicates.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every duplicate.")
def command(files: tuple[Path, ...], check: bool, as_json: bool) -> None:
    """Report the format, spectra, metadata, duplicates and skipped records of FILES or folders."""
    from spectile.formats.reading import read_files
    from spectile.formats.summary import summarise

    reading = read_files(files)
    summary = summarise(reading)
    if check:
        from spectile.formats import curation

        summary["faults"] = curation.check(reading.spectra).to_dicts()
    if as_json:
        click.echo(json.dumps(summary, indent=2))
        return
    _print(_lines(summary))
    if check:
        _print(_fault_lines(summary["faults"], summary["spectra"]))


def _print(lines: Iterable[str]) -> None:
    click.echo("\n".join(map(printable, lines)))


def label_of(record: dict[str, Any]) -> str:
    """A record's id, with its name and its file where it has them."""
    label = f"{record['id']} ({record['name'][:60]})" if record["name"] else str(record["id"])
    return f"{record['file']}, {label}" if record["file"] else label


def _fault_lines(faults: list[dict[str, Any]], spectra: int) -> Iterator[str]:
    """Each record under its fault, and last the counts, where a long list leaves them in view."""
    ordered = sorted(faults, key=lambda found: str(found["fault"]))
    by_fault = {name: list(each) for name, each in groupby(ordered, lambda found: found["fault"])}
    for fault, records in by_fault.items():
        yield from ("", fault)
        yield from (f"  {label_of(record)}: {record['detail']}" for record in records)
    yield ""
    yield f"faults      in {len({found['row'] for found in faults}):,} of {spectra:,} spectra"
    width = max(map(len, by_fault), default=0)
    for fault, records in by_fault.items():
        mended = sum(record["repairable"] for record in records)
        remedy = f"convert --repair mends {mended:,}" if mended else ""
        if fault == "duplicate":
            remedy = "convert --deduplicate drops them"
        yield f"  {fault:<{width}}  {len(records):>9,}  {remedy}".rstrip()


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
