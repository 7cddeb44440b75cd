from itertools import product

import maxflow
import numpy as np
import pytest

from napari_usseg.variational.total_variation import LINKS, TwoPhaseSolver


def energy_of(region, cost, smoothness):
    padded = np.pad(region, 1)
    cuts = (
        length * (padded != np.roll(padded, step, (0, 1))).sum() for step, length in LINKS.items()
    )
    return cost[region].sum(dtype=float) + smoothness * sum(cuts)


def minimum_cut(cost, smoothness):
    graph = maxflow.Graph[float]()
    padded = np.pad(cost, 1, constant_values=1e6)
    nodes = graph.add_grid_nodes(padded.shape)
    for (down, right), length in LINKS.items():
        link = np.zeros((3, 3))
        link[1 + down, 1 + right] = 1
        graph.add_grid_edges(nodes, smoothness * length, link, symmetric=True)
    graph.add_grid_tedges(nodes, np.maximum(padded, 0), np.maximum(-padded, 0))
    graph.maxflow()
    return graph.get_grid_segments(nodes)[1:-1, 1:-1]


def noisy_disc(shape, seed):
    rows, cols = np.indices(shape)
    disc = np.hypot(rows - shape[0] / 2, cols - shape[1] / 3) < min(shape) / 2.5
    return np.random.default_rng(seed).normal(np.where(disc, -1, 1), 2).astype(np.float32)


@pytest.mark.parametrize("smoothness", [0.0, 0.5, 2.0, 6.0, 200.0])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (8, 1), (2, 3), (40, 51), (65, 48)])
def test_the_region_is_the_minimum_cut(shape, smoothness):
    for seed in range(3):
        cost = noisy_disc(shape, seed)
        solver = TwoPhaseSolver(shape, smoothness)
        region = solver.solve(cost, tolerance=1e-7)
        np.testing.assert_array_equal(region, minimum_cut(cost, smoothness))
        assert solver.energy == pytest.approx(energy_of(region, cost, smoothness), abs=0.01)


def test_the_region_is_the_best_of_all():
    cost = np.random.default_rng(1).normal(-1, 2, (3, 4))
    regions = np.reshape(list(product((False, True), repeat=12)), (-1, 3, 4))
    best = min(regions, key=lambda region: energy_of(region, cost, 0.6))
    assert 0 < best.sum() < 12
    np.testing.assert_array_equal(TwoPhaseSolver((3, 4), 0.6).solve(cost, 1e-7), best)


@pytest.mark.parametrize("tolerance", [0.3, 0.03, 1e-3])
def test_the_gap_bounds_the_distance_to_the_optimum(tolerance):
    cost, solver = noisy_disc((90, 90), 0), TwoPhaseSolver((90, 90), 4.0)
    found = energy_of(solver.solve(cost, tolerance), cost, 4.0)
    excess = found - energy_of(minimum_cut(cost, 4.0), cost, 4.0)
    assert excess - 0.01 <= solver.gap <= tolerance * abs(found)


def test_a_warm_start_is_quicker_and_gives_the_same_region():
    cost = noisy_disc((90, 90), 0)
    changed = cost + 0.02 * noisy_disc((90, 90), 1)
    warm, cold = TwoPhaseSolver((90, 90), 4.0), TwoPhaseSolver((90, 90), 4.0)
    warm.solve(cost, 1e-7)
    np.testing.assert_array_equal(warm.solve(changed, 1e-7), cold.solve(changed, 1e-7))
    assert warm.rounds < cold.rounds


def test_the_links_measure_the_length_of_a_circle():
    disc = np.hypot(*(np.indices((101, 101)) - 50)) < 40
    assert energy_of(disc, np.zeros(disc.shape), 1.0) == pytest.approx(2 * np.pi * 40, rel=0.02)
