"""From grey levels to what the snake's external energy reads."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.snake.energy import Evidence, NodeTerm
from napari_usseg.snake.options import SnakeOptions
from napari_usseg.speckle.ice import fit_mixture
from napari_usseg.speckle.noise import GreyScale, Law, cost_difference, fit_laws

P = dict(ice=5, reach=0.5, clip=0.3, a=0.0, pw=0.0, win=0.5, wout=0.5, far=3.0, pol=1, off=0.0, icew=0.0, black=0.0, pbias=0.0, edge=1.0, gam=1.0)
_THINNING = 3


def region_evidence(grey: Array, odds: Array, radius: float, options: SnakeOptions) -> Evidence:
    few = grey[::_THINNING, ::_THINNING]
    near = odds[::_THINNING, ::_THINNING]
    mixture = fit_mixture(few, rounds=int(P["ice"]))
    if mixture is None:
        return Evidence(np.zeros_like(odds))
    scale = GreyScale(mixture.shift - P["black"] * mixture.span, mixture.span)
    amplitudes = scale.amplitudes(grey) ** P["gam"]
    sample = amplitudes[::_THINNING, ::_THINNING]
    regions = [near > P["win"], (near < -P["wout"]) & (near > -P["wout"] - P["far"])]
    inside, outside = fit_laws(options.noise_model, sample, regions, P["reach"] * radius / _THINNING)
    a, b = fit_laws(options.noise_model, sample, regions)
    dark = options.polarity == "dark" or (options.polarity == "auto" and a.level * (1 - P["pbias"]) < b.level)
    if P["pol"]:
        outside = Law(outside.model, (np.maximum if dark else np.minimum)(inside.level, outside.level), outside.variance)
    rows, cols = (np.arange(n) // _THINNING for n in grey.shape)
    inside, outside = (Law(l.model, l.level.astype(np.float32)[rows][:, cols], l.variance) for l in (inside, outside))
    gain = -cost_difference(amplitudes, inside, outside)
    contrast = np.abs(np.log(outside.level / inside.level))
    gain = gain / (contrast + P["a"] + 1e-3) ** P["pw"]
    return Evidence(np.clip(gain / P["clip"], -1, 1) + P["off"])


def edge_evidence(grey, options):
    filled = np.nan_to_num(np.stack(np.gradient(grey)))
    norm = np.hypot(*filled)
    unit = norm.mean() or 1.0
    if not options.oriented:
        return Evidence(None, NodeTerm.GRADIENT, norm[None] / unit)
    return Evidence(None, NodeTerm.ABSOLUTE_FLUX, filled / unit)
