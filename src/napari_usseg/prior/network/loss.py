"""What training minimises, and its gradient at the network's output.

At each point the loss has five terms: the distance across the true border, a little of the slide
along it, the Laplace likelihood of that distance under the expected error, and the cross-entropies
of "found" and of any classes.
"""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.network.features import MOVE_UNIT, OUTPUTS, USUAL_ERROR

# Set by hand, on patients held out from the ventricles' training split.
_QUADRATIC_WITHIN = 0.01  # object sizes; the loss of a distance is linear beyond
_SLIDE_WEIGHT, _ERROR_WEIGHT, _FOUND_WEIGHT, _CLASS_WEIGHT = 0.5, 0.05, 0.2, 0.03
_MOST_SURPRISE = 6.0  # expected errors; the likelihood's gradient grows no further


@dataclass(frozen=True)
class Targets:
    """What the network should answer, on axes (batch, borders, POINTS).

    Attributes
    ----------
    move : complex array
        The output, outward + 1j * onward, that reaches the true border.
    to_border : complex array
        Turns a difference of outputs into sizes of the true outline, across + 1j * along it.
    distance : array
        How far across the border the network's own move ended: the target of its expected error.
    labelled : (batch, borders, 1) array
        1 where the true border is known, and 0 where it is not.
    found : (batch, 1, 1) array
        1 where the image shows the structure, and 0 for a decoy.
    classes : (batch, classes) array
        1, 0, or NaN where unknown.
    """

    move: Array
    to_border: Array
    distance: Array
    labelled: Array
    found: Array
    classes: Array

    @classmethod
    def of(
        cls, sets: Array, moved: Array, truths: Array, labelled: Array, found: Array, classes: Array
    ) -> "Targets":
        """The targets for outline `sets` that the network has `moved`."""
        unit = MOVE_UNIT * ol.size_of(sets)[..., None] * ol.normals_of(sets) + 1e-12
        to_sizes = ol.normals_of(truths).conj() / ol.size_of(truths)[..., None]
        distance = np.abs(((moved - truths) * to_sizes).real)
        labelled = (labelled & found[:, None])[..., None]
        classes = np.where(found[:, None], classes, np.nan)
        move = (truths - sets) / unit
        return cls(move, unit * to_sizes, distance, labelled, found[:, None, None], classes)


def loss(output: Array, targets: Targets, importance: Array) -> tuple[float, Array]:
    """The loss of a (borders, POINTS, batch, columns) `output`, and its gradient.

    `importance` weighs the moves, and broadcasts to (batch, borders, POINTS).
    """
    outward, onward, log_error, found = output[..., :OUTPUTS].transpose(3, 2, 0, 1)
    gradient = np.empty_like(output)
    at = gradient.transpose(3, 2, 0, 1)

    miss = (outward + 1j * onward - targets.move) * targets.to_border
    across, at_across = _huber(miss.real, _QUADRATIC_WITHIN)
    along, at_along = _huber(miss.imag, 3 * _QUADRATIC_WITHIN)
    weight = importance * targets.labelled / (np.abs(targets.to_border) + 1e-12)
    total = (weight * (across + _SLIDE_WEIGHT * along)).sum()
    at_move = weight * (at_across + 1j * _SLIDE_WEIGHT * at_along) * targets.to_border.conj()
    at[0], at[1] = at_move.real, at_move.imag

    log_surprise = np.log(targets.distance / USUAL_ERROR + 1e-12) - log_error
    bounded = np.minimum(log_surprise, np.log(_MOST_SURPRISE))
    surprise, weight = np.exp(bounded), _ERROR_WEIGHT * targets.labelled
    total += (weight * (log_error + surprise * (1 + log_surprise - bounded))).sum()
    at[2] = weight * (1 - surprise)

    entropy, at_found = _cross_entropy(found, targets.found)
    total += _FOUND_WEIGHT * entropy.sum()
    at[3] = _FOUND_WEIGHT * at_found

    entropy, at_classes = _cross_entropy(output[..., OUTPUTS:], np.nan_to_num(targets.classes))
    weight = _CLASS_WEIGHT * ~np.isnan(targets.classes)
    gradient[..., OUTPUTS:] = weight * at_classes
    return float(total + (weight * entropy).sum()), gradient


def _huber(values: Array, width: float) -> tuple[Array, Array]:
    """Quadratic within `width` and of slope 1 beyond; and the derivative."""
    derivative = np.clip(values / width, -1, 1)
    return derivative * (values - width / 2 * derivative), derivative


def _cross_entropy(log_odds: Array, truth: Array) -> tuple[Array, Array]:
    """The negative log likelihood of `truth`, and its derivative."""
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    return softplus - truth * log_odds, 0.5 + 0.5 * np.tanh(log_odds / 2) - truth
