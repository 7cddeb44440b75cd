import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.speckle import phantoms


def hearts(seeds):
    return [phantoms.ventricle(160, seed, contraction=seed % 3 / 2) for seed in seeds]


@pytest.fixture(scope="session")
def taught():
    return hearts(range(24))


@pytest.fixture(scope="session")
def unseen():
    return hearts(range(100, 110))


@pytest.fixture(scope="session")
def learned(taught):
    masks, images = [each.mask for each in taught], [each.image for each in taught]
    return us.train_prior(masks, images, [each.spacing for each in taught])


@pytest.fixture
def blob():
    """An ellipse in a 60 x 70 mask."""

    def draw(height=18, width=12):
        rows, cols = np.ogrid[:60, :70]
        return ((rows - 30) / height) ** 2 + ((cols - 35) / width) ** 2 < 1

    return draw
