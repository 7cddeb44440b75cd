import numpy as np
import pytest
from scipy.spatial import ConvexHull

from napari_usseg.geometry.contours import convex_hull, signed_area


@pytest.mark.parametrize("on_a_grid", [False, True], ids=["scattered", "repeated and collinear"])
def test_the_hull_has_the_area_of_scipys(on_a_grid):
    rng = np.random.default_rng(0)
    for count in rng.integers(3, 80, 300):
        points = np.vstack([rng.normal(0, 2, (count, 2)), [(0, 0), (0, 1), (1, 0)]])
        points = points.round() if on_a_grid else points
        assert signed_area(convex_hull(points)) == pytest.approx(ConvexHull(points).volume)
