"""Make the manual's pictures from a real echo: `color3d_jpeg_baseline.dcm` of pydicom-data (MIT).

The view is zoomed to the heart, which leaves out the text that the scanner drew around it.

Run it with a display: `xvfb-run -a -s "-screen 0 1600x1000x24" python docs/make_screenshots.py`.
"""

import os
import shutil
import tempfile
import time
from pathlib import Path

import napari
from PIL import Image
from qtpy.QtWidgets import QApplication

from napari_usseg.annotation.autosave import FOLDER_VARIABLE
from napari_usseg.annotation.priors import HEART
from napari_usseg.plugin.demo import sample_path

IMAGES = Path(__file__).parent / "images"


def settle(panel):
    """Run the event loop until the widget has been idle for a moment."""
    calm = 0
    while calm < 30:
        QApplication.processEvents()
        time.sleep(0.005)
        calm = 0 if panel.busy or panel.state.busy else calm + 1
    return panel


def dock(viewer, name):
    viewer.window.remove_dock_widget("all")
    return settle(viewer.window.add_plugin_dock_widget("napari-usseg", name)[1])


def shoot(viewer, panel, name):
    viewer.reset_view()
    viewer.scene.camera.zoom *= 1.75
    viewer.scene.camera.center = panel.state.workspace.view.layer.data_to_world((0, 218, 325))[1:]
    settle(panel)
    picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
    picture.save(IMAGES / f"{name}.png", optimize=True)


def main(folder):
    IMAGES.mkdir(exist_ok=True)
    viewer = napari.Viewer()
    viewer.window.resize(1366, 700)

    exam = dock(viewer, "Exam")
    exam.open(Path(shutil.copy(sample_path(), Path(folder, "echo.dcm"))))
    settle(exam).state.workspace.view.layer.gamma = 0.7  # the recording is dark
    exam.analyse()
    settle(exam).steppers["."].click()
    shoot(viewer, exam, "exam")

    exam.undo.click()
    segment = dock(viewer, "Segment")
    segment.prior.choose(HEART)
    settle(segment).run()
    shoot(viewer, settle(segment), "segment")
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ[FOLDER_VARIABLE] = folder  # so that no earlier work comes back
        main(folder)
