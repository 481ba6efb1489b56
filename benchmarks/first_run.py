"""The first run after installing, when kernels compile, and the second. Wall time."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.matching import FILES
from benchmarks.timing import command_usage


def main():
    commands = {
        "demo": ["demo"],
        "search, MS/MS": ["search", *FILES["lcms"]],
        "search, EI": ["search", *FILES["gcms"]],
        "search, modified cosine": ["search", *FILES["lcms"], "--similarity", "modified_cosine"],
        "predict": ["predict", *FILES["lcms"]],
    }
    for title, words in commands.items():
        with tempfile.TemporaryDirectory() as folder:
            os.environ["NUMBA_CACHE_DIR"] = str(Path(folder, "kernels"))
            os.environ["SPECTILE_HOME"] = str(Path(folder, "home"))
            first, second = (
                command_usage(sys.executable, "-m", "spectile", *words, "--out", out).wall
                for out in (Path(folder, "first.csv"), Path(folder, "second.csv"))
            )
        print(
            f"{title:<46} first {first:.1f} s (target: below 60), then {second:.1f} s", flush=True
        )


if __name__ == "__main__":
    main()
