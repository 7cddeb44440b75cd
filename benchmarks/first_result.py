"""The seconds from opening a panel to its first result, for a user who acts at once.

NUMBA_CACHE_DIR=$(mktemp -d) xvfb-run -a python benchmarks/first_result.py Exam

speed.py runs it with an empty cache, as after an install, and with a full one.
"""

import os
import tempfile
import time

import napari
from arguments import parser_for
from pydicom.data import get_testdata_file
from qtpy.QtWidgets import QApplication

FOLDER_VARIABLE = "NAPARI_USSEG_DATA_DIR"  # not imported, since imports are part of the time
IN_THE_VENTRICLE = (190, 340)
PATIENCE_SECONDS = 300


def run_until(is_done):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_done():
        if time.monotonic() > deadline:
            raise SystemExit("No result came.")
        QApplication.processEvents()
        time.sleep(0.02)


def first_result(viewer, name):
    """Analyse a cine of 120 frames in the Exam panel, or click on it in the Segment panel."""
    cine = get_testdata_file("color3d_jpeg_baseline.dcm")
    panel = viewer.window.add_plugin_dock_widget("napari-usseg", name)[1]
    viewer.open(cine, plugin="napari-usseg")
    run_until(lambda: panel.state.reading is not None and not panel.busy)
    if name == "Exam":
        panel.analyse()
        run_until(lambda: panel.state.reading.kind and not panel.busy)
    else:
        panel.prompting.points.layer.add(panel.state.workspace.view.embed([IN_THE_VENTRICLE]))
        run_until(lambda: panel.state.reading.records)
    return panel


def main():
    parser = parser_for(__doc__)
    parser.add_argument("panel", choices=("Exam", "Segment"))
    name = parser.parse_args().panel
    viewer = napari.Viewer()
    QApplication.processEvents()
    start, cpu = time.perf_counter(), time.process_time()
    panel = first_result(viewer, name)
    print(time.perf_counter() - start, time.process_time() - cpu)
    run_until(lambda: not panel.state.busy)
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ[FOLDER_VARIABLE] = folder  # so that no earlier work comes back
        main()
