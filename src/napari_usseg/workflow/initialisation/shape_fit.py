"""The default variational engine's first shape: a prior's outline, fitted to the image's edges."""

from contextlib import suppress

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.prior.outlines import APEX, POINTS, SECOND_HINGE
from napari_usseg.prior.placement import Placement
from napari_usseg.prior.ventricle import is_ventricle_prior
from napari_usseg.workflow.initialisation.edge_fit import EdgeFitter
from napari_usseg.workflow.initialisation.start import find_start
from napari_usseg.workflow.task import Task

# Tuned by hand on the training ventricles.
_FARTHEST_SHIFT = 1.5  # spreads
_MIRROR_PENALTY = 0.3  # log odds that a display is the way round that the prior learned

# The log of the factor on the built-in ventricle's area: a constant, and the powers of the area
# beside the blind outline's, of the fullness and of the length. Least squares on 60 training
# patients, with a penalty on the difference between the mean errors of diastole and systole;
# those of a point and a box were then adjusted by hand on the same patients.
_WIDENING = {
    "landmarks": (0.02, 0.74, 0.23, 0.81),
    "point": (-0.13, 0.85, 0.0, 0.25),
    "box": (-0.03, 0.0, 0.0, 0.25),
}
_USUAL_FULLNESS, _USUAL_LENGTH_MM = 0.45, 78.0  # the area over the squared length; the length
_GROWTH_RANGE = -0.4, 0.3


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

    edges = EdgeFitter(frame, guess, spread.mean(), polarity, prior.has_base_plane)
    fitted, evidence = edges.fit(guess, spread)
    if prior.has_base_plane and prompt.kind != "contour":
        # Septum and lateral wall differ, and scanners show the septum on either side.
        order = SECOND_HINGE * len(spread) // POINTS - np.arange(len(spread))
        mirrored = prior.blind(frame, prompt, mirrored=True).contour
        rival, rival_evidence = edges.fit(mirrored, spread[order])
        if rival_evidence > evidence + _MIRROR_PENALTY:
            fitted, spread = rival, spread[order]
    if task.prompt.kind in _WIDENING and is_ventricle_prior(prior):
        fitted = _without_size_bias(fitted, expected.contour, task)
    return Placement(fitted, spread)


def _without_size_bias(fitted: Array, blind: Array, task: Task) -> Array:
    """A ventricle's outline with its regression to the mean undone.

    One mean shape serves both phases, and the fit moves only part of the way from it. That leaves
    diastole too small and systole too large, and so the ejection fraction too low.
    """
    first, apex, second = (fitted * task.frame.aspect)[[0, 2 * APEX, 2 * SECOND_HINGE]]
    axis = apex - (first + second) / 2
    length, area = np.hypot(*axis), contours.signed_area(fitted * task.frame.aspect)
    mm = None if task.frame.spacing is None else min(task.frame.spacing)
    features = (
        area / contours.signed_area(blind * task.frame.aspect),
        area / length**2 / _USUAL_FULLNESS,
        1 if mm is None else np.clip(length * mm / _USUAL_LENGTH_MM, 0.78, 1.28),
    )
    constant, *powers = _WIDENING[task.prompt.kind]
    growth = np.clip(constant + np.log(np.abs(features) + 1e-9) @ powers, *_GROWTH_RANGE)
    offsets = fitted - contours.centroid(fitted)
    if task.prompt.kind == "point":
        return fitted + offsets * np.expm1(growth / 2)
    across = axis[::-1] * (1, -1) / length  # the prompt has fixed the length
    widths = offsets * task.frame.aspect @ across
    return fitted + np.outer(widths, across) / task.frame.aspect * np.expm1(growth)


def _box_for_click(task: Task, guess: Array, limit: Array | float, polarity: str) -> Prompt:
    """A box halfway between the guess's and the extent that the image suggests at the click."""
    seen = find_start(task, polarity, seek_region=False).contour
    box, seen_box = contours.corners_of(guess), contours.corners_of(seen)
    return Prompt("box", box + np.clip((seen_box - box) / 2, -limit, limit))
