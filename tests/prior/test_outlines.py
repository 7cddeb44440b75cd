import numpy as np
import pytest

from napari_usseg.geometry.contours import ellipse_in, whole_image
from napari_usseg.geometry.masks import dice, rasterise, trace
from napari_usseg.image.frame import Frame
from napari_usseg.prior import outlines as ol
from napari_usseg.prior import prompts
from napari_usseg.prior.field import Field
from napari_usseg.prior.network import sampling
from napari_usseg.prior.network.augmentation import LabelledPyramids, make_samples
from napari_usseg.prior.network.pyramids import ImagePyramids


@pytest.fixture(scope="module")
def outlines(taught):
    return ol.correspond([trace(each.mask) for each in taught])[0]


def test_ventricles_correspond_at_their_true_landmarks(taught, outlines):
    for each, outline in zip(taught, outlines, strict=True):
        gaps = np.abs(outline[ol.LANDMARKS][:, None] - ol.as_complex(each.landmarks)).min(axis=1)
        assert gaps.max() < 0.12 * ol.size_of(outline)
        assert dice(rasterise(ol.smooth_contour(outline, True), (160, 160)), each.mask) > 0.98


def test_round_shapes_have_no_base_and_share_their_top():
    ellipses = [ellipse_in(np.array([[0, 0], [30, width]])) for width in (20, 30, 45)]
    outlines, has_base_plane = ol.correspond(
        [np.roll(e, 9 * i, axis=0) for i, e in enumerate(ellipses)]
    )
    assert not has_base_plane
    assert (outlines.real.argmin(axis=1) == ol.APEX).all()


@pytest.mark.parametrize("kind", ["point", "box", "landmarks"])
def test_an_outline_that_obeys_a_prompt_gives_that_prompt(outlines, kind):
    rng = np.random.default_rng(0)
    wanted = prompts.imitate_prompts(kind, outlines[::-1], rng)
    obedient = prompts.fitted_to_prompt(kind, outlines, wanted)
    assert np.allclose(prompts.imitate_prompts(kind, obedient, rng, error_scale=0), wanted)
    in_mirror = prompts.imitate_prompts(kind, ol.mirrored(obedient), rng, error_scale=0)
    assert np.allclose(prompts.mirrored_prompt(kind, wanted[0]), in_mirror[0])


def test_every_distorted_view_shows_its_truth_on_the_border(taught, outlines):
    frames = [Frame(50.0 + 100 * each.mask, sector=whole_image((160, 160))) for each in taught]
    field = Field(np.ones(2), 1, 0, 160, None)
    parts = [ImagePyramids.around(f, field, o, 1.0) for f, o in zip(frames, outlines, strict=True)]
    for has_base_plane in (True, False):
        count, pyramids = len(outlines), ImagePyramids.joined([*parts, parts[0]])
        known = np.ones((count, 1), bool), np.array([has_base_plane])
        cines, views = np.arange(count) // 2, np.zeros((count, 0))
        data = LabelledPyramids(pyramids, 1, outlines[:, None], *known, 1, cines, views)
        samples = make_samples(data, 100, np.random.default_rng(0))
        first, second = samples.views.images[samples.paired].reshape(-1, 2).T
        real = np.maximum(first, second) < count
        assert len(first) > 10 and (first ^ 1 == second)[real].all()
        real = np.flatnonzero(~samples.decoys)
        features = np.zeros((1, ol.POINTS, len(real), sampling.CHANNELS), np.float32)
        views, truths = samples.views[real], samples.truths[real]
        sampling.sample(pyramids, views, truths, features)
        steps = np.diff(sampling.profiles(features[0]).mean(axis=0))
        assert np.abs(sampling.OFFSETS[steps.argmin(axis=1)]).max() < 0.02
