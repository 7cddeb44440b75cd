import numpy as np
import pytest
from scipy import ndimage

import napari_usseg as us
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.image.frame import Frame
from napari_usseg.speckle import phantoms


def prompt_for(kind, mask, landmarks=None, contour=None):
    points = np.argwhere(mask)
    values = {
        "point": points.mean(axis=0) + 2,
        "box": np.concatenate([points.min(axis=0) - 2, points.max(axis=0) + 3]),
        "landmarks": landmarks,
        "contour": contour,
    }
    return {} if kind == "none" else {kind: values[kind]}


@pytest.mark.parametrize("kind", ["none", "point", "box", "landmarks", "contour"])
def test_appearance_beats_the_blind_outline(learned, unseen, kind):
    seeing, blind = [], []
    for each in unseen:
        prompt = prompt_for(kind, each.mask, each.landmarks, each.contour[::6] + np.array([0, 3]))
        result = us.segment(each.image, spacing=each.spacing, prior=learned, **prompt)
        frame = Frame(each.image, each.spacing)
        guess = learned.blind(frame, make_prompt(frame.shape, frame.aspect, **prompt))
        assert result.method == "appearance"
        seeing.append(us.dice(result.mask, each.mask))
        blind.append(us.dice(rasterise(guess.contour, frame.shape), each.mask))
    assert np.mean(seeing) > max(0.95, np.mean(blind) + 0.005)


DISPLAYS = {
    "mirrored": (np.fliplr, 1),
    "apex down": (np.flipud, 1),
    "on its side": (np.transpose, 1),
    "bordered": (lambda array: np.pad(array, ((40, 10), (70, 20))), 1),
    "tall pixels": (lambda array: np.repeat(array, 2, axis=1), (1, 0.5)),
    "uncalibrated": (np.asarray, None),
}


@pytest.mark.parametrize("display", DISPLAYS)
def test_other_displays_need_no_prompt(learned, unseen, display):
    change, scale = DISPLAYS[display]
    scores = []
    for each in unseen:
        spacing = scale and np.multiply(each.spacing, scale)
        found = us.segment(change(each.image), spacing=spacing, prior=learned)
        scores.append(us.dice(found.mask, change(each.mask)))
    assert np.mean(scores) > 0.94


def test_the_grey_scale_does_not_matter(learned, unseen):
    image = unseen[0].image
    plain = us.segment(image, prior=learned).mask
    for other in (image.astype(np.uint16) * 257, image / 255, image * 3.0 - 500):
        assert us.dice(us.segment(other, prior=learned).mask, plain) > 0.995


def test_only_the_trained_structure_is_confident(learned, unseen):
    assert np.median([us.segment(each.image, prior=learned).confidence for each in unseen]) > 0.8
    noise = np.random.default_rng(0).rayleigh(30, (160, 160))
    strangers = [noise, ndimage.gaussian_filter(noise, 2)]
    strangers += [phantoms.vessel(160).image, phantoms.three_lobes(160)[0]]
    for image in strangers:
        for prompt in ({}, {"point": (80, 80)}, {"box": (40, 55, 120, 105)}):
            assert us.segment(image, prior=learned, **prompt).confidence < 0.5


@pytest.mark.parametrize("method", ["snake", "variational"])
def test_both_engines_take_the_learned_term(learned, unseen, method):
    found = [us.segment(each.image, prior=learned, method=method).mask for each in unseen]
    assert np.mean([us.dice(a, b.mask) for a, b in zip(found, unseen, strict=True)]) > 0.94


def test_a_border_that_no_grey_level_marks_is_learned():
    """The labels lie a fixed share outside a bright ring, as an expert's convention might."""
    rng = np.random.default_rng(0)
    rows, cols = np.mgrid[:128, :128]

    def ring():
        (row, col), (height, width) = rng.uniform(54, 74, 2), rng.uniform(20, 32, 2)
        radius = np.hypot((rows - row) / height, (cols - col) / width)
        echo = 20 + 60 * np.exp(-(((radius - 0.8) / 0.08) ** 2))
        return radius < 1, rng.rayleigh(echo)

    prior = us.train_prior(*zip(*[ring() for _ in range(16)], strict=True))
    assert not prior.has_base_plane
    tests = [ring() for _ in range(6)]
    assert np.mean([us.dice(us.segment(im, prior=prior).mask, mask) for mask, im in tests]) > 0.95


def test_a_burned_in_mark_does_not_flatten_the_echoes(learned, unseen):
    for each in unseen[:3]:
        marked = each.image.astype(np.uint16)
        row, col = np.argwhere(each.mask).max(axis=0)
        marked[row + 12 : row + 14, col : col + 2] = 65535
        found = us.segment(marked, landmarks=each.landmarks, prior=learned)
        assert us.dice(found.mask, each.mask) > 0.95


def test_a_band_with_two_square_ends_is_learned():
    *vessels, new = [phantoms.vessel(160, seed) for seed in range(13)]
    prior = us.train_prior([each.mask for each in vessels], [each.image for each in vessels])
    found = us.segment(new.image, np.argwhere(new.mask).mean(axis=0), prior=prior)
    assert us.dice(found.mask, new.mask) > 0.9
