import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from napari_usseg.geometry.window import Window

IMAGE = np.random.default_rng(0).integers(0, 256, (40, 60)).astype(np.uint8)


@pytest.mark.parametrize("seed", range(20))
def test_a_window_covers_its_points_and_picks_as_scipy_does(seed):
    random = np.random.default_rng(seed)
    points, aspect = random.uniform(-30, 90, (2, 2)), random.uniform(1, 3, 2)
    cell = random.uniform(0.5, 6)
    window = Window.around(points, aspect, cell, margin=5)
    cells = window.to_cells(points)
    assert min(cells.min(), (np.array(window.shape) - 1 - cells).min()) * cell >= 5 - 1e-9
    np.testing.assert_allclose(window.to_image(cells), points)
    centres = window.to_image(np.moveaxis(np.indices(window.shape), 0, -1))
    expected = map_coordinates(
        IMAGE, np.moveaxis(centres, -1, 0), float, order=0, mode="grid-constant", cval=np.nan
    )
    np.testing.assert_array_equal(window.pick(IMAGE), expected)
    np.testing.assert_array_equal(window.pick(np.dstack([IMAGE] * 3))[..., 2], expected)


def test_a_cell_is_the_mean_of_its_known_pixels():
    image = np.where(IMAGE < 40, np.nan, IMAGE)
    image[:2, :3] = np.nan
    window = Window(np.array([0.5, 1.0]), np.array([2.0, 3.0]), (20, 20))
    expected = np.ma.masked_invalid(image).reshape(20, 2, 20, 3).mean(axis=(1, 3)).filled(np.nan)
    np.testing.assert_allclose(window.mean_of(window.subdivided().pick(image)), expected, rtol=1e-6)
