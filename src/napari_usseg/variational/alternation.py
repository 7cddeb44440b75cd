"""Algorithm 1 of Tenbrinck et al.: intensities, region and shape, in turns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.masks import main_component, trace
from napari_usseg.prior.shape import ShapeModel
from napari_usseg.speckle.noise import cost_difference, fit_laws
from napari_usseg.variational.options import VariationalOptions
from napari_usseg.variational.total_variation import TwoPhaseSolver

P = dict(beta=2.0, delta=4.0, reach=0.4, cap=3.0, gain=1.0, block=6, settled=0.004, sm=3.0, band=1.0)


@dataclass(frozen=True)
class Iterate:
    region: Array
    border: Array
    cost: Array
    energy: float

    def contour(self) -> Array:
        first, second = np.floor(self.border).astype(int), np.ceil(self.border).astype(int)
        cost = np.pad(self.cost, 1, constant_values=np.abs(self.cost).max())
        inside = np.pad(self.region, 1)
        margin = np.maximum(np.where(inside, -cost, cost), 1e-3)
        near, far = (margin[cells[:, 0] + 1, cells[:, 1] + 1] for cells in (first, second))
        share = np.clip(near / (near + far), 0.05, 0.95)
        points = first + share[:, None] * (second - first)
        damping = 1 + (2 * np.pi * P["sm"] * np.fft.rfftfreq(len(points))) ** 4
        damping[:2] = 1
        smooth = np.fft.irfft(np.fft.rfft(points, axis=0) / damping[:, None], len(points), axis=0)
        return contours.anticlockwise(contours.untangle(smooth))


def alternate(
    amplitudes: Array, region: Array, pull: Array, shapes: ShapeModel | None, options: VariationalOptions
) -> Iterator[Iterate]:
    solver = TwoPhaseSolver(region.shape, P["beta"] * options.smoothness)
    coupling = P["delta"] * options.shape_weight
    border = trace(region)
    for _ in range(options.iterations):
        cost = pull + data_term(amplitudes, region, options)
        shape_energy = 0.0
        if shapes is not None and coupling:
            shape, unlikeness = shapes.step(border, region.shape, options.shape_step)
            cost -= coupling * (shape - 0.5)
            gamma = options.shape_step * coupling * shapes.variance * shapes.box**2 * region.sum()
            shape_energy = gamma * unlikeness + coupling / 2 * float((shape**2).sum())
        found = solver.solve(cost, 1e-6)
        if not (found & region).any():
            return
        previous, region = region, main_component(found, region)
        border = trace(region)
        yield Iterate(region, border, cost, solver.energy + shape_energy)
        if np.count_nonzero(region != previous) <= P["settled"] * np.count_nonzero(region):
            return


def data_term(amplitudes: Array, region: Array, options: VariationalOptions) -> Array:
    size = np.count_nonzero(region) ** 0.5
    reach = P["reach"] * size if options.intensities == "smooth" else None
    inside, outside = fit_laws(options.noise_model, amplitudes, [region, ~region], reach)
    difference = cost_difference(amplitudes, inside, outside)
    if options.polarity != "auto":
        difference *= (inside.level < outside.level) == (options.polarity == "dark")
    known = ~np.isnan(amplitudes)
    means = [float(difference[part].mean()) if part.any() else 0.0 for part in (region & known, ~region & known)]
    residual = (difference - np.where(region, *np.float32(means))) * known
    from napari_usseg.speckle.noise import blur
    dev = size / P["block"] / 3.5
    variance = float((blur(residual, dev) ** 2).sum()) * 4 * np.pi * dev**2 / max(known.sum(), 1)
    gain = P["gain"] * max(means[1] - means[0], 0) / (variance + 1e-6)
    P["g"] = gain * (means[1] - means[0]) / 2
    return P["cap"] * np.tanh(difference * np.float32(gain / P["cap"]))
