"""The Gaussian, Loupas and Rayleigh noise models (Tenbrinck et al., eq. 11 to 20).

They apply to amplitudes: grey levels above black, as `GreyScale.amplitudes` gives them. That
makes the Rayleigh model the shifted one of Mignotte & Meunier (eq. 13), and every result
independent of the image's offset and gain. NaN is no evidence: it enters no estimate and favours
no region.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.image.filters import blur
from napari_usseg.image.grey_scale import FAINTEST

NoiseName: TypeAlias = Literal["rayleigh", "loupas", "gaussian"]
Polarity: TypeAlias = Literal["auto", "dark", "bright"]
NOISE_MODELS: tuple[NoiseName, ...] = get_args(NoiseName)

# Set by hand.
_LOUPAS_ROUNDS = 6
_GLOBAL_SHARE = 0.02  # far from its own pixels, a smooth field returns to the region's constant


@dataclass(frozen=True)
class NoiseModel:
    """The distribution of one region's amplitudes.

    Attributes
    ----------
    model : str
        One of `NOISE_MODELS`.
    level : float or array
        The noise-free intensity: the constant c of eq. 10, or the field u of eq. 9. For the
        Rayleigh distribution it is the scale, alpha in Mignotte & Meunier.
    variance : float
        Sigma squared. It cancels from the Rayleigh distribution, where it is 1.
    """

    model: str
    level: Any
    variance: float = 1.0

    def cost(self, amplitudes: Array) -> Array:
        """The negative log density D(f, c) of each amplitude; NaN stays NaN."""
        cost = self._level_cost(amplitudes)
        return cost - np.log(amplitudes) if self.model == "rayleigh" else cost

    def _level_cost(self, amplitudes: Array) -> Array:
        """`cost` without the term that no parameter changes."""
        if self.model == "rayleigh":
            return amplitudes**2 / (2 * self.level**2) + np.float32(2 * np.log(self.level))
        spread = self.variance * (self.level if self.model == "loupas" else 1.0)
        constant = np.float32(np.log(2 * np.pi * spread) / 2)
        return (amplitudes - self.level) ** 2 / (2 * spread) + constant


def cost_difference(amplitudes: Array, inside: NoiseModel, outside: NoiseModel) -> Array:
    """D_in - D_out under one noise model: negative favours inside, and NaN gives 0."""
    difference = inside._level_cost(amplitudes) - outside._level_cost(amplitudes)
    difference[np.isnan(difference)] = 0
    return difference


def fit_noise_models(
    model: str,
    amplitudes: Array,
    regions: Sequence[Array],
    reach: float | None = None,
    sigma: float | None = None,
) -> list[NoiseModel]:
    """The most likely noise model of each region, with one sigma for all of them.

    Parameters
    ----------
    model : str
        One of `NOISE_MODELS`.
    amplitudes : array
    regions : sequence of arrays of the same shape
        Masks, or weights from 0 to 1. A region without evidence is fitted to all the pixels.
    reach : float, optional
        Lets each level vary smoothly over a 2D image: it is fitted around each pixel, in a
        Gaussian window of this standard deviation in pixels.
    sigma : float, optional
        Fixes the noise's standard deviation, which is otherwise estimated.
    """
    known = ~np.isnan(amplitudes)
    filled = np.where(known, amplitudes, np.float32(0))
    powers = np.array([known, filled, filled * filled])
    weights = np.array(regions, dtype=powers.dtype)
    sums = weights.reshape(len(weights), -1) @ powers.reshape(3, -1).T
    if not sums[:, 0].all():
        everything = powers.reshape(3, -1).sum(axis=1) if known.any() else 1.0
        sums[sums[:, 0] == 0] = everything
    models = noise_models_from_sums(model, sums, sigma)
    if reach is None:
        return models
    # Each model's optimal level depends on only one of the two moments.
    used = np.s_[:2] if model == "gaussian" else np.s_[::2]
    local = blur(powers[used] * weights[:, None], reach)
    local += (_GLOBAL_SHARE * sums[:, used] / sums[:, :1])[..., None, None]
    variance = models[0].variance
    levels = _optimal_level(model, local[:, 1] / local[:, 0], variance)
    return [NoiseModel(model, level, variance) for level in levels]


def noise_models_from_sums(model: str, sums: Array, sigma: float | None = None) -> list[NoiseModel]:
    """`fit_noise_models` from each region's count, sum and sum of squares. Counts are above 0."""
    count, mean, square = sums.T.astype(np.float64)
    mean, square = mean / count, square / count
    level, variance, moment = mean, 1.0, mean if model == "gaussian" else square
    if model != "rayleigh" and sigma is not None:
        variance = sigma**2
    elif model != "rayleigh":
        # Loupas' level and sigma depend on each other, so they are fitted in turns.
        for _ in range(_LOUPAS_ROUNDS if model == "loupas" else 1):
            residual = square - 2 * level * mean + level**2
            scaled = residual / level if model == "loupas" else residual
            variance = max(float(count @ scaled / count.sum()), FAINTEST**2)
            level = _optimal_level(model, moment, variance)
    return [
        NoiseModel(model, c, variance) for c in _optimal_level(model, moment, variance).tolist()
    ]


def _optimal_level(model: str, moment: Array, variance: float) -> Array:
    """Eq. 13, 17 and 20. `moment` is the mean amplitude if Gaussian, or else the mean square."""
    if model == "gaussian":
        return moment
    if model == "loupas":
        return 2 * moment / (np.sqrt(variance**2 + 4 * moment) + variance)
    return np.sqrt(moment / 2)
