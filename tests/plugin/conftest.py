"""A real napari window, and a user who works it with real mouse events."""

import threading
import time

import napari
import numpy as np
import pytest
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from napari_usseg.annotation import outlining
from napari_usseg.base.steps import Step
from napari_usseg.plugin.display.viewer_state import ViewerState
from napari_usseg.plugin.napari_internals import canvas_of
from napari_usseg.plugin.widgets.panel import Panel
from napari_usseg.speckle import phantoms

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton


class User:
    def __init__(self, viewer):
        self.viewer, self.state, self.panels = viewer, ViewerState.of(viewer), []

    @property
    def workspace(self):
        return self.state.workspace

    @property
    def record(self):
        return self.workspace.record

    def dock(self, name):
        """Open a widget as the menu does."""
        _, panel = self.viewer.window.add_plugin_dock_widget("napari-usseg", name)
        self.panels.append(panel)
        self.wait()
        return panel

    def open_study(self, path):
        """As File > Open does, which docks the Exam panel."""
        layers = self.viewer.open(path, plugin=None)
        self.panels = list(self.viewer.window._qt_window.findChildren(Panel))
        self.wait()
        return layers

    def close(self, panel):
        self.panels.remove(panel)
        self.viewer.window.remove_dock_widget(panel)
        self.flush_deletions()

    def wait(self, until=None):
        """Process events until the condition holds, or else until all work is on screen."""
        deadline, calm = time.monotonic() + 240, 0
        while calm < 3:
            assert time.monotonic() < deadline, "the viewer never settled"
            QApplication.processEvents()
            time.sleep(0.003)
            calm = calm + 1 if (until or self._idle)() else 0

    def flush_deletions(self):
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def press(self, button):
        button.click()
        self.wait()

    def press_at(self, widget, point):
        """Click a point of a widget with the mouse."""
        QTest.mouseClick(widget, LEFT, pos=point)
        self.wait()

    def key(self, key):
        QTest.keyClick(canvas_of(self.viewer).native, key)
        self.wait()

    def click(self, point):
        self.drag([point])

    def double_click(self, point):
        """The second half of a double click, after a press and release at the same point."""
        self._send(QEvent.Type.MouseButtonDblClick, point, LEFT, LEFT)
        self.release(point)
        self.wait()

    def drag(self, points):
        self.hold(points)
        self.release(points[-1])
        self.wait()

    def hold(self, points):
        """Press at the first of these pixels of the image, and move through the others."""
        canvas_of(self.viewer).on_draw(None)  # tells the layers the zoom
        self._send(QEvent.Type.MouseMove, points[0], NO_BUTTON, NO_BUTTON)
        self._send(QEvent.Type.MouseButtonPress, points[0], LEFT, LEFT)
        for point in points[1:]:
            self.move(point)

    def move(self, point):
        self._send(QEvent.Type.MouseMove, point, NO_BUTTON, LEFT)

    def release(self, point):
        self._send(QEvent.Type.MouseButtonRelease, point, LEFT, NO_BUTTON)

    def vertices(self, index=0):
        layer = self.workspace.results.outlines.layer
        return layer.data[index][:, self.workspace.view.axes].astype(float)

    def labels(self):
        """The label image of the frame in view, as the layer holds it."""
        return np.asarray(self.workspace.results.labels.layer.data[self._frame_index()])

    def centre(self):
        """Of the view. napari learns of a pan when it draws."""
        canvas_of(self.viewer).on_draw(None)
        return self.viewer.scene.camera.center

    def go_to(self, frame):
        self.viewer.dims.set_current_step(0, frame)
        self.wait()

    def _frame_index(self):
        view = self.workspace.view
        corner = view.frames.corner(view.frame)
        return tuple(slice(None) if axis in view.axes else at for axis, at in enumerate(corner))

    def _idle(self):
        return not any(each.busy for each in (self.state, *self.panels))

    def _send(self, kind, point, button, buttons):
        view, camera = self.workspace.view, self.viewer.scene.camera
        world = np.array(view.layer.data_to_world(view.embed(np.array([point]))[0]))
        canvas = canvas_of(self.viewer).native
        offset = (world[list(self.viewer.dims.displayed)] - camera.center[-2:]) * camera.zoom
        at = QPointF(canvas.width() / 2 + offset[1], canvas.height() / 2 + offset[0])
        no_keys = Qt.KeyboardModifier.NoModifier
        QApplication.sendEvent(canvas, QMouseEvent(kind, at, at, button, buttons, no_keys))
        time.sleep(0.02)  # napari drops mouse moves that come faster than a screen refreshes
        QApplication.processEvents()


def _new_viewer():
    viewer = napari.Viewer()
    viewer.window.resize(1366, 700)
    return viewer


@pytest.fixture(scope="module")
def window(qapp):
    """One window for a module's tests, since opening one takes seconds.

    Without a graphics card, painting it costs more than the tests, so only `painted` ones do.
    """
    viewer = _new_viewer()
    viewer.window._qt_window.setUpdatesEnabled(False)
    yield viewer
    viewer.close()


@pytest.fixture
def user(window, qtbot, caplog):
    """A user at an empty viewer. `qtbot` fails the test on any exception in the event loop."""
    user = User(window)
    yield user
    for panel in list(user.panels):
        user.close(panel)
    window.layers.clear()
    user.wait()
    window.dims.reset()
    user.state.choices.label, user.state.choices.prior = 1, None
    user.state.priors.clear()
    user.state.examples.clear()
    for reading in list(user.state.exam.readings):
        user.state.exam.remove(reading)
    assert "Unexpected error" not in [record.message for record in caplog.get_records("call")]


@pytest.fixture
def painted(window):
    window.window._qt_window.setUpdatesEnabled(True)
    yield
    window.window._qt_window.setUpdatesEnabled(False)


@pytest.fixture
def lone_user(qtbot):
    """A user at a viewer that the test closes."""
    return User(_new_viewer())


@pytest.fixture(scope="session")
def still():
    return phantoms.ventricle(160, seed=1)


@pytest.fixture(scope="session")
def cine():
    return phantoms.beating_ventricle(frames=16, size=160, seed=1)


@pytest.fixture
def outlined(user, still):
    """The Segment widget, once the user has clicked in the still ventricle."""
    user.viewer.add_image(still.image, name="scan", scale=still.spacing, units="mm")
    panel = user.dock("Segment")
    user.click(np.argwhere(still.mask).mean(axis=0))
    return panel


@pytest.fixture
def traced(user, cine):
    """The beating ventricle, with its true outline imported on every frame, and Exam."""
    place = {"scale": (cine.frame_time, *cine.spacing), "units": ("s", "mm", "mm")}
    user.viewer.add_image(cine.image, name="cine", **place)
    user.viewer.add_labels(cine.mask.astype(np.uint8), name="truth", **place)
    panel = user.dock("Exam")
    panel.outline.measure.choose("ventricle")
    user.press(panel.readings.whole)
    user.go_to(0)
    return panel


@pytest.fixture
def gate(monkeypatch):
    """Holds every segmentation from its start until `gate.set()`."""
    opened, real = threading.Event(), outlining.segment_steps

    def held(*args, **kwargs):
        while not opened.wait(0.005):
            yield Step("Waiting", 0.0)
        return (yield from real(*args, **kwargs))

    monkeypatch.setattr(outlining, "segment_steps", held)
    yield opened
    opened.set()
