"""What `analyse_heart` returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.arrays import large_zeros
from napari_usseg.base.types import Array, SpacingLike
from napari_usseg.geometry.contours import anticlockwise, nearest_on, points_at, untangle
from napari_usseg.measure.beats import Phases
from napari_usseg.measure.chambers import Chambers
from napari_usseg.measure.heart import HeartMeasurements, measure_chambers
from napari_usseg.measure.heart_outlines import HeartOutlines
from napari_usseg.measure.strain import WALLS, StrainCurves
from napari_usseg.measure.tables import Row
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.heart.corrections import Corrections, Keyframes, Pins
from napari_usseg.workflow.heart.evidence import WALL, Evidence

NOT_APICAL = (
    "No left ventricle in an apical view was recognised. "
    "Use a four- or two-chamber view, or outline and track the structure yourself."
)
_SURE_CLASS = 1.0  # log odds


@dataclass(frozen=True, eq=False)
class HeartAnalysis:
    """The left heart on every frame of one apical view, and its measurements.

    In its rows, a number that is not known or cannot be right is None.
    """

    _evidence: Evidence = field(repr=False)
    _corrections: Corrections = field(repr=False)
    _spacing: SpacingLike = field(repr=False)
    _frame_time: ArrayLike | None = field(repr=False)
    _phases: Phases | None = field(repr=False)
    _view: str | None = field(default=None, repr=False)
    _left_out: frozenset[int] = field(default=frozenset(), repr=False)

    @property
    def summary(self) -> Row:
        """The means of the usable beats. Without any, "ef_pct" is None and "problem" says why."""
        return self.measurements.summary

    @property
    def beats(self) -> list[Row]:
        """One row for each beat. Its "problem" says why it is left out, or is None."""
        return self.measurements.beats

    @property
    def frames(self) -> list[Row]:
        """One row for each frame: the volumes, the long axis and the wall's length."""
        return self.measurements.frames

    @property
    def strain(self) -> dict[int, StrainCurves]:
        """The curves of longitudinal strain, whole and in six segments, by the beat's number."""
        return self.measurements.strain

    @property
    def evidence(self) -> Evidence:
        """What the images gave. `workflow.heart.stored` turns it into plain data."""
        return self._evidence

    @property
    def prior(self) -> Prior:
        """The model that outlined it."""
        return self._evidence.prior

    @property
    def view(self) -> str | None:
        """The view as stated or recognised, "4CH" or "2CH"; None where that is unclear."""
        names, classes = self.prior.learned.views, self._evidence.classes
        if self._view or not names or not self._evidence.is_heart:
            return self._view
        best = int(classes[:-1].argmax())
        return names[best] if names[best] in WALLS and classes[best] > _SURE_CLASS else None

    @property
    def keyframes(self) -> tuple[int, ...]:
        """The frames that were corrected by hand."""
        return tuple(sorted(self._corrected[1]))

    @cached_property
    def confidence(self) -> Array:
        """(frames,) from 0 to 1, and 1 where the cavity was given. Check those under 0.5 by eye."""
        confidence = self._evidence.confidence.copy()
        confidence[list(self._corrections.contours.get(0, ()))] = 1
        return confidence

    @cached_property
    def lost(self) -> Array:
        """(frames,) bool: where the heart was not seen, or the clip froze."""
        lost = self._evidence.lost.copy()
        lost[list(self._corrections.contours.get(0, ()))] = False
        return lost

    @cached_property
    def labels(self) -> Array:
        """(frames, rows, cols) label values, built on first use; beyond 256 MB, in a file."""
        cine = self._evidence.cine
        labels = large_zeros((cine.count, *cine.first.shape), self.prior.label_type)
        for index, frame in enumerate(labels):
            self._paint(index, frame)
        return labels

    def labels_at(self, frame: int) -> Array:
        """The (rows, cols) labels of one frame."""
        labels = np.zeros(self._evidence.cine.first.shape, self.prior.label_type)
        self._paint(self._evidence.cine.check_index(frame, "frame"), labels)
        return labels

    def contours_at(self, frame: int) -> dict[str, Array]:
        """Each structure's (n, 2) border on one frame, by name; a wall's is its outer one."""
        index = self._evidence.cine.check_index(frame, "frame")
        exact = self._corrected[1].get(index, {})
        return {
            name: exact.get(border, anticlockwise(untangle(self.contours[index, border])))
            for border, name in enumerate(self.prior.structures)
        }

    def hinges_at(self, frame: int) -> Array:
        """The (2, 2) ends of the cavity's base on one frame."""
        return self.contours[self._evidence.cine.check_index(frame, "frame"), 0, WALL][[0, -1]]

    def corrected(
        self, keyframes: Keyframes | None = None, pins: Pins | None = None
    ) -> "HeartAnalysis":
        """With these corrections in place of any before. No frame is read again.

        Where the model outlined the wrong chamber, pass the keyframes to `analyse_heart` instead.
        """
        corrections = Corrections.checked(keyframes, pins, self._evidence.cine, self.prior)
        return replace(self, _corrections=corrections, _left_out=frozenset())

    def stating(self, phases: Phases | None = None, view: str | None = None) -> "HeartAnalysis":
        """With the beats' frames and the view as given; None has each found in the images."""
        return replace(self, _phases=phases, _view=view, _left_out=frozenset())

    def without(self, beats: Iterable[int]) -> "HeartAnalysis":
        """With exactly these beats, by number, left out of the means."""
        return replace(self, _left_out=self.measurements.without(beats).left_out)

    @cached_property
    def outlines(self) -> HeartOutlines:
        """The borders as they are measured. The endocardium's points move with the tissue."""
        return self._evidence.outlines_of(self.contours, self.lost)

    @cached_property
    def contours(self) -> Array:
        """(frames, borders, 64, 2) smooth contours in pixels, whose points correspond.

        The frames that no correction reaches are exactly as without corrections.
        """
        (sets, exact), evidence = self._corrected, self._evidence
        contours = evidence.contours.copy()
        if len(self._changed):
            contours[self._changed] = evidence.contours_of(sets[self._changed])
        for index, given in exact.items():
            for border, contour in given.items():
                at = nearest_on(contour, contours[index, border])[1]
                contours[index, border] = points_at(contour, at)
        return contours

    @cached_property
    def measurements(self) -> HeartMeasurements:
        """Every number, as `measure.heart` gives them."""
        evidence, view = self._evidence, self.view
        first_wall = None
        if view in WALLS and len(evidence.classes) and abs(evidence.classes[-1]) > _SURE_CLASS:
            # Outlines start on the right of the display, and `WALLS` lists the left wall first.
            first_wall = WALLS[view][int(evidence.classes[-1] < 0)]
        known = evidence.is_heart or len(self._corrections.contours.get(0, ())) == len(self.lost)
        chambers, changed = evidence.chambers(self._spacing), self._changed
        if len(changed):
            outlines = evidence.outlines_of(self.contours, self.lost, changed)
            chambers = chambers.with_frames(changed, Chambers.of(outlines, self._spacing))
        return measure_chambers(
            chambers,
            self._frame_time,
            phases=self._phases,
            view=view,
            first_wall=first_wall,
            problem=None if known else NOT_APICAL,
            breaks=evidence.seen.breaks,
        ).without(self._left_out)

    def __repr__(self) -> str:
        summary = self.summary
        result = (
            summary["problem"] or f"EF {summary['ef_pct']:.0f}% from {summary['beats_used']} beats"
        )
        return f"<HeartAnalysis of {len(self.lost)} frames: {result}>"

    @cached_property
    def _corrected(self) -> tuple[Array, dict[int, dict[int, Array]]]:
        """The upright outline sets, and the contours that the user fixed."""
        evidence = self._evidence
        return self._corrections.apply(
            evidence.sets, self.prior, evidence.seen.field, evidence.cine.first
        )

    @cached_property
    def _changed(self) -> Array:
        """The frames that the corrections reach. Only they are measured again."""
        sets, exact = self._corrected
        moved = (sets != self._evidence.sets).any(axis=(1, 2))
        moved[list(exact)] = True
        return np.flatnonzero(moved)

    def _paint(self, index: int, labels: Array) -> None:
        (sets, exact), structures = self._corrected, self.prior.learned.structures
        pixels = self._evidence.seen.field.pixels(structures.joined(sets[index]))
        structures.paint(ol.as_complex(pixels), labels, exact.get(index, {}))
