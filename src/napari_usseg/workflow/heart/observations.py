"""What each frame shows by itself: the networks' outlines, and the motion from the frame before.

Nothing here is carried from frame to frame, so an error in one frame stays there.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.threads import serial_blas
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import signed_area
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.image.frame import Frame
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field
from napari_usseg.prior.model import Prior
from napari_usseg.prior.network.appearance import Fit
from napari_usseg.prior.network.pyramids import ImagePyramids
from napari_usseg.prior.network.sampling import REACH
from napari_usseg.workflow.tracking.cine import Cine
from napari_usseg.workflow.tracking.freezes import FrameChanges
from napari_usseg.workflow.tracking.matching import SPECKLE, Texture
from napari_usseg.workflow.tracking.wall import Wall

# Set by hand.
_FRAMES_PER_SEARCH, _FEWEST_SEARCHES = 20, 3
_NEAREST_SEARCHES = 7  # that set a frame's start, so that it follows a probe that moves
_SAME_PLACE = 0.4  # mean distance in object sizes between a cavity's outlines in any two phases
_FOUND, _LEAST_PRESENCE = 0.5, 0.25  # of the best search, and of any other beside it
_SPLICE = 0.6  # of the range of sizes, in one frame
_ROUGH_MOVES, _VIEWS, _PAIRED_MOVES = 2, 2, 2
_BLOCK = 6  # frames that the networks see in one batch
_EXPECTED_MOTION = 0.5  # of the way between two frames' outlines, at which speckle is first sought
# Freer than in tracking, so that one weak segment shows. Chosen on the heart phantom.
_LOCAL_MOTION = 1.0, 0.5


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
        sets, weights = self.sets[near], _weights(self.merits[near])
        agree = distances(sets[:, None], sets) < _SAME_PLACE
        return sets[agree[(agree @ weights + 1e-3 * weights).argmax()]].mean(axis=0)


@dataclass(frozen=True)
class Observations:
    """Axis 0 is the frame, and outlines are upright in `field`.

    Attributes
    ----------
    fits : list of Fit
    motion : (frames, POINTS) complex array
        How far the speckle at the cavity's points moved since the frame before.
    correlation : (frames,) array
        How alike that speckle is to the frame before's; 0 on the first frame.
    frozen : (frames,) bool array
    """

    field: Field
    fits: list[Fit]
    motion: Array
    correlation: Array
    frozen: Array


def distances(these: Array, those: Array) -> Array:
    """The mean distance between the cavities of outline sets, in sizes of the latter."""
    return np.abs(these - those)[..., 0, :].mean(axis=-1) / ol.size_of(those[..., 0, :])


def find_starts(cine: Cine, prior: Prior, keyframes: dict[int, Array]) -> Steps[Starts]:
    """Search frames from all through the cine. The cavities of `keyframes` overrule the search."""
    count = min(max(cine.count // _FRAMES_PER_SEARCH, _FEWEST_SEARCHES), cine.count)
    frames = np.unique(((np.arange(count) + 0.5) * cine.count / count).astype(int))
    prompts = prior.orient(cine.first, Prompt("none", np.empty((0, 2))))
    if keyframes:
        prompts = [prior.orient_along(cine.first, keyframes[min(keyframes)])]
    found = []
    for done, index in enumerate(frames.tolist()):
        with serial_blas:
            found.append([prior.locator.search(cine.read(index), prompt) for prompt in prompts])
        yield Step("Finding the heart", done / len(frames))
    presence = np.array([max(map(prior.locator.appearance.presence, fits)) for fits in found])
    # Blank frames, and those of another view, must not outvote the ones that show the heart.
    shown = presence >= _LEAST_PRESENCE * presence.max() * (presence.max() > _FOUND)
    frames, found = frames[shown], list(compress(found, shown))
    way = prior.locator.likeliest(np.array([[fit.merit for fit in fits] for fits in found]))
    field, fits = prompts[way].field, [each[way] for each in found]
    sets, merits = np.array([f.outlines for f in fits]), np.array([f.merit for f in fits])
    if len(sets) <= _FEWEST_SEARCHES and (distances(sets[:, None], sets) > _SAME_PLACE).any():
        # So few searches cannot outvote each other, so each result is tried on all their frames.
        images = [cine.read(index) for index in frames.tolist()]
        tried = [fit_frames(prior, field, images, np.array([one] * len(sets))) for one in sets]
        merits = np.mean([[fit.merit for fit in row] for row in tried], axis=1)
    starts = Starts(field, frames, sets, merits, float(np.median(presence[shown])))
    if not keyframes:
        return starts
    given = np.array([prior.around(field, contour) for contour in keyframes.values()])
    # A search that disagrees with the nearest keyframe found something else.
    nearest = np.abs(frames[:, None] - list(keyframes)).argmin(axis=1)
    wrong = distances(starts.sets, given[nearest]) > _SAME_PLACE
    return replace(starts, sets=np.where(wrong[:, None, None], given[nearest], starts.sets))


def observe(cine: Cine, prior: Prior, starts: Starts) -> Steps[Observations]:
    """Read each frame once. Its step holds a first outline of its cavity."""
    field, typical = starts.field, starts.field.pixels(starts.at(cine.count // 2)[0])
    wall = Wall(cine.first, typical, local=_LOCAL_MOTION) if signed_area(typical) > 1 else None
    changes = FrameChanges(cine.first, typical)
    fits: list[Fit] = []
    motion, correlation = np.zeros((cine.count, ol.POINTS), complex), np.zeros(cine.count)
    last: tuple[Texture, Array] | None = None
    for index, (frame, start, fit) in enumerate(_fitted_frames(cine, prior, starts)):
        fits.append(fit)
        changes.add(index, frame)
        plausible = distances(fit.outlines, start) < _SAME_PLACE
        cavity = field.pixels((fit.outlines if plausible else start)[0])
        if wall is not None:
            texture = wall.texture(frame, cavity, SPECKLE)
            if last is not None:
                guess = last[1] + _EXPECTED_MOTION * (cavity - last[1])
                with serial_blas:
                    match = wall.match(*last, texture, guess)
                motion[index] = field.upright(match.outline) - field.upright(last[1])
                correlation[index] = match.score
            last = texture, cavity
        yield Step(f"Frame {index}", (index + 1) / cine.count, cavity, index)
    correlation[_splices(fits)] = 0
    return Observations(field, fits, motion, correlation, changes.frozen(cine.count))


def _splices(fits: list[Fit]) -> Array:
    """The frames on which the cavity leaps to another size and stays, as where a loop restarts."""
    sizes = ol.size_of(np.array([fit.outlines[0] for fit in fits]))
    steps = np.abs(np.diff(sizes))
    least = np.maximum(_SPLICE * np.ptp(sizes), 2 * np.maximum(steps[:-2], steps[2:]))
    return np.flatnonzero(steps[1:-1] > least) + 2


def fit_frames(
    prior: Prior, field: Field, frames: list[Frame], sets: Array, paired: bool = False
) -> list[Fit]:
    """Each frame's fit from its start. With `paired`, frames 2k and 2k + 1 see each other."""
    pyramids = [ImagePyramids.around(f, field, s, REACH) for f, s in zip(frames, sets, strict=True)]
    appearance, joined = prior.locator.appearance, ImagePyramids.joined(pyramids)
    with serial_blas:
        if paired:
            return appearance.polish(joined, sets, None, _PAIRED_MOVES, paired=True)
        for _ in range(_ROUGH_MOVES):
            answer, _ = appearance.first_network.move(joined, sets, None, np.arange(len(sets)))
            sets = answer.sets[0]
        return appearance.polish(joined, sets, None, 1, views=_VIEWS)


def _fitted_frames(cine: Cine, prior: Prior, starts: Starts) -> Iterator[tuple[Frame, Array, Fit]]:
    """Each frame with its start and its fit. The networks work a block ahead, in another thread."""
    with ThreadPoolExecutor(1) as pool:
        blocks: deque[tuple[list[Frame], Array, Future[list[Fit]]]] = deque()
        for first in range(0, cine.count + _BLOCK, _BLOCK):
            if indices := range(first, min(first + _BLOCK, cine.count)):
                frames = [cine.read(index) for index in indices]
                sets = np.array([starts.at(index) for index in indices])
                blocks.append(
                    (frames, sets, pool.submit(fit_frames, prior, starts.field, frames, sets))
                )
            if first:
                frames, sets, fits = blocks.popleft()
                yield from zip(frames, sets, fits.result(), strict=True)


def _weights(merits: Array) -> Array:
    """Votes that count for more the better the fit, but never more than twice."""
    return 1.5 + 0.5 * np.tanh((merits - np.median(merits)) / 4)
