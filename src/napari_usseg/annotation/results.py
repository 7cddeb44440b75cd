"""The numbers of a reading, always from its outlines as they stand."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from napari_usseg.annotation.heart import corrected_heart
from napari_usseg.annotation.records import RecordStore
from napari_usseg.annotation.source import Source
from napari_usseg.annotation.state import Kind, Structure
from napari_usseg.base.checks import pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.timing import times_of
from napari_usseg.base.types import Array, Shape, Spacing
from napari_usseg.geometry.outline import Outline
from napari_usseg.io.record import Record
from napari_usseg.measure import size
from napari_usseg.measure.dilation import Protocol
from napari_usseg.measure.heart import HeartMeasurements, measure_heart
from napari_usseg.measure.heart_outlines import HeartOutlines, frame_borders
from napari_usseg.measure.strain import StrainCurves
from napari_usseg.measure.tables import (
    Row,
    beat_rows,
    column,
    curve_column,
    mean_of_beats,
    outline_row,
    units_of,
    without_beats,
)
from napari_usseg.measure.vessel import measure_vessel
from napari_usseg.workflow.heart.corrections import outside_of
from napari_usseg.workflow.vessel.walls import diameter_of

DOUBTFUL_BELOW = 0.5

_NO_OUTLINE = "There is no outline yet. Analyse the scan, or outline a structure."
_GAPS = "Only some frames are outlined. Track the structure, or state the frames of ED and ES."


@dataclass(frozen=True, eq=False)
class Results:
    """The numbers of one reading at one moment. One that cannot be right is None.

    Attributes
    ----------
    kind : "heart", "vessel" or "structure"
        How the outlines were measured.
    summary : row
        The means of the usable beats. "problem" says why there are none, or is None.
    beats, frames : lists of rows
        A beat's "problem" says why it is left out.
    strain : dict of `StrainCurves`
        By the beat's number.
    view : str or None
    left_out : frozenset of int
        The numbers of the beats that the user left out.
    doubtful : list of int
        The frames to check by eye.
    confidence : float
        From 0 to 1: that of the least certain outline behind the summary.
    heart : HeartMeasurements or None
        What a biplane volume is computed from. Its frames are the outlined ones, numbered from 0.
    """

    kind: Kind
    summary: Row
    beats: list[Row] = field(default_factory=list, repr=False)
    frames: list[Row] = field(default_factory=list, repr=False)
    strain: dict[int, StrainCurves] = field(default_factory=dict, repr=False)
    view: str | None = None
    left_out: frozenset[int] = frozenset()
    doubtful: list[int] = field(default_factory=list, repr=False)
    confidence: float = 0.0
    heart: HeartMeasurements | None = field(default=None, repr=False)

    @classmethod
    def of_heart(cls, heart: HeartMeasurements) -> "Results":
        """With the heart's own frame numbers."""
        parts = heart.beats, heart.frames, heart.strain, heart.view, heart.left_out
        return cls("heart", heart.summary, *parts, heart=heart)

    @property
    def problem(self) -> str | None:
        """Why there are no numbers."""
        return self.summary["problem"]

    @property
    def curve(self) -> str | None:
        """The column of `frames` that best shows the beat."""
        return curve_column(self.frames[0]) if self.frames else None

    @property
    def phases(self) -> list[tuple[int, int]]:
        """The (ED, ES) frames of the usable beats. A vessel's ES is its peak."""
        return [phases_of(row) for row in self.beats if not row["problem"]]


def phases_of(beat: Row) -> tuple[int, int]:
    """The two frames of a beat's row."""
    return beat["ed_frame"], beat["es_frame" if "es_frame" in beat else "peak_frame"]


def is_within(beat: Row, frame: float) -> bool:
    """Whether a frame lies between a beat's two phases."""
    return min(phases_of(beat)) <= frame <= max(phases_of(beat))


def tracking_problem(store: RecordStore, label: int) -> str | None:
    """Why a structure's tracked frames and its keyframes do not belong to one curve, or None."""
    if corrected := store.corrected_since_tracking(label):
        return f"Frame {corrected[0]} was changed after tracking. Track again."
    # Which frames are lost is known only at the end of a run.
    tracked = (each for each in store.of_structure(label).values() if not each.keyframe)
    if any(each.method == "tracking" and each.confidence is None for each in tracked):
        return "Tracking has not finished. If it was cancelled, track again."
    return None


class Measurer:
    """Measures one reading. A frame's outlines are measured again only when they change."""

    def __init__(self, store: RecordStore) -> None:
        self._store = store
        self._known: dict[tuple[str, int, int], tuple[tuple[Any, ...], Any]] = {}

    def results(self, source: Source, label: int, structure: Structure) -> Results:
        """Of the analysis that `label` belongs to, or else of that structure alone."""
        store, state = self._store, self._store.state
        whole = state.kind in ("heart", "vessel") and label in state.labels
        labels = state.labels if whole else (label,)
        kinds: dict[str, Kind] = {"ventricle": "heart", "vessel": "vessel", "other": "structure"}
        kind = state.kind if state.kind and whole else kinds[structure.measure]
        records = {f: r for f, r in store.of_structure(labels[0]).items() if r.outline is not None}
        spacing = source.scale_at(
            next((r.outline.vertices for r in records.values() if r.outline), ())
        )
        try:
            if whole and state.heart:
                results = self._heart(corrected_heart(state, store.records, source).measurements)
            elif not records:
                raise InputError(_NO_OUTLINE)
            elif problem := next(filter(None, (tracking_problem(store, i) for i in labels)), None):
                raise InputError(problem)
            elif kind == "heart":
                results = self._outlined_heart(source, spacing, labels, records)
            elif kind == "vessel":
                results = self._vessel(source, spacing, labels, records)
            else:
                results = self._structure(source, spacing, label, records)
        except InputError as error:
            blank: Row = {"beats_used": 0} | ({"ef_pct": None} if kind == "heart" else {})
            results = Results(kind, blank | {"problem": str(error)}, view=state.view)
        sure = {frame: confidence_of(record) for frame, record in records.items()}
        used = [frame for pair in results.phases for frame in pair] or list(sure)
        return replace(
            results,
            doubtful=[frame for frame in sure if sure[frame] < DOUBTFUL_BELOW],
            confidence=0.0 if results.problem else min(sure.get(frame, 0.0) for frame in used),
        )

    def borders(
        self, source: Source, spacing: Spacing | None, labels: tuple[int, ...], frame: int
    ) -> Array | InputError:
        """`frame_borders` of the cavity, wall and atrium with these labels, or their fault."""
        outlines = [*(self._store[label, frame].outline for label in labels), None, None][:3]
        given = *outlines, spacing, source.frame_shape
        return self._remembered(("heart", labels[0], frame), _borders, *given)

    def _left_out(self, beats: list[Row]) -> frozenset[int]:
        middles = self._store.state.left_out
        return frozenset(b["beat"] for b in beats if any(is_within(b, at) for at in middles))

    def _remembered(self, key: tuple[str, int, int], work: Callable[..., Any], *given: Any) -> Any:
        """`work(*given)`, or the `InputError` that it raises."""
        if (known := self._known.get(key)) is None or known[0] != given:
            try:
                known = given, work(*given)
            except InputError as error:
                known = given, error
            self._known[key] = known
        return known[1]

    def _heart(self, heart: HeartMeasurements) -> Results:
        return Results.of_heart(heart.without(self._left_out(heart.beats)))

    def _outlined_heart(
        self,
        source: Source,
        spacing: Spacing | None,
        labels: tuple[int, ...],
        records: dict[int, Record],
    ) -> Results:
        """A heart that was tracked or imported. Only its outlined frames are measured."""
        state, frames = self._store.state, list(records)

        borders = [self.borders(source, spacing, labels, frame) for frame in frames]
        failed = np.array([isinstance(each, InputError) for each in borders])
        if failed.mean() >= 0.5:
            raise InputError(f"Frame {frames[failed.argmax()]}: {borders[failed.argmax()]}")
        known = [frame_borders(None) if isinstance(b, InputError) else b for b in borders]
        lost = failed | [record.lost for record in records.values()]
        phases = [[frames.index(f) for f in pair] for pair in self._phases(records)]
        if not phases and len(frames) <= frames[-1] - frames[0]:
            raise InputError(_GAPS)
        times = _times(source)
        heart = measure_heart(
            HeartOutlines.from_borders(known, lost),
            spacing,
            None if times is None or len(frames) < 2 else times[frames],
            phases=phases,
            view=state.view,
        )
        left_out = self._left_out(_renumbered(heart.beats, frames))
        heart = heart.without(left_out)
        strain = {n: replace(c, frames=np.take(frames, c.frames)) for n, c in heart.strain.items()}
        rows = _renumbered(heart.beats, frames), _renumbered(heart.frames, frames)
        return Results("heart", heart.summary, *rows, strain, heart.view, left_out, heart=heart)

    def _vessel(
        self,
        source: Source,
        spacing: Spacing | None,
        labels: tuple[int, ...],
        records: dict[int, Record],
    ) -> Results:
        state, diameter = self._store.state, np.full(source.frame_count, np.nan)
        frames = [frame for frame, record in records.items() if not record.lost]
        if len(labels) == 2:
            walls: dict[int, Any]
            walls = {f: [self._store[label, f].tracked_points for label in labels] for f in frames}
            walls = {f: pair for f, pair in walls.items() if not any(p is None for p in pair)}
            if not walls or len({np.shape(p) for pair in walls.values() for p in pair}) > 1:
                raise InputError("The two walls were not followed together. Analyse the vessel.")
            points = np.array(list(walls.values())) * pixel_size(spacing)
            diameter[list(walls)], view = diameter_of(points), "longitudinal"
        else:
            # The view is decided once, so that the curve cannot jump.
            first = next(iter(records.values())).outline
            assert first is not None
            view = state.model.get("view") or size.vessel_view(first, spacing)
            for frame in frames:
                given = records[frame].outline, spacing, view
                diameter[frame] = self._remembered(("vessel", labels[0], frame), _diameter, *given)
        times = _times(source)
        protocol = Protocol.checked(state.baseline, state.release)
        seconds = None if times is None else times - times[0]
        measure = partial(measure_vessel, diameter, units_of(spacing)[0], seconds, protocol)
        vessel = measure()
        if left_out := self._left_out(vessel.beats):
            vessel = measure(left_out=left_out)
        return Results("vessel", vessel.summary, vessel.beats, vessel.frames, {}, view, left_out)

    def _structure(
        self, source: Source, spacing: Spacing | None, label: int, records: dict[int, Record]
    ) -> Results:
        rows, times = [], _times(source)
        for frame, record in records.items():
            row = self._remembered(("sizes", label, frame), outline_row, record.outline, spacing)
            if isinstance(row, InputError):
                raise InputError(f"Frame {frame}: {row}")
            time = {} if times is None else {"time_s": float(times[frame])}
            rows.append({"frame": frame, **time, "lost": record.lost, **row})
        beats = beat_rows(rows, self._phases(records) or None)
        beats = without_beats(beats, left_out := self._left_out(beats))
        seen = [row for row in rows if not row["lost"]]
        means = {
            f"mean_{name}": float(np.mean([row[name] for row in seen if name in row]))
            for name in (seen[0] if seen else ())
            if name not in ("frame", "time_s", "lost")
        }
        summary = mean_of_beats(beats) if beats else {"beats_used": 0, "problem": None}
        return Results("structure", means | summary, beats, rows, left_out=left_out)

    def _phases(self, records: dict[int, Record]) -> list[tuple[int, int]]:
        """The stated beats. Those with a frame that has no outline are an error."""
        phases = self._store.state.phases
        if missing := [frame for pair in phases for frame in pair if frame not in records]:
            if len(missing) == 2 * len(phases):  # they were stated for another structure
                return []
            raise InputError(f"Frame {missing[0]} is stated as ED or ES, but has no outline.")
        return list(phases)


def _times(source: Source) -> Array | None:
    return None if source.frame_time is None else times_of(source.frame_time, source.frame_count)


def confidence_of(record: Record) -> float:
    """From 0 to 1: 0 where it was lost, and 1 where the user made or edited it."""
    if record.lost:
        return 0.0
    return 1.0 if record.is_edited or record.confidence is None else record.confidence


def _borders(
    cavity: Outline, wall: Outline | None, atrium: Outline | None, spacing: Spacing, shape: Shape
) -> Array:
    outer = None if wall is None else outside_of(wall.contour, cavity.contour, shape)
    return frame_borders(cavity, outer, atrium, spacing)


def _diameter(outline: Outline, spacing: Spacing | None, view: str) -> float:
    try:
        row = outline_row(outline, spacing, "vessel", view=view)
    except InputError:
        return np.nan
    return row.get(column(row, "diameter") or "") or np.nan


def _renumbered(rows: list[Row], frames: list[int]) -> list[Row]:
    """The rows with each place in `frames` replaced by that frame's number."""
    return [
        {name: frames[value] if name.endswith("frame") else value for name, value in row.items()}
        for row in rows
    ]
