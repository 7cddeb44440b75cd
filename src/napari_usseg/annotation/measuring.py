"""Measure a reading's outlines as a heart, a vessel or any other structure."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from napari_usseg.annotation.heart import corrected_heart
from napari_usseg.annotation.records import RecordStore
from napari_usseg.annotation.results import PHASE_NAMES, Results, confidence_of, is_within
from napari_usseg.annotation.source import Source
from napari_usseg.annotation.state import Kind, Structure
from napari_usseg.base.checks import pixel_size
from napari_usseg.base.confidence import CHECK_BELOW
from napari_usseg.base.errors import InputError
from napari_usseg.base.timing import times_of
from napari_usseg.base.types import Array, Shape, Spacing
from napari_usseg.geometry.outline import Outline
from napari_usseg.io.record import Record
from napari_usseg.measure import size
from napari_usseg.measure.dilation import Protocol
from napari_usseg.measure.heart import measure_heart
from napari_usseg.measure.heart_outlines import HeartOutlines, frame_borders
from napari_usseg.measure.tables import (
    Row,
    beat_rows,
    column,
    mean_of_beats,
    outline_row,
    units_of,
    without_beats,
)
from napari_usseg.measure.vessel import measure_vessel
from napari_usseg.workflow.heart.horseshoes import outside_of
from napari_usseg.workflow.vessel.walls import diameter_of

_NO_OUTLINE = "There is no outline yet. Analyse the scan, or outline a structure."
_GAPS = "Only some frames are outlined. Track the structure, or state the frames of ED and ES."


class Measurer:
    """Measures one reading. A frame's outlines are measured again only when they change."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, int, int], tuple[tuple[Any, ...], Any]] = {}

    def results(
        self, store: RecordStore, source: Source, label: int, structure: Structure
    ) -> Results:
        """Of the analysis that `label` belongs to, or else of that structure alone."""
        state = store.state
        whole = state.is_heart_or_vessel and label in state.labels
        labels = state.labels if whole else (label,)
        kinds: dict[str, Kind] = {"ventricle": "heart", "vessel": "vessel", "other": "structure"}
        kind = state.kind if state.kind and whole else kinds[structure.measure]
        records = {f: r for f, r in store.of_structure(labels[0]).items() if r.outline is not None}
        spacing = source.scale_at(
            next((r.outline.vertices for r in records.values() if r.outline), ())
        )
        try:
            if whole and state.heart:
                heart = corrected_heart(state, store.records, source).measurements
                results = Results.of_heart(heart.without(_left_out(store, heart.beats)))
                results = replace(results, unchecked=_unchecked_phases(results.phases, records))
            elif not records:
                raise InputError(_NO_OUTLINE)
            elif problem := next(filter(None, (_tracking_problem(store, i) for i in labels)), None):
                raise InputError(problem)
            elif kind == "heart":
                results = self._outlined_heart(store, source, spacing, labels, records)
            elif kind == "vessel":
                results = self._vessel(store, source, spacing, labels, records)
            else:
                results = self._structure(store, source, spacing, label, records)
        except InputError as error:
            blank: Row = {"beats_used": 0} | ({"ef_pct": None} if kind == "heart" else {})
            results = Results(kind, blank | {"problem": str(error)}, view=state.view)
        sure = {frame: confidence_of(record) for frame, record in records.items()}
        used = [frame for pair in results.phases for frame in pair] or list(sure)
        return replace(
            results,
            doubtful=[frame for frame in sure if sure[frame] < CHECK_BELOW],
            confidence=0.0 if results.problem else min(sure.get(frame, 0.0) for frame in used),
        )

    def borders(
        self,
        store: RecordStore,
        source: Source,
        spacing: Spacing | None,
        labels: tuple[int, ...],
        frame: int,
    ) -> Array | InputError:
        """`frame_borders` of the cavity, wall and atrium with these labels, or their fault."""
        outlines = [*(store[label, frame].outline for label in labels), None, None][:3]
        given = *outlines, spacing, source.frame_shape
        return self._cached(("heart", labels[0], frame), _borders, *given)

    def _cached(self, key: tuple[str, int, int], work: Callable[..., Any], *given: Any) -> Any:
        """`work(*given)`, or the `InputError` that it raises."""
        if (known := self._known.get(key)) is None or known[0] != given:
            try:
                known = given, work(*given)
            except InputError as error:
                known = given, error
            self._known[key] = known
        return known[1]

    def _outlined_heart(
        self,
        store: RecordStore,
        source: Source,
        spacing: Spacing | None,
        labels: tuple[int, ...],
        records: dict[int, Record],
    ) -> Results:
        """A heart that was tracked or imported. Only its outlined frames are measured."""
        state, frames = store.state, list(records)
        borders = [self.borders(store, source, spacing, labels, frame) for frame in frames]
        failed = np.array([isinstance(each, InputError) for each in borders])
        if failed.mean() >= 0.5:
            raise InputError(f"Frame {frames[failed.argmax()]}: {borders[failed.argmax()]}")
        known = [frame_borders(None) if isinstance(b, InputError) else b for b in borders]
        lost = failed | [record.lost for record in records.values()]
        phases = [[frames.index(f) for f in pair] for pair in _stated_phases(store, records)]
        if not phases and len(frames) <= frames[-1] - frames[0]:
            raise InputError(_GAPS)
        times = _times(source)
        heart = measure_heart(
            HeartOutlines.from_borders(known, lost),
            spacing,
            None if times is None or len(frames) < 2 else times[frames],
            phases=phases,
            view=state.view,
            breaks={frames.index(f): kind for f, kind in _breaks(store).items() if f in records},
        )
        left_out = _left_out(store, _renumbered(heart.beats, frames))
        heart = heart.without(left_out)
        strain = {n: replace(c, frames=np.take(frames, c.frames)) for n, c in heart.strain.items()}
        rows = _renumbered(heart.beats, frames), _renumbered(heart.frames, frames)
        return Results("heart", heart.summary, *rows, strain, heart.view, left_out, heart=heart)

    def _vessel(
        self,
        store: RecordStore,
        source: Source,
        spacing: Spacing | None,
        labels: tuple[int, ...],
        records: dict[int, Record],
    ) -> Results:
        state, diameter = store.state, np.full(source.frame_count, np.nan)
        frames = [frame for frame, record in records.items() if not record.lost]
        if len(labels) == 2:
            far = store.of_structure(labels[1])
            pairs = (
                (f, records[f].tracked_points, far[f].tracked_points) for f in frames if f in far
            )
            walls = {f: (a, b) for f, a, b in pairs if a is not None and b is not None}
            if not walls or len({p.shape for pair in walls.values() for p in pair}) > 1:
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
                diameter[frame] = self._cached(("vessel", labels[0], frame), _diameter, *given)
        times = _times(source)
        protocol = Protocol.checked(state.baseline, state.release)
        seconds = None if times is None else times - times[0]
        measure = partial(measure_vessel, diameter, units_of(spacing)[0], seconds, protocol)
        vessel = measure()
        if left_out := _left_out(store, vessel.beats):
            vessel = measure(left_out=left_out)
        return Results("vessel", vessel.summary, vessel.beats, vessel.frames, {}, view, left_out)

    def _structure(
        self,
        store: RecordStore,
        source: Source,
        spacing: Spacing | None,
        label: int,
        records: dict[int, Record],
    ) -> Results:
        rows, times = [], _times(source)
        for frame, record in records.items():
            row = self._cached(("sizes", label, frame), outline_row, record.outline, spacing)
            if isinstance(row, InputError):
                raise InputError(f"Frame {frame}: {row}")
            time = {} if times is None else {"time_s": float(times[frame])}
            rows.append({"frame": frame, **time, "lost": record.lost, **row})
        breaks = _breaks(store)
        marked = [row | {"break": breaks.get(row["frame"])} for row in rows]
        beats = beat_rows(marked, _stated_phases(store, records) or None)
        beats = without_beats(beats, left_out := _left_out(store, beats))
        seen = [row for row in rows if not row["lost"]]
        means = {
            f"mean_{name}": float(np.mean([row[name] for row in seen if name in row]))
            for name in (seen[0] if seen else ())
            if name not in ("frame", "time_s", "lost")
        }
        summary = mean_of_beats(beats) if beats else {"beats_used": 0, "problem": None}
        return Results("structure", means | summary, beats, rows, left_out=left_out)


def _stated_phases(store: RecordStore, records: dict[int, Record]) -> list[tuple[int, int]]:
    """The stated beats. Those with a frame that has no outline are an error."""
    phases = store.state.phases
    if missing := [frame for pair in phases for frame in pair if frame not in records]:
        if len(missing) == 2 * len(phases):  # they were stated for another structure
            return []
        raise InputError(f"Frame {missing[0]} is stated as ED or ES, but has no outline.")
    return list(phases)


def _breaks(store: RecordStore) -> dict[int, str]:
    """Where tracking saw the clip restart or reverse."""
    return dict(store.state.model.get("breaks", ()))


def _left_out(store: RecordStore, beats: list[Row]) -> frozenset[int]:
    middles = store.state.left_out
    return frozenset(b["beat"] for b in beats if any(is_within(b, at) for at in middles))


def _unchecked_phases(phases: list[tuple[int, int]], records: dict[int, Record]) -> dict[int, str]:
    """See `Results.unchecked`. A keyframe counts for the ED or ES that is nearest in time."""
    frames = np.ravel(phases)
    keyframes = [frame for frame, record in records.items() if record.keyframe] if phases else []
    checked = {int(np.abs(frames - frame).argmin()) for frame in keyframes}
    beats = (divmod(place, 2) for place in sorted(checked))
    others = ((beat, 1 - phase) for beat, phase in beats if 2 * beat + 1 - phase not in checked)
    return {phases[beat][phase]: PHASE_NAMES[phase] for beat, phase in others}


def _times(source: Source) -> Array | None:
    return None if source.frame_time is None else times_of(source.frame_time, source.frame_count)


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


def _tracking_problem(store: RecordStore, label: int) -> str | None:
    """Why a structure's tracked frames and its keyframes do not belong to one curve, or None."""
    if corrected := store.corrected_since_tracking(label):
        return f"Frame {corrected[0]} was changed after tracking. Track again."
    # Which frames are lost is known only at the end of a run.
    tracked = (each for each in store.of_structure(label).values() if not each.keyframe)
    if any(each.method == "tracking" and each.confidence is None for each in tracked):
        return "Tracking has not finished. If it was cancelled, track again."
    return None
