import pkgutil
from importlib import import_module

import pytest

from spectile import kernels
from spectile.api.compiling import compile_kernels
from spectile.kernels.compiler import KERNELS


@pytest.mark.slow
def test_compiling_reaches_every_module_that_has_kernels():
    for module in pkgutil.iter_modules(kernels.__path__):
        import_module(f"spectile.kernels.{module.name}")
    ready = {name for _, names in compile_kernels(1) for name in names}
    wanted = {name for name in KERNELS if "._" not in name}  # the others only kernels call
    assert {name.rpartition(".")[0] for name in ready} >= {n.rpartition(".")[0] for n in wanted}
