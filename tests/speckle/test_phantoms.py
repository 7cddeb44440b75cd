import numpy as np
import pytest
from scipy import ndimage, stats

from napari_usseg import InputError, dice
from napari_usseg.geometry.contours import first_crossing, nearest_on, signed_area
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.speckle import phantoms


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_three_lobes_follow_their_rayleigh_laws():
    image, mask = phantoms.three_lobes()
    assert mask[128, 128]
    assert stats.kstest(image[mask], "rayleigh", (0, 20)).pvalue > 0.01
    assert stats.kstest(image[~mask], "rayleigh", (0, 45)).pvalue > 0.01


@pytest.mark.parametrize("seed", range(5))
def test_ventricle_is_a_dark_cavity_in_a_fan(seed):
    heart = phantoms.ventricle(seed=seed)
    wall = ndimage.binary_dilation(heart.mask, iterations=6) & ~heart.mask
    assert heart.image.dtype == np.uint8
    assert heart.image[wall].mean() > 2.5 * heart.image[heart.mask].mean()
    assert heart.image[heart.mask].min() > 0
    assert not heart.image[:40, :40].any()
    assert first_crossing(heart.contour) is None
    assert signed_area(heart.contour) == pytest.approx(heart.mask.sum(), rel=0.01)
    assert nearest_on(heart.contour, heart.landmarks)[0].max() < 1e-9
    ordered = make_prompt((256, 256), np.ones(2), landmarks=heart.landmarks[::-1]).points
    np.testing.assert_array_equal(heart.landmarks, ordered)


def test_seed_sets_the_anatomy_at_any_size():
    small, large = phantoms.ventricle(128, seed=3), phantoms.ventricle(1024, seed=3)
    assert dice(small.mask, large.mask[4::8, 4::8]) > 0.99
    assert dice(small.mask, phantoms.ventricle(128, seed=4).mask) < 0.95
    assert large.spacing[0] == small.spacing[0] / 8
    np.testing.assert_array_equal(small.image, phantoms.ventricle(128, seed=3).image)


def test_missing_wall_looks_like_blood():
    whole, shadowed = phantoms.ventricle(), phantoms.ventricle(missing_wall=True)
    row = int(np.argwhere(whole.mask)[:, 0].mean())
    edge = np.flatnonzero(whole.mask[row])[-1]
    wall = np.s_[row - 8 : row + 8, edge + 3 : edge + 13]
    blood = whole.image[whole.mask].mean()
    assert shadowed.image[wall].mean() == pytest.approx(blood, rel=0.2)
    assert whole.image[wall].mean() > 2 * blood
    np.testing.assert_array_equal(whole.mask, shadowed.mask)


def test_beats_repeat():
    cine = phantoms.beating_ventricle(frames=20, size=96, beats=2)
    areas = cine.mask.sum(axis=(1, 2))
    assert cine.frame_time == pytest.approx(0.1)
    assert (areas[:10].argmax(), areas[:10].argmin()) == (0, 4)
    assert areas[4] / areas[0] == pytest.approx(0.85 * 0.73, rel=0.02)
    np.testing.assert_allclose(cine.contour[:10], cine.contour[10:])


def test_speckle_moves_with_the_wall_and_fades():
    cine = phantoms.beating_ventricle(frames=61, beats=61 / 30)
    detail = cine.image - ndimage.gaussian_filter(cine.image.astype(float), (0, 2, 2))

    def wall(frame, placed_as):
        points = cine.contour[placed_as, 4:20, None] + np.arange(2, 6)[:, None] * (0, 1)
        return ndimage.map_coordinates(detail[frame], points.reshape(-1, 2).T, order=1)

    assert 0.6 < correlation(wall(6, 6), wall(7, 7)) < 0.97
    assert correlation(wall(6, 6), wall(7, 6)) < 0.3
    assert correlation(wall(0, 0), wall(60, 60)) < 0.3


def test_vessel_runs_off_both_sides_and_pulses():
    cine = phantoms.pulsing_vessel(frames=10, dilation=0.2)
    widths = cine.mask.sum(axis=1)
    assert widths.min() > 40
    assert widths[4].mean() / widths[0].mean() == pytest.approx(1.2, rel=0.01)
    np.testing.assert_array_equal(phantoms.vessel().image, cine.image[0])


@pytest.mark.parametrize(
    ("make", "arguments"),
    [
        (phantoms.three_lobes, {"size": 0}),
        (phantoms.ventricle, {"size": 64.5}),
        (phantoms.ventricle, {"contraction": 2}),
        (phantoms.beating_ventricle, {"frames": 0}),
        (phantoms.beating_ventricle, {"beats": np.nan}),
        (phantoms.pulsing_vessel, {"dilation": -1}),
    ],
)
def test_bad_arguments_are_named(make, arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        make(**arguments)


def test_the_hearts_speckle_moves_with_its_material_points():
    cine = phantoms.beating_heart(2, 256, 0.16, start=0.16)
    wall = (cine.endocardium + cine.epicardium)[:, np.r_[2:15, 46:59]] / 2
    patches = wall[:, :, None, None] + np.moveaxis(np.mgrid[-2:3, -2:3], 0, -1)

    def grey(frame, places):
        return ndimage.map_coordinates(cine.image[frame] / 1, places.reshape(-1, 2).T, order=1)

    followed, fixed = (
        np.corrcoef(grey(0, patches[0]), grey(1, each))[0, 1] for each in patches[::-1]
    )
    assert followed > 0.5 > 0.3 > fixed


def test_the_hearts_truth_agrees_with_its_labels():
    cine = phantoms.beating_heart(5, 256, 1, seed=1)
    axis = cine.endocardium[0, 30] - cine.endocardium[0, [0, -1]].mean(axis=0)
    across = np.array([axis[1], -axis[0]]) / np.hypot(*axis)

    def millilitres(frame, label):  # by Pappus: each pixel sweeps half a turn round the axis
        radii = (np.argwhere(cine.labels[frame] == label) - cine.endocardium[frame, 30]) @ across
        return np.pi * np.abs(radii).sum() * cine.spacing[0] ** 3 / 1000

    for frame in (0, 2):
        assert millilitres(frame, 1) == pytest.approx(cine.volume_ml[frame], rel=0.02)
        assert millilitres(frame, 2) * 1.05 == pytest.approx(cine.mass_g, rel=0.02)
        assert millilitres(frame, 3) == pytest.approx(cine.atrial_volume_ml[frame], rel=0.03)
    assert cine.image[cine.labels == 1].mean() < cine.image[cine.labels == 2].mean() / 2
    with pytest.raises(InputError, match="strain"):
        phantoms.beating_heart(strain=(-20, -20))
