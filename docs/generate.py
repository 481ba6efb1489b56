"""The pages that MkDocs makes from other sources: the README, the changelog and the verbs."""

import inspect
import re
from pathlib import Path

from mkdocs.structure.files import File

import spectile
from spectile.api.verb import Verb, with_keywords
from spectile.parameters import PARAMETERS

ROOT = Path(__file__).parents[1]
RESULTS = ("spectile.results.identifications.Identifications", "spectile.results.result.Result")
# What users call. These classes' other members serve the layers above them.
MEMBERS = {
    "Hits": "rows scores table",
    "Identifications": "table at candidates abundances unmatched mass_error",
    "Library": "spectra paths take column append refresh indices",
    "Method": "describe settings",
    "Predictor": "fit load predict save",
    "Result": "table notes cautions skipped figures save",
}


def on_files(files, config):
    pages = {
        "index.md": from_root("README.md"),
        "changelog.md": from_root("CHANGELOG.md"),
        "reference.md": reference(),
    }
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def from_root(name):
    """A page whose links start at the project's root. Those that leave docs/ become text."""
    text = (ROOT / name).read_text("utf-8").replace("](CHANGELOG.md", "](docs/changelog.md")
    text = re.sub(r"\[([^]]+)\]\((?!docs/|https?:|#)[^)]+\)", r"\1", text)
    return text.replace("](docs/", "](")


def reference():
    public = {name: getattr(spectile, name) for name in spectile.__all__ if name[0] != "_"}
    verbs = [value for value in public.values() if isinstance(value, Verb)]
    others = [value for value in public.values() if not isinstance(value, Verb)]
    settings = (row(name, own.help) for name, own in PARAMETERS.items())
    parts = [
        "# API reference\n\n[Python](python.md) shows how these fit together.\n\n## Verbs",
        "A verb returns its result, and also saves it if given `out`. Where a command repeats an "
        "option, give a list. Only a run with `store` or `scheduler` can resume.",
        *map(verb_section, verbs),
        "## Settings\n\nOf similarities and candidates, for the verbs that take `**settings`.",
        "\n".join(["| Setting | Meaning |", "|---|---|", *settings]),
        "## Classes and functions",
        *(from_docstrings(f"{value.__module__}.{value.__name__}") for value in others),
        *map(from_docstrings, RESULTS),
    ]
    return "\n\n".join(parts) + "\n"


def from_docstrings(path):
    members = MEMBERS.get(path.rpartition(".")[2])
    if members is None:
        return f"::: {path}"
    return f"::: {path}\n    options:\n      members: [{', '.join(members.split())}]"


def verb_section(verb):
    options = (row(name, own.help) for name, own in verb.options.items())
    signature = f"```text\nspectile.{verb.name}{inspect.signature(verb)}\n```"
    table = "\n".join(["| Parameter | Meaning |", "|---|---|", *options])
    return f"### {verb.name}\n\n{signature}\n\n{with_keywords(verb.summary)}\n\n{table}"


def row(name, meaning):
    meaning = re.sub(r"--no-(\w+)\b(?!-)", r"`\1=False`", meaning)
    return f"| `{name}` | {with_keywords(meaning).replace('|', ',')} |"
