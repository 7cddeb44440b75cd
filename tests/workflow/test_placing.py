"""Priors on images that show nothing, or several scans."""

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.image.frame import Frame
from napari_usseg.speckle import phantoms

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def heart():
    return phantoms.ventricle(256)


@pytest.fixture(scope="module")
def prior():
    hearts = [phantoms.ventricle(256, seed) for seed in range(1, 7)]
    return us.train_prior([each.mask for each in hearts], [each.image for each in hearts])


@pytest.mark.parametrize("value", [0, 90, np.nan])
@pytest.mark.parametrize("prompt", [{"point": (60, 60)}, {"box": (30, 40, 90, 80)}])
@pytest.mark.parametrize("bundled", [us.heart_prior, us.general_prior, us.ventricle_prior])
def test_no_prior_outlines_a_blank_image(value, prompt, bundled):
    with pytest.raises(us.InputError, match="blank"):
        us.segment(np.full((128, 128), value), prior=bundled(), **prompt)


@pytest.mark.parametrize("method", ["auto", "snake", "variational"])
def test_nor_does_one_without_a_prompt(prior, method):
    with pytest.raises(us.InputError, match="blank"):
        us.segment(np.zeros((128, 128), np.uint8), prior=prior, method=method)


@pytest.mark.parametrize("tiles", [(1, 2), (2, 1), (2, 2)])
@pytest.mark.parametrize("turns", [0, 1])
def test_a_mark_keeps_the_frame_to_its_fan(heart, tiles, turns):
    image = np.rot90(heart.image, turns)
    alone, frame = Frame(image).sector, Frame(np.tile(image, tiles))
    corner = np.subtract(frame.shape, image.shape)
    frame.include(corner + alone.mean(axis=0, keepdims=True))
    assert len(frame.fans) == np.prod(tiles)
    masks = (us.Outline.of(each).to_mask(frame.shape) for each in (frame.sector, alone + corner))
    assert us.dice(*masks) > 0.95


@pytest.mark.parametrize("shadow", [np.s_[:, 118:138], np.s_[150:170]])
def test_a_shadow_does_not_make_two_fans(heart, shadow):
    image = heart.image.copy()
    image[shadow] = 0
    frame = Frame(image)
    frame.include(np.array([[100.0, 100.0]]))
    assert np.ptp(frame.sector[:, 1]) > 0.9 * np.ptp(Frame(heart.image).sector[:, 1])
    assert frame.fans == ()


@pytest.mark.parametrize("seed", range(4))
def test_black_blood_does_not_make_two_fans(seed):
    heart = phantoms.ventricle(256, seed)
    frame = Frame(np.where(heart.mask, 0, heart.image))
    frame.include(np.argwhere(heart.mask).mean(axis=0, keepdims=True))
    assert frame.fans == ()
    assert us.Outline.of(frame.sector).to_mask(frame.shape)[heart.mask].mean() > 0.99


def test_two_scans_of_the_structure_need_a_prompt(heart, prior):
    both = np.tile(heart.image, 2)
    with pytest.raises(us.InputError, match="shows 2 scans"):
        us.segment(both, prior=prior)
    found = us.segment(both, np.argwhere(heart.mask).mean(axis=0), prior=prior)
    assert us.dice(found.mask, np.hstack([heart.mask, 0 * heart.mask])) > 0.9


def test_the_only_scan_that_shows_the_structure_is_outlined(heart, prior):
    fan = us.Outline.of(Frame(heart.image).sector).to_mask(heart.mask.shape)
    noise = (fan * np.random.default_rng(0).rayleigh(40, fan.shape)).astype(heart.image.dtype)
    found = us.segment(np.hstack([noise, heart.image]), prior=prior)
    assert us.dice(found.mask, np.hstack([0 * heart.mask, heart.mask])) > 0.9
