"""The steps of each page under docs/tutorials, on the sample that it names."""

import csv

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.speckle import phantoms


def exam_on(user, sample, kind):
    panel = user.dock("Exam")
    layers = user.viewer.open_sample("napari-usseg", sample)
    user.wait()
    panel.kind.choose(kind)
    user.press(panel.analyse_button)
    return panel, layers


def test_a_heart(user, tmp_path):
    panel, _ = exam_on(user, "echo", "heart")
    ((ed, es),), in_pixels = panel.results.phases, panel.headline.summary
    user.press(panel.calipers.place["Length"])
    user.drag([(60, 280), (110, 280), (160, 280)])
    panel.calipers.length.setValue(100)
    user.press(panel.calipers.set_length)
    in_ml = in_pixels["edv_px3"] / 1000
    assert panel.headline.summary["edv_ml"] == pytest.approx(in_ml, rel=0.05)

    user.go_to(ed)
    user.key(".")
    side = max(user.vertices(), key=lambda vertex: vertex[1])
    user.drag([side, np.add(side, (0, 3)), np.add(side, (0, 6))])
    assert [key.frame for key in user.state.reading.corrections()] == [es]
    (asked,) = panel.results.unchecked
    user.press(panel.answers["Go there"])
    assert user.workspace.view.frame == asked
    user.press(panel.answers["It is right"])
    assert asked not in panel.results.unchecked

    panel.patient.height.setValue(180)
    panel.patient.weight.setValue(80)
    panel.report(tmp_path / "report.html")
    user.wait()
    (row,) = csv.DictReader((tmp_path / "report.csv").read_text().splitlines())
    assert float(row["edv_ml_per_m2"]) == pytest.approx(float(row["edv_ml"]) / 2, rel=0.01)


def test_a_vessel(user):
    panel, (_, truth) = exam_on(user, "vessel", "vessel")
    user.click((128, 128))
    before = np.array([row["diameter_mm"] for row in panel.results.frames])
    true = truth.data[:, :, 128].sum(axis=1) * truth.scale[1]
    assert before == pytest.approx(true, rel=0.05)
    assert panel.headline.summary["distension_pct"] == pytest.approx(10, abs=1)

    near = user.vertices()[len(user.vertices()) // 2]
    user.drag([near, np.add(near, (-3, 0)), np.add(near, (-6, 0))])
    change = [row["diameter_mm"] for row in panel.results.frames] - before
    assert change.min() > 0.8 * change.max() > 0


def test_a_vessels_dilation(user):
    frames = phantoms.ArteryCine(400, dilation=0.06, release=10, time_to_peak=15, frame_time=0.1)
    user.viewer.add_image(np.array(list(frames)), scale=(0.1, 0.1, 0.1), units=("s", "mm", "mm"))
    panel = user.dock("Exam")
    panel.kind.choose("vessel")
    user.press(panel.analyse_button)
    user.click((96, 128))
    for box, seconds in zip(panel.outline.times, (0, 10, 10), strict=True):
        box.setValue(seconds)
    box.editingFinished.emit()
    user.wait()
    assert panel.headline.summary["fmd_pct"] == pytest.approx(6, abs=0.7)


def test_any_other_structure(user, tmp_path):
    panel, (_, truth) = exam_on(user, "phantom", "structure")
    user.click((128, 128))
    assert panel.headline.summary["mean_area_px2"] == pytest.approx(truth.data.sum(), rel=0.1)
    user.press(panel.outline.tools.buttons["Box"])
    inside = np.argwhere(truth.data)
    user.drag([inside.min(axis=0), (128, 128), inside.max(axis=0)])
    assert user.record.prompt.kind == "box"
    assert panel.status.text() == ""

    assert panel.structure.itemText(1) == "Add a structure"
    panel.structure.choose(2)
    user.press(panel.analyse_button)
    user.click((25, 25))
    assert user.state.reading.outlined_labels == [1, 2]
    user.press(panel.undo)
    assert user.state.reading.outlined_labels == [1]
    panel.saving.export("masks", tmp_path / "masks.tif")
    user.wait()
    assert us.dice(us.read(tmp_path / "masks.tif").frame(0) == 1, truth.data) > 0.9


def test_training(user):
    train = user.dock("Train prior")
    user.viewer.open_sample("napari-usseg", "ventricle")
    user.wait()
    user.press(train.add_layer_button)
    assert train.listing.item(0).text() == "30 with images: ventricle truth"
    user.press(train.run_button)
    assert "30 labels" in train.report.toPlainText()

    new = phantoms.ventricle(seed=5)
    user.viewer.layers.clear()
    user.viewer.add_image(new.image)
    panel = user.dock("Exam")
    panel.kind.choose("structure")
    user.press(panel.analyse_button)
    user.click(np.argwhere(new.mask).mean(axis=0))
    assert user.state.choices.prior.fingerprint in user.state.reading.provenance()["model"]
    assert us.dice(user.labels(), new.mask) > 0.85
