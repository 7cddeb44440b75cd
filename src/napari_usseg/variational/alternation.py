"""Algorithm 1 of Tenbrinck et al.: intensities, region and shape, in turns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.masks import main_component, trace, trace_piece
from napari_usseg.prior.shape.model import ShapeModel
from napari_usseg.speckle.noise import cost_difference, fit_noise_models
from napari_usseg.variational.options import VariationalOptions
from napari_usseg.variational.total_variation import TwoPhaseSolver

# Set by hand.
_SETTLED = 0.004  # the share of the region's area that may change in the last iteration
_TOLERANCE = 1e-6  # tight enough that the region does not depend on the order of the sweeps


@dataclass(frozen=True)
class VariationalProblem:
    """Eq. 21, and where to start. All arrays lie on one grid of square cells.

    Attributes
    ----------
    data_term : callable
        From a region, the cost of each cell lying inside, such as `printed_data_term`.
    beta, delta : float
        The weights of the outline's length in cells, and of the distance to the shape.
    start : bool array
        The first region.
    forced : float32 array
        1 where a cell must lie inside, -1 where it must lie outside, and otherwise 0.
    shapes : ShapeModel or None
    """

    data_term: Callable[[Array], Array]
    beta: float
    delta: float
    start: Array
    forced: Array
    shapes: ShapeModel | None = None


@dataclass(frozen=True)
class Iterate:
    """The region chi after one iteration, its traced border, and the cost g that gave it.

    `energy` is eq. 21, less the data term of the empty region.
    """

    region: Array
    border: Array
    cost: Array
    energy: float


def printed_data_term(amplitudes: Array, options: VariationalOptions, region: Array) -> Array:
    """D_in - D_out of eq. 23, at the constants that fit `region` best (eq. 13, 17 or 20)."""
    models = fit_noise_models(
        options.noise_model, amplitudes, [region, ~region], sigma=options.sigma
    )
    return cost_difference(amplitudes, *models)


def alternate(problem: VariationalProblem, options: VariationalOptions) -> Iterator[Iterate]:
    """Yield each iterate until the region settles. A step that would lose it ends the run.

    The optimum of eq. 23 holds every part of the image that looks like the inside, and moments
    need one shape. So each iteration keeps the piece that overlaps the last region most.
    """
    region, shapes, delta = problem.start, problem.shapes, problem.delta
    if not region.any():
        return
    solver = TwoPhaseSolver(region.shape, problem.beta)
    border = trace(region)
    for _ in range(options.iterations):
        area = np.count_nonzero(region)
        cost = problem.data_term(region)
        shape_energy = 0.0
        if shapes is not None and delta:
            shape, prior_energy = shapes.step(border, region.shape, options.shape_step)
            cost -= delta * (shape - 0.5)
            gamma = options.shape_step * delta * shapes.variance * shapes.box**2 * area
            shape_energy = gamma * prior_energy + delta / 2 * float(np.vdot(shape, shape))
        cost = np.where(problem.forced, -solver.decisive * problem.forced, cost)
        found = solver.solve(cost, _TOLERANCE)
        if not (found & region).any():
            return
        previous, region = region, main_component(found, region)
        border = trace_piece(region)
        yield Iterate(region, border, cost, solver.energy + shape_energy)
        if np.count_nonzero(region != previous) <= _SETTLED * area:
            return
