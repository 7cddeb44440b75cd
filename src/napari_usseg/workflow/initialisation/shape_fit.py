"""The default variational engine's first shape: a prior's outline, fitted to the image's edges."""

from contextlib import suppress

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.prior.outlines import POINTS, SECOND_HINGE
from napari_usseg.prior.placement import Placement
from napari_usseg.workflow.initialisation.start import find_start
from napari_usseg.workflow.initialisation.surroundings import Edges
from napari_usseg.workflow.task import Task

# Tuned by hand on the training ventricles.
_FARTHEST_SHIFT = 1.5  # spreads
_MIRROR_PENALTY = 0.3  # log odds that a display is the way round that the prior learned


def first_shape(task: Task, expected: Placement, polarity: str = "auto") -> Placement:
    """The `expected` outline. One that a prior placed blindly is first fitted to the image."""
    frame, prompt, prior = task.frame, task.prompt, task.prior
    if prior is None or expected.learned:
        return expected
    spread, guess = expected.spread, expected.contour
    if prompt.kind == "point":
        # Leaks into the other chambers are common, so a ventricle's box moves only so far.
        limit = _FARTHEST_SHIFT * spread.mean() / frame.aspect if prior.has_base_plane else np.inf
        with suppress(InputError):  # the image suggests no extent
            prompt = _box_for_click(Task(frame, prompt), guess, limit, polarity)
            guess = prior.blind(frame, prompt).contour

    edges = Edges(frame, guess, spread.mean(), polarity, prior.has_base_plane)
    fitted, evidence = edges.fit(guess, spread)
    if prior.has_base_plane and prompt.kind != "contour":
        # Septum and lateral wall differ, and scanners show the septum on either side.
        order = SECOND_HINGE * len(spread) // POINTS - np.arange(len(spread))
        mirrored = prior.blind(frame, prompt, mirrored=True).contour
        rival, rival_evidence = edges.fit(mirrored, spread[order])
        if rival_evidence > evidence + _MIRROR_PENALTY:
            fitted, spread = rival, spread[order]
    return Placement(fitted, spread)


def _box_for_click(task: Task, guess: Array, limit: Array | float, polarity: str) -> Prompt:
    """A box halfway between the guess's and the extent that the image suggests at the click."""
    seen = find_start(task, polarity, seek_region=False).contour
    box, seen_box = contours.corners_of(guess), contours.corners_of(seen)
    return Prompt("box", box + np.clip((seen_box - box) / 2, -limit, limit))
