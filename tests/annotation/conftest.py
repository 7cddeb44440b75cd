import numpy as np
import pytest

from napari_usseg.speckle import phantoms


@pytest.fixture(scope="session")
def beating():
    return phantoms.beating_ventricle(frames=12, size=128, seed=1)


@pytest.fixture(scope="session")
def ring():
    """A ring of 2,192 pixels."""
    radius = np.hypot(*np.mgrid[-64:64, -64:64])
    return (radius > 30) & (radius < 40)
