"""Segment and hand editing, with real mouse events."""

from dataclasses import replace

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

import napari_usseg as us
from napari_usseg.annotation.priors import BUILT_IN
from napari_usseg.geometry.contours import centroid, nearest_on, resample
from napari_usseg.geometry.masks import rasterise
from napari_usseg.plugin.napari_internals import canvas_of
from napari_usseg.speckle import phantoms


def has(points, point):
    return (np.asarray(points) == point).all(axis=1).any()


def outward(user, vertex, distance):
    start = user.vertices()[vertex]
    direction = start - centroid(user.vertices())
    return start, start + distance * direction / np.hypot(*direction)


def drag_out(user, panel, vertex=5, distance=9):
    """Drag a vertex outward, and return the pin that this makes."""
    user.press(panel.tools["Drag"])
    start, end = outward(user, vertex, distance)
    user.drag([start, (start + end) / 2, end])
    np.testing.assert_allclose(user.record.pins[-1], end, atol=0.6)
    return user.record.pins[-1]


def test_a_newcomer_opens_the_widget_then_a_scan_and_clicks(user):
    panel = user.dock("Segment")
    assert "Open a scan" in panel.status.text()
    image, mask = phantoms.three_lobes(128)
    user.viewer.add_image(image)
    user.wait()
    for point in np.argwhere(mask).mean(axis=0) + np.array([[0, 0], [4, -4]]):
        user.click(point)
        np.testing.assert_allclose(panel.prompting.points.layer.data, [point], atol=0.6)
        assert us.dice(user.labels(), mask) > 0.93
    assert us.dice(rasterise(user.vertices(), mask.shape), mask) > 0.93
    assert f"Confidence {user.record.confidence:.0%}" in panel.status.text()


def test_three_points_and_a_box_with_the_built_in_prior(user, outlined, still):
    outlined.prior.choose(BUILT_IN)
    user.press(outlined.tools["3 points"])
    for point in still.landmarks[::-1]:
        assert user.record.prompt.kind == "point"
        user.click(point)
    assert user.record.prompt.kind == "landmarks"
    assert us.dice(user.labels(), still.mask) > 0.88
    user.press(outlined.tools["Box"])
    corners = np.array([still.contour.min(axis=0), still.contour.max(axis=0)])
    user.drag([corners[0], corners.mean(axis=0), corners[1]])
    np.testing.assert_allclose(user.record.prompt.points, corners, atol=0.6)
    assert us.dice(user.labels(), still.mask) > 0.85
    assert len(outlined.prompting.points.layer.data) == 0


def test_a_lasso_prompts(user, outlined, still):
    user.press(outlined.tools["Lasso"])
    user.drag(resample(still.contour, 14))
    assert user.record.prompt.kind == "contour"
    assert us.dice(user.labels(), still.mask) > 0.85


def test_the_users_own_layer_prompts_and_is_left_alone(user, outlined, still):
    corners = np.array([still.contour.min(axis=0), still.contour.max(axis=0)])
    in_cm = (corners * still.spacing / 10).astype(np.float32)
    mine = user.viewer.add_shapes(ndim=2, name="mine", units="cm")
    outlined.prompt.choose(mine)
    mine.add_rectangles(in_cm)
    user.wait()
    np.testing.assert_allclose(user.record.prompt.points, corners, atol=1e-3)
    assert mine.shape_type == ["rectangle"]
    np.testing.assert_array_equal(mine.data[0][[0, 2]], in_cm)


def test_a_click_beside_the_image_is_one_sentence_and_changes_nothing(user, outlined):
    before = user.record
    outlined.prompting.points.layer.add([-50, -50])
    user.wait()
    assert outlined.status.text() == "The point prompt lies outside the 160 x 160 image."
    assert user.record is before


def test_doubtful_stretches_and_pins_are_marked(user, outlined):
    contour = user.record.contour
    upper = contour[:, 0] < contour[:, 0].mean()
    user.workspace.annotation.commit({user.workspace.key: replace(user.record, doubtful=upper)})
    user.wait()
    dots = user.workspace.results.marks.layer.data
    assert len(dots) > 20
    assert dots[:, 0].max() < contour[:, 0].mean() + 6
    assert nearest_on(contour, dots)[0].max() < 1e-6
    pin = drag_out(user, outlined)
    assert has(user.workspace.results.marks.layer.data, pin)
    assert 0 < user.record.doubtful.mean() < upper.mean()


def test_a_dragged_vertex_stays_and_its_neighbours_follow(user, outlined, still):
    before = user.vertices()
    pin = drag_out(user, outlined)
    assert has(user.vertices(), pin)
    moved = nearest_on(user.record.contour, before)[0]
    assert moved[[4, 6]].max() > 1
    assert moved[5 + len(before) // 2] < 0.5

    user.press(outlined.tools["Click"])
    user.click(np.argwhere(still.mask).mean(axis=0) + 5)
    assert has(user.record.contour, pin)
    for name in ("Multiscale snake", "Variational"):
        user.press(user.dock(name).run_button)
        assert user.record.method in name.lower()
        assert has(user.record.contour, pin)
        assert has(user.vertices(), pin)


def test_vertices_are_added_and_deleted(user, outlined):
    user.press(outlined.tools["Add"])
    _, place = outward(user, 8, 7)
    user.click(place)
    (pin,) = user.record.pins
    np.testing.assert_allclose(pin, place, atol=0.6)
    assert has(user.vertices(), pin)

    user.press(outlined.tools["Delete"])
    user.click(pin)
    assert len(user.record.pins) == 0
    assert nearest_on(user.record.contour, pin[None])[0] > 1
    left, middle, right = user.vertices()[19:22]
    user.click(middle)
    assert not has(user.vertices(), middle)
    np.testing.assert_array_equal(np.sort(user.record.pins, 0), np.sort([left, right], 0))


def test_undo_and_redo_by_button_and_by_key(user, outlined):
    before = user.vertices()
    drag_out(user, outlined)
    after, filled = user.vertices(), user.labels()
    user.press(outlined.undo)
    np.testing.assert_array_equal(user.vertices(), before)
    assert len(user.record.pins) == 0
    user.press(outlined.redo)
    np.testing.assert_array_equal(user.vertices(), after)
    user.press(outlined.clear)
    assert not user.labels().any()
    canvas = canvas_of(user.viewer).native
    QTest.keyClick(canvas, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    user.wait()
    np.testing.assert_array_equal(user.labels(), filled)


def test_strokes_bind_every_engine(user, outlined, still):
    user.press(outlined.tools["Inside"])
    user.drag(outward(user, 5, 8))
    user.press(outlined.tools["Outside"])
    user.drag(outward(user, 20, -6))
    inside, outside = user.record.inside, user.record.outside
    assert min(len(inside), len(outside)) > 10
    for run in (None, "Multiscale snake", "Variational"):
        if run:
            user.press(user.dock(run).run_button)
        mask = rasterise(user.record.contour, still.mask.shape)
        assert mask[*inside.T].all()
        assert not mask[*outside.T].any()


def test_paint_on_the_result_survives_a_run_and_can_be_undone(user, outlined):
    before, layer = user.labels(), user.workspace.results.labels.activate("erase")
    user.drag(outward(user, 20, -6))
    erased = user.record.outside
    assert len(erased) > 10
    assert before[*erased.T].all()
    user.press(outlined.run_button)
    assert not user.labels()[*erased.T].any()
    layer.undo()
    layer.undo()
    np.testing.assert_array_equal(user.labels(), before)


def test_pixels_set_from_the_console_survive_a_run(user, outlined):
    row, col = np.rint(outward(user, 5, 5)[1]).astype(int)
    user.workspace.results.labels.layer.data[row - 1 : row + 2, col - 1 : col + 2] = 1
    user.press(outlined.run_button)
    assert rasterise(user.record.contour, (160, 160))[row - 1 : row + 2, col - 1 : col + 2].all()


def test_an_edit_during_a_run_is_kept(user, outlined, gate):
    user.press(outlined.tools["Drag"])
    start, end = outward(user, 5, 9)
    outlined.prompting.points.layer.add(centroid(user.vertices()) + 3)
    clicked = outlined.prompting.points.layer.data[-1]
    user.hold([start, end])
    user.release(end)
    assert user.state.jobs.runner.busy
    gate.set()
    user.wait()
    np.testing.assert_allclose(user.record.prompt.points, [clicked])
    np.testing.assert_allclose(user.record.pins, [end], atol=0.6)
    assert has(user.record.contour, user.record.pins[0])


def test_a_result_does_not_pull_the_vertex_out_of_the_users_hand(user, outlined, gate):
    user.press(outlined.tools["Drag"])
    start, end = outward(user, 5, 9)
    outlined.prompting.points.layer.add(centroid(user.vertices()) + 9)
    user.hold([start, (start + end) / 2])
    gate.set()
    user.wait()
    user.move(end)
    user.release(end)
    user.wait()
    np.testing.assert_allclose(user.record.pins, [end], atol=0.6)
    assert has(user.vertices(), user.record.pins[0])


def test_each_structure_has_its_own_label_and_edits(user):
    image, mask = phantoms.three_lobes(128)
    user.viewer.add_image(np.hstack([image, image]))
    panel, centre = user.dock("Segment"), np.argwhere(mask).mean(axis=0)
    user.click(centre)
    panel.structure.setValue(7)
    user.click(centre + np.array([0, 128]))
    assert us.dice(user.labels()[:, :128] == 1, mask) > 0.9
    assert us.dice(user.labels()[:, 128:] == 7, mask) > 0.9
    other = user.record
    drag_out(user, panel, distance=5)
    assert panel.structure.value() == 1
    assert user.workspace.annotation.on_frame(0)[7] is other


@pytest.mark.parametrize("kind", ["polygon", "rectangle"])
def test_a_shape_drawn_by_hand_is_a_structure_that_runs_keep(user, outlined, kind):
    corners = np.array([[100.0, 20], [100, 40], [120, 40], [120, 20]])
    layer = user.workspace.results.outlines.layer
    layer.add(corners, shape_type=kind)
    user.wait()
    assert np.count_nonzero(user.labels() == 2) == 400
    user.press(outlined.run_button)
    assert all(has(user.record.contour, corner) for corner in corners)
    layer.selected_data = {0}
    layer.remove_selected()
    user.wait()
    assert set(np.unique(user.labels())) == {0, 2}
