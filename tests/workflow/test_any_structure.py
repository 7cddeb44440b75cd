"""The general model, as `segment` uses it without a prior."""

from dataclasses import replace

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.geometry.contours import ellipse_in
from napari_usseg.geometry.masks import rasterise
from napari_usseg.speckle import phantoms

pytestmark = pytest.mark.filterwarnings("error")

CENTRE = (150, 170)


def disc(radius, stretch=1):
    rows, cols = np.indices((300, 340)) - np.reshape(CENTRE, (2, 1, 1))
    return np.hypot(rows, cols / stretch) < radius


def speckle(scales, seed=0):
    return np.random.default_rng(seed).rayleigh(scales)


@pytest.fixture(scope="module")
def nested():
    return speckle(np.select([disc(28), disc(80)], [6, 25], 90))


def test_an_outline_that_a_stray_click_spoils_is_not_confident():
    image, click = speckle(np.where(disc(60), 15, 80)), (150, 150)
    spoilt, nudged = (us.segment(image, click, outside=[(150, col)]) for col in (175, 226))
    assert us.dice(spoilt.mask, disc(60)) < 0.8 < us.dice(nudged.mask, disc(60))
    assert spoilt.confidence < 0.5 < nudged.confidence


@pytest.mark.parametrize("radius", [7, 18, 45, 110])
@pytest.mark.parametrize("scales", [(12, 45), (45, 12)])
def test_a_click_finds_a_structure_of_any_size_and_polarity(radius, scales):
    result = us.segment(speckle(np.where(disc(radius), *scales)), CENTRE)
    assert result.method == "appearance"
    assert us.dice(result.mask, disc(radius)) > 1 - 0.8 / radius - 0.02


@pytest.mark.parametrize("prompt", [{"point": (128, 128)}, {"box": (42, 50, 200, 206)}])
def test_fine_lobes_survive(prompt):
    for seed in range(3):
        image, mask = phantoms.three_lobes(seed=seed)
        assert us.dice(us.segment(image, **prompt).mask, mask) > 0.97


def test_both_of_two_nested_structures_are_offered(nested):
    result = us.segment(nested, CENTRE)
    for truth in (disc(28), disc(80)):
        assert max(us.dice(each.mask, truth) for each in (result, *result.alternatives)) > 0.95


@pytest.mark.parametrize(("side", "radius"), [("inside", 80), ("outside", 28)])
def test_a_further_click_chooses_between_them(nested, side, radius):
    click, stroke = (150, 230), np.zeros(nested.shape, bool)
    stroke[click] = True
    result = us.segment(nested, CENTRE, **{side: [click]})
    assert us.dice(result.mask, disc(radius)) > 0.95
    assert np.array_equal(result.mask, us.segment(nested, CENTRE, **{side: stroke}).mask)
    assert all(each.mask[click] == (side == "inside") for each in (result, *result.alternatives))


def test_a_click_just_outside_trims_the_outline_and_takes_no_doubtful_speck(monkeypatch):
    image = speckle(np.where(disc(60), 12, 45))
    place = us.Prior.place

    def with_a_speck(prior, frame, prompt):
        placed = place(prior, frame, prompt)
        speck = replace(placed, contour=(placed.contour - CENTRE) / 10 + CENTRE, confidence=1e-4)
        return replace(placed, alternatives=(speck,))

    monkeypatch.setattr(us.Prior, "place", with_a_speck)
    result = us.segment(image, CENTRE, outside=[(150, 200)])
    assert not result.mask[150, 200]
    assert us.dice(result.mask, disc(60)) > 0.8


def test_an_empty_list_of_further_clicks_changes_nothing(nested):
    result = us.segment(nested, CENTRE, inside=[], outside=[])
    assert np.array_equal(result.contour, us.segment(nested, CENTRE).contour)


def test_a_further_click_beyond_the_image_is_refused(nested):
    with pytest.raises(us.InputError, match="outside point lies beyond"):
        us.segment(nested, CENTRE, outside=[(-4, 10)])


def test_a_box_round_nothing_gives_about_its_ellipse_and_no_confidence():
    box = np.array([(90, 80), (210, 260)])
    for seed in range(4):
        result = us.segment(speckle(np.full((300, 340), 40), seed), box=box)
        assert us.dice(result.mask, rasterise(ellipse_in(box), (300, 340))) > 0.9
        assert result.confidence < 0.5


@pytest.mark.parametrize("noise", ["rayleigh", "normal", "uniform"])
@pytest.mark.parametrize("shape", [(128, 128), (500, 600)])
def test_a_click_in_pure_noise_has_no_confidence(noise, shape):
    rng = np.random.default_rng(0)
    for _ in range(12):
        result = us.segment(getattr(rng, noise)(size=shape), rng.uniform(0.4, 0.6, 2) * shape)
        assert max(each.confidence for each in (result, *result.alternatives)) < 0.2


def test_a_long_thin_structure_goes_to_the_snake():
    truth = disc(12, stretch=12)
    result = us.segment(speckle(np.where(truth, 12, 45)), box=(138, 26, 162, 314))
    assert result.method == "snake"
    assert us.dice(result.mask, truth) > 0.9


@pytest.mark.parametrize("method", ["snake", "variational"])
def test_the_engines_can_start_from_it(method):
    image = speckle(np.where(disc(45), 12, 45))
    result = us.segment(image, CENTRE, prior=us.general_prior(), method=method)
    assert result.method == method
    assert us.dice(result.mask, disc(45)) > 0.96


@pytest.mark.parametrize("method", ["snake", "variational"])
def test_an_engine_runs_from_every_size_of_a_click(nested, method):
    result = us.segment(nested, CENTRE, prior=us.general_prior(), method=method)
    sizes = result, *result.alternatives
    assert all(each.method == method and each.energies for each in sizes)
    for truth in (disc(28), disc(80)):
        assert max(us.dice(each.mask, truth) for each in sizes) > 0.95


def test_it_needs_a_prompt(nested):
    with pytest.raises(us.InputError, match="give a point"):
        us.segment(nested, prior=us.general_prior())


def test_a_saved_copy_gives_the_same_outline(nested, tmp_path):
    us.general_prior().save(tmp_path / "copy.usprior")
    copy = us.load_prior(tmp_path / "copy.usprior")
    assert "CC BY 4.0" in copy.terms
    assert np.array_equal(*(us.segment(nested, CENTRE, prior=p).contour for p in (copy, None)))
