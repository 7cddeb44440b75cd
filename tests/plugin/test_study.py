"""From one outline to the numbers: tracking, measuring, training, saving and exporting."""

import csv
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import QPoint

import napari_usseg as us
from napari_usseg.annotation import tracking
from napari_usseg.annotation.priors import BUILT_IN
from napari_usseg.base.steps import Step
from napari_usseg.io.contours import read_contours
from napari_usseg.prior import training
from napari_usseg.speckle import phantoms


def nudge(user, vertex=5, by=5):
    """Drag a vertex, and return the pin."""
    user.workspace.results.outlines.activate("direct")
    start = user.vertices()[vertex]
    user.drag([start, start + by / 2, start + by])
    return user.record.pins[-1]


@pytest.fixture
def track(user, cine):
    """Exam, set to track a structure, with the true outline of frame 0 as its keyframe."""
    user.viewer.add_image(cine.image, name="cine")
    user.viewer.add_labels(cine.mask.astype(np.uint8), name="truth")
    panel = user.dock("Exam")
    panel.kind.choose("structure")
    user.go_to(0)
    user.press(panel.readings.one)
    return panel


@pytest.fixture
def pause(monkeypatch):
    """Holds tracking after its fourth frame until `pause.set()`."""
    resumed, real = threading.Event(), tracking.track_steps

    def held(*args, **kwargs):
        steps = real(*args, **kwargs)
        yield from (next(steps) for _ in range(4))
        while not resumed.wait(0.005):
            yield Step("Waiting", 0.3)
        return (yield from steps)

    monkeypatch.setattr(tracking, "track_steps", held)
    yield resumed
    resumed.set()


def test_tracking_fills_the_cine_keeps_keyframes_and_is_undone_at_once(user, track, cine):
    user.press(track.analyse_button)
    masks = np.asarray(user.workspace.results.labels.layer.data)
    assert min(map(us.dice, masks, cine.mask)) > 0.88
    user.go_to(6)
    nudge(user)
    corrected, neighbour = user.record, user.workspace.annotation.outlines(1)[7]
    user.press(track.analyse_button)
    assert user.record.outline is corrected.outline
    track.tabs.setCurrentIndex(2)
    user.wait()
    assert track.outline.keyframes.text() == "0, 6"
    assert user.workspace.annotation.outlines(1)[7] != neighbour
    user.workspace.annotation.undo()
    assert user.workspace.annotation.outlines(1)[7] is neighbour


def test_frames_appear_early_and_an_edit_during_tracking_is_kept(user, track, pause):
    track.analyse_button.click()
    user.wait(lambda: 2 in user.workspace.annotation.outlines(1))
    user.panels.remove(track)
    user.go_to(2)
    pin = nudge(user)
    assert track.busy
    user.panels.append(track)
    pause.set()
    user.wait()
    assert len(user.workspace.annotation.outlines(1)) == 16
    assert (user.record.contour == pin).all(axis=1).any()


def test_cancelled_tracking_keeps_the_frames_so_far(user, track, pause):
    track.analyse_button.click()
    reading = user.workspace.annotation
    user.wait(lambda: track.cancel_button.isVisible() and len(reading.records) > 1)
    user.press(track.cancel_button)
    assert 1 < len(user.workspace.annotation.outlines(1)) <= 5


def test_lost_frames_are_listed_and_visited(user, track, cine):
    spoiled = cine.image.copy()
    spoiled[9:] = np.random.default_rng(0).integers(0, 255, spoiled[9:].shape)
    user.viewer.layers["cine"].data = spoiled
    user.press(track.analyse_button)
    track.tabs.setCurrentIndex(2)
    user.key("n")
    assert track.outline.lost.text() == "9-15"
    assert user.viewer.dims.current_step[0] == 9


def test_measurements_are_those_of_the_masks_and_follow_edits(user, traced, cine):
    es, volumes = (
        cine.mask.sum(axis=(1, 2)).argmin(),
        [r["volume_ml"] for r in traced.results.frames],
    )
    (beat,) = traced.results.beats
    assert (beat["ed_frame"], beat["es_frame"]) == (0, es)
    edv, esv = (us.lv_volume(cine.mask[i], spacing=cine.spacing) for i in (0, es))
    assert beat["ef_pct"] == pytest.approx(100 * (1 - esv / edv), abs=0.5)
    assert f">{beat['ef_pct']:.0f}<" in traced.headline.tiles[0].text()
    nudge(user, by=9)
    same = [row["volume_ml"] == ml for row, ml in zip(traced.results.frames, volumes, strict=True)]
    assert same == [frame != 0 for frame in range(16)]


def test_the_curve_and_the_slider_move_together_and_es_can_be_moved(
    painted, user, traced, tmp_path
):
    plot = traced.curves.size
    x = plot.axes.transData.transform((3.8, 0))[0] / plot.devicePixelRatioF()
    user.press_at(plot, QPoint(round(x), plot.height() // 2))
    assert user.viewer.dims.current_step[0] == plot.cursor_at == 4
    user.press(traced.beats.es)
    traced.values.which.choose("beats")
    traced.values.export(tmp_path / "beats.csv")
    user.wait()
    (row,) = csv.DictReader((tmp_path / "beats.csv").read_text().splitlines())
    assert (row["es_frame"], float(row["esv_ml"])) == ("4", traced.results.frames[4]["volume_ml"])
    user.press(traced.beats.auto)
    assert traced.results.phases[0][1] > 4


def test_the_discs_add_up_to_the_volume(user, traced, cine):
    user.press(traced.outline.show_discs)
    user.go_to(5)
    vectors = traced.outline.discs.lines.layer.data
    *diameters, length, _ = np.hypot(*(vectors[:, 1, 1:] * cine.spacing).T)
    volume = np.pi / 4 * length / 20 * np.square(diameters).sum() / 1000
    assert (vectors[:, 0, 0] == 5).all()
    assert volume == pytest.approx(traced.results.frames[5]["volume_ml"], rel=0.01)


def test_an_import_is_a_reading_of_its_own_that_can_be_compared(user, traced, cine):
    pin, mine = nudge(user), user.workspace.annotation
    truth, layers = user.viewer.layers["truth"], list(user.viewer.layers)
    truth.data = np.roll(truth.data, 3, axis=2)
    traced.tabs.setCurrentIndex(4)
    traced.readings.observer.setText("Bo")
    user.press(traced.readings.whole)
    np.testing.assert_array_equal(user.labels(), truth.data[0])
    assert (traced.readings.shown.currentText(), len(user.record.pins)) == ("Bo", 0)
    traced.readings.other.choose(mine)
    user.wait()
    (row,) = traced.readings.overlap.rows
    assert row["dice"] == pytest.approx(
        np.mean(list(map(us.dice, cine.mask, truth.data))), abs=0.01
    )
    assert row["hausdorff_mm"] == pytest.approx(3 * cine.spacing[1], rel=0.2)
    traced.readings.shown.choose(mine)
    user.wait()
    assert np.isclose(user.vertices(), pin, atol=1e-3).all(axis=1).any()
    assert list(user.viewer.layers) == layers


def test_biplane_needs_two_scans_and_is_saved(user, traced, cine, tmp_path):
    four, other = user.workspace.annotation, phantoms.beating_ventricle(12, 128, seed=3)
    place = {"scale": (other.frame_time, *other.spacing), "units": ("s", "mm", "mm")}
    user.viewer.add_image(other.image, **place)
    user.wait()
    assert traced.readings.layer.value is None  # the first scan's labels are not offered
    user.viewer.add_labels(other.mask * 1, **place)
    traced.outline.measure.choose("ventricle")
    user.press(traced.readings.whole)
    traced.tabs.setCurrentIndex(5)
    user.wait()
    for two in (four, user.workspace.annotation):
        traced.patient.views["4CH"][0].choose(four)
        traced.patient.views["2CH"][0].choose(two)
        assert ("both views" in traced.status.text()) == (two is four)
    traced.patient.height.setValue(180)
    traced.patient.weight.setValue(80)
    user.wait()
    edv = us.lv_volume(cine.mask[0], other.mask[0], [cine.spacing, other.spacing])
    summary = traced.headline.summary
    assert (summary["edv_ml"], summary["edv_ml_per_m2"]) == pytest.approx((edv, edv / 2), rel=0.02)
    traced.saving.save(tmp_path / "a.usstudy")
    user.wait()
    assert us.Exam.open(tmp_path / "a.usstudy", [cine.image, other.image]).summary == summary


def test_a_vessel_is_in_pixels_until_a_caliper_calibrates_it(user):
    vessel = phantoms.pulsing_vessel(frames=10, size=128, dilation=0.2)
    user.viewer.add_image(vessel.image)
    truth = user.viewer.add_labels(vessel.mask.astype(np.uint8))
    panel = user.dock("Exam")
    panel.outline.measure.choose("vessel")
    user.press(panel.readings.whole)
    in_pixels = panel.results.frames[0]["diameter_px"]
    user.press(panel.calipers.place["Length"])
    user.drag([(20, 30), (50, 70), (80, 110)])
    panel.calipers.length.setValue(25)
    user.press(panel.calipers.set_length)
    assert panel.results.frames[0]["diameter_mm"] == pytest.approx(in_pixels / 4, rel=0.01)
    for layer in (truth, user.workspace.results.labels.layer, panel.calipers.lines.layer):
        assert layer.scale[1:] == pytest.approx(0.25, rel=0.01)
    user.press(panel.calipers.reset)
    assert panel.results.frames[0]["diameter_px"] == in_pixels
    assert truth.scale == pytest.approx(1)


def test_training_reports_uses_saves_and_retrains(user, track, cine, tmp_path):
    panel = user.dock("Train prior")
    panel.image.choose(None)
    panel.separate.setChecked(True)
    user.press(panel.run_button)
    first = user.state.choices.prior
    assert "box: 0.9" in panel.report.toPlainText()
    assert track.outline.prior.currentText() == "Trained here"
    nudge(user)
    user.press(panel.add_outlines_button)
    user.press(panel.run_button)
    assert user.state.choices.prior.label_count == first.label_count + 1
    user.press(panel.shapes_button)
    assert user.viewer.layers["reconstructions"].data.max() > 0.9

    panel.save(tmp_path / "mine.usprior")
    user.wait()
    saved = user.state.choices.prior
    (tmp_path / "bad.usprior").write_bytes(b"PK not a prior")
    for name in ("mine.usprior", "bad.usprior"):
        track.outline.prior.load(tmp_path / name)
        user.wait()
    assert "bad.usprior" in track.status.text()
    assert track.outline.prior.currentText() == "mine.usprior"
    assert user.state.choices.prior.fingerprint == saved.fingerprint


def test_a_prior_is_in_use_before_its_validation_and_survives_cancel(user, track, monkeypatch):
    def endless(*args):
        while not time.sleep(0.005):
            yield Step("Waiting", 0.0)

    monkeypatch.setattr(training, "cross_validate", endless)
    panel = user.dock("Train prior")
    panel.image.choose(None)
    panel.run_button.click()
    user.wait(lambda: user.state.choices.prior and panel.cancel_button.isVisible())
    user.press(panel.cancel_button)
    assert user.state.choices.prior.report.dice == {}


def test_training_pairs_labels_with_their_own_scan(user, still):
    panel, pairs = user.dock("Train prior"), []
    for _ in range(2):
        image = user.viewer.add_image(still.image)
        pairs.append((user.viewer.add_labels(still.mask.astype(np.uint8)), image))
        user.wait()
        assert (panel.labels.value, panel.image.value) == pairs[-1]
    panel.labels.choose(pairs[0][0])
    user.wait()
    assert panel.image.value is pairs[0][1]


def test_training_from_a_folder_names_the_empty_mask(user, cine, tmp_path):
    for name, mask in {"a": cine.mask[0], "b": cine.mask[5], "none": cine.mask[0] & False}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", mask.astype(np.uint8) * 255)
    panel = user.dock("Train prior")
    panel.add_folder(tmp_path)
    user.wait()
    user.press(panel.run_button)
    assert user.state.choices.prior.label_count == 2
    assert "none.tif" in panel.report.toPlainText()


def state(user):
    records = user.workspace.annotation.records
    view, choices = user.workspace.view, user.state.choices
    plain = {
        key: vars(replace(r, prompt=r.prompt and vars(r.prompt))) for key, r in records.items()
    }
    return plain, view.frame, view.spacing, choices.label, choices.prior.fingerprint


@pytest.mark.parametrize("trained", [False, True])
def test_a_study_reopens_to_the_same_state(user, cine, tmp_path, trained):
    tifffile.imwrite(tmp_path / "Jane Doe.tif", cine.image)
    user.viewer.open(tmp_path / "Jane Doe.tif", plugin="napari-usseg")
    exam, segment, snake = map(user.dock, ("Exam", "Segment", "Multiscale snake"))
    user.workspace.view.layer.scale, user.workspace.view.layer.units = (
        (1, 0.5, 0.5),
        ("s", "mm", "mm"),
    )
    user.viewer.reset_view()
    if trained:
        user.state.choose_prior("mine", us.train_prior(cine.mask[:4]))
    else:
        segment.prior.choose(BUILT_IN)
    segment.structure.setValue(3)
    user.go_to(1)
    user.press(segment.tools["Click"])
    user.click(np.argwhere(cine.mask[1]).mean(axis=0))
    snake.options.restore({"smoothness": 2.5})
    user.press(snake.run_button)
    nudge(user)
    exam.kind.choose("structure")
    user.press(exam.analyse_button)
    user.go_to(4)
    user.press(exam.beats.es)
    saved, beats = state(user), exam.results.beats
    exam.saving.save(tmp_path / "work.usstudy")
    user.wait()
    assert "Jane" not in (tmp_path / "work.usstudy").read_text()

    user.viewer.layers.clear()
    user.state.priors.clear()
    user.state.choose_prior("", None)
    segment.structure.setValue(1)
    snake.options.restore()
    exam.open(tmp_path / "work.usstudy")
    user.wait()
    np.testing.assert_equal(state(user), saved)
    assert exam.results.beats == beats
    assert snake.options.values["smoothness"] == 2.5
    assert user.labels().max() == 3


def test_a_study_is_not_laid_on_another_scan(user, outlined, tmp_path):
    exam = user.dock("Exam")
    exam.saving.save(tmp_path / "work.usstudy")
    user.wait()
    user.viewer.layers.clear()
    user.viewer.add_image(np.zeros((50, 50)))
    exam.open(tmp_path / "work.usstudy")
    user.wait()
    assert "belongs to another scan (160 x 160)" in exam.status.text()


def test_napari_saves_every_frame_of_the_outlines_layer(user, traced, tmp_path):
    layer, contours = user.viewer.layers["cine outlines"], user.workspace.annotation.outlines(1)
    layer.save(str(tmp_path / "theirs.csv"), plugin="napari")
    rows = csv.DictReader((tmp_path / "theirs.csv").read_text().splitlines())
    assert {float(row["axis-0"]) for row in rows} == set(range(16))
    user.viewer.layers.remove("cine")
    user.viewer.add_image(np.zeros((3, 40, 40)))
    user.wait()
    layer.save(str(tmp_path / "ours.csv"), plugin="napari-usseg")
    saved = read_contours(tmp_path / "ours.csv")
    for frame, contour in contours.items():
        np.testing.assert_allclose(saved[frame][1], contour.contour, atol=1e-4)


def test_a_deleted_scan_gets_its_edits_back_when_it_is_opened_again(user, still, tmp_path):
    path = tmp_path / "scan.tif"
    tifffile.imwrite(path, still.image)
    (image,) = user.viewer.open(path, plugin="napari-usseg")
    image.scale, image.units = (0.5, 0.5), "mm"
    user.viewer.reset_view()
    user.dock("Segment")
    user.click(np.argwhere(still.mask).mean(axis=0))
    nudge(user)
    record, names = user.record, {layer.name for layer in user.viewer.layers}
    for pixels, same in ((still.image[::-1], False), (still.image, True)):
        user.viewer.layers.remove("scan")
        tifffile.imwrite(path, pixels)
        user.viewer.open(path, plugin="napari-usseg")
        user.wait()
        assert (user.record is record) == same
    assert {layer.name for layer in user.viewer.layers} == names
    assert user.workspace.view.spacing == (0.5, 0.5)
    assert user.labels().any()
    user.workspace.annotation.undo()
    assert len(user.record.pins) == 0

    user.viewer.layers.select_all()
    user.viewer.layers.remove_selected()
    user.wait()
    assert (len(user.viewer.layers), user.state.workspaces) == (0, [])


def test_the_slider_counts_the_frames_of_the_chosen_scan(user, traced, cine):
    first = user.viewer.layers["cine"]
    second = user.viewer.add_image(cine.image[:5], scale=(0.11, 1, 1), units=first.units)
    for image, count in ((second, 5), (first, 16)):
        user.wait()
        user.viewer.layers.selection.active = image
        user.wait()
        user.go_to(3)
        user.viewer.add_points(ndim=3, scale=image.scale, units=image.units)
        user.wait()
        assert (user.viewer.dims.nsteps[0], user.workspace.view.frame) == (count, 3)
        assert [scan for scan in user.state.scans if scan.visible] == [image]
    second.visible = True
    user.wait()
    assert user.viewer.dims.range[0] == pytest.approx(user.viewer.layers._ranges[0])


def test_exports_hold_every_frame(user, traced, cine, tmp_path):
    save = traced.saving
    files = {"m.nii.gz": "masks", "c.csv": "contours", "o.mp4": "overlay", "o.png": "overlay"}
    for name, kind in files.items():
        save.export(kind, tmp_path / name)
    user.wait()
    masks = us.read(tmp_path / "m.nii.gz")
    np.testing.assert_array_equal(masks.data, user.workspace.results.labels.layer.data)
    assert masks.spacing == pytest.approx(cine.spacing)
    rows = csv.DictReader((tmp_path / "c.csv").read_text().splitlines())
    assert {int(row["frame"]) for row in rows} == set(range(16))
    assert [us.read(tmp_path / name).frame_count for name in ("o.mp4", "o.png")] == [16, 1]
    save.export("masks", tmp_path / "missing" / "m.tif")
    user.wait()
    assert "does not exist" in traced.status.text()
