import numpy as np
import pytest
from scipy import ndimage

from napari_usseg.geometry.masks import components


@pytest.mark.parametrize("density", [0, 0.2, 0.5, 0.6, 0.8, 1])
def test_pieces_are_numbered_as_scipy_does(density):
    rng = np.random.default_rng(0)
    for shape in [(0, 3), (3, 0), (1, 1), (1, 9), (9, 1), *rng.integers(2, 70, (30, 2))]:
        mask = (rng.random(shape) < density).T
        labels, sizes = components(mask)
        expected, count = ndimage.label(mask)
        assert np.array_equal(labels, expected)
        assert np.array_equal(sizes, np.bincount(expected[mask], minlength=count + 1))
