"""Training that starts from another prior."""

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field
from napari_usseg.prior.network import features, layers
from napari_usseg.prior.network.transfer import adapted
from napari_usseg.prior.outlines import POINTS
from napari_usseg.prior.prompt_regression import PromptRegressor
from napari_usseg.prior.prompts import OrientedPrompt

SHARED = features.input_count(1, paired=False)


def network(borders, paired=False, classes=0, seed=0):
    rng = np.random.default_rng(seed)
    links = rng.random((borders, POINTS, borders, POINTS)) / POINTS / borders
    reaches = (1, 2) if borders == 1 else (1, layers.ACROSS, 2)
    inputs, outputs = features.input_count(borders, paired), features.OUTPUTS + classes
    weights = layers.initial_weights(inputs, 8, reaches, outputs, links, rng)
    weights[-3] += rng.normal(size=weights[-3].shape).astype(np.float32)
    return weights


def inputs(borders, paired=False):
    shape = borders, POINTS, 2, features.input_count(borders, paired)
    return np.random.default_rng(1).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("before", [1, 3])
@pytest.mark.parametrize("sources", [(0,), (0, 0), (0, 0, 0, 0)])
@pytest.mark.parametrize("paired", [False, True])
def test_any_network_adapts_to_any_borders(before, sources, paired):
    blank = network(len(sources), paired, classes=2)
    weights = adapted(network(before, paired=True), blank, sources, same_classes=False)
    assert layers.is_consistent(weights, len(sources), POINTS)
    output = layers.forward(weights, inputs(len(sources), paired))
    assert output[..., : features.OUTPUTS].all()
    assert not output[..., features.OUTPUTS :].any()


def test_new_inputs_change_nothing():
    trained, seen = network(1), inputs(1, paired=True)
    weights = adapted(trained, network(1, paired=True), (0,), same_classes=True)
    expected = layers.forward(trained, seen[..., :SHARED])
    assert layers.forward(weights, seen) == pytest.approx(expected, abs=1e-4)


def test_borders_in_another_order_give_the_same_answers_in_that_order():
    trained, seen, order = network(3, classes=2), inputs(3), [2, 0, 1]
    weights = adapted(trained, network(3, classes=2, seed=1), order, same_classes=True)
    columns = [*range(SHARED), *(SHARED + 2 * old + part for old in order for part in (0, 1))]
    output = layers.forward(weights, seen[order][..., columns])
    assert output == pytest.approx(layers.forward(trained, seen)[order], abs=1e-3)


def train(hearts, **options):
    return us.train_prior(
        [each.mask for each in hearts], [each.image for each in hearts], **options
    )


def score(prior, hearts):
    results = (us.segment(each.image, each.contour.mean(axis=0), prior=prior) for each in hearts)
    return np.mean([us.dice(r.mask, each.mask) for r, each in zip(results, hearts, strict=True)])


def test_a_short_training_gains_from_the_general_model_and_inherits_its_terms(taught, unseen):
    tuned, fresh = (train(taught[:3], effort=0.1, start=start) for start in (None, "scratch"))
    assert 1 - score(tuned, unseen) < min(0.8 * (1 - score(fresh, unseen)), 0.04)
    assert (tuned.terms, fresh.terms) == (us.general_prior().terms, "")
    assert not tuned.is_general


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_box_uses_the_image_even_with_very_few_labels(taught, unseen, count):
    prior = train(taught[:count], effort=0.1)
    for heart in unseen:
        low, high = heart.contour.min(axis=0), heart.contour.max(axis=0)
        loose = low - 0.08 * (high - low), high + 0.08 * (high - low)
        assert us.dice(us.segment(heart.image, box=loose, prior=prior).mask, heart.mask) > 0.9


def test_few_labels_of_one_width_still_let_the_hinges_widen_the_outline():
    circle = 50 - 20 * np.exp(2j * np.pi * (np.arange(POINTS) - ol.APEX) / POINTS)
    field, wide = Field(np.ones(2), 1, 0, 100.0, None), ol.stretch(circle, np.array(1 + 1.3j))
    prompt, errors = OrientedPrompt(field, "landmarks", wide[ol.LANDMARKS]), []
    for varied in (False, True):
        rng = np.random.default_rng(0)
        regressor = PromptRegressor.fit(np.array([circle] * 3), [field] * 3, rng, varied)
        errors.append(np.abs(regressor.predict(prompt) - wide).max())
    assert errors[1] < 0.75 * errors[0]  # the ridge halves a trend that three labels show


def test_training_from_the_heart_model_keeps_its_terms_and_leaves_it_unchanged(taught, tmp_path):
    heart = us.heart_prior()
    before = [array.copy() for array in heart.to_arrays().values()]
    train(taught[:2], effort=0.05, start=heart).save(tmp_path / "own.usprior")
    assert us.load_prior(tmp_path / "own.usprior").terms == heart.terms
    assert all(map(np.array_equal, before, heart.to_arrays().values()))


@pytest.mark.parametrize(
    ("start", "images", "message"),
    [
        ("general.usprior", True, 'a prior or "scratch"'),
        (us.ventricle_prior, True, "without images"),
        (us.general_prior, False, "needs the images"),
    ],
)
def test_a_start_that_cannot_be_used_is_refused(taught, start, images, message):
    start = start() if callable(start) else start
    with pytest.raises(us.InputError, match=message):
        us.train_prior([taught[0].mask], [taught[0].image] if images else None, start=start)
