"""What the server's MS2DeepScore model says of a hit that another similarity found."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from htmltools import TagChild
from shiny import Session, reactive

from spectile.app import widgets
from spectile.app.mirror_view import Pair
from spectile.app.work import Work
from spectile.matching.tiles import score_pairs
from spectile.similarities.catalogue import similarity_named

MODEL_TITLES = {"score": "Predicted similarity", "iqr": "IQR", "predicted_error": "Predicted error"}


def _opinion(settings: Mapping[str, str], pair: Pair) -> str:
    model, first = similarity_named("ms2deepscore", **settings), np.zeros(1, np.int64)
    if reason := model.unscorable(pair.query)[0] or model.unscorable(pair.reference)[0]:
        return f"No predicted similarity: {reason}."
    if model.cautions(pair.query) or model.cautions(pair.reference):
        return "No predicted similarity: the model never saw this polarity."
    sides = pair.query, pair.reference, first, first
    values = {"score": score_pairs(model, *sides)[0], **model.hit_columns(*sides)}
    return ", ".join(f"{MODEL_TITLES[name]} {value[0]:.3f}" for name, value in values.items())


def serve_opinion(
    session: Session, settings: Mapping[str, str], pair: Callable[[], Pair | None]
) -> None:
    work = Work[str]()

    @reactive.effect
    def _ask() -> None:
        work.settle()
        if (shown := pair()) and shown.method.similarity.name != "ms2deepscore":
            work.start(partial(_opinion, settings, shown))

    @widgets.shows(session, "opinion")
    def _show() -> TagChild:
        return widgets.status(work, "Asking the model...") or widgets.hint(work.result())
