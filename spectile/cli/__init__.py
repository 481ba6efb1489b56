"""The `spectile` command: arguments and views, no science."""

import io
import sys
from importlib import import_module
from typing import Any, cast

import click

from spectile.api import VERBS, verb_named
from spectile.errors import SpectileError, printable_lines
from spectile.version import __version__

# Each is a verb, or else `command` in the module of its name, imported only when it is asked for.
SUMMARIES = {
    "app": "Identify, compare and tune in the browser.",
    "benchmark": "Predict fingerprints from nearest neighbours and write the tables.",
    "compile": "Compile every kernel now, so that no later command waits.",
    "convert": "Write spectra as MGF, MSP, a table or a fast .zarr library.",
    "demo": "Run the benchmark and identify compounds, on simulated spectra.",
    "embed": "Write each spectrum's MS2DeepScore or DreaMS embedding.",
    "evaluate": "Measure how often a search names the right compound.",
    "identify": "Name the compounds of spectra, at a stated error rate.",
    "index": "Store, list or drop the search indices of a .zarr library.",
    "inspect": "Report what files of spectra hold, and what cannot be read.",
    "network": "Link similar spectra into a molecular network for Cytoscape.",
    "plot": "Draw a mirror plot of two spectra.",
    "predict": "Infer the formulas, analogues and fingerprints of unknown spectra.",
    "resume": "Continue a run from its saved settings.",
    "runs": "List runs, or follow one.",
    "search": "Find the best matches of spectra in a library.",
    "serve": "Run the flows that are launched from the UI or submitted.",
    "store": "Show and free the space of a store of results.",
    "submit": "Start a run and return at once.",
    "train": "Train an MS2DeepScore model with dropout.",
    "tune": "Find the search settings that identify the most compounds.",
    "ui": "Show runs in the Prefect UI.",
    "uncertainty": "Measure how far an MS2DeepScore model's scores can be trusted.",
}


class LazyCommands(click.Group):
    """Lists commands without importing them, and reports errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUMMARIES:
            return None
        if cmd_name in VERBS:
            from spectile.cli.verbs import command_of

            return command_of(verb_named(cmd_name))
        return cast(click.Command, import_module(f"spectile.cli.{cmd_name}").command)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))

    def invoke(self, ctx: click.Context) -> Any:
        # A pipe has the locale's encoding, which may lack the letters of a compound's name.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            sys.exit(1)
        except (SpectileError, OSError) as error:
            raise click.ClickException(printable_lines(str(error))) from error


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="spectile")
def main() -> None:
    """Exact, very fast comparison of mass spectra."""
