"""The Exam panel on real cines, worked with the mouse and the keys."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from napari.utils.notifications import notification_manager
from pydicom.data import get_testdata_file
from qtpy.QtCore import QPoint

import napari_usseg as us
from napari_usseg.annotation.priors import HEART
from napari_usseg.batch.cli import app
from napari_usseg.geometry.contours import centroid, nearest_on
from napari_usseg.io.headings import heading
from napari_usseg.measure.size import lumen_diameter
from napari_usseg.speckle import phantoms

FOUR_BEATS = Path(get_testdata_file("color3d_jpeg_baseline.dcm"))
ONE_BEAT = Path(get_testdata_file("examples_ybr_color.dcm"))


def analysed(user, *paths):
    panel = user.dock("Exam")
    panel.open(*paths)
    user.wait()
    user.press(panel.analyse_button)
    return panel


@pytest.fixture
def exam(user):
    return analysed(user, ONE_BEAT)


def pull_outward(user, pixels):
    """Drag the cavity's side, between two of its vertices, and return where it was let go."""
    vertices, hinges = user.vertices(), user.workspace.annotation.hinges()
    middles = (vertices + np.roll(vertices, 1, axis=0)) / 2
    level = np.abs(middles[:, 0] - (hinges[:, 0].mean() + vertices[:, 0].min()) / 2) < 8
    start = middles[level][middles[level, 1].argmax()]
    user.drag([start, np.add(start, (0, pixels / 2)), end := np.add(start, (0, pixels))])
    return end


def click_cell(user, table, row, column, from_left=None):
    cell = table.visualRect(table.model().index(row, column))
    x = cell.center().x() if from_left is None else cell.left() + from_left
    user.press_at(table.viewport(), QPoint(x, cell.center().y()))


def test_open_analyse_report(painted, user, tmp_path):
    panel = analysed(user, FOUR_BEATS, ONE_BEAT)
    scan = us.read(FOUR_BEATS)
    assert [each.kind for each in panel.scans.readings] == ["heart", "heart"]
    assert [panel.structure.itemText(i) for i in range(3)] == ["cavity", "myocardium", "atrium"]
    assert set(np.unique(user.labels())) == {0, 1, 2, 3}
    edv = np.mean(
        [
            us.lv_volume(user.workspace.annotation.labels(ed) == 1, spacing=scan.spacing)
            for ed, _ in panel.results.phases
        ]
    )
    assert panel.headline.summary["edv_ml"] == pytest.approx(edv, rel=0.05)
    for part in (panel.headline, panel.curves.size, panel.curves.strain, panel.beats.table):
        assert part.visibleRegion().boundingRect() == part.rect()
    assert panel.beats.table.verticalScrollBar().maximum() == 0

    first, *others = (row for row in panel.results.beats if not row["problem"])
    click_cell(user, panel.beats.table, first["beat"] - 1, 0, from_left=9)
    ef = np.mean([row["ef_pct"] for row in others])
    assert panel.headline.summary["ef_pct"] == pytest.approx(ef)

    layers, labels = list(user.viewer.layers), user.labels()
    click_cell(user, panel.scans, 1, 0)
    assert (user.viewer.dims.nsteps[0], user.labels().shape) == (30, (240, 320))
    assert "pixels" in panel.headline.caption.text()
    user.press(panel.saving.close)
    assert list(user.viewer.layers) == layers
    assert user.workspace.view.spacing == pytest.approx(scan.spacing)
    np.testing.assert_array_equal(user.labels(), labels)

    panel.report(tmp_path / "report.html")
    user.wait()
    (row,) = csv.DictReader((tmp_path / "report.csv").read_text().splitlines())
    assert float(row["ef_pct"]) == pytest.approx(ef, abs=0.05)


def test_keys_go_to_es_and_correcting_it_outward_lowers_the_ef(user, exam):
    ((ed, es),), before = exam.results.phases, exam.results
    user.go_to(ed)
    for key, frame in ((".", es), (",", ed), (",", es)):
        user.key(key)
        assert user.workspace.view.frame == frame
    centre = np.array(user.centre())
    end = pull_outward(user, 8)
    assert nearest_on(user.record.contour, end[None])[0][0] < 0.6
    assert user.centre() == pytest.approx(centre)
    assert exam.headline.summary["ef_pct"] < before.summary["ef_pct"] - 2
    for frame in (es - 1, es + 1):
        assert exam.results.frames[frame]["volume_px3"] > before.frames[frame]["volume_px3"]
    user.press(exam.undo)
    assert exam.results.summary == before.summary


def test_a_hinge_is_dragged_and_the_background_still_pans(user, exam):
    reading = user.workspace.annotation
    moved, kept = reading.hinges()
    user.drag([moved, np.add(moved, (3, 0)), np.add(moved, (6, 0))])
    np.testing.assert_allclose(reading.hinges(), [np.add(moved, (6, 0)), kept], atol=1)
    revision, centre = reading.revision, user.centre()
    user.drag([(200, 60), (200, 70), (200, 80)])
    assert (reading.revision, user.centre() != centre) == (revision, True)


def test_no_tool_stays_armed(user):
    user.viewer.open(ONE_BEAT, plugin="napari-usseg")
    segment, exam = user.dock("Segment"), user.dock("Exam")
    user.press(segment.tools["Click"])
    user.press(exam.analyse_button)
    assert not segment.tools["Click"].isChecked()
    reading, contour = user.workspace.annotation, user.record.contour
    revision = reading.revision
    for point in (centroid(contour), contour[10], (170, 175)):
        user.click(point)
    assert reading.revision == revision
    user.press(exam.outline.tools.buttons["Box"])
    user.drag([contour.min(axis=0), centroid(contour), contour.max(axis=0)])
    assert user.record.prompt.kind == "box"
    revision = reading.revision
    user.drag([(200, 60), (210, 70), (220, 80)])
    assert reading.revision == revision


def test_edits_return_after_the_layers_and_the_panel_are_gone(user, exam):
    pull_outward(user, 6)
    exam.patient.height.setValue(170)
    summary, pins = exam.results.summary, user.record.pins
    user.viewer.layers.clear()
    user.wait()
    click_cell(user, exam.scans, 0, 0)
    assert user.labels().any()
    user.viewer.layers.clear()
    user.close(exam)
    user.viewer.open(ONE_BEAT, plugin="napari-usseg")
    exam = user.dock("Exam")
    user.go_to(0)
    np.testing.assert_allclose(user.record.pins, pins)
    assert exam.results.summary == pytest.approx(summary)
    assert user.state.exam.height_cm == 170


def test_calipers_measure_in_millimetres_on_pixels_that_are_not_square(user, still):
    user.viewer.add_image(still.image, scale=(0.5, 0.25), units="mm")
    panel = user.dock("Exam")
    user.press(panel.calipers.place["Length"])
    user.drag([(20, 20), (50, 60), (80, 100)])
    user.press(panel.calipers.place["Angle"])
    for point in ((140, 20), (140, 100), (100, 20)):
        user.click(point)
    user.click((10, 10))
    length, angle = panel.calipers.table.rows
    assert length["length_mm"] == pytest.approx(np.hypot(30, 20), abs=0.3)
    assert angle["angle_deg"] == pytest.approx(45, abs=1)
    user.drag([(80, 100), (80, 60), (80, 20)])
    length = panel.calipers.table.rows[0]["length_mm"]
    assert length == pytest.approx(30, abs=0.3)
    assert panel.calipers.lines.layer.text.values[0] == f"{length:.1f} mm"
    user.press(panel.calipers.delete)
    assert panel.calipers.lines.layer.nshapes == 1


def test_the_next_scan_fills_the_view_after_a_caliper_was_placed(user, still, tmp_path):
    tifffile.imwrite(tmp_path / "still.tif", still.image)
    panel = user.dock("Exam")
    views = []
    for path in (tmp_path / "still.tif", FOUR_BEATS, tmp_path / "still.tif"):
        panel.open(path)
        user.wait()
        views.append((*user.centre(), user.viewer.scene.camera.zoom))
        if path == FOUR_BEATS:
            user.press(panel.calipers.place["Length"])
            user.drag([(300, 300), (350, 350), (400, 400)])
    assert views[2] == pytest.approx(views[0], rel=0.1)


def test_a_layer_of_one_scan_is_neither_shown_nor_offered_on_the_next(user, cine, tmp_path):
    tifffile.imwrite(first := tmp_path / "a.tif", cine.image)
    tifffile.imwrite(second := tmp_path / "b.tif", cine.image[:9, ::-1])
    panel = user.dock("Exam")
    panel.open(first)
    user.wait()
    truth = user.viewer.add_labels(cine.mask.astype(np.uint8))
    for path, frames in ((second, 9), (first, 16), (ONE_BEAT, 30), (first, 16)):
        panel.open(path)
        user.wait()
        assert truth.visible == (panel.readings.layer.value is truth) == (path == first)
        assert user.viewer.dims.nsteps[0] == frames


def test_a_vessel_takes_one_click(user):
    vessel = phantoms.pulsing_vessel(frames=20, size=128, dilation=0.1)
    user.viewer.add_image(vessel.image)
    panel = user.dock("Exam")
    panel.kind.choose("vessel")
    user.press(panel.analyse_button)
    user.click(np.argwhere(vessel.mask[0]).mean(axis=0))
    expected = [lumen_diameter(mask) for mask in vessel.mask]
    assert [row["diameter_px"] for row in panel.results.frames] == pytest.approx(expected, rel=0.06)


def test_a_structure_takes_one_click_and_a_name(user, cine):
    user.viewer.add_image(cine.image)
    panel = user.dock("Exam")
    panel.kind.choose("structure")
    user.go_to(0)
    user.press(panel.analyse_button)
    user.click(np.argwhere(cine.mask[0]).mean(axis=0))
    assert min(map(us.dice, np.asarray(user.workspace.results.labels.layer.data), cine.mask)) > 0.8
    panel.outline.name.insert("cyst")
    panel.outline.name.editingFinished.emit()
    user.wait()
    assert panel.structure.currentText().endswith("cyst")


def test_the_heart_model_outlines_three_structures_in_segment(user):
    user.viewer.open(ONE_BEAT, plugin="napari-usseg")
    segment = user.dock("Segment")
    segment.prior.choose(HEART)
    user.wait()
    user.press(segment.run_button)
    assert set(np.unique(user.labels())) == {0, 1, 2, 3}
    assert segment.prior.terms.text() == us.heart_prior().terms


def test_other_size_steps_through_nested_structures_and_comes_round(user):
    radius = np.hypot(*np.mgrid[-80:80, -80:80])
    echoes = np.select([radius < 14, radius < 45], [8, 35], 90)
    image = np.random.default_rng(0).rayleigh(echoes)
    user.viewer.add_image(image)
    segment = user.dock("Segment")
    user.click((80, 80))
    masks = [user.labels()]
    for _ in us.segment(image, point=user.record.prompt.points[0]).alternatives:
        user.press(segment.other_size)
        masks.append(user.labels())
    assert all(max(us.dice(mask, radius < size) for mask in masks) > 0.85 for size in (14, 45))
    user.press(segment.other_size)
    np.testing.assert_array_equal(user.labels(), masks[0])


def test_other_size_of_a_corrected_outline_asks_nothing_and_keeps_the_pin(user, still):
    user.viewer.add_image(still.image)
    panel = user.dock("Exam")
    panel.kind.choose("structure")
    user.press(panel.analyse_button)
    user.click(np.argwhere(still.mask).mean(axis=0))
    vertex = user.vertices()[0]
    user.drag([vertex, vertex + 2, vertex + 4])
    (pin,) = user.record.pins
    user.press(panel.outline.tools.other_size)
    assert not panel.answers
    assert nearest_on(user.record.contour, pin[None])[0] < 0.1


def test_training_two_labels_from_the_heart_model_inherits_its_terms(user, exam):
    pull_outward(user, 4)
    panel = user.dock("Train prior")
    panel.prior.choose(HEART)
    panel.continues.setChecked(True)
    panel.label.setText("cavity=1, myocardium=2")
    user.press(panel.add_outlines_button)
    user.press(panel.run_button)
    prior = user.state.choices.prior
    assert prior.structures == {"cavity": 1, "myocardium": 2}
    assert us.heart_prior().terms in prior.terms


def test_scans_of_other_axes_and_colours_keep_their_name_and_scale(painted, user, cine, tmp_path):
    def facts():
        sources = [each.source for each in user.state.exam.scans]
        return [(each.name, each.path, each.spacing, each.frame_time) for each in sources]

    tifffile.imwrite(grey := tmp_path / "grey.tif", cine.image)
    tifffile.imwrite(still := tmp_path / "still.tif", cine.image[0])
    panel, paths = user.dock("Exam"), (FOUR_BEATS, grey, still)
    expected = [(p.stem, p, us.read(p).spacing, us.read(p).frame_time) for p in paths]
    notification_manager.records.clear()
    panel.open(*paths)
    user.wait()
    for row in (1, 0, 2, 0):
        panel.scans.cellClicked.emit(row, 0)
        user.wait()
        assert user.state.reading is user.state.exam.scans[row]
        for found, (*names, spacing, frame_time) in zip(facts(), expected, strict=True):
            assert found == (*names, pytest.approx(spacing), pytest.approx(frame_time))
    assert [each.message for each in notification_manager.records] == []


def test_my_outlines_are_those_of_every_scan_and_a_namesake_replaces_none(user, cine, tmp_path):
    exam, train = user.dock("Exam"), user.dock("Train prior")
    scans = [cine.image[first : first + 3] for first in (0, 3, 6, 9)]
    for patient, pixels in (("a", scans[:2]), ("b", scans[2:])):
        (tmp_path / patient).mkdir()
        for view, frames in zip(("2CH", "4CH"), pixels, strict=True):
            tifffile.imwrite(tmp_path / patient / f"{view}.tif", frames, photometric="minisblack")
        exam.open(tmp_path / patient)
        user.wait()
        for reading in user.state.exam.scans:
            reading.draw([(40, 40), (100, 40), (100, 120)], frame=1)
        for _ in range(2):
            user.press(train.add_outlines_button)
    sets = list(train.sets.values())
    np.testing.assert_array_equal([each.images for each in sets], [scan[1:2] for scan in scans])
    a_2ch, a_4ch, b_2ch, b_4ch = (each.groups[0] for each in sets)
    assert a_2ch == a_4ch != b_2ch == b_4ch
    assert len({each.sequences[0] for each in sets}) == 4


def test_edits_outlast_scans_of_other_axes_and_colours(painted, user, cine, tmp_path):
    tifffile.imwrite(grey := tmp_path / "grey.tif", cine.image)
    tifffile.imwrite(still := tmp_path / "still.tif", cine.image[0])
    panel, paths = user.dock("Exam"), (ONE_BEAT, grey, still)
    for number, path in enumerate(paths):
        panel.open(path)
        user.wait()
        user.workspace.annotation.draw([(40, 40), (100, 40), (100, 100 + 10 * number)])
    for number, path in [*enumerate(paths)] * 2:
        panel.open(path)
        user.wait()
        user.workspace.go_to(0)
        user.wait()
        assert user.labels().sum() == pytest.approx(30 * (60 + 10 * number), rel=0.04)
        assert [type(layer).__name__ for layer in user.viewer.layers if layer.visible] == [
            *("Image", "Labels", "Shapes", "Points")
        ]
        assert len(user.viewer.layers) == 4


@pytest.mark.parametrize("frames", [5, slice(None)], ids=["a still", "a cine"])
def test_a_half_drawn_region_stays_on_the_scan_that_is_left(user, still, cine, tmp_path, frames):
    tifffile.imwrite(tmp_path / "1.tif", still.image)
    tifffile.imwrite(tmp_path / "2.tif", cine.image[frames])
    panel = user.dock("Exam")
    panel.open(tmp_path)
    user.wait()
    left, other = user.state.exam.scans
    other.draw([(10, 10), (50, 10), (50, 50)])
    panel.scans.cellClicked.emit(0, 0)
    user.wait()
    user.press(panel.outline.tools.buttons["Region"])
    for corner in (corners := [(40, 40), (100, 40), (100, 120)]):
        user.click(corner)
    panel.scans.cellClicked.emit(1, 0)
    user.wait()
    assert left.labels().sum() == pytest.approx(60 * 80 / 2, rel=0.05)
    assert user.vertices().max() == 50
    panel.scans.cellClicked.emit(0, 0)
    user.wait()
    assert sorted(user.vertices().tolist()) == pytest.approx(np.array(corners), abs=1)


def test_the_zoom_and_the_brush_suit_a_smaller_scan(user, tmp_path):
    for number, size in enumerate((100, 1400)):
        tifffile.imwrite(tmp_path / f"{number}.tif", np.eye(size, dtype=np.uint8))
    panel = user.dock("Exam")
    panel.open(tmp_path)
    user.wait()
    zoom, brush = user.viewer.scene.camera.zoom, user.workspace.results.labels.layer.brush_size
    for row in (1, 0):
        panel.scans.cellClicked.emit(row, 0)
        user.wait()
        factor = 14 if row else 1
        assert user.viewer.scene.camera.zoom == pytest.approx(zoom / factor, rel=0.15)
        assert user.workspace.results.labels.layer.brush_size == pytest.approx(
            brush * factor, rel=0.2
        )
        user.state.reading.draw(factor * np.array([(40, 40), (90, 40), (90, 90)]))
        user.wait()


def test_a_correction_in_the_review_queue_reaches_the_cohorts_table(user, tmp_path):
    def table():
        rows = csv.DictReader((tmp_path / "out" / "patients.csv").read_text().splitlines())
        return {row["patient"]: float(row["ef_pct"]) for row in rows}

    for name in "ab":
        (tmp_path / "scans" / name).mkdir(parents=True)
    shutil.copy(ONE_BEAT, tmp_path / "scans" / "a")
    cropped = np.asarray(us.read(ONE_BEAT).pixels)[:, 2:]
    tifffile.imwrite(tmp_path / "scans" / "b" / "cine.tif", cropped)
    app(["analyse", str(tmp_path / "scans"), "--out", str(tmp_path / "out")], standalone_mode=False)
    before, panel = table(), user.dock("Exam")
    panel.open(tmp_path / "out")
    user.wait()
    first, second = (each.name for each in panel.review.queue.patients)
    layers = list(user.viewer.layers)
    user.go_to(panel.results.phases[0][1])
    pull_outward(user, 8)
    corrected = panel.headline.summary["ef_pct"]
    user.press(panel.review.accept)
    assert corrected < before[first] - 2
    assert table() == pytest.approx({first: corrected, second: before[second]}, abs=0.05)
    assert panel.headline.summary["ef_pct"] == pytest.approx(before[second], abs=0.05)
    assert "reviewed" in panel.review.patient.itemText(0)
    assert list(user.viewer.layers) == layers


def test_grey_and_colour_cines_with_other_units_take_turns_without_a_warning(user, cine, tmp_path):
    sizes = {"axes": "TYX", "unit": "mm"}
    tifffile.imwrite(tmp_path / "a.tif", cine.image, imagej=True, resolution=(2, 2), metadata=sizes)
    told = len(notification_manager.records)
    panel = analysed(user, tmp_path / "a.tif", ONE_BEAT)
    for row in (1, 0, 1):
        click_cell(user, panel.scans, row, 0)
        assert user.workspace.view.layer.rgb == (user.state.reading.source.path == ONE_BEAT)
        user.state.reading.calibrate(0.4)
        user.press(panel.calipers.place["Length"])
        user.drag([(60, 100), (80, 100), (100, 100)])
    assert not notification_manager.records[told:]


@pytest.mark.parametrize(("frames", "reason"), [(1, "no pulse"), (90, "baseline")])
def test_a_vessel_shows_its_diameter_beside_why_another_number_is_missing(
    user, tmp_path, frames, reason
):
    artery = phantoms.ArteryCine(frames)
    user.viewer.add_image(np.array(list(artery)), scale=(1 / 30, 1, 1), units=("s", "mm", "mm"))
    panel = user.dock("Exam")
    panel.kind.choose("vessel")
    user.press(panel.analyse_button)
    user.click(artery.centre())
    if frames > 1:
        user.state.reading.set_protocol((0, 1))
    panel.report(tmp_path / "report.html")
    user.wait()
    (row,) = csv.DictReader((tmp_path / "report.csv").read_text().splitlines())
    assert reason in panel.headline.caption.text()
    for shown in (panel.headline.summary, row):
        assert float(shown["mean_diameter_mm"]) == pytest.approx(artery.diameter.mean(), abs=0.5)


def test_a_still_that_is_measured_as_a_ventricle_shows_its_size(user):
    rows, cols = np.indices((200, 200))
    half_ellipse = (np.hypot((rows - 169.5) / 140, (cols - 100) / 40) < 1) & (rows < 170)
    user.viewer.add_image(np.where(half_ellipse, 10, 90).astype(np.uint8))
    panel = user.dock("Exam")
    user.state.reading.calibrate(0.5)
    user.state.reading.import_outline(half_ellipse)
    panel.outline.measure.choose("ventricle")
    user.wait()
    true = {"volume_ml": 2 / 3 * np.pi * 2**2 * 7, "area_mm2": np.pi * 700, "long_axis_mm": 70}
    for tile, name in zip(panel.headline.tiles, true, strict=False):
        assert panel.headline.summary[name] == pytest.approx(true[name], rel=0.03)
        assert tile.isVisibleTo(panel) and tile.toolTip() == heading(name)
    assert "no beat" in panel.headline.caption.text()
