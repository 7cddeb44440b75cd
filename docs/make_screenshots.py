"""Make the manual's pictures from the bundled samples.

Run it with a display: `xvfb-run -a -s "-screen 0 1600x1000x24" python docs/make_screenshots.py`.
"""

import time
from pathlib import Path

import napari
import numpy as np
from PIL import Image
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication

from napari_usseg.annotation.model import BUILT_IN

IMAGES = Path(__file__).parent / "images"
ECHO_LANDMARKS = ((55, 163), (135, 155), (132, 193))


def settle(panel):
    """Run the event loop until the widget has been idle for a moment."""
    calm = 0
    while calm < 30:
        QApplication.processEvents()
        time.sleep(0.005)
        workers = (panel, panel.state.warming, panel.state.jobs.runner)
        calm = 0 if any(worker.busy for worker in workers) else calm + 1
    return panel


def dock(viewer, name):
    viewer.window.remove_dock_widget("all")
    return settle(viewer.window.add_plugin_dock_widget("napari-usseg", name)[1])


def open_sample(viewer, key):
    viewer.layers.clear()
    layers = viewer.open_sample("napari-usseg", key)
    viewer.dims.current_step = (0,) * viewer.dims.ndim
    return layers


def shoot(viewer, panel, name, zoom=1.0, centre=None):
    viewer.reset_view()
    viewer.scene.camera.zoom *= zoom
    viewer.scene.camera.center = centre or viewer.scene.camera.center
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)  # the last sample's slider
    settle(panel)
    picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
    picture.save(IMAGES / f"{name}.png", optimize=True)


def main():
    IMAGES.mkdir(exist_ok=True)
    viewer = napari.Viewer()
    viewer.window.resize(1280, 720)

    open_sample(viewer, "echo")
    segment = dock(viewer, "Segment")
    segment.prior.choose(BUILT_IN)
    settle(segment).use("3 points")
    for point in ECHO_LANDMARKS:
        segment.prompting.points.layer.add((0, *point))
    shoot(viewer, segment, "segment", zoom=1.7, centre=(110, 165))

    _, truth = open_sample(viewer, "ventricle")
    settle(segment).prompting.points.layer.add((0, *np.argwhere(truth.data[0]).mean(axis=0)))
    settle(segment)
    (track := dock(viewer, "Track")).run()
    settle(track)
    (measure := dock(viewer, "Measure")).show_discs.click()
    viewer.dims.set_current_step(0, 4)
    shoot(viewer, measure, "measure")

    viewer.close()


if __name__ == "__main__":
    main()
