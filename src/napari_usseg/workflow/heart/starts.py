"""Where the heart lies in a cine: searches of a few frames, from which all frames start."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from napari_usseg.base.checks import check_mask
from napari_usseg.base.steps import Step, Steps, portion
from napari_usseg.base.threads import serial_blas
from napari_usseg.base.types import Array, FramesLike, MaskLike
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.prior.field import Field
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.heart.fitting import distances, fit_stills
from napari_usseg.workflow.tracking.cine import Cine

# Set by hand.
SAME_PLACE = 0.4  # mean distance in object sizes between a cavity's outlines in any two phases
_FRAMES_PER_SEARCH, _FEWEST_SEARCHES = 20, 3
_NEAREST_SEARCHES = 7  # that set a frame's start, so that it follows a probe that moves
_FOUND, _LEAST_PRESENCE = 0.5, 0.25  # of the best search, and of any other beside it
_HALF_GAIN = 0.15  # of presence, by which half of the screen must beat the whole


@dataclass(frozen=True)
class Starts:
    """Upright outline sets from which nearby frames start: `sets[i]` belongs to `frames[i]`.

    `presence` says, from 0 to 1, how surely the searches found a heart.
    """

    field: Field
    frames: Array
    sets: Array
    merits: Array
    presence: float

    def at(self, frame: int) -> Array:
        """The mean of the sets near a frame that agree with most others there."""
        near = np.argsort(np.abs(self.frames - frame), kind="stable")[:_NEAREST_SEARCHES]
        sets, votes = self.sets[near], _votes(self.merits[near])
        agree = distances(sets[:, None], sets) < SAME_PLACE
        return sets[agree[(agree @ votes + 1e-3 * votes).argmax()]].mean(axis=0)


def find_starts(cine: Cine, prior: Prior, keyframes: dict[int, Array]) -> Steps[Starts]:
    """Search frames from all through the cine. The cavities of `keyframes` overrule the search."""
    count = min(max(cine.count // _FRAMES_PER_SEARCH, _FEWEST_SEARCHES), cine.count)
    frames = np.unique(((np.arange(count) + 0.5) * cine.count / count).astype(int))
    prompts = prior.orient(cine.first, Prompt("none", np.empty((0, 2))))
    if keyframes:
        prompts = [prior.orient_along(cine.first, keyframes[min(keyframes)])]
    locator, found, presences = prior.locator, [], []
    for done, index in enumerate(frames.tolist()):
        frame = cine.read(index)
        with serial_blas:
            fits = [locator.search(frame, prompt) for prompt in prompts]
        found.append(fits)
        presences.append(max(map(locator.appearance.presence, fits)))
        way = locator.likeliest(np.array([[fit.merit for fit in fits]]))
        cavity = prompts[way].field.pixels(fits[way].outlines[0])
        preview = (cavity, index) if presences[-1] > _FOUND and not keyframes else (None, None)
        yield Step("Finding the heart", done / len(frames), *preview)
    presence = np.array(presences)
    # Blank frames, and those of another view, must not outvote the ones that show the heart.
    shown = presence >= _LEAST_PRESENCE * presence.max() * (presence.max() > _FOUND)
    frames, found = frames[shown], list(compress(found, shown))
    way = locator.likeliest(np.array([[fit.merit for fit in fits] for fits in found]))
    field, fits = prompts[way].field, [each[way] for each in found]
    sets, merits = np.array([f.outlines for f in fits]), np.array([f.merit for f in fits])
    if len(sets) <= _FEWEST_SEARCHES and (distances(sets[:, None], sets) > SAME_PLACE).any():
        # So few searches cannot outvote each other, so each result is tried on all their frames.
        images = [cine.read(index) for index in frames.tolist()]
        tried = [fit_stills(prior, field, images, np.array([one] * len(sets))) for one in sets]
        merits = np.mean([[fit.merit for fit in row] for row in tried], axis=1)
    starts = Starts(field, frames, sets, merits, float(np.median(presence[shown])))
    if not keyframes:
        return starts
    given = np.array([prior.around(field, contour) for contour in keyframes.values()])
    # A search that disagrees with the nearest keyframe found something else.
    nearest = np.abs(frames[:, None] - list(keyframes)).argmin(axis=1)
    wrong = distances(starts.sets, given[nearest]) > SAME_PLACE
    return replace(starts, sets=np.where(wrong[:, None, None], given[nearest], starts.sets))


def find_in_either_half(
    frames: FramesLike, cine: Cine, valid: MaskLike | None, prior: Prior, whole: float
) -> Steps[tuple[Cine, Starts] | None]:
    """The left half of a split screen, or else the right, if its presence beats the `whole`'s."""
    first = cine.first
    middle = (first.sector[:, 1].min() + first.sector[:, 1].max()) / 2
    left = np.broadcast_to(np.arange(first.shape[1]) < middle, first.shape)
    for side, half in enumerate((left, ~left)):
        if not (half := half if valid is None else half & check_mask(valid)).any():
            continue
        pane = Cine(frames, 0, first.scale, half)
        starts = yield from portion(find_starts(pane, prior, {}), side / 2, (side + 1) / 2)
        # A chamber that the split cuts is part of one picture.
        columns = starts.field.pixels(starts.sets)[..., 1]
        if starts.presence > max(whole, _FOUND) + _HALF_GAIN and ((columns < middle) != side).all():
            return pane, starts
    return None


def _votes(merits: Array) -> Array:
    """Votes that count for more the better the fit, but never more than twice."""
    return 1.5 + 0.5 * np.tanh((merits - np.median(merits)) / 4)
