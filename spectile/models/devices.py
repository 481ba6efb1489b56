"""Where a network runs."""

import os
import re
import socket
from functools import cache
from threading import Lock

import torch
from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from spectile.errors import InputError

_CUDA = r"cuda(?::([0-9]{1,4}))?"


def pick_device(name: str = "auto") -> torch.device:
    """The device called `auto`, `cpu`, `mps`, `cuda` or `cuda:N`.

    `auto` is CUDA where there is one. Without N, a machine's processes take its cards in turn.
    """
    choice = name.strip().lower()
    if choice == "auto":
        choice = "cuda" if torch.cuda.is_available() else "cpu"
    match = re.fullmatch(_CUDA, choice)
    if not (match or choice in ("cpu", "mps")):
        raise InputError(f"Unknown device {name!r}. Choose auto, cpu, mps, cuda or cuda:N.")
    count = torch.cuda.device_count()
    if is_absent(choice):
        found = f"only {count}, counted from 0" if match and count else "no such device"
        raise InputError(f"Cannot use the device {name!r}: torch finds {found}. Choose cpu.")
    if not match:
        return torch.device(choice)
    if match[1]:
        return torch.device("cuda", int(match[1]))
    return torch.device("cuda", _turn()[0] % count if count > 1 else 0)


def is_absent(name: str) -> bool:
    """Whether a device is one that another machine may have, and this one lacks."""
    choice = name.strip().lower()
    if match := re.fullmatch(_CUDA, choice):
        return int(match[1] or 0) >= torch.cuda.device_count()
    return choice == "mps" and not torch.backends.mps.is_available()


@cache
def _turn() -> tuple[int, FileLock]:
    """The lowest number that none of the user's other processes here holds, and its lock."""
    folder = user_cache_path("spectile") / "cards" / socket.gethostname()
    number = 0
    while True:
        lock = FileLock(folder / f"{number}.lock", timeout=0, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            number += 1
        except OSError:  # a home that is read-only
            return os.getpid(), lock
        else:
            return number, lock


class _OneThread:
    """While any job runs, torch has one thread: more could change a product's last bits."""

    def __init__(self) -> None:
        self._lock, self._jobs, self._before = Lock(), 0, 1

    def __enter__(self) -> None:
        with self._lock:
            if not self._jobs:
                self._before = torch.get_num_threads()
            self._jobs += 1
            torch.set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                torch.set_num_threads(self._before)


one_thread = _OneThread()
