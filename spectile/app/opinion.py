"""What the server's MS2DeepScore model says of a hit that another similarity found."""

from collections.abc import Callable, Mapping
from functools import partial

from htmltools import TagChild
from shiny import Session, reactive

from spectile.app import widgets
from spectile.app.mirror_view import Pair
from spectile.app.work import Work
from spectile.matching.measures import model_opinion
from spectile.similarities.catalogue import similarity_named

MODEL_TITLES = {"score": "Predicted similarity", "iqr": "IQR", "predicted_error": "Predicted error"}


def _opinion(settings: Mapping[str, str], pair: Pair) -> str:
    values = model_opinion(similarity_named("ms2deepscore", **settings), pair.query, pair.reference)
    if isinstance(values, str):
        return f"No predicted similarity: {values}."
    return ", ".join(f"{MODEL_TITLES[name]} {value:.3f}" for name, value in values.items())


def serve_opinion(
    session: Session, settings: Mapping[str, str], pair: Callable[[], Pair | None]
) -> None:
    work = Work[str]()

    @reactive.effect
    def _ask() -> None:
        work.settle()
        if (shown := pair()) and not shown.method.similarity.needs_model:
            work.start(partial(_opinion, settings, shown))

    @widgets.shows(session, "opinion")
    def _show() -> TagChild:
        return widgets.status(work, "Asking the model...") or widgets.hint(work.result())
