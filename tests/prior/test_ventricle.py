import numpy as np

import napari_usseg as us
from napari_usseg.geometry.contours import first_crossing
from napari_usseg.geometry.masks import rasterise
from napari_usseg.prior.ventricle import model_cavities


def test_the_model_has_the_volumes_of_adult_hearts():
    cavities = model_cavities()
    assert all(first_crossing(cavity) is None for cavity in cavities)
    masks = [rasterise(2 * (cavity + np.array([0, 80])), (320, 320)) for cavity in cavities[:40]]
    volumes = np.reshape([us.lv_volume(mask, spacing=0.5) for mask in masks], (-1, 2))
    assert 70 < volumes[:, 0].mean() < 160
    assert 0.35 < 1 - (volumes[:, 1] / volumes[:, 0]).mean() < 0.7


def test_the_prior_has_a_base_and_survives_a_file(tmp_path):
    prior = us.ventricle_prior()
    assert prior.has_base_plane and not prior.has_appearance
    prior.save(tmp_path / "built-in.usprior")
    assert us.load_prior(tmp_path / "built-in.usprior").fingerprint == prior.fingerprint
