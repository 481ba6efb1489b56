import os
import subprocess
import sys

import pytest

from spectile import InputError, SpectileError
from spectile.models import require_deep

torch = pytest.importorskip("torch")
from spectile.models.devices import pick_device  # noqa: E402


def test_a_missing_module_names_the_extra():
    require_deep("torch")
    with pytest.raises(SpectileError, match=r'no_such_module.*pip install "\.\[deep\]"'):
        require_deep("no_such_module")


def test_auto_is_cuda_where_there_is_one():
    assert pick_device().type == ("cuda" if torch.cuda.is_available() else "cpu")


def test_case_and_spaces_do_not_matter():
    assert pick_device(" CPU ") == torch.device("cpu")


@pytest.mark.parametrize("name", ["gpu", "", "cuda:", "cuda:-1", "cuda:x"])
def test_an_unknown_device_lists_the_choices(name):
    with pytest.raises(InputError, match="Choose auto, cpu, mps, cuda or cuda:N"):
        pick_device(name)


def test_an_absent_card_is_refused():
    with pytest.raises(InputError, match="torch finds"):
        pick_device(f"cuda:{torch.cuda.device_count()}")


TWO_CARDS = """
import sys, torch
from spectile.models.devices import pick_device
torch.cuda.device_count = lambda: 2
print(pick_device("cuda"), flush=True)
sys.stdin.read()
"""


@pytest.mark.slow
def test_a_machines_workers_take_its_cards_in_turn(tmp_path):
    how = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    how["env"] = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    command = [sys.executable, "-c", TWO_CARDS]
    with subprocess.Popen(command, **how) as first, subprocess.Popen(command, **how) as second:
        assert {worker.stdout.readline() for worker in (first, second)} == {"cuda:0\n", "cuda:1\n"}
