"""The options with which a verb takes a study's tables."""

from typing import TYPE_CHECKING, Any

from spectile.api.options import file_option, option
from spectile.api.verb import Arguments
from spectile.errors import InputError

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.identification.studies.study import Study
    from spectile.spectra import Spectra


def table_option() -> Any:
    return file_option("The feature table: of mzmine, MS-DIAL or xcms, or a plain one.")


def samples_option() -> Any:
    return file_option("A table that gives each sample's group, and marks the blanks.")


def group_option() -> Any:
    help = "A column of --samples to take means by. Repeat it for several. By default all that fit."
    return option(None, help, repeat=True, metavar="COLUMN")


def check_study(arguments: Arguments) -> None:
    for name in ("samples", "group"):
        if arguments[name] and not arguments["table"]:
            raise InputError(f"--{name} needs a --table, which has the samples' abundances.")


def read_study(
    run: "Run[Any]", spectra: "Spectra", table: str | None, samples: str | None, groups: list[str]
) -> "Study | None":
    """The study, if there is a table, with what was and was not matched added to the notes."""
    if table is None:
        return None
    from spectile.identification.studies.study import Study

    study = Study.read(spectra, table, samples, groups)
    run.tell(*study.findings())
    run.note(*study.cautions())
    return study
