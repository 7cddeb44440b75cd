"""Time the widgets in a real napari window: from the user's action to the finished layers.

Needs a display: `xvfb-run -a python benchmarks/widgets.py`. The window stays hidden unless
`--draw` is given, since without a graphics card drawing the canvas costs more than all the rest.
Opening a widget, and adding or removing a layer, are not timed.
"""

import argparse
import time

import napari
import numpy as np
from qtpy.QtWidgets import QApplication

from napari_usseg.io.frames import Frames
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
    for name in ("Multiscale snake", "Variational", "Track", "Measure"):
        if frames == 1 and name in ("Track", "Measure"):
            cells.append("")
            continue
        panel = dock(name)
        clock.panels = [segment, panel]
        if name in ("Track", "Measure"):
            cells.append(f"{clock.time(getattr(panel, 'run', lambda: None)):.0f}")
        else:
            panel.show_series.setChecked(False)
            clock.panels = [segment]
            cells.append(median(lambda _, panel=panel: panel.run()))
        if name == "Measure":
            clock.panels = [segment]
            cells.append(median(lambda i: viewer.dims.set_current_step(0, i + 1)))
        viewer.window.remove_dock_widget(panel)
    cells += [""] * (frames == 1) + [f"{clock.longest:.0f}"]
    viewer.layers.clear()
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draw", action="store_true", help="show the window and draw the canvas")
    viewer = napari.Viewer(show=parser.parse_args().draw)
    clock = Clock(viewer)
    names = ["click to outline", "to all layers", "drag to outline", "to all layers"]
    names += ["snake", "variational", "track", "measure", "next frame"]
    print("| pixels | frames |", " | ".join(f"{n} (ms)" for n in [*names, "longest GUI task"]), "|")
    print("|---" * (len(names) + 3) + "|")
    for size, frames in CASES:
        print(f"| {size} | {frames} |", " | ".join(time_case(viewer, clock, size, frames)), "|")
    viewer.close()


if __name__ == "__main__":
    main()
