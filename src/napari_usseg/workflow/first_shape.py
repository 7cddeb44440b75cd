"""Where the variational engine expects the outline before Algorithm 1 runs."""

from contextlib import suppress

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.geometry.window import Window
from napari_usseg.prior.model import Prior
from napari_usseg.prior.outlines import POINTS, SECOND_HINGE
from napari_usseg.prior.placement import Placement
from napari_usseg.speckle.frame import Frame
from napari_usseg.speckle.noise import GreyScale
from napari_usseg.variational.alignment import Aligner
from napari_usseg.workflow.start import find_start
from napari_usseg.workflow.task import Task

_CELLS = 28
_MOST_CELLS = 160  # along the longer side of a thin outline
_FARTHEST_SHIFT = 1.5  # spreads
_MIRROR_HANDICAP = 0.3  # log odds that a display is the way round that the prior learned


def first_shape(task: Task, polarity: str = "auto") -> Placement:
    """The expected outline. One that a prior placed blindly is first fitted to the image."""
    frame, prompt, prior = task.frame, task.prompt, task.prior
    expected = find_start(task, polarity).expected
    if prior is None or expected.learned:
        return expected
    spread, guess = expected.spread, expected.contour
    if prompt.kind == "point":
        # Leaks into the other chambers are common, so a ventricle's box moves only so far.
        limit = _FARTHEST_SHIFT * spread.mean() / frame.aspect if prior.based else np.inf
        with suppress(InputError):  # the image suggests no extent
            prompt = _box_for_click(Task(frame, prompt), guess, limit, polarity)
            guess = prior.blind(frame, prompt).contour

    size = contours.size_of(guess * frame.aspect)
    window, amplitudes = read_around(frame, guess, _CELLS, 0.2 + min(4 * spread.mean() / size, 1))
    cell = window.step[0] * frame.aspect[0]
    aligner = Aligner(amplitudes, size / cell, prior.based, polarity)
    fitted, evidence = aligner.fit(window.to_cells(guess), spread / cell)
    if prior.based and prompt.kind != "contour":
        # Septum and lateral wall differ, and scanners show the septum on either side.
        order = SECOND_HINGE * len(spread) // POINTS - np.arange(len(spread))
        mirrored = window.to_cells(_blind_in_mirror(prior, frame, prompt)[order])
        rival, rival_evidence = aligner.fit(mirrored, spread[order] / cell)
        if rival_evidence > evidence + _MIRROR_HANDICAP:
            fitted, spread = rival, spread[order]
    return Placement(window.to_image(fitted), spread)


def read_around(frame: Frame, contour: Array, cells: int, margin: float) -> tuple[Window, Array]:
    """A window with `cells` to the contour's size and a `margin` in sizes, and its amplitudes."""
    size = contours.size_of(contour * frame.aspect)
    cell = max(size / cells, (np.ptp(contour, axis=0) * frame.aspect).max() / _MOST_CELLS)
    window = Window.around(contour, frame.aspect, cell, margin * cell * cells)
    grey = frame.average(window)
    # A few very bright cells must not set the mean of a region.
    return window, np.minimum(GreyScale.of(grey).amplitudes(grey), 1)


def _box_for_click(task: Task, guess: Array, limit: Array | float, polarity: str) -> Prompt:
    """A click says nothing about size, so meet the extent that the image suggests halfway."""
    seen = find_start(task, polarity, seek_pool=False).contour
    box, seen_box = contours.corners_of(guess), contours.corners_of(seen)
    return Prompt("box", box + np.clip((seen_box - box) / 2, -limit, limit))


def _blind_in_mirror(prior: Prior, frame: Frame, prompt: Prompt) -> Array:
    """The blind outline of the frame's mirror image, mirrored back and so running clockwise."""

    def mirror(points: Array) -> Array:
        return points * (1, -1) + (0, frame.shape[1] - 1)

    other = Frame(frame.pixels[:, ::-1], frame.spacing, sector=mirror(frame.sector)[::-1])
    points = mirror(prompt.points)
    points = np.sort(points, axis=0) if prompt.kind == "box" else points[-np.arange(len(points))]
    return mirror(prior.blind(other, Prompt(prompt.kind, points)).contour)
