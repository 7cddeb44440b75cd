"""Time the widgets in a real napari window: from the user's action to the finished layers.

    xvfb-run -a -s "-screen 0 1600x1000x24" python benchmarks/widgets.py

Each cell is "until shown / longest freeze" in milliseconds. A freeze is one turn of the event loop,
during which the window takes no input. Every case runs with the window painted and without. The
time that napari spends on painting its canvas is taken out of both figures and given in a column of
its own, since without a graphics card it is most of the total.

With `--cpu`, "until shown" is the process's CPU time and a freeze is the GUI thread's. Those hold
on a busy machine, but miss the time that the GUI thread waits for a worker's hold on the GIL.
"""

import os
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import napari
import numpy as np
import tifffile
from arguments import parser_for
from PIL import Image
from pydicom import examples
from qtpy.QtCore import QEvent, QThread, QTimer
from qtpy.QtWidgets import QApplication

import napari_usseg as us
from napari_usseg.plugin.demo import sample_path
from napari_usseg.plugin.napari_internals import canvas_of

# The plugin's modules are imported late, so that opening the first panel has to load them.
FOLDER_VARIABLE = "NAPARI_USSEG_DATA_DIR"

# (pixels, frames)
SEGMENT_CASES = ((128, 1), (512, 1), (2048, 1), (512, 1000))
HEART_CASES = ((128, 30), (512, 120), (2048, 30), (128, 1000))
VESSEL_CASES = ((512, 120), (2048, 30), (128, 10_000))
REPEATS = 3


@dataclass(frozen=True)
class Timing:
    """In milliseconds. `first` is until what was watched changed: by default, the outlines."""

    total: float
    freeze: float
    first: float = np.nan

    def __str__(self):
        return f"{self.total:.0f} / {self.freeze:.0f}"


class Session:
    """A viewer whose event loop is run by hand, so that each turn can be timed."""

    def __init__(self, by_cpu):
        self.viewer, self.panels, self.paints = napari.Viewer(), [], []
        self.viewer.window.resize(1400, 900)
        self._elapsed = time.process_time if by_cpu else time.perf_counter
        self._blocked = time.thread_time if by_cpu else time.perf_counter
        self._painting = np.zeros(2)
        canvas = canvas_of(self.viewer).native
        paint = canvas.paintGL

        def timed_paint():
            start = self._clocks()
            paint()
            self._painting += (spent := self._clocks() - start)
            self.paints.append(1000 * spent[0])

        canvas.paintGL = timed_paint
        self._turns, self._is_acting = [], False
        self._ticks = QTimer(interval=2, timeout=self._on_tick)
        self._ticks.start()

    @property
    def state(self):
        return self.panels[0].state

    def set_painted(self, painted):
        self.viewer.window._qt_window.setUpdatesEnabled(painted)
        self.time(lambda: None)

    def dock(self, name):
        self.panels.append(self.viewer.window.add_plugin_dock_widget("napari-usseg", name)[1])

    def close_panel(self):
        self.viewer.window.remove_dock_widget(self.panels.pop())
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def time(self, action, busy=lambda: False, watch=None):
        """Run `action`, and then the event loop until the work that it started is on screen."""
        watch = watch or self._outlines
        start, shown = self._now(), watch()
        first, freeze, task, calm = np.nan, 0.0, action, 0
        while calm < 2:
            self._turns, self._is_acting = [self._now()[1]], task is action
            task()
            freeze = max(freeze, *np.diff([*self._turns, self._now()[1]]))
            if np.isnan(first) and watch() not in (shown, None):
                first = (self._now() - start)[0]
            task, calm = QApplication.processEvents, 0 if self._busy() or busy() else calm + 1
            time.sleep(0.001)
        return Timing(1000 * (self._now() - start)[0], 1000 * freeze, 1000 * first)

    def repeat(self, action, watch=None):
        """The median times of `action(0)`, `action(1)` and so on, and the longest freeze."""
        runs = [self.time(lambda i=i: action(i), watch=watch) for i in range(REPEATS)]
        total, first = np.median([(run.total, run.first) for run in runs], axis=0)
        return Timing(total, max(run.freeze for run in runs), first)

    def _on_tick(self):
        """Within an action, the plugin's imports and napari's progress bar run the event loop."""
        if self._is_acting or QThread.currentThread().loopLevel():
            self._turns.append(self._now()[1])

    def _clocks(self):
        return np.array([self._elapsed(), self._blocked()])

    def _now(self):
        return self._clocks() - self._painting

    def _outlines(self):
        layer = self.panels and self.state.current and self.state.current.results.outlines.layer
        return b"".join(path.tobytes() for path in layer.data) or None if layer else None

    def _busy(self):
        return any(panel.busy or panel.state.busy for panel in self.panels)


def resized(frames, size):
    """Grey frames with `size` columns, and their shape kept."""
    rows = round(size * frames.shape[1] / frames.shape[2])
    return np.array([Image.fromarray(f).resize((size, rows), Image.BILINEAR) for f in frames])


def write_cine(folder, loop, count):
    """A TIFF of `count` frames that repeat `loop`."""
    path = Path(tempfile.mkdtemp(dir=folder)) / "cine.tif"
    frames = (loop[index % len(loop)] for index in range(count))
    tifffile.imwrite(path, frames, shape=(count, *loop.shape[1:]), dtype=loop.dtype)
    return path


def drag_vertex(layer, vertex, distance):
    """What napari does when a vertex is dragged and let go."""
    layer.data[0][vertex, -1] += distance
    layer.events.data(value=layer.data, action="changed", data_indices=(0,), vertex_indices=((),))


def time_opening(session, folder):
    """The first use of each panel in a process. Python imports its code then."""
    row = {}
    for name in ("Exam", "Segment", "Train prior", "Multiscale snake"):
        row[name] = session.time(lambda name=name: session.dock(name))
        session.close_panel()
    session.time(lambda: session.dock("Exam"))
    panel, cines = session.panels[0], (sample_path(), Path(examples.get_path("ybr_color")))
    row["open two cines"] = session.time(lambda: panel.open(*cines))
    row["analyse both"] = session.time(panel.analyse)
    row["first outline"] = f"{row['analyse both'].first:.0f}"
    grey = us.read(cines[0]).pixels[:2][..., 0]
    for name, count in (("colour to grey", 2), ("cine to still", 1)):
        tifffile.imwrite(path := Path(folder, f"{name}.tif"), grey[:count].squeeze())
        row[name] = session.time(lambda path=path: panel.open(path))
    row["reopen"] = session.time(lambda: panel.open(*cines))
    session.viewer.layers.clear()
    for name, path in zip(("drop a cine", "drop another"), cines, strict=True):
        row[name] = session.time(lambda path=path: session.viewer.open(path, plugin="napari-usseg"))
    session.viewer.layers.clear()
    session.time(lambda: None)
    labels = np.zeros(grey.shape, np.uint8)
    row["napari's own add_labels"] = session.time(lambda: session.viewer.add_labels(labels))
    session.viewer.layers.clear()
    return row


def time_exam(session, folder, kind, size, count):
    """From a file to its report. A heart is the real sample, resized and repeated."""
    from napari_usseg.annotation.background_writes import is_writing
    from napari_usseg.speckle.phantoms import pulsing_vessel

    if kind == "heart":
        loop = resized(np.asarray(us.read(sample_path()).pixels[:count])[..., 0], size)
    else:
        vessel = pulsing_vessel(frames=30, size=min(size, 512))
        loop = resized(np.clip(vessel.image, 0, 255).astype(np.uint8), size)
        point = np.argwhere(vessel.mask[0]).mean(axis=0) * size / vessel.mask.shape[2]
    paths = write_cine(folder, loop, count), write_cine(folder, loop[:, ::-1], 1 + len(loop) // 2)
    panel, state = session.panels[0], session.state
    os.environ[FOLDER_VARIABLE] = tempfile.mkdtemp(dir=folder)  # so that no work comes back
    row = {"open": session.time(lambda: panel.open(paths[0]))}
    reading = state.reading
    session.time(lambda: panel.kind.choose(kind))
    row["analyse"] = session.time(
        lambda: panel.analyser.run(reading, kind, **({} if kind == "heart" else {"point": point}))
    )
    row["first outline"] = f"{row['analyse'].first:.0f}"
    assert reading.kind == kind, panel.status.text()

    def correct(repeat):
        start = state.workspace.record.contour[8 + 2 * repeat]
        state.jobs.submit_all(reading.drag_jobs(reading.key(), start, start + size / 100))

    phases = reading.results().phases
    session.time(lambda: state.workspace.go_to(phases[0][1] if phases else 0), is_writing)
    row["correct"] = session.repeat(correct, watch=lambda: repr(panel.headline.summary))
    row["new numbers"] = f"{row['correct'].first:.0f}"
    row["autosave"] = session.time(lambda: None, is_writing)
    row["next frame"] = session.repeat(lambda i: state.workspace.go_to(i + 1))
    row["report"] = session.time(lambda: panel.report(paths[0].with_name("report.html")))
    contours = paths[0].with_name("contours.csv")
    row["export"] = session.time(lambda: panel.saving.export("contours", contours))
    scans = [state.exam.add(us.read(paths[1])), reading]
    session.time(lambda: None)
    row["switch scan"] = session.repeat(lambda i: state.show_reading(scans[i % 2]))
    row["reopen"] = session.time(lambda: panel.open(paths[0]))
    assert state.reading.corrections()
    return row


def time_segment(session, folder, size, count):
    """One frame of a phantom. A long cine repeats one beat."""
    from napari_usseg.io.frames import Frames
    from napari_usseg.speckle.phantoms import beating_ventricle, ventricle

    viewer = session.viewer
    os.environ[FOLDER_VARIABLE] = tempfile.mkdtemp(dir=folder)
    if count == 1:
        phantom = ventricle(size)
        pixels, mask = phantom.image, phantom.mask
    else:
        phantom = beating_ventricle(4, size)
        pixels = Frames(lambda index: phantom.image[index % 4], count, phantom.image[0])
        mask = phantom.mask[0]
    point = np.argwhere(mask).mean(axis=0)
    viewer.add_image(pixels, contrast_limits=(0, 255), multiscale=False)
    viewer.dims.set_current_step(0, 0)
    row = {"open": session.time(lambda: session.dock("Segment"))}
    workspace = session.state.workspace
    clicks, outlines = session.panels[-1].prompting.points.layer, workspace.results.outlines.layer
    row["click"] = session.repeat(lambda i: clicks.add(workspace.view.embed([point + i])))
    row["click to outline"] = f"{row['click'].first:.0f}"
    row["drag"] = session.repeat(lambda i: drag_vertex(outlines, 4 * i, size / 100))
    for name in ("Multiscale snake", "Variational"):
        session.time(lambda name=name: session.dock(name))
        session.panels[-1].show_series.setChecked(False)
        row[name] = session.repeat(lambda _: session.panels[-1].run())
        session.close_panel()
    viewer.layers.clear()
    session.time(lambda: None)
    session.close_panel()
    return row


def print_table(title, rows):
    print(f"\n{title}\n\n| {' | '.join(rows[0])} |\n{'|---' * len(rows[0])}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)


def main():
    cases = {"heart": HEART_CASES, "vessel": VESSEL_CASES, "segment": SEGMENT_CASES}
    parser = parser_for(__doc__, sections=cases)
    parser.add_argument("--case", nargs=2, type=int, metavar=("PIXELS", "FRAMES"))
    parser.add_argument("--painted", choices=("yes", "no"), help="both by default")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")
    arguments = parser.parse_args()
    tables, session = defaultdict(list), Session(arguments.cpu)

    def run(title, case, painted, function, *given):
        session.set_painted(painted)
        session.paints.clear()
        row = function(session, folder, *given)
        paint = f"{np.median(session.paints):.0f}" if session.paints else ""
        tables[title].append(case | {"painted": "yes" if painted else "no"} | row)
        tables[title][-1]["one painting"] = paint

    with tempfile.TemporaryDirectory() as folder:
        os.environ[FOLDER_VARIABLE] = folder
        run("First use", {}, arguments.painted != "no", time_opening)
        print_table("First use", tables["First use"])
        for kind in arguments.only or cases:
            if kind == "segment":
                session.viewer.layers.clear()
                session.close_panel()
            function, given = (time_segment, ()) if kind == "segment" else (time_exam, (kind,))
            for size, count in [arguments.case] if arguments.case else cases[kind]:
                for painted in (arguments.painted,) if arguments.painted else ("no", "yes"):
                    case = {"pixels": size, "frames": count}
                    run(kind, case, painted == "yes", function, *given, size, count)
            print_table(kind.capitalize(), tables[kind])
        session.viewer.close()


if __name__ == "__main__":
    main()
