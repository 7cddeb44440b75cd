"""The Train prior widget together with Exam and Segment."""

import numpy as np
import pytest
import tifffile

import napari_usseg as us
from napari_usseg.annotation.priors import GENERAL, HEART
from napari_usseg.plugin.widgets import train
from napari_usseg.speckle import phantoms


@pytest.fixture
def trainings(monkeypatch):
    """The options of each training, which is cut short."""
    calls, real = [], train.training_steps

    def brief(sets, **options):
        calls.append(options)
        return real(sets, **options, effort=0.01)

    monkeypatch.setattr(train, "training_steps", brief)
    return calls


def add_patient(user, panel, seed):
    scan = phantoms.ventricle(96, seed=seed)
    user.viewer.add_image(scan.image)
    user.viewer.add_labels(scan.mask.astype(np.uint8))
    user.wait()
    user.press(panel.add_layer_button)


def test_no_dice_comes_from_a_start_that_has_seen_the_labels(user, trainings):
    panel = user.dock("Train prior")
    panel.prior.choose(HEART)
    panel.continues.setChecked(True)
    add_patient(user, panel, 0)
    for seed in (1, 2):
        add_patient(user, panel, seed)
        user.press(panel.run_button)
        assert trainings[-1]["start"].fingerprint == us.heart_prior().fingerprint
        assert "Cross-validated" in panel.report.toPlainText()

    of_three = user.state.choices.prior
    user.press(panel.remove)
    user.press(panel.run_button)
    assert trainings[-1]["start"] is of_three
    assert "Cross-validated" not in panel.report.toPlainText()
    assert "There is no Dice" in panel.report.toPlainText()

    of_two = user.state.choices.prior
    for _ in range(2):
        user.press(panel.remove)
    for seed in (3, 4):
        add_patient(user, panel, seed)
    user.press(panel.run_button)
    assert trainings[-1]["start"] is of_two
    assert "Cross-validated" in panel.report.toPlainText()


def test_a_wall_is_learned_without_its_cavity(user):
    cine = phantoms.beating_heart(frames=8, size=160, seed=1)
    user.viewer.add_image(cine.image)
    exam, panel = user.dock("Exam"), user.dock("Train prior")
    user.press(exam.analyse_button)
    reading = user.state.reading
    reading.set_keyframe(True, label=2, frame=0)
    panel.label.setText("2")
    user.press(panel.add_outlines_button)
    (examples,) = panel.sets.values()
    assert us.dice(examples.masks[0], reading.labels(0) == 2) > 0.99


def test_segment_shows_and_replaces_the_prior_that_exam_gave_a_structure(user, outlined):
    exam = user.dock("Exam")
    exam.outline.prior.choose(HEART)
    user.wait()
    user.state.choose_prior("", None)
    assert outlined.prior.value == HEART
    outlined.prior.choose(GENERAL)
    user.wait()
    assert outlined.prior.value == GENERAL
    assert user.state.reading.outlined_labels == [1]
    assert GENERAL in user.state.reading.provenance()["model"]


def test_the_labels_of_one_scan_are_not_offered_on_another(user, tmp_path):
    scans = [phantoms.ventricle(96, seed=seed) for seed in range(2)]
    for number, scan in enumerate(scans):
        tifffile.imwrite(tmp_path / f"{number}.tif", scan.image)
    exam, panel, segment = map(user.dock, ("Exam", "Train prior", "Segment"))
    exam.open(tmp_path)
    user.wait()
    mine = user.viewer.add_labels(scans[0].mask.astype(np.uint8), name="mine")
    segment.prompt.choose(mine)
    user.wait()
    for row, is_offered in ((1, False), (0, True)):
        exam.scans.cellClicked.emit(row, 0)
        user.wait()
        assert (panel.labels.findText("mine") >= 0) == is_offered
        assert (segment.prompt.findText("mine") >= 0) == is_offered
    user.press(panel.add_layer_button)
    (examples,) = panel.sets.values()
    np.testing.assert_array_equal(examples.images, [scans[0].image])
