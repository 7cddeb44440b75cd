import numpy as np
import pytest

from napari_usseg import InputError, SnakeOptions
from napari_usseg.geometry.contours import edge_lengths, ellipse_in, first_crossing, nearest_on
from napari_usseg.snake.additions.descent import EnergyMaps, descend_on
from napari_usseg.snake.additions.terms import absolute_flux_term, flux_term
from napari_usseg.snake.energy import edge_term, region_term
from napari_usseg.snake.multiscale import relax
from napari_usseg.snake.nodes import Nodes

CIRCLE = ellipse_in(np.array([[20.0, 20.0], [60.0, 60.0]]), 90)
TERMS = (None, region_term, edge_term, flux_term, absolute_flux_term)


def hostile(seed, term=None):
    """Strong random evidence, which pulls the contour every way."""
    maps = 30 * np.random.default_rng(seed).normal(size=(3, 80, 80)).astype(np.float32)
    return EnergyMaps(maps[0], term, maps[1:] / 30)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("optimiser", ["greedy", "dp"])
def test_energy_never_rises_and_the_contour_never_crosses(optimiser, seed):
    options = SnakeOptions(
        optimiser=optimiser, smoothness=0, reach=1 + seed % 4, printed_projection=seed % 2 == 1
    )
    evidence = hostile(seed, TERMS[seed % 5])
    levels = list(descend_on(evidence, Nodes.free(CIRCLE), options))
    assert [level.index for level in levels] == [2, 1, 0]
    assert sum(len(level.energies) for level in levels) > len(levels)
    for level in levels:
        assert (np.diff(level.energies) < 0).all()
        assert first_crossing(level.nodes.points) is None
        assert first_crossing(level.nodes.spline().points) is None


@pytest.mark.parametrize("by_dp", [False, True])
def test_the_history_is_the_contours_true_energy(by_dp):
    energy, start = hostile(0).energy(bending=1), Nodes.free(CIRCLE[::3])
    nodes, history = relax(energy, start, by_dp, reach=2, step=0.5)
    np.testing.assert_allclose(history[[0, -1]], [energy(start.points), energy(nodes.points)])


def test_the_node_count_follows_the_contours_length():
    rows, cols = np.indices((80, 80)) - 40
    gain = np.where(np.hypot(rows, cols) < 35, 1, -1).astype(np.float32)
    *_, finest = descend_on(EnergyMaps(gain), Nodes.free(CIRCLE), SnakeOptions())
    np.testing.assert_allclose(np.hypot(*(finest.nodes.points - 40).T), 35, atol=1)
    assert len(finest.nodes.points) == pytest.approx(2 * np.pi * 35 / 4, abs=2)


def test_a_contour_that_gains_nothing_by_enclosing_survives():
    loss = EnergyMaps(np.full((80, 80), -9, dtype=np.float32))
    *_, finest = descend_on(loss, Nodes.free(CIRCLE), SnakeOptions())
    assert first_crossing(finest.nodes.points) is None
    assert edge_lengths(finest.nodes.points).min() > 0


@pytest.mark.parametrize("pins", [[0], [89], [3, 4, 50]])
def test_pins_stay_exactly_through_every_level(pins):
    start = Nodes(CIRCLE, np.isin(np.arange(90), pins))
    for level in descend_on(hostile(1), start, SnakeOptions(printed_projection=True)):
        for nodes in (level.nodes, level.nodes.spline()):
            kept = nodes.points[nodes.pinned]
            np.testing.assert_allclose(np.sort(kept, axis=0), np.sort(CIRCLE[pins], axis=0))


def test_respaced_nodes_are_even_and_on_the_contour():
    triangle = np.array([[0.0, 0.0], [40.0, 0.0], [0.0, 30.0]])
    points = Nodes.free(triangle).respaced(5.0).points
    assert nearest_on(triangle, points)[0].max() < 1e-9
    np.testing.assert_allclose(edge_lengths(points), np.full(24, 5))


def test_the_spline_passes_through_the_nodes_and_follows_a_circle():
    curve = Nodes.free(CIRCLE[::9]).spline(4).points
    np.testing.assert_array_equal(curve[::4], CIRCLE[::9])
    np.testing.assert_allclose(np.hypot(*(curve - 40).T), 20, atol=0.02)


@pytest.mark.parametrize(
    "setting",
    [{"energy": "x"}, {"levels": 0}, {"levels": 1.5}, {"hold": np.nan}, {"smoothness": "1"}],
)
def test_bad_options_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        SnakeOptions(**setting)
