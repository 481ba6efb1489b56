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
        "identify": ["identify", *FILES["lcms"]],
        "network": ["network", FILES["lcms"][0]],
        "predict": ["predict", *FILES["lcms"]],
    }
    for title, words in commands.items():
        suffix = {"search": ".csv", "network": ".graphml"}.get(words[0], "")
        with tempfile.TemporaryDirectory() as folder:
            os.environ["NUMBA_CACHE_DIR"] = str(Path(folder, "kernels"))
            os.environ["SPECTILE_HOME"] = str(Path(folder, "home"))
            first, second = (
                command_usage(sys.executable, "-m", "spectile", *words, "--out", out).wall
                for out in (Path(folder, f"first{suffix}"), Path(folder, f"second{suffix}"))
            )
        print(f"{title:<46} first {first:.1f} s, then {second:.1f} s", flush=True)


if __name__ == "__main__":
    main()
