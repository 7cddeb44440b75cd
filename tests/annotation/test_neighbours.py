"""A prior of several structures, on an organ that is no heart."""

import numpy as np
import pytest
from scipy import ndimage

import napari_usseg as us

ROWS, COLS = np.mgrid[:96, :128]


def artery(seed):
    """A lumen (4) in its wall (9)."""
    rng = np.random.default_rng(seed)
    (row, col), radius = rng.uniform((42, 56), (54, 72)), rng.uniform(13, 17)
    distance = np.hypot(ROWS - row, (COLS - col) * rng.uniform(0.9, 1.1))
    labels = np.select([distance < radius, distance < radius + 9], [4, 9]).astype(np.uint8)
    return labels, rng.rayleigh(np.select([labels == 4, labels == 9], [8, 110], 45))


@pytest.fixture(scope="module")
def prior():
    labels, images = zip(*map(artery, range(10)), strict=True)
    return us.train_prior(labels, images, structures={"lumen": 4, "wall": 9})


@pytest.fixture
def reading(prior):
    truth, image = artery(100)
    reading = us.Annotation(image)
    result = reading.segment(np.argwhere(truth == 4).mean(axis=0), prior=prior)
    np.testing.assert_array_equal(reading.labels(), result.labels)
    return reading


def test_every_structure_is_written_in_one_step_and_a_ring_stays_a_ring(reading):
    assert {label: each.name for label, each in reading.structures.items()} == {
        4: "lumen",
        9: "wall",
    }
    assert reading[9, 0].outline.is_hole == (False, True)
    assert "ef_pct" not in us.Exam([reading]).summary
    reading.segment(label=9)
    assert reading[9, 0].outline.is_hole == (False, True)
    reading.undo()
    reading.undo()
    assert not reading.records


@pytest.mark.parametrize("edit", ["pin", "drag", "stroke", "the wall's inner border"])
def test_an_edit_moves_the_neighbour_without_gap_or_overlap(reading, edit):
    contour = reading[4, 0].contour
    side = contour[contour[:, 1].argmax()]
    row, col = np.rint(side).astype(int)
    target = np.add(side, (0, 5))
    if edit == "pin":
        reading.segment(pins=[target], label=4)
    elif edit == "stroke":
        reading.paint((abs(ROWS - row) < 3) & (abs(COLS - col) < 6), label=4)
    else:
        reading.drag(side, target, label=4 if edit == "drag" else 9)
    lumen, wall = (reading[label, 0].outline.to_mask(ROWS.shape) for label in (4, 9))
    assert lumen[row, col + 3]
    assert not (lumen & wall).any()
    np.testing.assert_array_equal(ndimage.binary_fill_holes(wall), lumen | wall)


def test_an_edited_neighbour_stands_and_the_prior_is_saved_with_the_study(reading, tmp_path):
    outside = reading[9, 0].contour
    reading.drag(top := outside[outside[:, 0].argmin()], top - (3, 0), label=9)
    wall = reading[9, 0]
    reading.segment(label=4)
    assert reading[9, 0] is wall
    us.Exam([reading]).save(tmp_path / "a.usstudy")
    (back,) = us.Exam.open(tmp_path / "a.usstudy", [reading.source]).readings
    assert (back.prior_for(9).fingerprint, back.prior_for(9).value) == (
        reading.prior_for(9).fingerprint,
        9,
    )
