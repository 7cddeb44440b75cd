import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.speckle.labelling import block_labels, block_sums, icm_labels
from napari_usseg.speckle.phantoms import three_lobes


def potts_energy(costs, labels, beta):
    """Eq. 14, with each pair of 8-neighbours counted once."""
    data = np.take_along_axis(costs, labels[None].astype(int) - 1, axis=0).sum()
    pairs = (
        (labels[1:], labels[:-1]),
        (labels[:, 1:], labels[:, :-1]),
        (labels[1:, 1:], labels[:-1, :-1]),
        (labels[1:, :-1], labels[:-1, 1:]),
    )
    return data + beta * sum(np.count_nonzero(a != b) for a, b in pairs)


@pytest.mark.parametrize("level", range(5))
def test_blocks_match_brute_force_also_where_they_are_partial(level):
    costs, side = np.random.default_rng(level).normal(size=(3, 13, 10)), 2**level
    sums, labels = block_sums(costs, level), block_labels(costs, level)
    for row, col in np.ndindex(13, 10):
        top, left = row // side * side, col // side * side
        expected = costs[:, top : top + side, left : left + side].sum(axis=(1, 2))
        np.testing.assert_allclose(sums[:, row // side, col // side], expected)
        assert labels[row, col] == 1 + expected.argmin()


@pytest.mark.parametrize("label", [lambda costs: block_labels(costs, 2), icm_labels])
def test_pixels_without_evidence_get_no_label_and_no_vote(label):
    costs = np.stack([np.ones((4, 4)), np.zeros((4, 4))])
    costs[:, :3] = np.nan
    assert label(costs).tolist() == [[0] * 4] * 3 + [[2] * 4]


@pytest.mark.parametrize("beta", [0.0, 0.3, 1.0])
def test_no_single_change_improves_on_icm(beta):
    costs = np.random.default_rng(0).normal(size=(3, 7, 8)).astype(np.float32).astype(float)
    labels = icm_labels(costs, beta)
    energy = potts_energy(costs, labels, beta)
    assert energy <= potts_energy(costs, block_labels(costs), beta)
    for row, col, other in np.ndindex(7, 8, 3):
        changed = labels.copy()
        changed[row, col] = other + 1
        assert potts_energy(costs, changed, beta) >= energy - 1e-6


def test_blocks_and_neighbours_both_clean_up_the_speckle():
    image, truth = three_lobes()
    costs = us.estimate_mixture(image).costs(image)
    assert us.dice(block_labels(costs) == 1, truth) < 0.65
    assert us.dice(block_labels(costs, 3) == 1, truth) > 0.93
    assert us.dice(icm_labels(costs) == 1, truth) > 0.85


def test_bad_settings_are_named():
    with pytest.raises(us.InputError, match="level"):
        block_labels(np.zeros((2, 3, 3)), -1)
    with pytest.raises(us.InputError, match="smoothness"):
        icm_labels(np.zeros((2, 3, 3)), np.nan)
