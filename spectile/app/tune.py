"""The page that tunes settings, with the trials and the held-out accuracy of `spectile tune`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from zipfile import ZipFile

from htmltools import Tag, TagChild, tags
from shiny import Session, reactive, req, ui

from spectile.api.tune import tune
from spectile.api.verb import Arguments
from spectile.app import widgets
from spectile.app.data import Data
from spectile.app.form import Form, Menu, label_of
from spectile.app.work import Work
from spectile.errors import InputError, SpectileError, unknown_name
from spectile.evaluation.tuning import EVOLVABLE, Space, Trial
from spectile.matching.methods import Method, Pairing
from spectile.reports.figures import figure_bytes
from spectile.reports.tables import Table
from spectile.reports.tuning import best_trials, plot_trials, trials_table

WAYS = {"grid": "Grid search", "evolve": "Differential evolution"}
# What each box starts with: values for the grid, and a range for evolution.
SUGGESTED = {
    "similarity": ("aligned_cosine, shannon, entropy", ""),
    "order": ("FCNMWL, FCNWML", ""),
    "mz_power": ("0, 1, 2", "0:3"),
    "intensity_power": ("0.25, 0.5, 1", "0.1:1.5"),
    "noise_threshold": ("0, 0.01, 0.05", "0:0.1"),
    "entropy_threshold": ("0, 3", "0:5"),
    "entropy_order": ("0.5, 0.9", "0.1:0.99"),
    "tolerance": ("0.005, 0.01, 0.05", "0.002:0.05"),
    "centroid_window": ("0.01, 0.05", "0.002:0.05"),
}
DEFAULTS = {name: tune.options[name].default for name in ("generations", "holdout", "seed")}


class CancelledError(SpectileError):
    """The visitor stopped the run, or left."""


@dataclass(frozen=True, eq=False)
class Findings:
    tables: list[Table]
    plots: list[bytes]
    notes: list[str]
    best: Method | None = None  # None if the run was cancelled
    files: dict[str, bytes] = field(default_factory=dict)

    def zipped(self) -> bytes:
        with ZipFile(buffer := BytesIO(), "w") as archive:
            for name, contents in self.files.items():
                archive.writestr(f"tuning/{name}", contents)
        return buffer.getvalue()


@dataclass(frozen=True, eq=False)
class TuningWork:
    """One call of the verb, which the page can watch and stop."""

    arguments: Arguments
    pairing: Pairing
    trials: list[Trial] = field(default_factory=list)  # grows while it runs
    cancelled: Event = field(default_factory=Event)

    @property
    def space(self) -> Space:
        return Space.parse(*(self.arguments[name] for name in ("grid", "evolve", "generations")))

    def _add(self, trial: Trial) -> None:
        self.trials.append(trial)
        if self.cancelled.is_set():
            raise CancelledError

    def __call__(self) -> Findings:
        try:
            result = tune.run_here(self.arguments, on_step=self._add)
        except CancelledError:
            note = f"Cancelled after {len(self.trials):,} trials, with no held-out accuracy."
            table = trials_table(self.trials, self.space.names)
            return Findings([best_trials(table)], [figure_bytes(plot_trials(table), "png")], [note])
        with TemporaryDirectory() as folder:
            plots = [plot.read_bytes() for plot in result.write(Path(folder))]
            files = {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}
        return Findings(result.summaries()[::-1], plots, result.notes, result.best, files)

    def progress(self) -> Tag:
        done, most = len(self.trials), self.space.most_trials(self.arguments["generations"])
        text = f"Trial {min(done + 1, most):,} of {most:,}"
        if done:
            text += (
                f"; best top-1 accuracy so far {max(top1 for _, top1 in self.trials[:done]):.3f}"
            )
        if self.cancelled.is_set():
            text = "Stopping..."
        return tags.div(tags.progress(value=done, max=most), widgets.hint(text), role="status")


def _tunable(menu: Menu, way: str) -> list[str]:
    if way == "evolve":
        return list(EVOLVABLE)
    learned = menu.takes.get(menu.learned or "", [])
    return ["similarity", *(n for n in menu.settings if n not in (*learned, "library_ids"))]


def _space_ui(menu: Menu, way: str) -> Tag:
    names, place = _tunable(menu, way), list(WAYS).index(way)
    example = ("values, with commas", "low:high")[place]
    boxes = [
        ui.panel_conditional(
            f"(input.{way}_names || []).includes('{name}')",
            ui.input_text(
                f"{way}_{name}",
                label_of(name),
                SUGGESTED.get(name, ("", ""))[place],
                placeholder=example,
            ),
        )
        for name in names
    ]
    chooser = ui.input_selectize(
        f"{way}_names",
        f"Parameters to tune, and for each its {('values', 'range')[place]}",
        {name: label_of(name) for name in names},
        selected=["mz_power", "intensity_power"],
        multiple=True,
        remove_button=True,
        width="100%",
    )
    return ui.panel_conditional(f"input.way == '{way}'", chooser, tags.div(*boxes, class_="space"))


def tune_ui(menu: Menu) -> TagChild:
    def option(name: str, label: str, step: float = 1) -> Tag:
        return ui.input_numeric(name, label, DEFAULTS[name], min=0, step=step, width="auto")

    return [
        tags.div(
            ui.input_radio_buttons("way", None, WAYS, inline=True, width="auto"),
            ui.panel_conditional("input.way == 'evolve'", option("generations", "Generations")),
            option("holdout", "Share of compounds held out", 0.1),
            option("seed", "Seed"),
            class_="bar",
        ),
        *(_space_ui(menu, way) for way in WAYS),
        tags.div(
            widgets.when("idle", ui.input_action_button("tune", "Tune", class_="btn-primary")),
            widgets.when("tuning", ui.input_action_button("cancel", "Cancel")),
            tags.div(ui.output_ui("tune_status"), class_="grow"),
            widgets.when(
                "tuned",
                ui.input_action_button("use", "Use these settings", class_="btn-success"),
                widgets.downloads(
                    "Save", {"best": "best.toml", "trials": "trials.csv", "zip": "all"}
                ),
            ),
            class_="bar",
        ),
        ui.output_ui("findings"),
        ui.output_ui("tune_command"),
    ]


def serve_tune(session: Session, data: Data, form: Form, workers: int) -> None:
    inputs, work = session.input, Work[Findings]()
    runs: list[TuningWork] = []  # the newest only

    def assignments() -> tuple[str, list[str]]:
        way = inputs.way()
        names, known = inputs[f"{way}_names"]() or (), _tunable(form.menu, way)
        for name in set(names) - set(known):
            raise unknown_name("parameter", name, known)
        return way, [f"{name}={inputs[f'{way}_{name}']().replace(', ', ',')}" for name in names]

    def planned() -> TuningWork:
        pairing, (way, texts) = data.pairing(), assignments()
        if not texts:
            raise InputError("Choose at least one parameter to tune.")
        name, settings = form.request()
        given = {option: inputs[option]() for option in DEFAULTS}
        given |= {"queries": data.source("queries").reading, "library": pairing.library}
        given |= {way: texts, "similarity": name, "settings": settings, "workers": workers}
        return TuningWork(tune.arguments(given), pairing)

    def cancel() -> None:
        for run in runs:
            run.cancelled.set()

    @reactive.effect
    @reactive.event(inputs.tune)
    def _start() -> None:
        cancel()
        work.settle()
        try:
            runs[:] = [planned()]
        except InputError as error:
            return work.settle(error=str(error))
        return work.start(runs[0])

    reactive.effect(reactive.event(inputs.cancel)(cancel))
    session.on_ended(cancel)
    widgets.flag(session, "idle", lambda: not work.busy())
    widgets.flag(session, "tuning", work.busy)
    widgets.flag(session, "tuned", lambda: (found := work.result()) and found.best)

    @widgets.shows(session, "tune_status")
    def _status() -> TagChild:
        if not work.busy():
            return widgets.problem(work.error())
        reactive.invalidate_later(0.3)
        return runs[0].progress()

    @widgets.shows(session, "findings")
    def _findings() -> TagChild:
        if (found := work.result()) is None:
            return widgets.welcome(
                "Find the settings that identify the most compounds",
                "It needs queries of known compounds, with an InChIKey or a name. Settings are "
                "chosen on some compounds and measured on the others. Whatever is not tuned "
                "stays as on the left.",
            )
        plots = (widgets.picture(plot, "png", "Accuracy of the tuning") for plot in found.plots)
        return [
            widgets.notes(found.notes),
            tags.div(*map(widgets.small_table, found.tables), class_="side-by-side"),
            tags.div(*plots, class_="plots"),
        ]

    @reactive.effect
    @reactive.event(inputs.use)
    def _use() -> None:
        req(found := work.result())
        if found and found.best:
            form.use(found.best, runs[0].pairing)
            ui.update_navset("page", selected="Identify")

    @widgets.shows(session, "tune_command")
    def _command() -> TagChild:
        way, texts = assignments()
        words = [word for text in texts for word in (f"--{way}", text)]
        for name, default in DEFAULTS.items():
            if inputs[name]() not in (None, default):
                words += [f"--{name}", str(inputs[name]())]
        return widgets.command_line(["tune", *data.arguments(), *form.options(), *words])

    def file(name: str) -> Callable[[], bytes]:
        found = widgets.needed(work.result())
        return found.zipped if name == "tuning.zip" else lambda: found.files[name]

    for link, name in {"best": "best.toml", "trials": "trials.csv", "zip": "tuning.zip"}.items():
        widgets.offer(session, link, name, partial(file, name))
