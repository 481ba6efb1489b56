"""`spectile evaluate`: how often a search names the right compound."""

from pathlib import Path
from typing import Any

import click

from spectile.cli.running import print_table
from spectile.cli.search_options import search_options


@click.command("evaluate")
@click.argument("queries", type=click.Path(exists=True))
@click.argument("library", nargs=-1, required=True, type=click.Path(exists=True))
@click.option(
    "--out",
    default="evaluation",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the tables and the plot.",
)
@click.option(
    "--top",
    default=10,
    show_default=True,
    type=click.IntRange(10, 1000),
    help="The last rank of the curve.",
)
@click.option(
    "--seed", default=0, show_default=True, type=click.IntRange(0, 2**32), help="For the bootstrap."
)
@click.option("--workers", type=click.IntRange(1, 1024), metavar="N", help="[default: all cores]")
@search_options(several=True, without=["seed", "evaluator", "members"])
def command(
    queries: str,
    library: tuple[str, ...],
    out: Path,
    top: int,
    seed: int,
    workers: int | None,
    similarities: tuple[str, ...],
    configs: tuple[str, ...],
    settings: dict[str, Any],
) -> None:
    """Measure top-1, 5 and 10 accuracy on QUERIES whose compounds are known.

    A hit is right if it has the first block of the query's InChIKey, or else its whole name.
    """
    import numpy as np

    from spectile.evaluation.accuracy import Truth, accuracy_by_rank
    from spectile.formats.outputs import write_table
    from spectile.matching.configs import gather_methods
    from spectile.matching.search_inputs import SearchInputs
    from spectile.matching.searcher import all_cores, nearest
    from spectile.reports.accuracy import OUTPUTS, accuracy_table, label_notes, write_accuracy
    from spectile.reports.page import report_folder
    from spectile.reports.records import write_record

    wanted = gather_methods(similarities, configs, settings)
    outputs = [out / name for name in (*OUTPUTS, "skipped.csv", "settings.json")]
    inputs = SearchInputs.read(queries, library, outputs, [*configs, *settings.values()])
    methods = {title: inputs.pairing.method(*request) for title, request in wanted.items()}
    truth = Truth.of(inputs.queries.spectra, inputs.library.spectra)
    notes = [*inputs.notes(*methods.values()), *label_notes(truth)]
    for note in notes:
        click.echo(note, err=True)

    chosen = [f"{title}: {method.describe()}." for title, method in methods.items()]
    click.echo("\n".join(chosen))

    rows, correct = np.flatnonzero(truth.labelled), {}
    sides = inputs.queries.spectra[rows], inputs.library.spectra
    for title, method in methods.items():
        found = nearest(*sides, method.similarity, method.candidates, top, workers or all_cores())
        correct[title] = truth.correct(rows, found)
    by_rank = accuracy_by_rank(correct, truth.compounds[rows], seed)
    plot, table = write_accuracy(out, by_rank), accuracy_table("Accuracy by compound", by_rank)
    write_table(inputs.skipped, out / "skipped.csv")
    described = {title: method.settings() for title, method in methods.items()}
    write_record(out, "evaluate", {**inputs.sources(), "methods": described, "seed": seed})
    report_folder(out, [table], [plot], [*chosen, *notes])
    print_table(table)
    click.echo(f"Wrote {out}")
