import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.geometry.contours import first_crossing, nearest_on, signed_area
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.image.frame import Frame
from napari_usseg.speckle.phantoms import three_lobes, ventricle
from napari_usseg.workflow.initialisation.start import find_start
from napari_usseg.workflow.task import Task


def start_of(image, polarity="auto", **prompt):
    frame = Frame(image)
    start = find_start(Task(frame, make_prompt(frame.shape, frame.aspect, **prompt)), polarity)
    assert first_crossing(start.contour) is None
    assert signed_area(start.contour) > 0
    return start


def overlap(start, truth):
    return us.dice(rasterise(start.contour, truth.shape), truth)


@pytest.mark.parametrize(
    "prompt", [{}, {"point": (128, 128)}, {"point": (70, 128)}, {"box": (40, 50, 190, 205)}]
)
def test_a_distinct_pool_comes_from_the_coarsest_map(prompt):
    image, truth = three_lobes()
    start = start_of(image, **prompt)
    assert start.distinct
    assert overlap(start, truth) > 0.92


def test_a_box_around_part_of_a_pool_keeps_to_that_part():
    start = start_of(three_lobes()[0], box=(40, 95, 110, 160))
    assert not start.distinct
    np.testing.assert_allclose(start.contour.max(axis=0), (110, 160))


def test_a_click_closes_a_wall_that_has_a_gap():
    rows, cols = np.indices((300, 300)) - 150
    disc = np.hypot(rows, cols) < 40
    shadow = (cols > 0) & (np.abs(rows) < 15 + cols / 4)
    image = np.random.default_rng(0).rayleigh(np.where(disc | shadow, 20, 60))
    assert overlap(start_of(image, point=(145, 155)), disc) > 0.9


@pytest.mark.parametrize("scale", [15, 130])
@pytest.mark.parametrize("radius", [9, 40, 200])
def test_a_click_finds_the_size_and_the_polarity(radius, scale):
    rows, cols = np.indices((600, 700))
    disc = np.hypot(rows - 280, cols - 390) < radius
    image = np.random.default_rng(0).rayleigh(np.where(disc, scale, 45))
    assert overlap(start_of(image, point=(280 + radius / 4, 390)), disc) > 0.85


def test_a_drawn_contour_is_its_own_start():
    drawn = np.array([[90.0, 100.0], [160.0, 100.0], [160.0, 160.0]])
    np.testing.assert_array_equal(start_of(three_lobes()[0], contour=drawn).contour, drawn)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0]])
def test_landmarks_give_a_dome_through_all_three(order):
    phantom = ventricle()
    start = start_of(phantom.image, landmarks=phantom.landmarks[order])
    assert nearest_on(start.contour, phantom.landmarks)[0].max() < 1e-6
    assert overlap(start, phantom.mask) > 0.85


@pytest.mark.parametrize("prompt", [{}, {"point": (20, 20)}])
@pytest.mark.parametrize("value", [0, 7, np.nan])
def test_a_blank_image_has_nothing_to_start_from(value, prompt):
    with pytest.raises(us.InputError, match="blank"):
        start_of(np.full((50, 60), value), **prompt)
