"""`spectile demo`: the main job on simulated spectra."""

from pathlib import Path
from typing import Any

import click

from spectile.api import verb_named
from spectile.api.options import PLACES
from spectile.cli.running import place_options
from spectile.cli.verbs import run
from spectile.errors import InputError

COMPOUNDS = 800
REMARK = (
    "These spectra are simulated, by cutting the bonds of molecules that RDKit ships. "
    "The figures say nothing about real data."
)


def _is_simulated(existing: Path, fresh: Path) -> bool:
    """Whether a file has the same content, or its folder's record is that of a demo."""
    from spectile.formats.run_records import read_record

    record = read_record(existing.with_name("settings.json")) or {}
    return record.get("remark") == REMARK or existing.read_bytes() == fresh.read_bytes()


@click.command("demo")
@click.option(
    "--out",
    default="demo-results",
    show_default=True,
    type=click.Path(file_okay=False),
    help="The folder for the spectra and the tables.",
)
@place_options(*PLACES)
def command(out: str, **options: Any) -> None:
    """Run the benchmark on simulated spectra. It needs no download and no server."""
    from spectile.evaluation.simulation import simulate_spectra
    from spectile.formats.writing import write_spectra
    from spectile.replacing import replacing

    click.echo(REMARK)
    data = Path(out, "simulated.tsv")
    with replacing(data) as draft:
        write_spectra(simulate_spectra(COMPOUNDS), draft)
        if data.exists() and not _is_simulated(data, draft):
            raise InputError(f"{data} is not the demo's own. Move it, or name another --out.")
    splits = ["scaffold", "random"]
    run(verb_named("benchmark"), data=[str(data)], out=out, split=splits, remark=REMARK, **options)
