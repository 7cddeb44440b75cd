import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import ellipe
from skimage.measure import find_contours

from napari_usseg.geometry.contours import ellipse_in
from napari_usseg.geometry.masks import rasterise
from napari_usseg.measure import size
from napari_usseg.measure.agreement import compare


def ellipse(long, short, degrees=0, spacing=1):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    upright = ellipse_in(np.array([(-long, -short), (long, short)]), 400)
    return (upright @ [[cos, sin], [-sin, cos]] + 50.2) / spacing


@pytest.mark.parametrize("spacing", [(0.5, 0.5), (0.3, 0.6)])
@pytest.mark.parametrize("degrees", [0, 22, 45, 110])
def test_an_ellipse_as_contour_and_as_mask(degrees, spacing):
    contour = ellipse(30, 18, degrees, np.array(spacing))
    for outline in (contour, contour[::-1], rasterise(contour, (340, 200)).astype(np.uint8) * 255):
        assert size.area(outline, spacing) == pytest.approx(np.pi * 30 * 18, rel=0.005)
        assert size.perimeter(outline, spacing) == pytest.approx(120 * ellipe(0.64), rel=0.007)
        assert size.diameters(outline, spacing) == pytest.approx((60, 36), rel=0.015)
        assert size.lumen_diameter(outline, spacing) == pytest.approx(np.sqrt(60 * 36), rel=0.005)


@pytest.mark.parametrize("length", [70, 300])
@pytest.mark.parametrize("degrees", [0, 8, 25])
def test_a_vessel_along_its_length_is_measured_square_to_its_walls(degrees, length):
    rows, cols = np.indices((260, length)) - np.array([130.3, length / 2])[:, None, None]
    across = rows * np.cos(np.radians(degrees)) - cols * np.sin(np.radians(degrees))
    view = "longitudinal" if length == 70 and degrees else "auto"
    assert size.lumen_diameter(np.abs(across) < 20, 0.1, view) == pytest.approx(4, rel=0.01)


def test_concentric_circles_lie_their_radii_apart():
    scores = compare(ellipse(30, 30), ellipse(24, 24), 0.5)
    expected = {"dice": 2 * 24**2 / (30**2 + 24**2), "mean_distance_mm": 3, "hausdorff_mm": 3}
    assert scores == pytest.approx(expected, rel=0.002)


def test_distances_between_masks_match_brute_force_with_a_stray_piece():
    first, second = (rasterise(each, (100, 100)) for each in (ellipse(30, 18), ellipse(25, 22, 40)))
    first[3:5, 90:93] = True
    borders = [np.vstack(find_contours(mask)) * (0.3, 0.7) for mask in (first, second)]
    distances = cdist(*(np.unique(border, axis=0) for border in borders))
    there, back = distances.min(axis=0), distances.min(axis=1)
    scores = compare(first, second, (0.3, 0.7))
    assert scores["hausdorff_mm"] == pytest.approx(max(there.max(), back.max()))
    assert scores["mean_distance_mm"] == pytest.approx((there.mean() + back.mean()) / 2)


def test_a_contour_agrees_with_its_own_mask_in_pixels():
    contour = ellipse(30, 18, 20)
    scores = compare(contour, rasterise(contour, (100, 100)))
    assert scores["dice"] == 1
    assert scores["mean_distance_px"] < 0.4 and scores["hausdorff_px"] < 1


def test_an_empty_mask_has_no_distance():
    scores = compare(np.zeros((9, 9)), np.ones((9, 9)))
    assert scores["dice"] == 0 and np.isnan(scores["hausdorff_px"])
