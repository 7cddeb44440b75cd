"""Priors with several structures, through `train`, `segment`, `track` and `evaluate`."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.batch import training
from napari_usseg.speckle.phantoms import beating_heart

NAMES = {1: "cavity", 2: "myocardium", 3: "atrium"}


@pytest.fixture(scope="module")
def heart():
    return beating_heart(frames=6, size=128, beats=0.4)


@pytest.fixture
def stills(tmp_path, monkeypatch, heart):
    """Two stills and their labels, of which the second has the cavity only."""
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for name, frame, labels in (("a", 0, heart.labels[0]), ("b", 5, heart.labels[5] == 1)):
        us.write_mask(f"in/{name}.tif", heart.image[frame], spacing=heart.spacing)
        us.write_mask(f"in/{name}_gt.png", labels)


def test_segment_gives_the_labels_that_the_function_does(stills, heart, run, results, snapshot):
    run("segment in --prior heart --out out")
    expected = us.segment(heart.image[0], spacing=heart.spacing, prior=us.heart_prior()).labels
    np.testing.assert_array_equal(us.read("out/masks/a.nii.gz").pixels, expected)
    rows = results().query("name == 'a'")
    assert dict(zip(rows.label, rows.structure, strict=True)) == NAMES
    areas = np.bincount(expected.ravel())[1:] * np.prod(heart.spacing)
    np.testing.assert_allclose(rows.area_mm2, areas, rtol=0.02)
    assert rows.volume_ml.notna().tolist() == [True, False, False]
    assert "non-commercial" in Path("out/review.html").read_text(encoding="utf-8")
    before = snapshot()
    Path("out/masks/a.nii.gz").unlink()
    run("segment in --prior heart --out out")
    assert snapshot() == before


def test_evaluate_scores_each_structure_that_is_labelled(stills, heart, run, results):
    said = run("evaluate in --prior heart --out out")
    scores = results().set_index(["name", "label"]).dice
    found = us.read("out/masks/a.nii.gz").pixels
    for label in NAMES:
        expected = us.dice(found == label, heart.labels[0] == label)
        assert scores["a", label] == pytest.approx(expected, abs=1e-5)
    assert scores["b"].notna().tolist() == [True, False, False]
    assert f"Dice, atrium: mean {scores['a', 3]:.3f}" in said


def test_track_keeps_the_neighbours_and_gives_only_the_cavity_an_ef(stills, heart, run, results):
    us.write_mask("cine.tif", heart.image, spacing=heart.spacing)
    run("track cine.tif --prior heart --phases 0 -1 --out out")
    assert all(
        set(np.unique(frame)) == {0, *NAMES} for frame in us.read("out/masks/cine.nii.gz").pixels
    )
    table = results()
    assert len(table) == 3 * 6
    assert table.dropna(subset="ef_pct").structure.tolist() == ["cavity"]


def test_train_learns_the_structures_that_are_named(tmp_path, monkeypatch, heart, run):
    monkeypatch.chdir(tmp_path)
    Path("masks").mkdir()
    for index, labels in enumerate(heart.labels):
        us.write_mask(f"masks/p{index}.png", labels)
    run("train masks --structures cavity=1,atrium=3 --folds 0 --out p.usprior")
    assert us.load_prior("p.usprior").structures == {"cavity": 1, "atrium": 3}
    for option, cause in (("cavity", "pairs such as"), ("a=1,a=2", "twice"), ("a=x", "pairs")):
        assert cause in run(f"train masks --structures {option} --out q.usprior", 2)


def test_an_unknown_prior_is_answered_with_the_bundled_ones(stills, run):
    assert "none of heart" in run("segment in --prior hart --out out", 2)


def test_the_general_prior_needs_a_prompt(cohort, run, results):
    assert "Give --prompts" in run("segment images --prior general --out out", 2)
    run("evaluate images/echo0.png --labels labels --prompts cases.csv --prior general --out out")
    assert results().method[0] == "appearance" and results().dice[0] > 0.8


@pytest.mark.parametrize("start", ["heart", "scratch"])
def test_a_trained_prior_has_the_terms_of_its_start(cohort, run, monkeypatch, start):
    monkeypatch.setattr(training, "train_steps", partial(training.train_steps, effort=0.01))
    run(f"train images --labels labels --start {start} --folds 0 --out p.usprior")
    assert us.load_prior("p.usprior").terms == (us.heart_prior().terms if start == "heart" else "")
