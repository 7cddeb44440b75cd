import subprocess
import sys

UNUSED_KERNELS = """
import importlib, pathlib, numba, napari_usseg
from napari_usseg.base.steps import finish
from napari_usseg.plugin.warm_up import warm_up

finish(warm_up())
root = pathlib.Path(napari_usseg.__file__).parent
for file in root.rglob("*.py"):
    if "@kernel" in file.read_text(encoding="utf-8"):
        name = ".".join(file.relative_to(root.parent).with_suffix("").parts)
        values = vars(importlib.import_module(name)).values()
        kernels = [each for each in values if isinstance(each, numba.core.dispatcher.Dispatcher)]
        inner = {called for each in kernels for called in each.py_func.__code__.co_names}
        print(*(each for each in kernels if not each.signatures and each.__name__ not in inner))
"""


def test_no_kernel_is_left_to_compile_at_its_first_use():
    command = [sys.executable, "-c", UNUSED_KERNELS]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout.strip()) == (0, ""), done.stderr
