import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.base.steps import finish
from napari_usseg.prior import training
from napari_usseg.prior.examples import Examples


def test_bad_labels_are_reported_by_name(blob):
    speck, halves = blob(), blob()
    speck[0, 0], halves[30] = True, False
    masks = [blob(15), np.zeros((9, 9)), halves, blob(15) * 7, speck, blob(1.5, 1.5)]
    prior = us.train_prior(masks, names=["good", "blank", "halves", "copy", "speck", "dot"])
    assert prior.label_count == 2
    assert prior.report.skipped == (
        "Skipped blank: it is empty.",
        "Skipped halves: it is fragmented into 2 pieces.",
        "Skipped copy: it is a duplicate of good.",
        "Skipped dot: it has fewer than 16 pixels.",
    )
    assert prior.report.repaired == ("Kept the largest of the 2 fragments of speck.",)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (lambda m: {"masks": []}, "no usable label"),
        (lambda m: {"masks": m}, "sequence of 2D arrays"),
        (lambda m: {"masks": [m], "images": [m, m]}, "2 images for 1 masks"),
        (lambda m: {"masks": [m], "images": [m[1:]]}, "mask 0: The label has shape"),
        (lambda m: {"masks": [m], "spacing": [1, 2, 3]}, "3 spacings"),
        (lambda m: {"masks": [m], "folds": 1}, "2 folds"),
        (lambda m: {"masks": [m], "effort": 0}, "effort"),
    ],
)
def test_bad_input_names_its_cause(blob, arguments, cause):
    with pytest.raises(us.InputError, match=cause):
        us.train_prior(**arguments(blob()))


def test_one_label_is_enough_to_train(taught):
    first = taught[0]
    prior = us.train_prior([first.mask], [first.image], effort=0.5, folds=3)
    assert us.dice(us.segment(first.image, prior=prior).mask, first.mask) > 0.93
    assert "second source" in prior.report.summary()


def test_the_seed_fixes_the_prior(taught):
    masks, images = [each.mask for each in taught[:4]], [each.image for each in taught[:4]]
    prints = [us.train_prior(masks, images, effort=0.1, seed=s).fingerprint for s in (0, 0, 1)]
    assert prints[0] == prints[1] != prints[2]


def test_cross_validation_never_splits_a_source(taught, monkeypatch):
    fitted, fit = [], Examples.fit
    monkeypatch.setattr(
        Examples, "fit", lambda self, c, *rest: fitted.append(c) or fit(self, c, *rest)
    )
    groups = np.arange(len(taught)) // 4
    prior = us.train_prior([each.mask for each in taught], groups=groups, folds=3)
    held_out = [np.setdiff1d(fitted[0], chosen) for chosen in fitted[1:]]
    assert sorted(np.concatenate(held_out)) == list(range(len(taught)))
    for chosen, tested in zip(fitted[1:], held_out, strict=True):
        assert not set(groups[chosen]) & set(groups[tested])
    dice = prior.report.dice
    assert 0.7 < dice["point"] < dice["landmarks"] < 0.97


def test_progress_rises_and_the_prior_comes_before_its_scores(taught):
    masks, images = [each.mask for each in taught[:6]], [each.image for each in taught[:6]]
    steps, early = [], []
    running = training.train_steps(masks, images, folds=2, effort=0.1, on_trained=early.append)
    prior = finish(running, steps.append)
    fractions = [step.fraction for step in steps]
    assert np.diff(fractions).min() > -1e-12 and fractions[-1] == pytest.approx(1)
    assert early[0].fingerprint == prior.fingerprint and not early[0].report.dice
    assert set(prior.report.dice) == {"none", "point", "box", "landmarks"}


def test_masks_drawn_apex_down_serve_apex_down_scans(taught, unseen):
    prior = us.train_prior([each.mask[::-1] for each in taught])
    for each in unseen[:4]:
        mask = each.mask[::-1]
        box = [*np.argwhere(mask).min(axis=0), *np.argwhere(mask).max(axis=0)]
        assert us.dice(us.segment(each.image[::-1], box=box, prior=prior).mask, mask) > 0.92


def test_a_shape_prior_needs_a_prompt(blob):
    with pytest.raises(us.InputError, match="needs a prompt"):
        us.segment(blob() * 9, prior=us.train_prior([blob()]))
