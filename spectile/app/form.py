"""The similarity and its settings, as controls made from the catalogue. Empty means automatic."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from htmltools import Tag, TagChild, tags
from shiny import Session, reactive, ui

from spectile.app.data import Data
from spectile.app.widgets import folded, hint, problem, shows
from spectile.errors import InputError, unknown_name
from spectile.matching.candidates import Candidates
from spectile.matching.methods import AUTO, Method, Pairing, kind_of, resolve
from spectile.models.sources import ModelSource
from spectile.parameters import PARAMETERS, switch
from spectile.similarities.aligned import BINARY_MEASURES
from spectile.similarities.catalogue import CATALOGUE, load_plugins
from spectile.similarities.similarity import Similarity

# These name the server's files and hardware, so only whoever starts the app sets them.
SERVER_SETTINGS = ("model", "evaluator", "device")
CANDIDATE_SETTINGS = ["open", *Candidates.parameter_names()]
_CHOICES = {
    "mode": {"hrms": "accurate mass", "nrms": "nominal mass"},
    "normalisation": {"sum": "sum", "softmax": "softmax"},
    "polarity": {"positive": "positive", "negative": "negative"},
}
_LABELS = {
    "open": "Open search",
    "library_ids": "Library ids (with commas)",
    "smiles": "SMILES",
    "inchi": "InChI",
    "inchikey": "InChIKey",
    "ms_level": "MS level",
}
_PROMINENT = ("tolerance", "precursor_tolerance", "open")


def label_of(name: str) -> str:
    return _LABELS.get(name) or name.replace("_", " ").capitalize().replace("Mz", "m/z")


def as_text(value: Any) -> str:
    """A plain setting as its option takes it."""
    if isinstance(value, dict):
        return ",".join(f"{name}={weight!r}" for name, weight in value.items())
    if isinstance(value, list):
        return ", ".join(value)
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def options_of(name: str, settings: Mapping[str, Any]) -> list[str]:
    """The command-line options that give this similarity and these settings."""
    words = [] if name == AUTO else ["--similarity", name]
    for key, value in settings.items():
        flag = key.replace("_", "-")
        if PARAMETERS[key].parse is switch:
            words.append(f"--{flag}" if switch(value) else f"--no-{flag}")
        else:
            words += [f"--{flag}", "ids.txt" if key == "library_ids" else as_text(value)]
    return words


def _choices(name: str) -> dict[str, str] | None:
    is_switch = PARAMETERS[name].parse is switch
    return {"true": "yes", "false": "no"} if is_switch else _CHOICES.get(name)


class Menu:
    """The similarities on offer with the settings that each takes. A learned one needs a model."""

    def __init__(self, server_settings: Mapping[str, str]) -> None:
        self.server_settings = server_settings
        model = server_settings.get("model")
        self.learned = ModelSource.checked(model).kind if model else None
        load_plugins()
        kinds: dict[str, type[Similarity]] = {AUTO: kind_of(AUTO), **CATALOGUE}
        self.takes = {
            name: [
                key
                for key in kind.parameter_names()
                if key in PARAMETERS and key not in SERVER_SETTINGS
            ]
            for name, kind in kinds.items()
            if not kind.needs_model or name == self.learned
        }
        taken = {key for keys in self.takes.values() for key in keys}
        self.own_settings = [key for key in PARAMETERS if key in taken]
        self.settings = [*self.own_settings, *CANDIDATE_SETTINGS]

    def ui(self) -> TagChild:
        groups: dict[str, dict[str, str]] = {"Recommended": {AUTO: "Automatic"}}
        for name in list(self.takes)[1:]:
            group = (
                "Peaks present or absent" if name in BINARY_MEASURES else "Peaks and intensities"
            )
            groups.setdefault("Learned" if name == self.learned else group, {})[name] = name

        def controls(names: list[str]) -> Tag:
            others = (self._control(name) for name in names if name not in _PROMINENT)
            return tags.div(*others, class_="settings")

        return [
            ui.input_select("similarity", "Similarity", groups),
            tags.div(*map(self._control, _PROMINENT), class_="settings"),
            ui.output_ui("method"),
            folded("Preprocessing and scoring", controls(self.own_settings)),
            folded("Candidates", controls(CANDIDATE_SETTINGS)),
            ui.input_action_link("reset", "Reset the settings", class_="hint"),
        ]

    def _control(self, name: str) -> Tag:
        label, choices = label_of(name), _choices(name)
        if choices:
            control = ui.input_select(f"set_{name}", label, {"": "automatic", **choices})
        else:
            control = ui.input_text(f"set_{name}", label, placeholder="automatic")
        if name != "library_ids":
            control.attrs["title"] = PARAMETERS[name].help
        if name in CANDIDATE_SETTINGS:
            return control
        takers = [similarity for similarity, keys in self.takes.items() if name in keys]
        return ui.panel_conditional(f"{json.dumps(takers)}.includes(input.similarity)", control)


class Form:
    def __init__(self, session: Session, menu: Menu, data: Data) -> None:
        self.inputs, self.menu = session.input, menu

        @reactive.calc
        def method() -> Method:
            return resolve(data.pairing(), self.layer())

        self.method = method

        @shows(session, "method")
        def _describe() -> TagChild:
            if not all(work.result() for work in data.sources.values()):
                return None
            try:
                return hint(tags.b("In use: "), method().describe())
            except InputError as error:
                return problem(str(error))

        @reactive.effect
        def _show_defaults() -> None:
            with suppress(InputError):
                used = method().settings()
                for name in menu.settings:
                    if not _choices(name):
                        ui.update_text(f"set_{name}", placeholder=as_text(used.get(name)))

        @reactive.effect
        @reactive.event(self.inputs.reset)
        def _reset() -> None:
            self._fill(AUTO, {})

    def request(self) -> tuple[str, dict[str, Any]]:
        """The similarity's name, and those of its settings that are filled in."""
        name = self.inputs.similarity()
        if name not in self.menu.takes:
            raise unknown_name("similarity", str(name), self.menu.takes)
        keys = [*self.menu.takes[name], *CANDIDATE_SETTINGS]
        texts = {key: str(self.inputs[f"set_{key}"]() or "").strip() for key in keys}
        settings: dict[str, Any] = {key: text for key, text in texts.items() if text}
        if ids := settings.get("library_ids"):
            settings["library_ids"] = re.split(r"\s*[,;]\s*", ids)
        return name, settings | dict(self.menu.server_settings if name == self.menu.learned else {})

    def layer(self) -> dict[str, Any]:
        """The form as keywords of a verb."""
        name, settings = self.request()
        return {"similarity": name, **settings}

    def options(self) -> list[str]:
        return options_of(*self.request())

    def use(self, method: Method, pairing: Pairing) -> None:
        """Fill in whatever `method` has that its similarity would not have anyway."""
        settings = method.settings()
        name = settings.pop("similarity")
        mode = {key: settings[key] for key in ["mode"] if key in settings}
        defaults = resolve(pairing, mode, {"similarity": name}).settings()
        self._fill(name, mode | {k: v for k, v in settings.items() if v != defaults[k]})

    def _fill(self, name: str, settings: Mapping[str, Any]) -> None:
        ui.update_select("similarity", selected=name)
        for key in self.menu.settings:
            text = as_text(settings[key]) if key in settings else ""
            if _choices(key):
                ui.update_select(f"set_{key}", selected=text)
            else:
                ui.update_text(f"set_{key}", value=text)
