import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import napari_usseg as us
from napari_usseg.geometry.contours import ellipse_in
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.image.frame import Frame
from napari_usseg.prior.placement import Placement
from napari_usseg.speckle import phantoms
from napari_usseg.workflow.confidence import estimate_confidence
from napari_usseg.workflow.task import Task

pytestmark = pytest.mark.filterwarnings("error")

ENGINES = ("snake", "variational")
CIRCLE = ellipse_in(np.array([(50, 50), (150, 150)]))


def disc(radius):
    return np.hypot(*np.indices((200, 200)) - 100) < radius


def judged(image, placement=None):
    task = Task(Frame(image), Prompt("contour", CIRCLE), placement=placement)
    return estimate_confidence(CIRCLE, task)


def speckle(scales, seed=0):
    return np.random.default_rng(seed).rayleigh(scales)


@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize(
    "prompt", [{}, {"point": (100, 100)}, {"box": (50, 50, 150, 150)}, {"box": (50, 50, 65, 65)}]
)
def test_noise_is_not_confident(method, prompt):
    for seed in range(8):
        result = us.segment(speckle(np.full((200, 200), 40), seed), method=method, **prompt)
        assert result.confidence < 0.3


@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize("radius", [12, 50])
@pytest.mark.parametrize("scales", [(10, 45), (45, 10)])
def test_a_plain_object_is_confident(method, radius, scales):
    result = us.segment(speckle(np.where(disc(radius), *scales)), (100, 100), method=method)
    assert result.confidence > 0.7
    assert result.doubtful.mean() < 0.2


@pytest.mark.parametrize("shadow", [10, np.nan])
def test_a_shadowed_stretch_is_doubtful_and_the_rest_is_not(shadow):
    image = speckle(np.where(disc(50), 10, 45))
    whole, _ = judged(image)
    image[70:130, 120:] = speckle(np.full((60, 80), shadow))
    confidence, doubtful = judged(image)
    in_shadow = np.abs(np.arctan2(*(CIRCLE - 100).T))
    assert doubtful[in_shadow < 0.35].all()
    assert not doubtful[in_shadow > 0.9].any()
    assert confidence < whole


@pytest.mark.parametrize("seed", range(3))
def test_a_ventricles_missing_wall_is_doubtful(seed):
    whole, shadowed = (phantoms.ventricle(seed=seed, missing_wall=gap) for gap in (False, True))
    result = us.segment(shadowed.image, landmarks=shadowed.landmarks, prior=us.ventricle_prior())
    gap = np.argwhere(gaussian_filter(whole.image - shadowed.image.astype(float), 2) > 20)
    distance = np.hypot(*(result.contour - gap.mean(axis=0)).T)
    assert result.doubtful[distance.argsort()[:8]].all()
    assert result.doubtful[distance > 60].mean() < 0.25


def test_learned_appearance_gives_its_own_confidence_and_doubts():
    spread = np.where(np.arange(len(CIRCLE)) < 10, 8.0, 1.0)
    confidence, doubtful = judged(disc(50), Placement(CIRCLE, spread, 0.8))
    assert confidence == 0.8
    assert doubtful[1:10].all()
    assert not doubtful[11:].any()
