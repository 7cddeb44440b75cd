"""Iterative conditional estimation (ICE) of a mixture of shifted Rayleigh distributions.

Mignotte & Meunier, eq. 13 and Table 1. The classes share one shift: a shift of its own could only
rise, since a pixel below it can never rejoin the class.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.checks import as_numbers, check_image
from napari_usseg.base.errors import InputError
from napari_usseg.base.ranges import check_number
from napari_usseg.base.types import Array, ImageLike, MaskLike
from napari_usseg.geometry.contours import whole_image
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.image.grey_scale import GreyScale, check_not_blank
from napari_usseg.speckle.noise import NoiseModel, noise_models_from_sums

MAX_CLASSES = 8

# Set by hand.
_MOST_SAMPLES = 1 << 19
_BINS = 192
_WIDEST_STEP = 1e140  # between grey levels, for alpha squared to be a float
_BRIGHTEST = 2.0  # amplitude; a hot pixel counts for no more
_DARK_TAIL = (0.002, 0.02)  # the quantiles between which the shift is read


@dataclass(frozen=True)
class Mixture:
    """Shifted Rayleigh distributions, darkest class first.

    The methods take grey levels of any shape, with NaN where there is no evidence, as
    `scan_pixels` gives them.

    Attributes
    ----------
    weights : (classes,) array
        Each class's share of the pixels (pi).
    shift : float
        The grey level at which every distribution starts (min).
    alpha_squared : (classes,) array
        The squared scale of each class, in squared grey levels.
    span : float
        The range of the grey levels above the shift.
    """

    weights: Array
    shift: float
    alpha_squared: Array
    span: float

    def costs(self, grey: ArrayLike) -> Array:
        """-ln P_k(y) for each class k, along a new first axis."""
        amplitudes = GreyScale(self.shift, self.span).amplitudes(as_numbers(grey, "grey levels"))
        levels = np.sqrt(self.alpha_squared) / self.span
        costs = np.stack(
            [NoiseModel("rayleigh", float(level)).cost(amplitudes) for level in levels]
        )
        return costs + np.float32(np.log(self.span))

    def densities(self, grey: ArrayLike) -> Array:
        """pi_k P_k(y) for each class: the curves of Fig. 4, whose sum fits the histogram."""
        costs = self.costs(grey)
        densities = (np.exp(-costs).T * self.weights).T
        return np.where(np.asarray(grey) <= self.shift, 0.0, densities)

    def posterior(self, grey: ArrayLike) -> Array:
        """The probability of each class, along a new first axis; 0 where there is no evidence."""
        return np.nan_to_num(_posterior(self.costs(grey), self.weights)).astype(np.float32)


def scan_pixels(image: ImageLike, mask: MaskLike | None = None, most: float = np.inf) -> Array:
    """The image's grey levels as floats, with NaN outside `mask`, or else outside the scan.

    An image of over `most` pixels is thinned to about that many.
    """
    rows, cols = check_image(image).shape[:2]
    frame = Frame(image, valid=mask, sector=None if mask is None else whole_image((rows, cols)))
    stride = max(int(np.sqrt(rows * cols / most)), 1)
    shape = (-(-rows // stride), -(-cols // stride))
    grey = frame.pick(Window(np.zeros(2), np.full(2, float(stride)), shape))
    if (scale := frame.rescaling) is None:
        return grey
    if not 1 / _WIDEST_STEP < scale.span < _WIDEST_STEP:
        raise InputError("The grey levels are too large or too small to square; rescale the image.")
    return scale.black + scale.span * grey.astype(np.float64)


def estimate_mixture(
    image: ImageLike, mask: MaskLike | None = None, classes: int = 2, seed: int = 0
) -> Mixture:
    """Fit a mixture of shifted Rayleigh distributions to an image by ICE.

    Parameters
    ----------
    image : (rows, cols) or (rows, cols, 3 or 4) array
        Of any grey scale.
    mask : (rows, cols) mask, optional
        The pixels to use. By default, the scan sector.
    classes : int
        From 2 (blood and tissue) to `MAX_CLASSES`.
    seed : int
        Seeds the labellings that ICE draws from the posterior.
    """
    check_number(classes, 2, MAX_CLASSES, "count of classes")
    check_number(seed, 0, np.inf, "seed")
    grey = scan_pixels(image, mask, _MOST_SAMPLES)
    check_not_blank(grey)
    return fit_mixture(grey, int(classes), int(seed))


def fit_mixture(grey: Array, classes: int = 2, seed: int = 0, rounds: int = 200) -> Mixture:
    """ICE on grey levels that may hold NaN. If they are all the same, so are the classes.

    The estimate is the mean over the last third of the rounds.
    """
    values = np.sort(grey[~np.isnan(grey)])
    scale = GreyScale.of(values)
    if values.size == 0 or values[0] == values[-1]:
        return Mixture(np.full(classes, 1 / classes), scale.black, np.ones(classes), scale.span)
    # Pixels of one grey level are interchangeable, so labels are drawn per bin, not per pixel.
    edges = np.linspace(0, values.size, min(_BINS, values.size) + 1).astype(np.intp)
    counts = np.diff(edges)
    amplitudes = np.minimum(scale.amplitudes(values), _BRIGHTEST)
    means = np.add.reduceat(amplitudes, edges[:-1], dtype=np.float64) / counts
    variances = np.add.reduceat(amplitudes**2, edges[:-1], dtype=np.float64) / counts - means**2
    first, last = (int(share * values.size) for share in _DARK_TAIL)
    tail = float(amplitudes[first : last + 1].mean())
    saturated = values.size - int(values.searchsorted(values[-1]))

    random = np.random.default_rng(seed)
    drawn: Array = (
        counts[:, None] * np.eye(classes)[np.arange(len(counts)) * classes // len(counts)]
    )
    shift, history = 0.0, []
    levels, powers = np.zeros(classes), np.ones((len(counts), 3))
    for _ in range(rounds):
        shifted = means - shift
        powers[:, 1], powers[:, 2] = shifted, shifted**2 + variances
        sums = (drawn + 1e-9).T @ powers  # an emptied class keeps a distribution
        if 1 < saturated < sums[-1, 0] / 2:
            # Beyond a cut-off c, a Rayleigh distribution's mean square is c^2 + 2 alpha^2.
            sums[-1, 2] += saturated * 2 * levels[-1] ** 2
        models = noise_models_from_sums("rayleigh", sums)
        weights, levels = sums[:, 0] / sums[:, 0].sum(), np.array([model.level for model in models])
        history.append([shift, *weights, *levels**2])
        costs = np.array([model.cost(shifted) for model in models])
        drawn = random.multinomial(counts, _posterior(costs, weights).T)
        shift = min(tail - _tail_height(weights, levels), 0.0)

    shift, *estimates = np.mean(history[2 * rounds // 3 :], axis=0)
    weights, squares = np.reshape(estimates, (2, classes))
    order = np.argsort(squares)
    black = scale.black + float(shift) * scale.span
    return Mixture(weights[order], black, squares[order] * scale.span**2, scale.span)


def _posterior(costs: Array, weights: Array) -> Array:
    odds = np.exp(costs.min(axis=0) - costs).T * weights
    return odds.T / odds.T.sum(axis=0)


def _tail_height(weights: Array, levels: Array) -> float:
    """How far above the shift the dark tail's mean lies.

    Near the shift, the mixture's distribution function is x^2 sum(pi / alpha^2) / 2.
    """
    low, high = _DARK_TAIL
    mean_root = 2 / 3 * (high**1.5 - low**1.5) / (high - low)
    return mean_root * float(2 / (weights @ levels**-2)) ** 0.5
