import os
import subprocess
import sys

# Prints the kernels that each feature loads on a real scan, although its task has run.
LATE_KERNELS = """
import sys, numba, pydicom.data
import napari_usseg as us
from napari.layers import Shapes
from napari_usseg.annotation import warm_up_tasks as tasks
from napari_usseg.plugin import napari_internals

def loaded():
    modules = [m for name, m in list(sys.modules.items()) if name.startswith("napari")]
    values = [value for module in modules for value in vars(module).values()]
    kernels = [each for each in values if type(each) is numba.core.registry.CPUDispatcher]
    return {f"{each.__name__}{kinds}" for each in kernels for kinds in each.signatures}

def report(task, feature):
    task()
    before = loaded()
    result = feature()
    print(*loaded() - before)
    return result

scan = us.read(pydicom.data.get_testdata_file("color3d_jpeg_baseline.dcm"))
napari_internals.use_plain_shape_helpers()
report(tasks.drawing, lambda: Shapes().add_polygons([[(0, 0), (0, 9), (0, 9), (9, 4)]]))
tasks.heart_outlining(), tasks.tracking()
report(tasks.heart_analysis, lambda: us.analyse_heart(scan.pixels[20:31], phases=(0, 10)))
found = report(tasks.clicking, lambda: us.segment(scan.frame(0), (190, 340))).contour
report(tasks.refitting, lambda: us.refit(scan.frame(0), found, found[:1] + 3))
"""


def test_each_task_leaves_its_feature_nothing_to_compile():
    command = [sys.executable, "-c", LATE_KERNELS]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout.strip()) == (0, ""), done.stderr


# This process stops after its first task, so only another can have compiled the second's kernels.
FIRST_TASK_ONLY = """
import numpy as np
from napari_usseg.annotation.warm_up_tasks import drawing
from napari_usseg.image.colour import split_colour
from napari_usseg.plugin.warm_up import warm_up_steps

steps = warm_up_steps([lambda: split_colour(np.zeros((2, 2, 3), np.uint8)), drawing])
next(steps), next(steps)
"""


def test_a_second_process_compiles_the_later_tasks_only_after_an_install(tmp_path):
    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        subprocess.run([sys.executable, "-c", FIRST_TASK_ONLY], env=environment, check=True)
        return list(tmp_path.rglob("topology.*"))

    compiled = run()
    assert compiled
    for path in compiled:
        path.unlink()
    assert not run()
