"""The networks' outlines of single frames, from starts that are near the heart already."""

from dataclasses import replace

import numpy as np

from napari_usseg.base.threads import serial_blas
from napari_usseg.base.types import Array
from napari_usseg.image.frame import Frame
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field
from napari_usseg.prior.model import Prior
from napari_usseg.prior.network.appearance import Appearance, Fit
from napari_usseg.prior.network.features import Answer
from napari_usseg.prior.network.pyramids import ImagePyramids
from napari_usseg.prior.network.sampling import REACH

# Chosen on the cines of CAMUS patients 1 to 3, also with two frames in three dropped.
_ROUGH_MOVES, _VIEWS, _PAIRED_MOVES = 2, 2, 2
_GROUP, _GROUP_MOVES = 3, 1  # consecutive frames that share the rough moves of the middle one
_LONGEST_LAST_MOVE = 0.05  # object sizes; a frame that moves farther is hard
_DOUBTFUL = 0.5  # a confidence; so is a frame below it
_JITTER = 0.02  # object sizes between a start and each of the two views of it
_TWO_OF_FOUR = 2**0.5  # the standard deviation of four samples, over that of two


def distances(these: Array, those: Array) -> Array:
    """The mean distance between the cavities of outline sets, in sizes of the latter."""
    return np.abs(these - those)[..., 0, :].mean(axis=-1) / ol.size_of(those[..., 0, :])


def fit_stills(prior: Prior, field: Field, frames: list[Frame], sets: Array) -> list[Fit]:
    """Each frame's fit from its own start in `sets`."""
    pyramids = [_pyramid(frame, field, start) for frame, start in zip(frames, sets, strict=True)]
    return _fit_each(prior.locator.appearance, pyramids, sets)


def fit_pair(prior: Prior, field: Field, frames: list[Frame], sets: Array) -> list[Fit]:
    """The fits of two phases of one heart, each with the other's image as further input."""
    pyramids = [_pyramid(frame, field, start) for frame, start in zip(frames, sets, strict=True)]
    with serial_blas:
        joined = ImagePyramids.joined(pyramids)
        return prior.locator.appearance.polish(joined, sets, None, _PAIRED_MOVES, paired=True)


def fit_consecutive(prior: Prior, field: Field, frames: list[Frame], start: Array) -> list[Fit]:
    """The fits of consecutive frames from one start, in under half the time of `fit_stills`.

    Each is a little noisier, which smoothing over time removes. Hard frames are fitted as stills.
    """
    appearance, count = prior.locator.appearance, len(frames)
    pyramids = [_pyramid(frame, field, start) for frame in frames]
    joined = ImagePyramids.joined(pyramids)
    middles = np.minimum(np.arange(0, count, _GROUP) + _GROUP // 2, count - 1)
    with serial_blas:
        rough = np.array([start] * len(middles))
        rough = _approach(appearance, joined, rough, middles, _GROUP_MOVES)
        rough = rough[np.arange(count) // _GROUP]
        fits = _last_move(appearance, joined, rough)
    moved = distances(np.array([fit.outlines for fit in fits]), rough) > _LONGEST_LAST_MOVE
    again = [i for i in range(count) if moved[i] or appearance.confidence(fits[i], 0) < _DOUBTFUL]
    if again:
        alone = _fit_each(appearance, [pyramids[i] for i in again], np.array([start] * len(again)))
        for index, fit in zip(again, alone, strict=True):
            fits[index] = fit
    return fits


def _pyramid(frame: Frame, field: Field, start: Array) -> ImagePyramids:
    return ImagePyramids.around(frame, field, start, REACH)


def _fit_each(appearance: Appearance, pyramids: list[ImagePyramids], sets: Array) -> list[Fit]:
    joined = ImagePyramids.joined(pyramids)
    with serial_blas:
        sets = _approach(appearance, joined, sets, np.arange(len(sets)), _ROUGH_MOVES)
        return appearance.polish(joined, sets, None, 1, views=_VIEWS)


def _approach(
    appearance: Appearance, pyramids: ImagePyramids, sets: Array, images: Array, moves: int
) -> Array:
    for _ in range(moves):
        sets = appearance.first_network.move(pyramids, sets, None, images)[0].sets[0]
    return sets


def _last_move(appearance: Appearance, pyramids: ImagePyramids, sets: Array) -> list[Fit]:
    """One move in which each frame is seen twice: by one network as it is, by another mirrored."""
    count, answers, unfamiliarity = len(sets), [], np.zeros(len(sets))
    for turn, network in enumerate((appearance.networks[0], appearance.networks[-1])):
        # `move` mirrors every second set of a batch, so the second turn swaps each two frames.
        places = np.arange(count) ^ turn
        images = np.zeros(places.max() + 1, int)
        images[places] = np.arange(count)
        jitter = (-1) ** turn * _JITTER * ol.size_of(sets[images, :1])[..., None]
        one = replace(appearance, networks=(network,))
        answer, features = one.move(pyramids, sets[images] + jitter, None, images)
        answers.append([part[:, places] for part in answer])
        unfamiliarity += appearance.distribution.distances(features)[places] / 2
    both = Answer(*map(np.concatenate, zip(*answers, strict=True)))
    fits = []
    for index, distance in enumerate(unfamiliarity.tolist()):
        fit = Fit.pooled(both, slice(index, index + 1))
        # Two samples say little about the spread at one point, but enough about a whole border's.
        spread = _TWO_OF_FOUR * fit.disagreement.mean(axis=1, keepdims=True) * np.ones(ol.POINTS)
        fits.append(replace(fit, disagreement=spread, unfamiliarity=distance))
    return fits
