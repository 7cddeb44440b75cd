"""Locate the lumen-intima interface in the gradient across a wall, read from the lumen outward."""

import numpy as np

from napari_usseg.base.types import Array

# Set by hand, on phantoms and a brachial artery.
_FIRST_EDGE = 0.35  # of the steepest gradient
_THINNEST = 1.5  # standard deviations of the blur; a thinner layer looks the same but fainter
_HALF_TRUSTED = 0.07  # a misfit, in norms of the gradient, at which half of the shift is applied


def first_edge(gradient: Array) -> float:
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


def deblurred_edge(gradient: Array) -> float:
    """`first_edge`, less the shift into the lumen that blur gives to the rise of a thin wall.

    The shift comes from fitting one blurred bright layer. The worse that describes the wall, the
    less of it is applied.
    """
    from scipy.optimize import least_squares  # slow to import, and `segment` does without it

    edge = first_edge(gradient)
    if not gradient.max() > 0:
        return edge
    at = np.arange(len(gradient)) - len(gradient) // 2
    target = gradient / np.linalg.norm(gradient)

    def misfit(layer: Array) -> Array:
        start, blur, thickness, rise, fall = layer
        inner, outer = np.exp(-0.5 * ((at - start) / blur - np.array([[0], [thickness]])) ** 2)
        return rise * (inner - fall * outer) - target

    bounds = (-np.inf, 0.5, _THINNEST, 0, 0), (np.inf, len(at), np.inf, np.inf, 1)
    fit = least_squares(misfit, (edge, 2, 3, target.max(), 0.5), bounds=bounds)
    return float(edge + (fit.x[0] - edge) / (1 + (np.linalg.norm(fit.fun) / _HALF_TRUSTED) ** 2))
