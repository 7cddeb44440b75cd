"""Locate the lumen-intima interface in the gradient across a wall, read from the lumen outward."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.vessel.tracker import WallTracker
from napari_usseg.workflow.vessel.walls import WallModel

# Set by hand, on phantoms and a brachial artery.
_FIRST_EDGE = 0.35  # of the steepest gradient
_THINNEST = 1.5  # standard deviations of the blur; a thinner layer looks the same but fainter
_HALF_TRUSTED = 0.07  # a misfit, in norms of the gradient, at which the layer has half the weight
_SLIGHT_SHIFT = 0.5  # pixels, at which half of the grey map's effect is taken away


def snap_to_interface(frame: Frame, walls: Array) -> Array:
    """Rough walls, moved onto the lumen-intima interfaces of one frame."""
    for _ in range(3):
        model = WallModel.of(walls)
        tracker = WallTracker(frame, model, pooled=True)
        _, standard = _mean([tracker.wall_gradients(frame, tracker.rest)])
        outward = model.outward(tracker.step * _first_edges(standard))
        walls = model.vertices(model.moved(tracker.rest) + outward)
    return walls


def interface_offsets(gradients: list[Array], step: float) -> Array:
    """How many pixels outward each wall's interface lies, from some frames' `wall_gradients`.

    Where one blurred bright layer describes the displayed wall, the interface is that layer's inner
    edge. Otherwise it is the first steep rise at standard contrast.
    """
    displayed, standard = _mean(gradients)
    edges = _first_edges(displayed)
    shifts = _first_edges(standard) - edges
    # The tissue's own brightness changes the standard map too, so a slight shift says nothing.
    size = (step * shifts.mean() / _SLIGHT_SHIFT) ** 4
    starts, misfits = np.transpose(list(map(_fit_layer, displayed, edges)))
    trust = 1 / (1 + (misfits.max() / _HALF_TRUSTED) ** 4)
    return step * (trust * starts + (1 - trust) * (edges + shifts * size / (1 + size)))


def _mean(gradients: list[Array]) -> Array:
    """The (2, walls, samples) mean over frames and sections; 0 where nothing is known."""
    return np.ma.masked_invalid(gradients).mean(axis=(0, 3)).filled(0)


def _first_edges(gradients: Array) -> Array:
    return np.array([_first_edge(gradient) for gradient in gradients])


def _first_edge(gradient: Array) -> float:
    """The centre of the first high peak of `gradient`, in samples from the middle."""
    inner = gradient[1:-1]
    is_peak = (inner >= gradient[:-2]) & (inner > gradient[2:]) & (inner > 0)
    peaks = np.flatnonzero(is_peak) + 1
    if not len(peaks):
        return 0.0
    first = last = top = peaks[gradient[peaks] >= _FIRST_EDGE * gradient[peaks].max()][0]
    half = gradient[top] / 2
    while first > 0 and half < gradient[first - 1] <= gradient[first]:
        first -= 1
    while last < len(gradient) - 1 and half < gradient[last + 1] <= gradient[last]:
        last += 1
    lobe = np.arange(first, last + 1)
    return float(np.average(lobe, weights=gradient[lobe] - half)) - len(gradient) // 2


def _fit_layer(gradient: Array, edge: float) -> tuple[float, float]:
    """The inner edge of the blurred bright layer that fits best near `edge`, and its misfit.

    Blur moves the steepest rise of a thin layer into the lumen, but not this edge.
    """
    from scipy.optimize import least_squares  # slow to import, and `segment` does without it

    if not gradient.max() > 0:
        return edge, 1.0
    at = np.arange(len(gradient)) - len(gradient) // 2
    target = gradient / np.linalg.norm(gradient)

    def misfit(layer: Array) -> Array:
        start, blur, thickness, rise, fall = layer
        inner, outer = np.exp(-0.5 * ((at - start) / blur - np.array([[0], [thickness]])) ** 2)
        return rise * (inner - fall * outer) - target

    bounds = (-np.inf, 0.5, _THINNEST, 0, 0), (np.inf, len(at), np.inf, np.inf, 1)
    fit = least_squares(misfit, (edge, 2, 3, target.max(), 0.5), bounds=bounds)
    return float(fit.x[0]), float(np.linalg.norm(fit.fun))
