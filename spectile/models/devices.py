"""Where a network runs."""

import re
from threading import Lock

import torch

from spectile.errors import InputError

_CUDA = r"cuda(?::([0-9]{1,4}))?"


def pick_device(name: str = "auto") -> torch.device:
    """The device called `auto`, `cpu`, `cuda` or `cuda:N`. `auto` is CUDA where there is one."""
    choice = name.strip().lower()
    if choice == "auto":
        choice = "cuda" if torch.cuda.is_available() else "cpu"
    if choice == "cpu":
        return torch.device("cpu")
    match = re.fullmatch(_CUDA, choice)
    if not match:
        raise InputError(f"Unknown device {name!r}. Choose auto, cpu, cuda or cuda:N.")
    index, count = int(match[1] or 0), torch.cuda.device_count()
    if index >= count:
        found = f"only {count}, counted from 0" if count else "no CUDA device"
        raise InputError(f"Cannot use the device {name!r}: torch finds {found}. Choose cpu.")
    return torch.device("cuda", index)


def is_absent(name: str) -> bool:
    """Whether a device is one that another machine may have, and this one lacks."""
    match = re.fullmatch(_CUDA, name.strip().lower())
    return match is not None and int(match[1] or 0) >= torch.cuda.device_count()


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
