"""`spectile demo`: the main job on simulated spectra."""

from pathlib import Path
from typing import Any

import click

from spectile.cli.running import flow_options, run_flow

COMPOUNDS = 800
REMARK = (
    "These spectra are simulated, by cutting the bonds of molecules that RDKit ships. "
    "The figures say nothing about real data."
)


@click.command("demo")
@click.option(
    "--out",
    default="demo-results",
    show_default=True,
    type=click.Path(file_okay=False),
    help="The folder for the spectra and the tables.",
)
@flow_options
def command(out: str, **options: Any) -> None:
    """Run the benchmark on simulated spectra. It needs no download and no server."""
    from spectile.evaluation.simulation import simulate_spectra
    from spectile.formats.writing import write_spectra

    click.echo(REMARK)
    data = Path(out, "simulated.tsv")
    write_spectra(simulate_spectra(COMPOUNDS), data)
    splits = ["scaffold", "random"]
    run_flow("benchmark", data=[str(data)], out=out, splits=splits, remark=REMARK, **options)
