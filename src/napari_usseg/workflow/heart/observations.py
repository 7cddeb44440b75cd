"""What each frame shows by itself: the networks' outlines, and the motion from the frame before.

Nothing here is carried from frame to frame, so an error in one frame stays there.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.threads import serial_blas
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import signed_area
from napari_usseg.image.frame import Frame
from napari_usseg.measure.beats import RESTART
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field
from napari_usseg.prior.model import Prior
from napari_usseg.prior.network.appearance import Fit
from napari_usseg.workflow.heart.fitting import distances, fit_consecutive, fit_stills
from napari_usseg.workflow.heart.starts import SAME_PLACE, Starts
from napari_usseg.workflow.tracking.cine import Cine
from napari_usseg.workflow.tracking.freezes import FrameChanges
from napari_usseg.workflow.tracking.matching import SPECKLE, Texture
from napari_usseg.workflow.tracking.wall import Wall

# Set by hand.
_SPLICE = 0.6  # of the range of sizes, in one frame
_BLOCK = 6  # frames that the networks see in one batch; a clip no longer is fitted as stills
_EXPECTED_MOTION = 0.5  # of the way between two frames' outlines, at which speckle is first sought
_UNRELATED, _RELATED = 0.45, 0.6  # correlations of speckle: by chance, and in consecutive frames
# Freer than in tracking, so that one weak segment shows. Chosen on the heart phantom.
_LOCAL_MOTION = 1.0, 0.5


@dataclass(frozen=True)
class Observations:
    """How each frame follows from the one before. Outlines and motions are upright in `field`.

    Attributes
    ----------
    motion : (frames, POINTS) complex array
        How far the speckle at the cavity's points moved since the frame before.
    correlation : (frames,) array
        How alike that speckle is to the frame before's; 0 on the first frame.
    frozen : (frames,) bool array
    breaks : dict
        As `measure.beats.find_beats` takes them.
    """

    field: Field
    motion: Array
    correlation: Array
    frozen: Array
    breaks: dict[int, str]

    @property
    def links(self) -> Array:
        """From 0 to 1: how surely each frame's speckle continues that of the frame before."""
        links = np.interp(self.correlation, (_UNRELATED, _RELATED), (0, 1))
        return links * (len(links) > 2)  # two frames are two stills

    def is_linked(self, first: int, last: int) -> bool:
        """Whether these frames are a cine's, and not stills whose speckle has nothing in common."""
        return last - first > 1 and bool(np.median(self.links[first + 1 : last + 1]) > 0.5)


def observe(cine: Cine, prior: Prior, starts: Starts) -> Steps[tuple[list[Fit], Observations]]:
    """Read and fit each frame once. Its step holds a first outline of its cavity."""
    field, typical = starts.field, starts.field.pixels(starts.at(cine.count // 2)[0])
    wall = Wall(cine.first, typical, local=_LOCAL_MOTION) if signed_area(typical) > 1 else None
    changes = FrameChanges(cine.first, typical)
    fits: list[Fit] = []
    motion, correlation = np.zeros((cine.count, ol.POINTS), complex), np.zeros(cine.count)
    last: tuple[Texture, Array] | None = None
    for index, (frame, start, fit) in enumerate(_fitted_frames(cine, prior, starts)):
        fits.append(fit)
        changes.add(index, frame)
        plausible = distances(fit.outlines, start) < SAME_PLACE
        cavity = field.pixels((fit.outlines if plausible else start)[0])
        if wall is not None:
            with serial_blas:
                texture = wall.texture(frame, cavity, SPECKLE)
                if last is not None:
                    guess = last[1] + _EXPECTED_MOTION * (cavity - last[1])
                    match = wall.match(*last, texture, guess)
                    motion[index] = field.upright(match.outline) - field.upright(last[1])
                    correlation[index] = match.score
            last = texture, cavity
        yield Step(f"Frame {index}", (index + 1) / cine.count, cavity, index)
    frozen, breaks = changes.frozen(cine.count), changes.breaks(cine.count)
    correlation[[*_splices(fits), *(i for i in breaks if breaks[i] == RESTART)]] = 0
    return fits, Observations(field, motion, correlation, frozen, breaks)


def _splices(fits: list[Fit]) -> Array:
    """The frames on which the cavity leaps to another size and stays, as where a clip was cut."""
    sizes = ol.size_of(np.array([fit.outlines[0] for fit in fits]))
    steps = np.abs(np.diff(sizes))
    least = np.maximum(_SPLICE * np.ptp(sizes), 2 * np.maximum(steps[:-2], steps[2:]))
    return np.flatnonzero(steps[1:-1] > least) + 2


def _fitted_frames(cine: Cine, prior: Prior, starts: Starts) -> Iterator[tuple[Frame, Array, Fit]]:
    """Each frame with its start and its fit. The networks work a block ahead, in another thread."""

    def fit(frames: list[Frame], start: Array) -> list[Fit]:
        if cine.count > _BLOCK:
            return fit_consecutive(prior, starts.field, frames, start)
        return fit_stills(prior, starts.field, frames, np.array([start] * len(frames)))

    with ThreadPoolExecutor(1) as pool:
        blocks: deque[tuple[list[Frame], Array, Future[list[Fit]]]] = deque()
        for first in range(0, cine.count + _BLOCK, _BLOCK):
            if indices := range(first, min(first + _BLOCK, cine.count)):
                frames = [cine.read(index) for index in indices]
                start = starts.at(indices[len(indices) // 2])
                blocks.append((frames, start, pool.submit(fit, frames, start)))
            if first:
                frames, start, fits = blocks.popleft()
                for frame, each in zip(frames, fits.result(), strict=True):
                    yield frame, start, each
