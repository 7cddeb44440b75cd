import subprocess
import sys

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.speckle import phantoms
from napari_usseg.workflow.segmenters.registry import SEGMENTERS


@pytest.fixture(scope="module")
def trained():
    hearts = [phantoms.ventricle(96, seed=seed) for seed in range(1, 9)]
    return us.train_prior(
        [each.mask for each in hearts], [each.image for each in hearts], effort=0.1
    )


@pytest.mark.parametrize("name", SEGMENTERS)
def test_every_method_runs_by_name_and_keeps_a_pin(trained, name):
    heart = phantoms.ventricle(96)
    pins = heart.contour[[20]] + 2
    result = us.segment(
        heart.image, landmarks=heart.landmarks, prior=trained, method=name, pins=pins
    )
    assert result.method == name
    assert us.dice(result.mask, heart.mask) > 0.8
    assert np.abs(result.contour - pins).sum(axis=1).min() == 0


def test_the_command_lists_every_method_without_loading_numba():
    command = [sys.executable, "-X", "importtime", "-m", "napari_usseg.batch", "segment", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"{name} is" in " ".join(done.stdout.split()) for name in SEGMENTERS)
    assert "numba" not in done.stderr
