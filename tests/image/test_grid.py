import numpy as np
import pytest
from scipy import ndimage

from napari_usseg.image import grid


@pytest.fixture(params=range(3))
def levels(request):
    rng = np.random.default_rng(request.param)
    values = rng.integers(0, 4, rng.integers(16, 40, 2)) / 4
    values[rng.random(values.shape) < 0.03] = np.nan
    return values


@pytest.mark.parametrize("reach", [1, 2, 5])
def test_counts_agree_with_scipy(levels, reach):
    mask, square = levels > 0.3, np.ones((2 * reach + 1,) * 2)
    expected = ndimage.convolve(mask.astype(int), square, mode="nearest")
    assert np.array_equal(grid.count_around(mask, reach), expected)


def test_peaks_agree_with_scipy(levels):
    expected = ndimage.maximum_filter(np.nan_to_num(levels), 3)
    assert np.array_equal(grid.peak_around(levels), expected)


def test_unevenness_agrees_with_scipy(levels):
    expected = ndimage.generic_filter(
        levels, lambda near: np.abs(near - near[4]).max(), 3, mode="constant", cval=np.nan
    )
    assert np.array_equal(grid.unevenness(levels), expected, equal_nan=True)


def test_roughness_agrees_with_scipy(levels):
    known = np.nan_to_num(levels)
    bends = [ndimage.convolve1d(known, [1, -2, 1], axis, mode="nearest") for axis in (0, 1)]
    assert np.allclose(grid.roughness(levels), np.abs(bends).min(axis=0))
