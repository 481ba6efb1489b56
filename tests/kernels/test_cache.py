"""The kernel cache survives damage, first runs at once and a home that cannot be written."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import sys
import numpy as np
from doubling import double
assert double(np.ones(2, sys.argv[1])).tolist() == [2, 2]
print(sum(double.stats.cache_hits.values()))
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "doubling.py").write_text(
        "from spectile.kernels.compiler import lean_kernel\n"
        "@lean_kernel\n"
        "def twice(values):\n"
        "    values[0] *= 2\n"
        "    values[1] *= 2\n"
        "def double(values):\n"
        "    twice(values)\n"
        "    return values\n"
        "double.stats = twice.stats\n"
    )

    def run(dtype="f8", cache=tmp_path / "cache"):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "TMPDIR": str(tmp_path)}
        command = [sys.executable, "-c", PROGRAM, dtype]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE)

    return run


def was_cached(process):
    output = process.communicate()[0]
    assert process.returncode == 0
    return int(output) == 1


def test_first_runs_at_once_and_damaged_files_cost_only_a_compilation(start, tmp_path):
    for expected in (False, True):
        assert [was_cached(p) for p in [start("f8"), start("i4")]] == [expected] * 2
    empty, cut = tmp_path.rglob("*.kernel")
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-100])
    for expected in (False, True):
        assert [was_cached(p) for p in [start("f8"), start("i4")]] == [expected] * 2


def test_a_cache_that_cannot_be_written_gives_way_to_a_private_one(start, tmp_path):
    unwritable = tmp_path / "doubling.py" / "cache"  # even for root
    assert [was_cached(start(cache=unwritable)) for _ in range(2)] == [False, True]
