"""The pages that MkDocs makes from other sources: the README, the changelog and the verbs."""

import inspect
import re
from pathlib import Path

from mkdocs.structure.files import File

import spectile
from spectile.api.verb import Verb, with_keywords
from spectile.parameters import PARAMETERS

ROOT = Path(__file__).parents[1]
RESULTS = "spectile.results.result.Result"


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
        *map(verb_section, verbs),
        "## Settings\n\nOf similarities and candidates, for the verbs that take `**settings`.",
        "\n".join(["| Setting | Meaning |", "|---|---|", *settings]),
        "## Classes and functions",
        *(f"::: {value.__module__}.{value.__name__}" for value in others),
        f"::: {RESULTS}",
    ]
    return "\n\n".join(parts) + "\n"


def verb_section(verb):
    options = (row(name, own.help) for name, own in verb.options.items())
    signature = f"```text\nspectile.{verb.name}{inspect.signature(verb)}\n```"
    table = "\n".join(["| Parameter | Meaning |", "|---|---|", *options])
    return f"### {verb.name}\n\n{signature}\n\n{with_keywords(verb.summary)}\n\n{table}"


def row(name, meaning):
    return f"| `{name}` | {with_keywords(meaning).replace('|', ',')} |"
