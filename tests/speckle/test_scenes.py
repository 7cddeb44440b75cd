import numpy as np
import pytest
from scipy import ndimage

from napari_usseg.geometry import contours
from napari_usseg.geometry.masks import rasterise
from napari_usseg.speckle.scenes import KINDS, random_scan, random_shape

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("kind", KINDS)
def test_the_structure_lies_in_the_image_and_a_seed_repeats_it(kind):
    for seed in range(4):
        scan, again = (random_scan(np.random.default_rng(seed), kind) for _ in range(2))
        assert np.array_equal(scan.image, again.image)
        assert ((scan.contour >= 0) & (scan.contour <= scan.image.shape)).all()
        assert contours.signed_area(scan.contour) > 25
        assert not scan.image[~rasterise(scan.sector, scan.image.shape)].any()


@pytest.mark.parametrize(("kind", "sign"), [("dark", -1), ("chamber", -1), ("bright", 1)])
def test_the_contour_lies_on_a_step_of_the_right_sign(kind, sign):
    rng = np.random.default_rng(0)
    for _ in range(8):
        scan = random_scan(rng, kind)
        mask = rasterise(scan.contour, scan.image.shape)
        ring = ndimage.binary_dilation(mask, iterations=4) & ~mask
        assert sign * (scan.image[mask].mean() - scan.image[ring].mean()) > 0


def test_shapes_are_of_unit_area_and_range_from_round_to_thin():
    rng = np.random.default_rng(0)
    shapes = [np.c_[z.real, z.imag] for z in (random_shape(rng) for _ in range(100))]
    assert [contours.signed_area(shape) for shape in shapes] == pytest.approx([1] * 100)
    lengths = [contours.perimeter(shape) for shape in shapes]
    assert min(lengths) < 1.03 * np.sqrt(4 * np.pi) < 5 < max(lengths)
