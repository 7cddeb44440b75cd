"""The viewer as a view of the model: the console, richer shapes, and opening studies."""

import csv
import html
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import napari_usseg as us
from napari_usseg import plugin
from napari_usseg.speckle import phantoms

FORMAT_1 = Path(__file__).parents[1] / "io" / "format_1"
RADIUS = np.hypot(*np.mgrid[-80:80, -80:80])
RING = (RADIUS > 30) & (RADIUS < 40)
SQUARE = np.array([[19.5, 19.5], [59.5, 19.5], [59.5, 59.5], [19.5, 59.5]])


def has(points, point):
    return np.isclose(points, point, atol=1e-4).all(axis=1).any()


def test_the_console_joins_the_users_pins_layers_and_undo(user, outlined):
    user.press(outlined.tools["Drag"])
    start = user.vertices()[5]
    user.drag([start, start + 3, start + 6])
    (pin,), before, added = user.record.pins, user.vertices(), user.vertices()[20] + 4
    annotation = plugin.annotation_of(user.viewer.layers["scan"])
    result = annotation.segment(pins=[added], method="variational")
    user.wait()
    assert has(user.vertices(), pin)
    assert has(user.vertices(), added)
    np.testing.assert_array_equal(user.labels(), result.mask)
    user.press(outlined.undo)
    np.testing.assert_array_equal(user.vertices(), before)
    annotation.calibrate(0.25)
    np.testing.assert_allclose(user.viewer.layers["scan labels"].scale, 0.25)


def test_a_ring_keeps_its_hole_from_import_to_a_reopened_study(user, still, tmp_path):
    user.viewer.add_image(still.image, name="scan")
    user.viewer.add_labels(RING.astype(np.uint8))
    panel = user.dock("Exam")
    user.press(panel.readings.whole)
    assert np.count_nonzero(user.labels()) == 2192
    assert panel.results.frames[0]["area_px2"] == pytest.approx(2192, abs=1)
    panel.outline.measure.choose("ventricle")
    user.wait()
    assert panel.headline.summary == {}
    assert html.escape(panel.results.problem) in panel.headline.caption.text()

    user.workspace.results.outlines.activate("direct")
    start = user.vertices(1)[0]
    end = start + 0.15 * (80 - start)
    user.drag([start, (start + end) / 2, end])
    assert has(user.vertices(1), user.record.pins[0])
    edited = user.record.outline
    assert (edited.is_hole, edited.area() > 2192) == ((False, True), True)

    panel.saving.save(tmp_path / "ring.usstudy")
    user.wait()
    user.workspace.annotation.clear()
    panel.open(tmp_path / "ring.usstudy")
    user.wait()
    assert user.record.outline == edited
    copy = user.viewer.add_shapes(**_duplicate(user.workspace.results.outlines.layer))
    panel.readings.layer.choose(copy)
    user.press(panel.readings.whole)
    assert user.record.outline.area() == pytest.approx(edited.area(), rel=1e-5)


def _duplicate(layer):
    data, state, _ = layer.as_layer_data_tuple()
    return {"data": data, "shape_type": state["shape_type"], "features": state["features"]}


def test_the_draw_tools_make_holes_curves_and_pairs(user, still):
    user.viewer.add_image(still.image)
    panel = user.dock("Segment")
    for tool, points in (("Region", SQUARE), ("Part", SQUARE / 2 + 20), ("Curve", SQUARE[:3] + 80)):
        user.press(panel.tools[tool])
        for point in points:
            user.hold([point])
            user.release(point)
        user.double_click(points[-1])
    user.press(panel.tools["Pair"])
    user.drag([(100, 20), (110, 30), (130, 60)])
    region, curve, pair = (user.workspace.annotation[label, 0].outline for label in (1, 2, 3))
    assert (region.area(), region.is_hole) == (pytest.approx(1200, rel=0.02), (False, True))
    np.testing.assert_allclose(curve.contour, SQUARE[:3] + 80, atol=0.6)
    assert user.workspace.results.outlines.layer.shape_type == [
        "polygon",
        "polygon",
        "path",
        "line",
    ]

    user.press(panel.tools["Drag"])
    for start in (pair.contour[1], curve.contour[1]):
        user.drag([start, start + 3, start + 6])
        assert np.hypot(*(user.record.contour - start - 6).T).min() < 0.6
    layer = user.workspace.results.outlines.layer
    layer.selected_data = {1}
    layer.remove_selected()
    user.wait()
    assert user.workspace.annotation[1, 0].outline.is_polygon


def test_import_takes_a_path_as_a_curve_and_offers_no_other_scans_layer(user, still):
    user.viewer.add_image(still.image)
    user.viewer.add_shapes([SQUARE], shape_type="path")
    panel = user.dock("Exam")
    user.press(panel.readings.whole)
    assert panel.results.frames[0]["length_px"] == 120
    user.viewer.add_image(still.image[::-1])
    user.wait()
    assert panel.readings.layer.value is None


def test_a_beat_with_a_lost_frame_gives_its_reason_in_the_table_and_its_csv(user, traced, tmp_path):
    annotation = user.workspace.annotation
    annotation.commit({annotation.key(1, 3): us.Record(annotation[1, 3].outline, lost=True)})
    user.wait()
    traced.values.which.choose("beats")
    traced.values.export(tmp_path / "beats.csv")
    user.wait()
    (row,) = csv.DictReader((tmp_path / "beats.csv").read_text().splitlines())
    assert (row["ef_pct"], row["esv_ml"], "lost" in row["problem"]) == ("", "", True)
    assert (traced.headline.summary, "lost" in traced.headline.caption.text()) == ({}, True)


@pytest.mark.parametrize("readers", [("napari", "napari-usseg"), ("napari-usseg", "napari")])
def test_a_study_opens_on_its_own_patient_whichever_reader_opened_them(user, tmp_path, readers):
    (tmp_path / "scans").mkdir()
    own, other = (tmp_path / "scans" / f"{seed}.png" for seed in (1, 2))
    for path in (own, other):
        Image.fromarray(phantoms.ventricle(96, seed=int(path.stem)).image).convert("RGB").save(path)
    (image,) = user.viewer.open(own, plugin=readers[0])
    plugin.annotation_of(image).draw(SQUARE)
    exam = user.dock("Exam")
    exam.saving.save(tmp_path / "work.usstudy")
    user.wait()
    user.viewer.layers.clear()
    user.viewer.open(other, plugin=readers[1])
    exam.open(tmp_path / "work.usstudy")
    user.wait()
    assert "belongs to another scan" in exam.status.text()
    assert user.workspace.annotation.is_blank

    (image,) = user.viewer.open(own, plugin=readers[1])
    user.viewer.open(other, plugin=readers[1])
    user.viewer.open(tmp_path / "work.usstudy", plugin=None)  # as File > Open does
    user.wait()
    assert user.workspace.view.layer is image
    assert np.count_nonzero(user.labels()) == 1600


def test_file_open_brings_up_a_format_1_study_with_its_scan(user):
    user.open_study(FORMAT_1 / "with_fingerprint.usstudy")
    view = user.workspace.view
    assert (view.frame, view.spacing, user.record.lost) == (1, pytest.approx((0.2, 0.3)), True)
    assert np.count_nonzero(user.labels()) == 12 * 14


def test_file_open_names_what_is_wrong_without_a_traceback(user, tmp_path):
    (tmp_path / "bad.usstudy").write_text("{")
    alone = Path(shutil.copy(FORMAT_1 / "with_fingerprint.usstudy", tmp_path))
    for path, cause in ((tmp_path / "bad.usstudy", "damaged"), (alone, "another scan")):
        assert user.open_study(path) == []
        assert cause in user.panels[0].status.text()


def test_a_study_that_names_no_scan_waits_for_the_users_word(user, tmp_path):
    tifffile.imwrite(tmp_path / "any.tif", np.ones((2, 24, 32), np.uint8))
    user.viewer.open(tmp_path / "any.tif", plugin="napari")
    exam = user.dock("Exam")
    exam.open(FORMAT_1 / "without_fingerprint.usstudy")
    user.wait()
    assert user.workspace.annotation.is_blank
    assert exam.answers["It belongs to this scan"].isVisibleTo(exam)
    user.press(exam.answers["It belongs to this scan"])
    assert user.labels().any()


def test_a_scan_that_is_shown_after_a_layer_was_selected_stays_in_view(user):
    first, second = (user.viewer.add_image(phantoms.ventricle(64, seed).image) for seed in (1, 2))
    user.dock("Exam")
    user.viewer.layers.selection.active = first
    user.wait()
    assert user.workspace.view.layer is first
    user.state.show_scan(second)
    user.wait()
    user.viewer.layers.selection.active = None
    user.viewer.layers.selection.active = second
    user.state.show_scan(first)
    user.wait()
    assert user.workspace.view.layer is first
