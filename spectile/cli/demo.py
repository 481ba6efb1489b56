"""`spectile demo`: the benchmark and an identification, on simulated spectra."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spectile.api import verb_named
from spectile.api.options import PLACES
from spectile.cli.running import is_submitted, place_options, print_result
from spectile.cli.verbs import run
from spectile.errors import InputError

if TYPE_CHECKING:
    from spectile.spectra import Spectra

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


def _identify(spectra: "Spectra", out: Path) -> None:
    """One spectrum of each compound, in a library that lacks every third compound."""
    import numpy as np

    from spectile.chemistry.compounds import compounds_of, first_blocks
    from spectile.evaluation.simulation import COLLISION_ENERGIES

    compound, energy = np.divmod(np.arange(len(spectra)), len(COLLISION_ENERGIES))
    known, library = spectra[energy == 1], spectra[(energy != 1) & (compound % 3 > 0)]
    queries = replace(known, metadata=known.metadata.select("id", "polarity"))
    result = verb_named("identify").quietly(queries, library, out=out)
    print_result(result, None)
    named = first_blocks(result.table()["inchikey"])
    click.echo(
        f"The library lacks a third of the {len(queries):,} compounds. Of the {named.count():,} "
        f"names given, {(named == compounds_of(known)).sum():,} are right.\nWrote {out}"
    )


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
    """Run the benchmark and identify compounds, on simulated spectra. It needs no download."""
    from spectile.evaluation.simulation import simulate_spectra
    from spectile.formats.writing import write_spectra
    from spectile.replacing import replacing

    click.echo(REMARK)
    data = Path(out, "simulated.tsv")
    with replacing(data) as draft:
        write_spectra(spectra := simulate_spectra(COMPOUNDS), draft)
        if data.exists() and not _is_simulated(data, draft):
            raise InputError(f"{data} is not the demo's own. Move it, or name another --out.")
    splits = ["scaffold", "random"]
    run(verb_named("benchmark"), data=[str(data)], out=out, split=splits, remark=REMARK, **options)
    if not is_submitted():
        _identify(spectra, Path(out, "identified"))
