"""From grey levels to what the default snake's external energy reads.

`odds` are the log odds of lying inside before the image is seen: the distance inward from the
expected outline, in units of its spread.
"""

from dataclasses import replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.image.grey_scale import GreyScale
from napari_usseg.snake.additions.descent import EnergyMaps
from napari_usseg.snake.additions.terms import absolute_flux_term, flux_term
from napari_usseg.snake.energy import edge_term, region_term
from napari_usseg.snake.options import SnakeOptions
from napari_usseg.speckle.ice import fit_mixture
from napari_usseg.speckle.noise import NoiseModel, cost_difference, fit_noise_models

# Set by hand, for speed and against hot pixels.
_THINNING = 3  # noise models are fitted to every third cell each way
_THINNED = np.s_[::_THINNING, ::_THINNING]
_ICE_ROUNDS = 5
_BRIGHTEST = 2.0  # amplitude

# Tuned by hand on the training ventricles, carotids and heads, and on the phantoms.
_CLEAR_RATIO = 0.82  # of the mean amplitudes inside and outside
_LOCAL_REACH = 0.55  # radii over which a local noise model is fitted
_CERTAIN = 0.5  # the log-likelihood ratio at which a cell's gain saturates, in local models
_NEIGHBOURS = 4.0  # how many cells' worth of evidence the local posterior takes
_STRONGEST_CELL = 5.0  # times an average one, in global models
_GLOBAL_WEIGHT, _EDGE_WEIGHT = 4.0, 0.16  # beta


def evidence_of(grey: Array, odds: Array, radius: float, options: SnakeOptions) -> EnergyMaps:
    """The evidence around an object of `radius` cells.

    `options.laws` "auto" here means local models and the gradient. The caller has changed it to
    "global" if the object is a distinct region of the maximum-likelihood map.
    """
    amplitudes = np.minimum(GreyScale.of(grey[_THINNED]).amplitudes(grey), _BRIGHTEST)
    regions = [odds[_THINNED] > 0.5, odds[_THINNED] < -1]
    # Only the core tells the polarity: a loose prompt takes in the walls.
    core = odds[_THINNED] > min(2.0, odds[_THINNED].max() / 2)
    within, around = fit_noise_models("gaussian", amplitudes[_THINNED], [core, regions[1]])
    ratio = within.level / around.level
    dark = ratio < 1 if options.polarity == "auto" else options.polarity == "dark"
    unclear = options.polarity == "auto" and _CLEAR_RATIO < ratio < 1 / _CLEAR_RATIO
    # Where both regions have the same grey level, as with a skull, only a rim marks the border.
    if options.energy == "edge" or (unclear and options.laws == "auto"):
        return _edges(amplitudes, options.oriented, None if unclear else dark)
    if options.laws == "global":
        inside, outside, amplitudes = _global_models(grey, odds, dark, options.noise_model)
    else:
        inside, outside = _local_models(
            amplitudes, odds, regions, radius, dark, options.noise_model
        )
    if options.printed_region:
        costs = np.stack([inside.cost(amplitudes), outside.cost(amplitudes)])
        return EnergyMaps(None, region_term, np.nan_to_num(costs))
    gain = -cost_difference(amplitudes, inside, outside)
    if options.laws == "global":
        unit = min(abs(np.vdot(gain[_THINNED], each)) / (each.sum() or 1) for each in regions)
        gain = np.clip(gain / (float(unit) + 1e-9), -_STRONGEST_CELL, _STRONGEST_CELL)
        return EnergyMaps(_GLOBAL_WEIGHT * gain)
    # Real speckle is correlated and real tissue uneven, so no cell counts as certain.
    gain = np.clip(gain / _CERTAIN, -1, 1)
    if options.laws == "auto":  # thin walls show in the gradient, but hardly in the models
        return _edges(amplitudes, options.oriented, dark).plus(gain)
    return EnergyMaps(gain)


def _global_models(
    grey: Array, odds: Array, dark: bool, model: str
) -> tuple[NoiseModel, NoiseModel, Array]:
    """ICE's two classes, as the models inside and outside, and the amplitudes above its shift."""
    model = "rayleigh" if model == "auto" else model
    mixture = fit_mixture(grey[_THINNED], rounds=_ICE_ROUNDS)
    amplitudes = np.minimum(GreyScale(mixture.shift, mixture.span).amplitudes(grey), _BRIGHTEST)
    costs = mixture.costs(grey[_THINNED])
    for_dark = np.nan_to_num(costs[1] - costs[0])
    shares = _shares(2 * odds[_THINNED] + (for_dark if dark else -for_dark))
    inside, outside = fit_noise_models(model, amplitudes[_THINNED], shares)
    return inside, outside, amplitudes


def _local_models(
    amplitudes: Array, odds: Array, regions: list[Array], radius: float, dark: bool, model: str
) -> tuple[NoiseModel, NoiseModel]:
    """Smoothly varying models: fitted to the expected regions, then to their own posterior."""
    # Scanners compress the echoes' range, which leaves the speckle nearly additive.
    model = "gaussian" if model == "auto" else model
    sample, reach = amplitudes[_THINNED], _LOCAL_REACH * radius / _THINNING
    against = cost_difference(sample, *fit_noise_models(model, sample, regions, reach))
    inside, outside = fit_noise_models(
        model, sample, _shares(odds[_THINNED] - _NEIGHBOURS * against), reach
    )
    # Where the contrast is the wrong way round, the two levels are made equal.
    level = (np.maximum if dark else np.minimum)(inside.level, outside.level)
    return (
        replace(inside, level=_on_every_cell(inside.level, odds)),
        replace(outside, level=_on_every_cell(level, odds)),
    )


def _shares(odds: Array) -> list[Array]:
    """The probabilities of inside and outside."""
    inside = 0.5 + 0.5 * np.tanh(odds / 2)
    return [inside, 1 - inside]


def _on_every_cell(thinned: Array, like: Array) -> Array:
    wide = thinned.astype(np.float32).repeat(_THINNING, axis=1)[:, : like.shape[1]]
    return wide.repeat(_THINNING, axis=0)[: like.shape[0]]


def _edges(amplitudes: Array, oriented: bool, dark: bool | None) -> EnergyMaps:
    """The evidence of eq. 11: Sobel's gradient, in units of its mean norm."""
    gradient = np.zeros((2, *amplitudes.shape), dtype=np.float32)
    for values, component in ((amplitudes, gradient[0]), (amplitudes.T, gradient[1].T)):
        rise = values[2:] - values[:-2]
        component[1:-1, 1:-1] = rise[:, :-2] + 2 * rise[:, 1:-1] + rise[:, 2:]
    gradient[np.isnan(gradient)] = 0
    norm = np.sqrt(gradient[0] ** 2 + gradient[1] ** 2)
    weight = _EDGE_WEIGHT / (float(norm.mean()) + 1e-9)
    if not oriented:
        return EnergyMaps(None, edge_term, weight * norm[None])
    term = absolute_flux_term if dark is None else flux_term
    return EnergyMaps(None, term, gradient * (weight if dark else -weight))
