import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.special import ellipe

import napari_usseg as us
from napari_usseg.geometry.contours import resample
from napari_usseg.geometry.masks import rasterise
from napari_usseg.measure.volume import find_discs
from napari_usseg.speckle.phantoms import ventricle

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

HALF_TURN = np.linspace(-np.pi / 2, np.pi / 2, 100)


def dome(length, radius):
    return np.c_[length * np.cos(HALF_TURN), radius * np.sin(HALF_TURN)]


# Profiles in mm with the base at height 0, and volumes over pi.
SOLIDS = {
    "ellipsoid": (np.r_[dome(40, 22), -dome(40, 22)[1:-1]], 4 / 3 * 40 * 22**2),
    "sphere": (np.r_[dome(25, 25), -dome(25, 25)[1:-1]], 4 / 3 * 25**3),
    "half ellipsoid": (dome(80, 24), 2 / 3 * 80 * 24**2),
    "hemisphere": (dome(35, 35), 2 / 3 * 35**3),
    "bullet": (
        np.r_[[(0, -22)], dome(22, 22) + np.array([55, 0]), [(0, 22)]],
        22**2 * (55 + 44 / 3),
    ),
    "cone": (np.array([(0, -25), (80, 0), (0, 25)]), 25**2 * 80 / 3),
    "cylinder": (np.array([(0, -20), (70, -20), (70, 20), (0, 20)]), 20**2 * 70),
}


def placed(profile, degrees, spacing):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return (profile @ [[cos, sin], [-sin, cos]] + 90.13) / spacing


def mask_of(contour, spacing):
    return rasterise(contour, tuple((180 / np.array(spacing)).astype(int)))


@pytest.mark.parametrize("spacing", [(0.3, 0.3), (0.25, 0.5), (0.6, 0.3)])
@pytest.mark.parametrize("name", SOLIDS)
def test_solids_at_any_tilt_and_pixel_aspect(name, spacing):
    profile, volume = SOLIDS[name]
    for degrees in range(0, 360, 19):
        contour = placed(profile, degrees, spacing)
        ml = np.pi * volume / 1000
        assert us.lv_volume(contour, spacing=spacing) == pytest.approx(ml, rel=0.003)
        assert us.lv_volume(mask_of(contour, spacing), spacing=spacing) == pytest.approx(
            ml, rel=0.02
        )


def test_biplane_takes_each_views_spacing_and_the_longer_axis():
    four, two = placed(dome(80, 25), 10, (0.3, 0.3)), placed(dome(72, 18), 200, (0.5, 0.4))
    volume = us.lv_volume(four, two, spacing=[0.3, (0.5, 0.4)])
    assert volume == pytest.approx(2 / 3 * np.pi * 80 * 25 * 18 / 1000, rel=0.003)


def test_the_discs_lie_where_they_are_drawn():
    spacing = (0.25, 0.5)
    discs = find_discs(placed(SOLIDS["cone"][0], 33, spacing), spacing)
    heights = np.arange(2, 80, 4)
    rims = np.stack([np.c_[heights, side * 25 * (1 - heights / 80)] for side in (-1, 1)], axis=1)
    np.testing.assert_allclose(discs.chords, placed(rims, 33, spacing), atol=0.5)
    np.testing.assert_allclose(
        discs.axis, placed(np.array([(0, 0), (80, 0)]), 33, spacing), atol=0.5
    )
    assert discs.wall_length == pytest.approx(2 * np.hypot(80, 25), rel=0.002)


def test_marked_hinges_close_the_cavity():
    with_atrium = np.r_[dome(80, 24), -dome(30, 24)[1:-1]]
    discs = find_discs(with_atrium, 1.0, hinges=[(0, 24), (0, -24)])
    assert discs.volume() == pytest.approx(2 / 3 * np.pi * 80 * 24**2, rel=0.003)
    assert discs.wall_length == pytest.approx(2 * 80 * ellipe(1 - (24 / 80) ** 2), rel=0.002)
    assert us.lv_volume(with_atrium, spacing=1, hinges=discs.hinges) == discs.volume() / 1000


@pytest.mark.parametrize("slant", [-12, -5, 8, 15])
@pytest.mark.parametrize("degrees", [0, 70, 200])
def test_what_lies_beyond_slanted_hinges_does_not_count(slant, degrees):
    spacing = (0.3, 0.5)
    cavity = np.r_[[(-slant, -22)], dome(22, 22) + np.array([55, 0]), [(slant, 22)]]
    with_atrium = np.r_[cavity, [(-30, 22), (-30, -22)]]
    hinges = placed(cavity[[0, -1]], degrees, spacing)
    alone, cut = (
        find_discs(placed(each, degrees, spacing), spacing, hinges)
        for each in (cavity, with_atrium)
    )
    assert cut.volume() == pytest.approx(alone.volume(), rel=0.002)
    assert cut.wall_length == pytest.approx(110 + 22 * np.pi, rel=0.001)


@pytest.mark.parametrize("seed", range(4))
def test_rounded_corners_barely_change_the_ejection_fraction(seed):
    phases = [ventricle(128, seed, contraction=amount).contour for amount in (0, 1)]
    rounded = [gaussian_filter1d(resample(each, 200), 4, axis=0, mode="wrap") for each in phases]
    sharp, blunt = ([us.lv_volume(each, spacing=1) for each in pair] for pair in (phases, rounded))
    assert blunt[1] / blunt[0] == pytest.approx(sharp[1] / sharp[0], abs=0.005)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"four_chamber": dome(80, 24), "spacing": None}, "needs the pixel spacing"),
        ({"two_chamber": dome(80, 24), "spacing": [(1, 1), None]}, "needs the pixel spacing"),
        ({"spacing": 0}, "positive"),
        ({"four_chamber": np.zeros((9, 9))}, "empty"),
        ({"four_chamber": np.arange(81).reshape(9, 9)}, "several labels"),
        ({"four_chamber": np.ones((3, 9, 9))}, "2D"),
        ({"four_chamber": [(0, 0), (9, 9), (0, 9), (9, 0)]}, "crosses itself"),
        ({"hinges": [(0, 0), (0, 0)]}, "two different"),
        ({"hinges": [(500, 500), (520, 400)]}, "hinges"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(us.InputError, match=cause):
        us.lv_volume(**{"four_chamber": dome(80, 24), "spacing": 1.0} | arguments)


def test_any_mask_has_a_finite_volume():
    random = np.random.default_rng(0)
    for _ in range(200):
        mask = random.random(random.integers(1, 14, 2)) < random.uniform(0.2, 1)
        mask[0, 0] = True
        assert 0 < find_discs(mask, (1, 2)).volume() < np.inf
