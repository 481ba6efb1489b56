"""Where a network runs."""

import re

import torch

from spectile.errors import InputError


def pick_device(name: str = "auto") -> torch.device:
    """The device called `auto`, `cpu`, `cuda` or `cuda:N`. `auto` is CUDA where there is one."""
    choice = name.strip().lower()
    if choice == "auto":
        choice = "cuda" if torch.cuda.is_available() else "cpu"
    if choice == "cpu":
        return torch.device("cpu")
    match = re.fullmatch(r"cuda(?::([0-9]{1,4}))?", choice)
    if not match:
        raise InputError(f"Unknown device {name!r}. Choose auto, cpu, cuda or cuda:N.")
    index, count = int(match[1] or 0), torch.cuda.device_count()
    if index >= count:
        found = f"only {count}, counted from 0" if count else "no CUDA device"
        raise InputError(f"Cannot use the device {name!r}: torch finds {found}. Choose cpu.")
    return torch.device("cuda", index)


def use_one_thread() -> None:
    """For a task: it has one core, and the number of threads can change a product's last bits."""
    torch.set_num_threads(1)
