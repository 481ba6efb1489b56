"""The page that tunes settings. It shows the report of `spectile tune`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from threading import Event

from htmltools import Tag, TagChild, tags
from shiny import reactive, req, ui

from spectile.api.tune import tune
from spectile.app import widgets
from spectile.app.calls import Call, Finished, saved_files, zipped
from spectile.app.data import Data
from spectile.app.form import Form, Menu
from spectile.app.labels import help_of, label_with_unit
from spectile.app.runner import Runner
from spectile.app.visit import Visit
from spectile.errors import InputError, StopEarlyError
from spectile.evaluation.tuning import EVOLVABLE, Space, Trial
from spectile.matching.configs import plain_layer
from spectile.remarks import Remarks
from spectile.reports.page import REPORT
from spectile.results.accuracy import TunedMethod

WAYS = {"grid": "Grid search", "evolve": "Differential evolution"}
# Examples for the commonest parameters: values for the grid, and a range for evolution.
SUGGESTED = {
    "mz_power": ("0, 1, 2", "0:3"),
    "intensity_power": ("0.25, 0.5, 1", "0.1:1.5"),
    "noise_threshold": ("0, 0.01, 0.05", "0:0.1"),
    "tolerance": ("0.005, 0.01, 0.05", "5ppm:50ppm"),
    "similarity": ("aligned_cosine, shannon", ""),
    "entropy_threshold": ("0, 3", "0:5"),
}
TUNED_AT_FIRST = ("mz_power", "intensity_power")
_OPTIONS = {
    "generations": "Generations",
    "holdout": "Compounds held out (share, 0 to 1)",
    "seed": "Seed",
}
_DOWNLOADS = {"best": "best.toml", "trials": "trials.csv", "tuning_report": REPORT}


@dataclass(eq=False)
class _Progress:
    """Of one run, which adds to it from its thread."""

    most: int = 0
    accuracies: list[float] = field(default_factory=list)
    cancelled: Event = field(default_factory=Event)
    was_stopped: bool = False  # False if the trials had ended before the click


@dataclass(frozen=True, eq=False)
class _Tuned(Finished[TunedMethod]):
    files: dict[str, bytes]


def _tunable(menu: Menu, way: str) -> list[str]:
    if way == "evolve":
        return list(EVOLVABLE)
    own = {name for kind, names in menu.takes.items() if kind != menu.learned for name in names}
    fixed = {"library_ids", *(set(menu.own_settings) - own)}
    return ["similarity", *(name for name in menu.settings if name not in fixed)]


def _space_ui(menu: Menu, way: str) -> Tag:
    names, place = _tunable(menu, way), list(WAYS).index(way)

    def box(name: str) -> Tag:
        example = SUGGESTED[name][place] if name in SUGGESTED else ""
        control = ui.input_text(
            f"{way}_{name}",
            label_with_unit(name),
            example if name in TUNED_AT_FIRST else "",
            placeholder=f"such as {example}" if example else "not tuned",
        )
        control.attrs.update({"title": help_of(name)})
        return control

    common = [box(name) for name in SUGGESTED if name in names]
    others = [box(name) for name in names if name not in SUGGESTED]
    form = ("values, with commas between them", "a range, as LOW:HIGH")[place]
    return ui.panel_conditional(
        f"input.way == '{way}'",
        widgets.hint(f"For each parameter to tune, give {form}. An empty one stays as it is set."),
        tags.div(*common, class_="space"),
        widgets.folded("More parameters", tags.div(*others, class_="space"), name=f"more_{way}"),
    )


def tune_ui(menu: Menu) -> TagChild:
    def option(name: str) -> Tag:
        default = str(tune.options[name].default)
        return ui.input_text(name, _OPTIONS[name], default, width="auto").add_class("short")

    links = {**_DOWNLOADS, "zip": "all"}
    use = ui.input_action_button("use", "Use these settings", class_="btn-success")
    return [
        tags.div(
            ui.input_radio_buttons("way", None, WAYS, inline=True, width="auto"),
            ui.panel_conditional("input.way == 'evolve'", option("generations")),
            option("holdout"),
            option("seed"),
            class_="bar",
        ),
        *(_space_ui(menu, way) for way in WAYS),
        tags.div(
            ui.input_action_button("tune", "Tune", class_="btn-primary"),
            tags.div(ui.output_ui("tune_status"), class_="grow"),
            widgets.when("tuning", ui.input_action_button("cancel", "Cancel")),
            widgets.when("usable", use),
            widgets.when("tune_done", widgets.downloads("Save", links)),
            class_="bar",
        ),
        ui.output_ui("tune_old"),
        ui.output_ui("tune_command"),
        ui.output_ui("findings"),
    ]


class TunePage:
    def __init__(self, visit: Visit, data: Data, form: Form) -> None:
        self.visit, self.data, self.form = visit, data, form
        self._runs: list[_Progress] = visit.workspace.kept("tunings", lambda: [_Progress()])
        self.runner = Runner(visit, data, "tune", self._plan, self._perform, self._restart)
        visit.on("cancel")(lambda: self._runs[0].cancelled.set())
        visit.on("use")(self._use)
        visit.flag("tuning", self.runner.is_busy)
        visit.flag("usable", self.runner.has_current_files)
        visit.shows("tune_status")(self._status)
        visit.shows("tune_command")(self.runner.command)
        visit.shows("findings")(self._findings)
        for link, name in _DOWNLOADS.items():
            visit.offer(link, name, partial(self._file, name))
        visit.offer("zip", "tuning.zip", lambda: partial(zipped, "tuning", self._tuned().files))

    def _plan(self) -> Call[TunedMethod]:
        sides = self.data.source("queries"), self.data.source("library")
        options, settings = self.form.options_and_settings()
        way = "evolve" if self.visit.text("way") == "evolve" else "grid"
        typed = {name: self.visit.text(f"{way}_{name}") for name in _tunable(self.form.menu, way)}
        options[way] = [f"{name}={text}" for name, text in typed.items() if text]
        if not options[way]:
            raise InputError("Give values for at least one parameter to tune.")
        for name in _OPTIONS:
            if way == "evolve" or name != "generations":
                options[name] = tune.options[name].checked(name, self.visit.text(name))
        return Call(tune, *sides, options, settings)

    def _restart(self) -> None:
        """Stop the run that a new one replaces."""
        self._runs[0].cancelled.set()
        self._runs[0] = _Progress()

    def _perform(self, call: Call[TunedMethod]) -> _Tuned:
        progress, deleted = self._runs[0], self.visit.workspace.deleted
        generations = call.options.get("generations", 0)
        texts = call.options.get("grid", []), call.options.get("evolve", [])
        progress.most = Space.parse(*texts, generations).most_trials(generations)

        def add(trial: Trial) -> None:
            progress.accuracies.append(trial[1])
            if progress.cancelled.is_set() or deleted.is_set():
                progress.was_stopped = True
                raise StopEarlyError

        result = call.run(self.visit.workers, add)
        if progress.was_stopped:
            result.record.remarks += Remarks.noting(
                f"The tuning was stopped after {len(progress.accuracies):,} trials, so this is "
                "the best so far. The command would run them all."
            )
        return _Tuned(call, result, saved_files(result))

    def _tuned(self) -> _Tuned:
        done = self.runner.finished()
        return widgets.needed(done if isinstance(done, _Tuned) else None)

    def _status(self) -> TagChild:
        if not self.runner.is_busy():
            return self.runner.status("")
        reactive.invalidate_later(0.3)
        progress = self._runs[0]
        accuracies = list(progress.accuracies)
        text = "Starting..."
        if progress.cancelled.is_set() or 0 < progress.most <= len(accuracies):
            text = "Measuring the best trial on the held-out compounds..."
        elif accuracies:
            text = f"Trial {len(accuracies) + 1:,} of {progress.most:,}; "
            text += f"best top-1 accuracy so far {max(accuracies):.3f}"
        bar = tags.progress(value=len(accuracies), max=max(progress.most, 1))
        return tags.div(bar, widgets.hint(text), role="status")

    def _findings(self) -> TagChild:
        if self.runner.finished():
            return widgets.report_frame(self._tuned().files[REPORT].decode())
        return widgets.welcome(
            "Find the settings that identify the most compounds",
            "It needs queries of known compounds, with an InChIKey or a name. Settings are "
            "chosen on some compounds and measured on the others, which are held out.",
        )

    def _use(self) -> None:
        req(self.runner.has_current_files())
        self.form.fill(plain_layer(self._tuned().result.best))
        ui.update_navset("page", selected="search")

    def _file(self, name: str) -> Callable[[], bytes]:
        files = self._tuned().files
        return lambda: files[name]
