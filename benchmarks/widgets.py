"""Time the widgets in a real napari window: from the user's action to the finished layers.

Needs a display: `xvfb-run -a python benchmarks/widgets.py`. The window stays hidden unless
`--draw` is given, since without a graphics card drawing the canvas costs more than all the rest.
Opening a widget, and adding or removing a layer, are not timed.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import napari
import numpy as np
from pydicom import examples
from qtpy.QtWidgets import QApplication

from napari_usseg.annotation.autosave import FOLDER_VARIABLE
from napari_usseg.io.frames import Frames
from napari_usseg.plugin.demo import sample_path
from napari_usseg.plugin.display.viewer_state import ViewerState
from napari_usseg.speckle.phantoms import beating_ventricle, ventricle

CASES = ((128, 1), (512, 1), (2048, 1), (512, 30), (512, 1000))
REPEATS = 7


class Clock:
    """Runs the event loop until the work is done, and notes the GUI thread's longest task."""

    def __init__(self, viewer):
        self.state, self.panels, self.longest = ViewerState.of(viewer), [], 0.0

    def time(self, action):
        start = time.perf_counter()
        self._task(action)
        self._task(QApplication.processEvents)
        while self._busy():
            time.sleep(0.0005)
            self._task(QApplication.processEvents)
        return 1000 * (time.perf_counter() - start)

    def until_drawn(self, layer, action):
        """Median times until `layer` is last redrawn, and until every layer is."""
        drawn, times = [], []
        layer.events.set_data.connect(lambda _: drawn.append(time.perf_counter()), position="last")
        for repeat in range(REPEATS):
            start = time.perf_counter()
            finished = self.time(lambda repeat=repeat: action(repeat))
            times.append((1000 * (drawn[-1] - start), finished))
        return [f"{median:.0f}" for median in np.median(times, axis=0)]

    def _task(self, function):
        start = time.thread_time()
        function()
        self.longest = max(self.longest, 1000 * (time.thread_time() - start))

    def _busy(self):
        workers = (self.state.warming, self.state.jobs.runner, *self.panels)
        return any(w.busy for w in workers) or not all(w.settled for w in self.state.workspaces)


def scan(size, frames):
    """Pixels, and a point in the cavity. A long cine repeats one beat."""
    if frames == 1:
        phantom = ventricle(size)
        return phantom.image, np.argwhere(phantom.mask).mean(axis=0)
    phantom = beating_ventricle(30, size)
    pixels = Frames(lambda index: phantom.image[index % 30], frames, phantom.image[0])
    return pixels, np.argwhere(phantom.mask[0]).mean(axis=0)


def drag_vertex(layer, vertex, distance):
    """What napari does when a vertex is dragged and let go."""
    layer.data[0][vertex, -1] += distance
    layer.events.data(value=layer.data, action="changed", data_indices=(0,), vertex_indices=((),))


def time_case(viewer, clock, size, frames):
    def dock(name):
        return viewer.window.add_plugin_dock_widget("napari-usseg", name)[1]

    def median(action):
        return f"{np.median([clock.time(lambda i=i: action(i)) for i in range(REPEATS)]):.0f}"

    pixels, point = scan(size, frames)
    viewer.add_image(pixels, contrast_limits=(0, 255), multiscale=False)
    viewer.dims.set_current_step(0, 0)
    clock.panels = [segment := dock("Segment")]
    clock.time(lambda: None)
    clock.longest, workspace = 0.0, clock.state.workspace
    clicks, outlines = segment.prompting.points.layer, workspace.outlines.layer
    cells = clock.until_drawn(outlines, lambda i: clicks.add(workspace.view.embed([point + i])))
    cells += clock.until_drawn(outlines, lambda i: drag_vertex(outlines, 4 * i, size / 100))
    for name in ("Multiscale snake", "Variational"):
        panel = dock(name)
        panel.show_series.setChecked(False)
        cells.append(median(lambda _, panel=panel: panel.run()))
        viewer.window.remove_dock_widget(panel)
    if frames > 1:
        clock.panels = [segment, exam := dock("Exam")]
        exam.kind.choose("structure")
        cells.append(f"{clock.time(exam.analyse):.0f}")
        cells.append(median(lambda i: viewer.dims.set_current_step(0, i + 1)))
        viewer.window.remove_dock_widget(exam)
    cells += ["", ""] * (frames == 1) + [f"{clock.longest:.0f}"]
    viewer.layers.clear()
    viewer.window.remove_dock_widget(segment)
    return cells


def time_exam(viewer, clock):
    """The Exam panel's main path on a real cine of 120 frames, with a second scan beside it."""
    clock.panels = [exam := viewer.window.add_plugin_dock_widget("napari-usseg", "Exam")[1]]
    state = clock.state

    def correct():
        start = state.workspace.record.contour[20]
        reading = state.workspace.annotation
        state.jobs.submit_all(reading.drag_jobs(reading.key(), start, start + 5))

    actions = {
        "open two cines": lambda: exam.open(sample_path(), Path(examples.get_path("ybr_color"))),
        "analyse both": exam.analyse,
        "correct an outline": correct,
        "show the other scan": lambda: state.show_reading(state.exam.scans[1]),
    }
    clock.time(lambda: None)
    print("\n| Exam | until shown (ms) | longest GUI task (ms) |\n|---|---|---|")
    for name, action in actions.items():
        clock.longest = 0.0
        print(f"| {name} | {clock.time(action):.0f} | {clock.longest:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draw", action="store_true", help="show the window and draw the canvas")
    parser.add_argument("--exam", action="store_true", help="time only the Exam panel")
    arguments = parser.parse_args()
    viewer = napari.Viewer(show=arguments.draw)
    clock = Clock(viewer)
    names = ["click to outline", "to all layers", "drag to outline", "to all layers"]
    names += ["snake", "variational", "track and measure", "next frame"]
    print("| pixels | frames |", " | ".join(f"{n} (ms)" for n in [*names, "longest GUI task"]), "|")
    print("|---" * (len(names) + 3) + "|")
    for size, frames in () if arguments.exam else CASES:
        print(f"| {size} | {frames} |", " | ".join(time_case(viewer, clock, size, frames)), "|")
    time_exam(viewer, clock)
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ[FOLDER_VARIABLE] = folder  # so that no earlier work comes back
        main()
