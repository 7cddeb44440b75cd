import itertools

import numpy as np
import pytest

from napari_usseg.geometry.contours import ellipse_in, signed_area
from napari_usseg.geometry.masks import rasterise
from napari_usseg.snake.additions.descent import EnergyMaps
from napari_usseg.snake.additions.terms import absolute_flux_term, flux_term, squared_angle
from napari_usseg.snake.energy import Energy, edge_term, region_term, turning_angle
from napari_usseg.snake.optimisers import dynamic_programming, greedy, total

RANDOM_MAPS = np.random.default_rng(0).normal(size=(2, 20, 24)).astype(np.float32)
SQUARE = np.array([[5.5, 5.5], [15.5, 5.5], [15.5, 15.5], [5.5, 15.5]])
ROWS, COLS = np.indices((20, 24), dtype=np.float32) + 0.5


def ring(count, radius=7.0, seed=None):
    points = ellipse_in(np.array([[10, 12]]) + np.array([[-radius], [radius]]), count)
    if seed is None:
        return points
    return points + np.random.default_rng(seed).uniform(-1, 1, points.shape)


@pytest.mark.parametrize("contour", [SQUARE, SQUARE + 0.5, ring(7, seed=1), ring(12, seed=2)])
def test_the_region_term_is_the_enclosed_gain(contour):
    fine = 60
    covered = rasterise(contour * fine - 0.5, (20 * fine, 24 * fine))
    shares = covered.reshape(20, fine, 24, fine).mean(axis=(1, 3))
    energy = EnergyMaps(RANDOM_MAPS[0]).energy(bending=0)
    assert -energy(contour) == pytest.approx((shares * RANDOM_MAPS[0]).sum(), abs=0.02)
    assert -EnergyMaps(np.ones((20, 24))).energy(0)(contour) == pytest.approx(signed_area(contour))


def test_a_coarser_level_handles_the_same_energy():
    blocky = np.kron(RANDOM_MAPS[0], np.ones((2, 2), dtype=np.float32))
    fine, contour = EnergyMaps(blocky), ring(9, seed=3)
    coarse = fine.coarser().energy(bending=1, area_weight=4)
    assert coarse(contour) == pytest.approx(fine.energy(bending=1)(2 * contour), abs=1e-3)


def test_the_printed_curvature_cannot_tell_a_triangle_from_a_circle():
    printed, squared = (Energy((20, 24), angle, 1) for angle in (turning_angle, squared_angle))
    np.testing.assert_allclose([printed(ring(3)), printed(ring(40))], 2 * np.pi)
    assert squared(ring(40)) == pytest.approx(40 * (2 * np.pi / 40) ** 2, rel=0.01)
    assert squared(ring(3)) > 5 * squared(ring(40))


@pytest.mark.parametrize(
    ("term", "maps", "per_node"),
    [
        (edge_term, [ROWS], -10),
        (flux_term, [ROWS - 10, COLS - 12], -7),
        (flux_term, [10 - ROWS, 12 - COLS], 7),
        (absolute_flux_term, [10 - ROWS, 12 - COLS], -7),
        # The band's samples lie on average one block inside and outside the nodes.
        (region_term, [np.hypot(ROWS - 10, COLS - 12), 0 * ROWS], 6),
        (region_term, [0 * ROWS, np.hypot(ROWS - 10, COLS - 12)], 8),
    ],
)
def test_node_terms_on_a_circle(term, maps, per_node):
    energy = EnergyMaps(None, term, np.stack(maps)).energy(bending=0)
    assert energy(ring(16)) / 16 == pytest.approx(per_node, abs=0.03)


@pytest.fixture(params=range(4))
def brute_force(request):
    """A table, and the energy of each of the contours that it offers."""
    positions = np.stack([ring(6, seed=10 * request.param + k) for k in range(3)], axis=1)
    energy = EnergyMaps(RANDOM_MAPS[0], flux_term, RANDOM_MAPS).energy(bending=2)
    choices = itertools.product(range(3), repeat=6)
    return energy.table(positions), {c: energy(positions[range(6), c]) for c in choices}


def test_the_table_adds_up_to_each_contours_energy(brute_force):
    table, energies = brute_force
    for choice, energy in energies.items():
        assert total(table, np.array(choice)) == pytest.approx(energy)


@pytest.mark.parametrize("anchor", [0, 2, 5])
def test_dynamic_programming_finds_the_best_closed_contour(brute_force, anchor):
    table, energies = brute_force
    allowed = [c for c in energies if c[anchor] == c[anchor - 1] == 0]
    assert tuple(dynamic_programming(table, anchor)) == min(allowed, key=energies.get)


def test_no_single_move_improves_on_greedy(brute_force):
    table, energies = brute_force
    found = tuple(greedy(table))
    neighbours = [c for c in energies if np.count_nonzero(np.subtract(c, found)) <= 1]
    assert found == min(neighbours, key=energies.get)
    assert energies[found] <= energies[(0,) * 6]
