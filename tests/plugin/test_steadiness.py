"""A real viewer under abuse: nothing crashes, hangs or loses an edit."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.annotation import outlining
from napari_usseg.io.frames import Frames
from napari_usseg.speckle import phantoms


def workers():
    return [thread for thread in threading.enumerate() if thread.name == "napari-usseg"]


@pytest.fixture
def running(user, outlined, gate):
    """Segment, with a run under way that `gate` holds."""
    outlined.run_button.click()
    user.wait(outlined.cancel_button.isVisible)
    return outlined


def test_deleting_the_image_stops_the_run(user, running):
    user.viewer.layers.remove("scan")
    user.wait(lambda: not workers())
    user.press(running.run_button)
    assert "Open an image first" in running.status.text()
    labels = user.viewer.layers["scan labels"]
    labels.paint((5, 5), 9)
    assert set(np.unique(labels.data)) == {0, 1, 9}


def test_deleted_results_come_back_with_their_edits(painted, user, running, gate):
    outlines = user.workspace.results.outlines.layer
    outlines.data = [np.vstack([outlines.data[0][:1] + 3, outlines.data[0][1:]])]
    pin = outlines.data[0][0]
    for layer in user.viewer.layers[1:]:
        user.viewer.layers.remove(layer)
    gate.set()
    user.wait()
    assert (user.vertices() == pin).all(axis=1).any()
    assert user.labels().any()


def test_renaming_layers_changes_nothing(user, running, gate):
    before, count = user.record, len(user.viewer.layers)
    for number, layer in enumerate(user.viewer.layers):
        layer.name = f"<b>{number}"
    gate.set()
    user.wait()
    assert user.record is not before
    assert len(user.viewer.layers) == count
    assert running.image.currentText() == "<b>0"


def test_a_layer_with_the_results_name_is_not_overwritten(user, still):
    user.viewer.add_image(still.image, name="scan")
    mine = user.viewer.add_labels(np.full(still.mask.shape, 3, np.uint8), name="scan labels")
    user.dock("Segment")
    user.click(np.argwhere(still.mask).mean(axis=0))
    assert user.labels().any()
    assert (mine.data == 3).all()


def test_pressing_run_twice_gives_one_result(user, running, gate):
    first = user.record
    running.run_button.click()
    gate.set()
    user.wait()
    assert user.record is not first
    user.press(running.undo)
    assert user.record is first


@pytest.mark.parametrize("button", ["cancel_button", "undo"])
def test_cancel_and_undo_stop_the_run(user, running, button):
    before = user.record
    user.press(getattr(running, button))
    user.wait(lambda: not workers())
    assert user.record is before if button == "cancel_button" else user.record.contour is None
    assert not running.cancel_button.isVisible()


def test_outlines_stay_editable_after_the_dock_is_closed(user, running, gate):
    user.close(running)
    gate.set()
    user.wait()
    user.workspace.results.outlines.activate("direct")
    start = user.vertices()[5]
    user.drag([start, start + 3, start + 6])
    np.testing.assert_allclose(user.record.pins, [start + 6], atol=0.6)
    assert user.dock("Segment").undo.isEnabled()
    np.testing.assert_allclose(user.viewer.layers["scan clicks"].data, user.record.prompt.points)


def test_choosing_a_covered_scan_uncovers_it(painted, user, outlined, still):
    first, record = user.workspace, user.record
    second = user.viewer.add_image(still.image, scale=still.spacing, units="mm")
    user.wait()
    assert outlined.image.value is second
    outlined.image.choose(first.view.layer)
    user.wait()
    assert user.record is record
    assert [layer for layer in user.viewer.layers if not layer.visible] == [second]


def test_closing_an_engines_dock_cancels_its_run(user, outlined, gate):
    panel, before = user.dock("Variational"), user.record
    panel.run_button.click()
    user.close(panel)
    user.wait(lambda: not workers())
    assert user.record is before


def test_an_unexpected_error_is_one_line(user, outlined, monkeypatch, caplog):
    monkeypatch.setattr(outlining, "segment_steps", lambda *args, **kwargs: {}["two\nlines"])
    user.press(outlined.run_button)
    assert outlined.status.text() == "This failed unexpectedly (KeyError: 'two\\nlines')."
    assert "Traceback" in caplog.text
    caplog.clear()


def test_a_rotated_shifted_and_moved_image(painted, user):
    image, mask = phantoms.three_lobes(128)
    layer = user.viewer.add_image(image, rotate=35, translate=(200, -40), scale=(2, 2))
    user.dock("Segment")
    layer.translate = (190, -30)
    user.click(np.argwhere(mask).mean(axis=0))
    assert us.dice(user.labels(), mask) > 0.93
    for other in user.viewer.layers:
        np.testing.assert_allclose(other.data_to_world((9, 4)), layer.data_to_world((9, 4)))


def test_rolled_axes_keep_each_planes_outlines(user):
    image, mask = phantoms.three_lobes(128)
    user.viewer.add_image(np.stack([image] * 5, axis=-1))
    user.dock("Segment")
    user.viewer.dims.order = (2, 1, 0)
    user.viewer.reset_view()
    user.wait()
    user.click(np.argwhere(mask).mean(axis=0))
    assert us.dice(user.labels(), mask) > 0.93
    record = user.record
    for _ in range(3):
        user.viewer.dims.roll()
        user.wait()
    assert user.record is record
    user.viewer.dims.ndisplay = 3
    user.wait()
    user.viewer.dims.ndisplay = 2
    user.wait()
    assert us.dice(user.labels(), mask) > 0.93


def test_a_long_cine_is_read_and_drawn_a_frame_at_a_time(user, still):
    read = set()
    cine = Frames(lambda index: read.add(index) or still.image, 1000, still.image)
    user.viewer.add_image(cine, contrast_limits=(0, 255), multiscale=False)
    user.dock("Segment")
    user.go_to(700)
    user.click(np.argwhere(still.mask).mean(axis=0))
    outlines, key = user.workspace.annotation, user.workspace.key
    outlines.commit({key._replace(frame=frame): user.record for frame in range(1000)})
    user.go_to(701)
    assert len(read) <= 7  # three of them identify the scan
    assert [shape[0, 0] for shape in user.workspace.results.outlines.layer.data] == [701]
    assert user.labels().any()


@pytest.mark.parametrize("by_hand", [False, True], ids=["from code", "by its close button"])
def test_closing_the_viewer_mid_run(lone_user, cine, gate, by_hand):
    user = lone_user
    user.viewer.add_image(cine.image)
    segment, _ = user.dock("Segment"), user.dock("Exam")
    segment.prompting.points.layer.add([7, 80, 80])
    user.wait(workers)
    if by_hand:
        user.viewer.window._qt_window.close()
    else:
        user.viewer.close()
    user.panels.clear()
    user.flush_deletions()
    gate.set()
    user.wait(lambda: not workers())
    user.wait()
    assert not user.state.jobs.runner.busy


WORKQUEUE = """
import napari, numba, numpy as np
from qtpy.QtWidgets import QApplication
from napari_usseg.speckle.phantoms import beating_ventricle

cine = beating_ventricle(frames=20, size=128)
viewer = napari.Viewer(show=False)
viewer.add_image(cine.image)
wide = viewer.add_labels(cine.mask.astype(np.int32))  # napari colours these in a parallel kernel
panel = viewer.window.add_plugin_dock_widget("napari-usseg", "Exam")[1]
panel.kind.choose("structure")
for start in (panel.readings.one.click, panel.analyse):
    start()
    while panel.busy or panel.state.warming.busy:
        viewer.dims.set_current_step(0, (viewer.dims.current_step[0] + 1) % 20)
        QApplication.processEvents()
print(numba.threading_layer(), len(panel.state.workspace.annotation.outlines(1)))
panel.analyse()  # and the process ends with the viewer open and a run under way
"""


def test_scrolling_wide_labels_while_tracking_under_workqueue():
    environment = os.environ | {"NUMBA_THREADING_LAYER": "workqueue"}
    command = [sys.executable, "-c", WORKQUEUE]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout.split()) == (0, ["workqueue", "20"]), done.stderr
