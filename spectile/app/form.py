"""The similarity and its settings, as controls made from the catalogue. Empty means automatic."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from htmltools import Tag, TagChild, tags
from shiny import reactive, req, ui

from spectile.app.data import Data
from spectile.app.labels import as_text, help_of, label_with_unit
from spectile.app.visit import Visit
from spectile.app.widgets import folded, hint, link_button, problem
from spectile.errors import InputError, unknown_name
from spectile.matching import configs
from spectile.matching.methods import AUTO, Layer, Method, Pairing, kind_of, resolve
from spectile.models.sources import ModelSource
from spectile.parameters import PARAMETERS, checked, switch
from spectile.similarities.aligned import BINARY_MEASURES
from spectile.similarities.catalogue import CATALOGUE, load_plugins
from spectile.similarities.similarity import Similarity

# These name the server's files and hardware, so only whoever starts the app sets them.
SERVER_SETTINGS = ("model", "evaluator", "device")
CANDIDATE_SETTINGS = [name for name in PARAMETERS if name in configs.CANDIDATE_SETTINGS]
_CHOICES = {
    "mode": {"hrms": "accurate mass", "nrms": "nominal mass"},
    "normalisation": {"sum": "sum", "softmax": "softmax"},
    "polarity": {"positive": "positive", "negative": "negative"},
}
_PROMINENT = ("tolerance", "precursor_tolerance", "open")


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
            if name == self.learned:
                group = "Learned"
            elif name in BINARY_MEASURES:
                group = "Peaks present or absent"
            else:
                group = "Peaks and intensities"
            groups.setdefault(group, {})[name] = name

        def controls(names: list[str]) -> Tag:
            others = (self._control(name) for name in names if name not in _PROMINENT)
            return tags.div(*others, class_="settings")

        return [
            ui.input_select("similarity", "Similarity", groups),
            tags.div(*map(self._control, _PROMINENT), class_="settings"),
            ui.output_ui("method"),
            folded("Preprocessing and scoring", controls(self.own_settings), name="scoring"),
            folded("Candidates", controls(CANDIDATE_SETTINGS), name="limits"),
            ui.output_ui("changed_settings"),
        ]

    def _control(self, name: str) -> Tag:
        label, choices = label_with_unit(name), _choices(name)
        if choices:
            control = ui.input_select(f"set_{name}", label, {"": "automatic", **choices})
        else:
            control = ui.input_text(f"set_{name}", label, placeholder="automatic")
        control.attrs.update({"title": help_of(name)})
        if name in CANDIDATE_SETTINGS:
            return control
        takers = [similarity for similarity, keys in self.takes.items() if name in keys]
        return ui.panel_conditional(f"{json.dumps(takers)}.includes(input.similarity)", control)


class Form:
    def __init__(self, visit: Visit, menu: Menu, data: Data) -> None:
        self.visit, self.menu, self.data = visit, menu, data
        self._pairing = reactive.calc(self._pair_files)
        self._method = reactive.calc(self._resolve)
        visit.shows("method")(self._describe)
        visit.shows("changed_settings")(self._changes)
        visit.on("reset")(lambda: self.fill({}))
        reactive.effect(self._show_defaults)

    def layer(self) -> dict[str, Any]:
        """The similarity, unless it is automatic, and those of its settings that are filled in."""
        name, settings = self._similarity(), self._filled()
        if ids := settings.get("library_ids"):
            settings["library_ids"] = [word for word in re.split(r"\s*[,;]\s*", ids) if word]
        for key, value in settings.items():
            checked(key, value)
        configs.user_layer(None, None, settings)  # it refuses those that contradict each other
        if name == self.menu.learned:
            settings |= self.menu.server_settings
        return settings if name == AUTO else {"similarity": name, **settings}

    def options_and_settings(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The layer as a verb takes it."""
        settings = self.layer()
        similarity = settings.pop("similarity", None)
        return ({"similarity": similarity} if similarity else {}), settings

    def fill(self, layer: Layer) -> None:
        """Show these settings, and leave all others automatic."""
        ui.update_select("similarity", selected=layer.get("similarity", AUTO))
        for key in self.menu.settings:
            text = as_text(layer[key]) if key in layer else ""
            if _choices(key):
                chosen = as_text(checked(key, text)) if text else ""
                ui.update_select(f"set_{key}", selected=chosen)
            else:
                ui.update_text(f"set_{key}", value=text)

    def _similarity(self) -> str:
        if (name := self.visit.text("similarity")) not in self.menu.takes:
            raise unknown_name("similarity", name, self.menu.takes)
        return name

    def _filled(self) -> dict[str, Any]:
        keys = [*self.menu.takes[self._similarity()], *CANDIDATE_SETTINGS]
        return {key: text for key in keys if (text := self.visit.text(f"set_{key}"))}

    def _pair_files(self) -> Pairing | None:
        try:
            queries, library = self.data.source("queries"), self.data.source("library")
        except InputError:
            return None
        return Pairing(queries.library.spectra, library.library)

    def _resolve(self) -> Method | None:
        """None while a file is missing, and InputError for a wrong setting."""
        layer, pairing = self.layer(), self._pairing()
        return None if pairing is None else resolve(pairing, layer)

    def _describe(self) -> TagChild:
        try:
            method = self._method()
        except InputError as error:
            return problem(str(error))
        return hint(tags.b("In use: "), method.describe()) if method else None

    def _changes(self) -> TagChild:
        """Folded settings count too, so none is forgotten."""
        changed = len(self._filled()) + (self._similarity() != AUTO)
        req(changed)
        reset = link_button("Reset", "reset")
        return hint("1 setting is" if changed == 1 else f"{changed} settings are", " set. ", reset)

    def _show_defaults(self) -> None:
        with suppress(InputError):
            used = method.settings() if (method := self._method()) else {}
            for name in self.menu.settings:
                if not _choices(name):
                    shown = as_text(used[name]) if name in used else "automatic"
                    ui.update_text(f"set_{name}", placeholder=shown)
