import os
import subprocess
import sys

KERNELS = """
import sys
import numpy as np
from napari_usseg.base.jit import kernel

@kernel
def ramp(count):
    values = np.empty(count)
    for i in range(count):
        values[i] = np.sqrt(i * i)
    return values

print(ramp(5).sum(), sum(ramp.stats.cache_hits.values()), "numba.np.linalg" in sys.modules)
"""


def test_a_second_process_loads_a_kernel_without_the_compiler(tmp_path):
    (script := tmp_path / "kernels.py").write_text(KERNELS)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (
        subprocess.check_output([sys.executable, script], env=environment, text=True).split()
        for _ in range(2)
    )
    assert (first, second) == (["10.0", "0", "True"], ["10.0", "1", "False"])
