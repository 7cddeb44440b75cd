"""Algorithm 1 of Tenbrinck et al.: intensities, region and shape, in turns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.masks import main_component, trace
from napari_usseg.image.filters import blur
from napari_usseg.prior.shape.model import ShapeModel
from napari_usseg.speckle.noise import cost_difference, fit_laws
from napari_usseg.variational.options import VariationalOptions
from napari_usseg.variational.total_variation import TwoPhaseSolver

_BETA, _DELTA = 2.0, 3.0  # at a smoothness and a shape weight of 1, with lengths in cells
_REACH = 0.4  # of the smooth intensities, in region sizes
_RIM = 0.15  # in region sizes; it counts less towards the inside's intensity
_PATCH = 0.05  # over which noise is measured, in region sizes
_WEAKEST_DATA = 1.3  # the least mean evidence for a cell to lie on its own side
_STRONGEST_DATA = 3.0  # no cell counts for more, however bright
_SETTLED = 0.004  # of the region's area
_ROUNDING = 2.0  # traced points over which the final contour is smoothed
_TOLERANCE = 1e-6  # tight enough that the region does not depend on the order of the sweeps


@dataclass(frozen=True)
class VariationalProblem:
    """What Algorithm 1 is given. All arrays lie on one grid of square cells.

    Attributes
    ----------
    amplitudes : float32 array
        The image f; NaN is no evidence.
    start : bool array
        The first region.
    pull : float32 array
        What each cell gains by lying inside, whatever the image shows.
    forced : float32 array
        1 where a cell must lie inside, -1 where it must lie outside, and otherwise 0.
    shapes : ShapeModel or None
    """

    amplitudes: Array
    start: Array
    pull: Array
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

    def contour(self) -> Array:
        """The border as a smooth, simple polygon that passes between cells where g changes sign."""
        # Each traced point lies midway between a cell inside and a cell outside.
        first, second = np.floor(self.border).astype(int), np.ceil(self.border).astype(int)
        firmness = np.pad(np.where(self.region, -self.cost, self.cost), 1, mode="edge").clip(1e-3)
        near, far = (firmness[cells[:, 0] + 1, cells[:, 1] + 1] for cells in (first, second))
        points = first + np.clip(near / (near + far), 0.05, 0.95)[:, None] * (second - first)
        damping = 1 + (2 * np.pi * _ROUNDING * np.fft.rfftfreq(len(points))) ** 4
        damping[1] = 1  # a small region must not shrink
        smooth = np.fft.irfft(np.fft.rfft(points, axis=0) / damping[:, None], len(points), axis=0)
        return contours.anticlockwise(contours.untangle(smooth))


def alternate(problem: VariationalProblem, options: VariationalOptions) -> Iterator[Iterate]:
    """Yield each iterate until the region settles. A step that would lose it ends the run."""
    region, shapes = problem.start, problem.shapes
    if not region.any():
        return
    solver = TwoPhaseSolver(region.shape, _BETA * options.smoothness)
    coupling = _DELTA * options.shape_weight
    border = trace(region)
    for _ in range(options.iterations):
        area = np.count_nonzero(region)
        cost = data_term(problem.amplitudes, region, options) - problem.pull
        shape_energy = 0.0
        if shapes is not None and coupling:
            shape, unlikeness = shapes.step(border, region.shape, options.shape_step)
            cost -= coupling * (shape - 0.5)
            gamma = options.shape_step * coupling * shapes.variance * shapes.box**2 * area
            shape_energy = gamma * unlikeness + coupling / 2 * float(np.vdot(shape, shape))
        cost = np.where(problem.forced, -solver.decisive * problem.forced, cost)
        found = solver.solve(cost, _TOLERANCE)
        if not (found & region).any():
            return
        previous, region = region, main_component(found, region)
        border = trace(region)
        yield Iterate(region, border, cost, solver.energy + shape_energy)
        if np.count_nonzero(region != previous) <= _SETTLED * area:
            return


def data_term(amplitudes: Array, region: Array, options: VariationalOptions) -> Array:
    """D_in - D_out at the intensities that fit `region` best, scaled and bounded."""
    size = np.count_nonzero(region) ** 0.5
    reach = _REACH * size if options.intensities == "smooth" else None
    # A rough start takes in some of the wall, which must not pass for the inside.
    core = region * blur(region.astype(np.float32), _RIM * size) ** 4
    inside, outside = fit_laws(options.noise_model, amplitudes, [core, ~region], reach)
    difference = cost_difference(amplitudes, inside, outside)
    if options.polarity != "auto":
        difference *= (inside.level < outside.level) == (options.polarity == "dark")
    weight = _weight(difference, region, ~np.isnan(amplitudes), _PATCH * size)
    return _STRONGEST_DATA * np.tanh(difference * (weight / _STRONGEST_DATA))


def _weight(difference: Array, region: Array, known: Array, patch: float) -> float:
    """How much the data term counts, so that one setting suits every image and noise model.

    The laws take cells to be independent, which tissue is not. So the weight is that of a
    calibrated log-likelihood ratio whose noise is measured over patches, above a fixed floor.
    """
    parts = region & known, ~region & known
    if not all(part.any() for part in parts):
        return 0.0
    inner, outer = (difference[part].mean() for part in parts)
    separation = float(outer - inner)
    if separation < 1e-3:
        return 0.0
    patches = blur((difference - np.where(region, inner, outer)) * known, patch)
    variance = 4 * np.pi * patch**2 * float(np.vdot(patches, patches)) / np.count_nonzero(known)
    return float(2 * _WEAKEST_DATA / separation + separation / (variance + 1e-6))
