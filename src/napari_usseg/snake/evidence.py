"""From grey levels to what the snake's external energy reads.

`odds` are the log odds of lying inside before the image is seen: the distance inward from the
expected outline, in units of its spread.
"""

from dataclasses import replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.snake.energy import Evidence, NodeTerm
from napari_usseg.snake.options import SnakeOptions
from napari_usseg.speckle.ice import fit_mixture
from napari_usseg.speckle.noise import GreyScale, Law, cost_difference, fit_laws

P = dict(reach=0.5, clip=0.5, win=0.5, wout=1.0, post=3.0, off=-0.1, pbias=0.2, gw=4.0, gclip=5.0, edge=0.1, band=0.05, pol=1, go=2.0)
_THINNING = 3  # laws are fitted to every third cell each way
_ICE_ROUNDS = 6


def region_evidence(grey: Array, odds: Array, radius: float, options: SnakeOptions) -> Evidence:
    """The evidence of eq. 10 around an object of `radius` cells."""
    few, few_odds = grey[::_THINNING, ::_THINNING], odds[::_THINNING, ::_THINNING]
    local = options.laws != "global"
    model = options.noise_model
    if model == "auto":
        model = "gaussian" if local else "rayleigh"
    mixture = None if local else fit_mixture(few, rounds=_ICE_ROUNDS)
    scale = GreyScale.of(few) if mixture is None else GreyScale(mixture.shift, mixture.span)
    amplitudes = np.minimum(scale.amplitudes(grey), 2)
    sample = amplitudes[::_THINNING, ::_THINNING]
    regions = [few_odds > P["win"], few_odds < -P["wout"]]
    inside, outside = fit_laws(model, sample, regions)
    dark = options.polarity == "dark" or (
        options.polarity == "auto" and inside.level * (1 + P["pbias"]) < outside.level
    )
    if mixture is not None:
        costs = np.nan_to_num(mixture.costs(few))
        share = 0.5 + 0.5 * np.tanh((P["go"] * few_odds + (costs[1] - costs[0]) * (1 if dark else -1)) / 2)
        inside, outside = fit_laws(model, sample, [share, 1 - share])
    else:
        reach = P["reach"] * radius / _THINNING
        inside, outside = fit_laws(model, sample, regions, reach)
        if P["post"]:
            share = 0.5 + 0.5 * np.tanh((few_odds - P["post"] * cost_difference(sample, inside, outside)) / 2)
            inside, outside = fit_laws(model, sample, [share, 1 - share], reach)
        if P["pol"]:
            outside = replace(outside, level=(np.maximum if dark else np.minimum)(inside.level, outside.level))
        inside, outside = _on_every_cell(inside, grey), _on_every_cell(outside, grey)
    if options.printed_region:
        costs = np.stack([inside.cost(amplitudes), outside.cost(amplitudes)])
        return Evidence(None, NodeTerm.BAND, P["band"] * np.nan_to_num(costs))
    gain = -cost_difference(amplitudes, inside, outside)
    if mixture is not None:
        unit = min(abs(gain[odds > 0].mean()), abs(gain[odds < -1].mean())) + 1e-9
        return Evidence(P["gw"] * np.clip(gain / unit, -P["gclip"], P["gclip"]))
    return Evidence(np.clip(gain / P["clip"], -1, 1) + P["off"] * ~np.isnan(grey))


def _on_every_cell(law: Law, grey: Array) -> Law:
    rows, cols = grey.shape
    level = law.level.astype(np.float32).repeat(_THINNING, axis=1)[:, :cols]
    return replace(law, level=level.repeat(_THINNING, axis=0)[:rows])


def edge_evidence(grey: Array, odds: Array, options: SnakeOptions) -> Evidence:
    """The evidence of eq. 11: Sobel's gradient, in units of a strong edge near the outline."""
    amplitudes = GreyScale.of(grey[::_THINNING, ::_THINNING]).amplitudes(grey)
    gradient = np.zeros((2, *grey.shape), dtype=np.float32)
    for values, component in ((amplitudes, gradient[0]), (amplitudes.T, gradient[1].T)):
        rise = values[2:] - values[:-2]
        component[1:-1, 1:-1] = rise[:, :-2] + 2 * rise[:, 1:-1] + rise[:, 2:]
    gradient[np.isnan(gradient)] = 0
    norm = np.sqrt(gradient[0] ** 2 + gradient[1] ** 2)
    weight = P["edge"] / (float(norm.mean()) + 1e-9)
    if not options.oriented:
        return Evidence(None, NodeTerm.GRADIENT, weight * norm[None])
    term = NodeTerm.ABSOLUTE_FLUX if options.polarity == "auto" else NodeTerm.FLUX
    return Evidence(None, term, gradient * (-weight if options.polarity == "bright" else weight))
