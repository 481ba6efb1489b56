"""Every fenced example in the README and docs/ works.

A page's examples run in order, in one folder, on the files of `docs_inputs`.
"""

import inspect
import os
import re
import shlex
import tomllib
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from spectile import SpectileError
from spectile.cli import main
from spectile.formats.downloads import DATASETS
from spectile.models.sources import DOWNLOADS
from spectile.similarities.catalogue import CATALOGUE
from tests.support.docs_inputs import WRITERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# These train models or compile many kernels. Their commands are always parsed.
SLOW = {"dreams.md", "install.md", "ms2deepscore.md", "prediction.md", "uncertainty.md"}
# These never end, or go on with a run on a cluster; tests/app and tests/faults run them.
PARSED_ONLY = {"app", "ui", "serve", "submit", "resume"}
SHELLS = {"sh", "console"}


def name_of(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


def examples(page):
    """Each Python block as text, and each shell command as a list of words."""
    blocks = re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", page.read_text("utf-8"))
    for language, code in blocks:
        assert language in {*SHELLS, "python", "text"}, f"{page.name}: name the language of {code}"
        if language == "python":
            yield inspect.cleandoc(f"\n{code}")
        elif language in SHELLS:
            lines = code.replace("\\\n", " ").splitlines()
            if language == "console":
                lines = [line[2:] for line in lines if line.startswith("$ ")]
            commands = (shlex.split(line.removesuffix("&"), comments=True) for line in lines)
            yield from filter(None, commands)


def parse(arguments):
    """The command's parameters, as the real command line takes them."""
    name, *rest = arguments
    root = click.Context(main)
    command = main.get_command(root, name)
    assert command, f"spectile has no command {name}"
    while isinstance(command, click.Group):
        command = command.commands[rest.pop(0)]
    parameters = command.make_context(name, rest, parent=root).params
    return parse([parameters["flow"], *parameters["arguments"]]) if name == "submit" else parameters


def reaches_outside(arguments):
    """Whether it needs a download, a cluster or the public data."""
    given = parse(arguments)
    models = {given.get("model"), given.get("dreams_model")} - WRITERS.keys()
    downloads = (models & DOWNLOADS.keys()) | (set(given.get("data", ())) & DATASETS.keys())
    return bool(downloads) or any("://" in word or "shared/" in word for word in arguments)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_command_is_understood(page, monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: value)  # no files yet
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for example in examples(page):
        match example:
            case str():
                compile(example, page.name, "exec")
            case ["spectile", *arguments]:
                parse(arguments)
            case ["make", *arguments]:
                assert arguments[0] in import_module("dev").TASKS
            case ["python" | ".venv/bin/python", "-m", module, *_]:
                assert find_spec(module), module
            case ["python", "dev.py", task]:
                assert task in import_module("dev").TASKS
            case ["pip", "install", wanted]:
                named = set(re.findall(r"\w+", wanted.partition("[")[2]))
                assert named <= extras["optional-dependencies"].keys()
            case _:
                pytest.fail(f"Nothing checks {example}")


@pytest.mark.parametrize(
    "page",
    [pytest.param(p, id=name_of(p), marks=[pytest.mark.slow] * (p.name in SLOW)) for p in PAGES],
)
def test_the_examples_run(page, server, tmp_path, monkeypatch, request):
    if wheel := os.environ.get("SPECTILE_WHEEL"):  # under `make test-wheel`
        assert Path(inspect.getfile(SpectileError)).is_relative_to(wheel)
    monkeypatch.chdir(tmp_path)
    built_in = dict(CATALOGUE)
    request.addfinalizer(lambda: (CATALOGUE.clear(), CATALOGUE.update(built_in)))
    listed, variables = list(examples(page)), {"__name__": "__main__"}
    for example in listed:
        words = re.findall(r'"(.*?)"', example) if isinstance(example, str) else example
        for name in WRITERS.keys() & set(words):
            WRITERS[name](tmp_path / name)
    for example in listed:
        match example:
            case str():
                exec(compile(example, page.name, "exec"), variables)
            case ["spectile", name, *rest]:
                if name not in PARSED_ONLY and not reaches_outside([name, *rest]):
                    result = CliRunner().invoke(main, [name, *rest], catch_exceptions=False)
                    assert result.exit_code == 0, f"{shlex.join(example)}\n{result.output}"


@pytest.mark.parametrize("module", ["spectile", "spectile.models.ms2deepscore"])
def test_the_public_api_has_docstrings(module):
    package = import_module(module)
    public = {name: getattr(package, name) for name in package.__all__}
    for name, holder in list(public.items()):
        if inspect.isclass(holder):
            public |= {
                f"{name}.{own}": getattr(holder, own) for own in vars(holder) if own[0] != "_"
            }
    documented = {
        # A dataclass without a docstring is given its signature as one.
        name: bool(part.__doc__) and not part.__doc__.startswith(f"{name}(")
        for name, part in public.items()
        if inspect.isroutine(part) or inspect.isclass(part) or isinstance(part, property)
    }
    assert [name for name in documented if not documented[name]] == []
