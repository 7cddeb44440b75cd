import inspect

import numpy as np
import pytest
from scipy.ndimage import binary_erosion, gaussian_filter

import napari_usseg as us
from napari_usseg.base.steps import finish
from napari_usseg.geometry.contours import corners_of, ellipse_in
from napari_usseg.geometry.masks import rasterise
from napari_usseg.speckle import phantoms
from napari_usseg.workflow.segmentation import segment_steps

pytestmark = pytest.mark.filterwarnings("error")

ENGINES = ("snake", "variational")


@pytest.fixture(scope="module")
def heart():
    return phantoms.ventricle(160)


def test_the_signature_names_every_prompt():
    names = list(inspect.signature(us.segment).parameters)
    assert names[:5] == ["image", "point", "box", "contour", "landmarks"]


@pytest.mark.parametrize(
    ("given", "method"),
    [
        ({}, "snake"),
        ({"prior": us.ventricle_prior()}, "variational"),
        ({"prior": us.ventricle_prior(), "snake": us.SnakeOptions()}, "snake"),
        ({"variational": us.VariationalOptions()}, "variational"),
        ({"method": "snake", "variational": us.VariationalOptions()}, "snake"),
    ],
)
def test_the_method_follows_the_prior_and_the_settings(heart, given, method):
    assert us.segment(heart.image, landmarks=heart.landmarks, **given).method == method


@pytest.mark.parametrize("method", ENGINES)
def test_a_named_engine_needs_no_prompt(method):
    image, mask = phantoms.three_lobes()
    assert us.dice(us.segment(image, method=method).mask, mask) > 0.97


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "Give a point"),
        ({"prior": us.ventricle_prior()}, "needs a prompt"),
        ({"point": (80, 80), "method": "magic"}, "method must be one of"),
        ({"method": "appearance"}, "trained with images"),
        ({"point": (80, 80), "method": "appearance", "prior": us.ventricle_prior()}, "with images"),
        ({"point": (80, 80), "prior": "heart.usprior"}, "load_prior"),
        ({"point": (80, 80), "snake": {"hold": 0}}, "SnakeOptions"),
        ({"point": (80, 80), "variational": us.SnakeOptions()}, "VariationalOptions"),
        ({"point": (2, 2)}, "outside the scanned part"),
        ({"point": (2, 2), "method": "variational"}, "outside the scanned part"),
    ],
)
def test_bad_input_names_its_cause(heart, given, cause):
    with pytest.raises(us.InputError, match=cause):
        us.segment(heart.image, **given)


@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("click", [(0, 100), (100, 0), (199, 100), (3, 100), (199, 199)])
def test_a_click_on_the_border_finds_the_object_that_it_cuts(click, seed, method):
    mask = np.hypot(*(np.indices((200, 200)).T - click).T) < 50
    image = np.random.default_rng(seed).rayleigh(np.where(mask, 20, 45))
    assert us.dice(us.segment(image, click, method=method).mask, mask) > 0.95


@pytest.mark.parametrize("method", ENGINES)
def test_a_box_around_a_skull_finds_its_outer_edge(method):
    rows, cols = np.indices((240, 300)) - np.reshape((120, 150), (2, 1, 1))
    head = np.hypot((rows - 0.25 * cols) / 65, cols / 100) < 1
    bone = head & ~binary_erosion(head, iterations=7)
    image = np.random.default_rng(0).rayleigh(gaussian_filter(np.where(bone, 90.0, 25), 1))
    box = corners_of(np.argwhere(head)) + np.array([(-6, 5), (-3, 8)])
    assert us.dice(us.segment(image, box=box, method=method).mask, head) > 0.93
    assert us.dice(rasterise(ellipse_in(box), head.shape), head) < 0.88


@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize("cols", [140, 160])
def test_previews_lie_on_the_image_as_it_was_given(heart, cols, method):
    steps = []
    box = corners_of(heart.contour)
    result = finish(segment_steps(heart.image[:, :cols], box=box, method=method), steps.append)
    np.testing.assert_allclose(corners_of(steps[-1].contour), corners_of(result.contour), atol=3)
    assert all(0 < step.fraction <= 1 for step in steps)
