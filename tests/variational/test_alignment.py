import numpy as np
import pytest

from napari_usseg.geometry.contours import ellipse_in, nearest_on
from napari_usseg.geometry.masks import rasterise
from napari_usseg.variational.additions.alignment import Aligner

TRUTH = ellipse_in(np.array([[12.0, 18.0], [52.0, 44.0]]))
GUESS = (TRUTH - 32) * (0.92, 1.1) + (33.5, 30.5)
SPREAD = np.full(len(TRUTH), 2.0)
INSIDE = rasterise(TRUTH, (64, 64))


def fitted(image, polarity="auto"):
    return Aligner(image.astype(np.float32), 28.0, False, polarity).fit(GUESS, SPREAD)


def error(contour):
    return nearest_on(TRUTH, contour)[0].mean()


@pytest.mark.parametrize("levels", [(0.2, 0.8), (0.8, 0.2)], ids=["dark", "bright"])
def test_a_misplaced_outline_moves_onto_the_edge(levels):
    contour, evidence = fitted(np.where(INSIDE, *levels))
    assert error(contour) < 0.4 * error(GUESS)
    assert evidence > fitted(np.full((64, 64), 0.5))[1] + 10


def test_a_bright_rim_belongs_to_the_structure_unless_it_is_said_to_be_dark():
    hollow = (TRUTH - TRUTH.mean(axis=0)) * (0.88, 0.82) + TRUTH.mean(axis=0)
    image = np.where(INSIDE & ~rasterise(hollow, INSIDE.shape), 0.9, 0.2)
    assert error(fitted(image)[0]) < 0.6 * error(fitted(image, "dark")[0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0.5, np.nan])
def test_a_blank_image_moves_nothing(value):
    np.testing.assert_allclose(fitted(np.full((64, 64), value))[0], GUESS, atol=0.01)
