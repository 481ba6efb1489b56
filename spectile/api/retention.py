"""What the verbs that take GC-MS queries share: the ladder, and the warning about raw runs."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from spectile.api.options import file_option

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.formats.reading import Reading

LADDER_HELP = (
    "Alkanes or FAMEs run with the same method, as a table of times or as spectra. It turns "
    "retention times into indices."
)


def ladder_option() -> Any:
    return file_option(LADDER_HELP)


def indexed(run: "Run[Any]", queries: "Reading", ladder: str | None) -> "Reading":
    """The queries with their indices, if there is a ladder, and with what the user should know."""
    from spectile.spectra.retention import raw_run_note, with_indices

    if note := raw_run_note(queries.spectra):
        run.note(note)
    if ladder is None:
        return queries
    from spectile.formats.ladders import read_ladder

    found = with_indices(queries.spectra, read_ladder(ladder))
    run.tell(found.finding)
    run.note(*found.cautions)
    return replace(queries, spectra=found.spectra)
