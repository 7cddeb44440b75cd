"""Contours and masks against scikit-image, SciPy, closed forms and brute force."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from scipy import ndimage
from scipy.interpolate import BSpline
from scipy.spatial.distance import cdist
from skimage.measure import grid_points_in_poly

from napari_usseg import InputError
from napari_usseg.geometry import contours, masks
from napari_usseg.geometry.base_line import apex_direction, base_corners
from napari_usseg.geometry.contours import points_at

seeds = pytest.mark.parametrize("seed", range(12))


def star(seed, count=14):
    random = np.random.default_rng(seed)
    angle = (np.arange(count) + random.random(count)) * 2 * np.pi / count
    return 30 + random.uniform(8, 28, (count, 1)) * np.c_[np.cos(angle), np.sin(angle)]


def scribble(seed, count=9):
    return np.random.default_rng(seed).uniform(-15, 75, (count, 2))


def crosses(contour):
    """Solve for the meeting point of each pair of edges in exact arithmetic."""
    points = [tuple(map(Fraction, point)) for point in contour.tolist()]
    edges = zip(points, points[1:] + points[:1], strict=True)
    for (a, b), (c, d) in combinations(edges, 2):
        u, v, w = ((q[0] - p[0], q[1] - p[1]) for p, q in ((a, b), (c, d), (a, c)))
        if det := u[0] * v[1] - u[1] * v[0]:
            along = [(w[0] * e[1] - w[1] * e[0]) / det for e in (u, v)]
            if all(1e-9 < t < 1 - 1e-9 for t in along):
                return True
    return False


@seeds
def test_rasterise_matches_scikit_image_also_off_the_image(seed):
    for contour in (star(seed), scribble(seed), scribble(seed) * 1e4):
        assert (masks.rasterise(contour, (50, 60)) == grid_points_in_poly((50, 60), contour)).all()


@seeds
def test_area_and_centroid_match_a_fine_raster(seed):
    pixels = np.argwhere(masks.rasterise(star(seed) * 10, (600, 600))) / 10
    far = star(seed) + 1e7
    assert contours.signed_area(far) == pytest.approx(len(pixels) / 100, rel=0.002)
    assert contours.signed_area(far[::-1]) == pytest.approx(-len(pixels) / 100, rel=0.002)
    np.testing.assert_allclose(contours.centroid(far) - 1e7, pixels.mean(axis=0), atol=0.02)


@seeds
def test_crossings_are_found_and_cut_off(seed):
    for contour in (star(seed), scribble(seed, 4), scribble(seed, 20)):
        assert (contours.first_crossing(contour) is not None) == crosses(contour)
        assert not crosses(contours.untangle(contour))


@seeds
def test_nearest_points_match_dense_sampling(seed):
    contour, points = star(seed), scribble(seed)
    distances, positions = contours.nearest_on(contour, points)
    dense = cdist(points, contours.resample(contour, 20_000)).min(axis=1)
    np.testing.assert_allclose(distances, dense, atol=0.01)
    np.testing.assert_allclose(np.hypot(*(points_at(contour, positions) - points).T), distances)


def test_a_circle_has_outward_normals_and_equal_edges():
    circle = contours.ellipse_in(np.array([(-5.0, -5), (5, 5)]))
    np.testing.assert_allclose(contours.normals(circle), circle / 5, atol=1e-12)
    np.testing.assert_allclose(contours.edge_lengths(circle), 10 * np.sin(np.pi / 64))


def test_the_spline_is_scipys():
    control = star(0)
    spline = BSpline(np.arange(-3, 18), np.vstack([control[-1:], control, control[:2]]), 3)
    np.testing.assert_allclose(contours.bspline(control), spline(np.arange(56) / 4))


@seeds
def test_components_and_tracing_match_scipy(seed):
    random = np.random.default_rng(seed)
    mask = random.random(random.integers(1, 40, 2)) < 0.62
    mask[0, 0] = True
    expected, _ = ndimage.label(mask)
    labels, sizes = masks.components(np.asfortranarray(mask))
    assert (labels == expected).all() and sizes.sum() == mask.sum()
    contour = masks.trace(mask)
    filled = ndimage.binary_fill_holes(expected == sizes.argmax(), np.ones((3, 3)))
    assert (masks.rasterise(contour, mask.shape) == filled).all()
    assert contours.first_crossing(contour) is None
    assert contours.signed_area(contour) == filled.sum() - 0.5


def test_the_main_piece_is_the_largest_or_the_one_pointed_at():
    mask = np.array([[1, 1, 0, 1]], dtype=bool)
    assert masks.main_component(mask).tolist() == [[1, 1, 0, 0]]
    assert masks.main_component(mask, np.array([[0, 0, 1, 1]]) > 0).tolist() == [[0, 0, 0, 1]]


def test_dice_and_empty_masks():
    assert masks.dice([[1, 1, 0]], [[0, 7, 0]]) == pytest.approx(2 / 3)
    assert masks.dice([[0]], [[0]]) == 1
    with pytest.raises(InputError, match="empty"):
        masks.trace(np.zeros((3, 3), dtype=bool))


@pytest.mark.parametrize("slant", [0, 0.3])
@pytest.mark.parametrize("length", [50, 90])
@seeds
def test_the_base_is_found_from_any_start_at_any_tilt(seed, length, slant):
    turn = np.linspace(-2, 2, 80)
    across = 24 * np.sin(turn)
    height = length * (np.cos(turn) - np.cos(2)) / (1 - np.cos(2))
    points = (height + slant * across + 1j * across) * np.exp(1j * seed)
    dome = np.c_[points.real, points.imag]
    contour = np.roll(dome, 7 * seed, axis=0)
    hinges = points_at(contour, base_corners(contour))
    np.testing.assert_allclose(hinges, dome[[-1, 0]], atol=0.3)
    assert apex_direction(contour, hinges) @ (np.cos(seed), np.sin(seed)) > 0.98
