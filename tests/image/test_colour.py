import io

import numpy as np
import pytest
from PIL import Image

from napari_usseg.image.colour import split_colour

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ECHOES = np.random.default_rng(0).rayleigh(0.2, (96, 96, 1)).clip(0, 1)
MAPS = {
    "grey": np.repeat(ECHOES, 3, axis=-1),
    "sepia": ECHOES * (1, 0.8, 0.55),
    "blue": ECHOES * (0.6, 0.8, 1),
    "sepia that ends in white": ECHOES ** np.array([0.75, 1, 1.4]),
}


@pytest.mark.parametrize("white", [1, 255, 65535])
@pytest.mark.parametrize("rows", [0, 8, 60])
@pytest.mark.parametrize("name", MAPS)
def test_flow_is_an_overlay_and_a_tint_is_not(name, rows, white):
    image = MAPS[name].copy()
    image[:rows, :40], image[:rows, 40:80], image[:rows, 80:] = (
        (0.8, 0, 0),
        (0, 0.1, 0.9),
        (0, 1, 0),
    )
    overlay = split_colour(image * white)[1]
    assert overlay[:rows].all() and not overlay[rows:].any()


@pytest.mark.parametrize("gain", [255, 12, 1.5])
def test_chroma_noise_is_no_overlay_even_in_a_dark_patch(gain):
    noisy = MAPS["grey"] * gain + np.random.default_rng(1).integers(0, 8, (96, 96, 3))
    file = io.BytesIO()
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(file, "jpeg", quality=60)
    assert not split_colour(np.asarray(Image.open(file)))[1].any()


def test_a_patch_that_is_all_flow_is_all_overlay():
    assert split_colour(np.full((8, 8, 3), (200, 20, 0)))[1].all()


def test_grey_pixels_keep_their_level_and_alpha_is_ignored():
    grey, _ = split_colour(np.dstack([MAPS["grey"] * 255, np.zeros((96, 96))]))
    assert grey.dtype == np.float32
    np.testing.assert_allclose(grey, ECHOES[..., 0] * 255, rtol=1e-5)


@pytest.mark.parametrize("missing", [np.nan, np.inf])
@pytest.mark.parametrize("rows", [48, 96])
def test_missing_pixels_stay_missing(missing, rows):
    image = MAPS["sepia"] * 255
    image[:rows] = missing
    grey, overlay = split_colour(image)
    assert np.isnan(grey[:rows]).all() and np.isfinite(grey[rows:]).all()
    assert not overlay.any()
