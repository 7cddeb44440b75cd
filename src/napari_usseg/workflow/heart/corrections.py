"""Hand corrections of a cine's outlines, and how they reach the frames around them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from napari_usseg.base.checks import as_numbers
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, PointsLike, Shape
from napari_usseg.geometry.bending import bell
from napari_usseg.geometry.contours import anticlockwise, untangle
from napari_usseg.geometry.outline import Outline, OutlineLike
from napari_usseg.image.frame import Frame
from napari_usseg.measure.plausibility import cavity_problem
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.constraints.apply import apply_constraints
from napari_usseg.workflow.heart.horseshoes import inside_of, outside_of
from napari_usseg.workflow.task import Edits
from napari_usseg.workflow.tracking.cine import Cine

Keyframes: TypeAlias = Mapping[int, OutlineLike | Mapping[str, OutlineLike]]
"""By frame: the cavity's outline, a label image, or outlines by the name of their structure."""
Pins: TypeAlias = Mapping[int, PointsLike | Mapping[str, PointsLike]]
"""By frame: points on the cavity's border, or points by the name of their structure."""

_WHOLE_WITHIN = 0.25  # of the way from ED to ES: frames this alike get a correction whole
_LEAST_SWING = 0.05  # of the cavity's area, so that noise in a still clip is no beat


@dataclass(frozen=True)
class Corrections:
    """Checked contours and pins, by the index of their structure and then by frame.

    `hinges` holds, by frame, the (2, 2) mitral hinges of a given cavity where the user placed them.
    """

    contours: dict[int, dict[int, Array]]
    pins: dict[int, dict[int, Edits]]
    hinges: dict[int, Array] = field(default_factory=dict)

    @classmethod
    def checked(
        cls, keyframes: Keyframes | None, pins: Pins | None, cine: Cine, prior: Prior
    ) -> "Corrections":
        """The corrections in a caller's `keyframes` and `pins`."""
        found, frame = cls({}, {}), cine.first
        for index, given in cine.by_frame(keyframes, "keyframes").items():
            for structure, value in _by_structure(_split(given, frame, prior), prior).items():
                outline = Outline.of(value, frame.shape, f"outline of frame {index}")
                problem = None if outline.closed else "A chamber needs a closed outline."
                if problem := problem or (cavity_problem(outline) if structure == 0 else None):
                    raise InputError(f"Frame {index}: {problem}")
                found.contours.setdefault(structure, {})[index] = outline.contour
        for index, given in cine.by_frame(pins, "pins").items():
            for structure, points in _by_structure(given, prior).items():
                if len((edits := Edits.checked(frame.shape, points, None, None)).pins):
                    found.pins.setdefault(structure, {})[index] = edits
        return found

    def apply(
        self, sets: Array, prior: Prior, field: Field, frame: Frame
    ) -> tuple[Array, dict[int, dict[int, Array]]]:
        """The corrected upright outline sets, and by frame and structure the exact contours."""
        exact: dict[int, dict[int, Array]] = {}
        automatic, contours = sets, self._with_cavities(sets, prior, field, frame.shape)
        for structure in sorted({*contours, *self.pins}):
            own, changes = prior[list(prior.structures)[structure]], {}
            given, pins = contours.get(structure, {}), self.pins.get(structure, {})
            for index in {*given, *pins}:
                contour = given.get(index)
                if contour is None:
                    contour = anticlockwise(untangle(own.contour_of(field, sets[index])))
                elif own.wraps_first:
                    cavity = exact.get(index, {}).get(0, prior.contour_of(field, sets[index]))
                    contour = outside_of(contour, cavity, frame.shape)
                if index in pins:
                    contour = apply_constraints(contour, pins[index], frame)
                hinges = self.hinges.get(index) if structure == 0 else None
                changes[index] = own.with_contour(field, sets[index], contour, hinges) - sets[index]
                exact.setdefault(index, {})[structure] = contour
            change = spread_in_time(changes, automatic)
            # What the user fixed on one border is not moved by a correction of its neighbour.
            for earlier in range(structure):
                if fixed := [index for index, each in exact.items() if earlier in each]:
                    undone = spread_in_time({index: change[index] for index in fixed}, automatic)
                    change[:, earlier] -= undone[:, earlier]
            sets = sets + change
        return sets, exact

    def _with_cavities(
        self, sets: Array, prior: Prior, field: Field, shape: Shape
    ) -> dict[int, dict[int, Array]]:
        """The contours, and a cavity within each horseshoe that came without one."""
        cavities = dict(self.contours.get(0, {}))
        for structure, name in enumerate(prior.structures):
            walls = self.contours.get(structure, {}) if prior[name].wraps_first else {}
            for index in walls.keys() - cavities.keys():
                found = prior.contour_of(field, sets[index])
                if (inside := inside_of(walls[index], found, shape)) is not None:
                    cavities[index] = inside
        return self.contours | ({0: cavities} if cavities else {})


def spread_in_time(changes: dict[int, Array], sets: Array) -> Array:
    """A change for every frame's outline set, from the `changes` of a few frames."""
    weights = time_weights(np.array(list(changes)), ol.size_of(sets[:, 0]) ** 2)
    return np.tensordot(weights, np.array(list(changes.values())), axes=1)


def time_weights(frames: Array, areas: Array) -> Array:
    """(all frames, `frames`): the share of each of these frames' changes that every frame gets.

    An error persists while the heart looks the same. So a change holds whole in the frames next to
    its own, and fades as the cavity's size changes, to nothing at the opposite phase.
    """
    swing = max(np.ptp(np.quantile(areas, (0.02, 0.98))), _LEAST_SWING * areas.max())
    progress = np.cumsum(np.abs(np.diff(areas, prepend=areas[0]))) / swing
    apart = np.abs(progress[:, None] - progress[frames])
    reach = bell(np.maximum(apart - _WHOLE_WITHIN, 0) / (1 - _WHOLE_WITHIN))
    steps = np.abs(np.arange(len(areas))[:, None] - frames)
    closeness = reach / (apart + 1e-3 * steps + 1e-12) ** 2
    return reach * closeness / (closeness.sum(axis=1, keepdims=True) + 1e-300)


def _split(given: object, frame: Frame, prior: Prior) -> object:
    """A label image as masks by name; anything else, such as a mask of 1 or 255, as it is."""
    if isinstance(given, Mapping | Outline):
        return given
    labels = as_numbers(given, "keyframe")
    values = set(np.unique(labels[labels != 0]).tolist())
    is_mask = len(values) < 2 and not (values - {1}) & set(prior.structures.values())
    if labels.shape != frame.shape or is_mask:
        return given
    masks = {name: labels == value for name, value in prior.structures.items()}
    if not any(mask.any() for mask in masks.values()):
        raise InputError(f"A keyframe's labels must be those of the prior: {prior.structures}.")
    return {name: mask for name, mask in masks.items() if mask.any()}


def _by_structure(given: object, prior: Prior) -> dict:
    if not isinstance(given, Mapping):
        return {0: given}
    return {prior[name].chosen: value for name, value in given.items()}
