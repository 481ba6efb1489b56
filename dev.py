"""The project's tasks on any system: `python dev.py demo`, `test`, `docs` and so on.

`make TASK` calls this too. Each task first builds .venv, if it is missing or out of date.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).parent.resolve()
BIN = ROOT / ".venv" / ("Scripts" if sys.platform == "win32" else "bin")
ON_TWO_CORES = ["--numprocesses", "2", "--dist", "loadfile"]
KERNEL_TESTS = [
    "tests/similarities",
    "tests/prediction/test_subformula_rule.py",
    "tests/prediction/test_formulas.py",
    "tests/evaluation/test_uncertainty_tiles.py",
]


def run(program, *arguments, **variables):
    command = [str(BIN / program), *map(str, arguments)]
    if status := subprocess.run(command, cwd=ROOT, env=os.environ | variables).returncode:
        sys.exit(status)


def pip(*arguments):
    run("python", "-m", "pip", *arguments)


def install():
    stamp = ROOT / ".venv" / "installed"
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    if stamp.exists() and stamp.read_text() == hashlib.sha256(wanted).hexdigest():
        return
    venv.create(ROOT / ".venv", with_pip=True)
    extras = ".[deep,app,cluster,dev]"
    pip("install", "--quiet", "--constraint", "constraints.txt", "--editable", extras)
    stamp.write_text(hashlib.sha256(wanted).hexdigest())


def demo():
    run("spectile", "demo", "--out", "demo-results")


def test():
    run("ruff", "check", ".")
    run("ruff", "format", "--check", ".")
    run("mypy")
    run("lint-imports")
    run("pytest", *ON_TWO_CORES)


def test_cluster(*options):
    """Tests that need weed, chromium, docker-compose or strace skip without them."""
    operator = ["--target", "build/operator", "dask-kubernetes==2026.3.0"]
    pip("install", "--quiet", "--upgrade", "--no-deps", *operator)
    run("pytest", "-m", "slow", *ON_TWO_CORES, *options)


def test_bounds():
    """The kernels' tests, with every index checked."""
    run("pytest", *KERNEL_TESTS, *ON_TWO_CORES, NUMBA_BOUNDSCHECK="1")


def test_wheel():
    """The README's examples, run by a built wheel in place of the source."""
    with tempfile.TemporaryDirectory() as folder:
        pip("wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ".")
        pip("install", "--quiet", "--no-deps", "--target", folder, *Path(folder).glob("*.whl"))
        readme = "tests/test_docs_examples.py::test_the_examples_run[README.md]"
        search_path = f"pythonpath={Path(folder).as_posix()} ."
        run("pytest", readme, "-o", search_path, "--import-mode=append", SPECTILE_WHEEL=folder)


def docs():
    run("mkdocs", "build", "--strict", "--quiet")


def bench(*parts):
    run("python", "-m", "benchmarks", *parts)


TASKS = {
    task.__name__.replace("_", "-"): task
    for task in (install, demo, test, test_cluster, test_bounds, test_wheel, docs, bench)
}

if __name__ == "__main__":
    name, *rest = sys.argv[1:] or [""]
    if name not in TASKS:
        sys.exit(f"Name a task: {', '.join(TASKS)}.")
    install()
    TASKS[name](*rest)
