"""Measurements of an annotation, redone only for the frames whose outlines changed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.results import tracking_problem
from napari_usseg.annotation.source import Source
from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array, Spacing
from napari_usseg.geometry.outline import Outline
from napari_usseg.measure.agreement import compare
from napari_usseg.measure.tables import Row, beat_rows, biplane_row, frame_rows, judged_beats

Phases: TypeAlias = tuple[int, int]
"""A beat's ED and ES frames."""

_FRAMES_PER_STEP = 8
_GRID_MM = 0.1


@dataclass(frozen=True)
class StructureSnapshot:
    """One structure of an annotation at one moment, so that any thread may measure it.

    `spacing` is that of the pane which holds its first outline. `phases` are the beats that the
    user chose, and `problem` says why no beat can be measured, if tracking is out of date.
    """

    source: Source
    outlines: dict[int, Outline]
    spacing: Spacing | None
    lost: frozenset[int]
    problem: str | None
    phases: list[Phases]

    @classmethod
    def of(cls, annotation: Annotation, label: int | None = None) -> "StructureSnapshot":
        """The chosen structure, or the one with this label."""
        label = annotation.key(label).label
        outlines = annotation.outlines(label)
        first = next((outline.vertices for outline in outlines.values()), ())
        chosen = annotation.measuring(label).get("beats") or ()
        return cls(
            annotation.source,
            outlines,
            annotation.source.scale_at(first),
            frozenset(annotation.lost_frames(label)),
            tracking_problem(annotation, label),
            [(ed, es) for ed, es in chosen if ed in outlines and es in outlines],
        )

    def beat_rows(self, rows: list[Row]) -> list[Row]:
        """A row for each beat in the structure's rows of frames: its numbers or its "problem"."""
        beats = beat_rows(rows, self.phases or None) if rows else []
        if self.problem is None:
            return beats
        return [
            {name: row[name] if name == "beat" or name.endswith("_frame") else None for name in row}
            | {"problem": self.problem}
            for row in beats
        ]


@dataclass(frozen=True)
class Meter:
    """Measures one kind of structure at one calibration, and remembers each outline's row."""

    spacing: Spacing | None
    frame_time: float | None
    structure: str
    _known: dict[int, tuple[Outline, Outline, Row]] = field(default_factory=dict, compare=False)

    def steps(self, snapshot: StructureSnapshot) -> Steps[list[Row]]:
        """One row for each outlined frame, which also says whether the frame is "lost"."""
        outlines = snapshot.outlines
        if not outlines:
            return []
        # A row can depend on the first outline, as a vessel's change of diameter does.
        start, first = next(iter(outlines.items()))
        known = {
            frame: row
            for frame, (origin, outline, row) in dict(self._known).items()
            if origin is first and outline is outlines.get(frame)
        }
        stale = [frame for frame in outlines if frame not in known]
        for done in range(0, len(stale), _FRAMES_PER_STEP):
            yield Step("Measuring", done / len(stale))
            some = {f: outlines[f] for f in (start, *stale[done : done + _FRAMES_PER_STEP])}
            for row in frame_rows(some, self.spacing, self.frame_time, self.structure):
                frame = int(row["frame"])
                known[frame], self._known[frame] = row, (first, outlines[frame], row)
        return [known[frame] | {"lost": frame in snapshot.lost} for frame in outlines]


def with_phase_moved(
    rows: list[Row], chosen: Iterable[Phases], phase: Literal["ed", "es"], frame: int
) -> list[Phases]:
    """The beats with the nearest ED or ES moved to `frame`.

    Other beats that were found but cannot be used are dropped, or they would count as stated.
    """
    if all(row["frame"] != frame for row in rows):
        raise InputError(f"Frame {frame} has no outline.")
    stated = list(chosen)
    beats = judged_beats(rows, stated or None)
    if not beats:
        return [(frame, frame)]
    nearest = min(beats, key=lambda beat: abs(getattr(beat, phase) - frame))
    moved = (frame, nearest.es) if phase == "ed" else (nearest.ed, frame)
    kept = (beat for beat in beats if stated or beat is nearest or not beat.problem)
    return [moved if beat is nearest else (beat.ed, beat.es) for beat in kept]


def comparison_steps(
    snapshot: StructureSnapshot, reference: Callable[[int], Array]
) -> Steps[list[Row]]:
    """Dice and border distances on each outlined frame that the `reference` masks cover."""
    rows: list[Row] = []
    for done, (frame, outline) in enumerate(snapshot.outlines.items()):
        yield Step("Comparing", done / len(snapshot.outlines))
        if (mask := reference(frame)).any():
            rows.append({"frame": frame} | compare(outline, mask, snapshot.spacing))
    if snapshot.outlines and not rows:
        raise InputError("The reference does not hold this structure on any outlined frame.")
    return rows


def biplane_steps(
    four_chamber: Sequence[StructureSnapshot], two_chamber: Sequence[StructureSnapshot]
) -> Steps[list[Row]]:
    """Biplane volumes. Each view is one cine, whose first usable beat counts, or (ED, ES) scans."""
    for first in four_chamber:
        if any(first.source.is_same_scan(second.source) for second in two_chamber):
            raise InputError(f"{first.source.name} cannot be both views. Choose two scans.")
    views = []
    for scans in (four_chamber, two_chamber):
        ed, es = scans[0], scans[-1]
        is_cine = ed.source is es.source
        views.append(
            [
                (yield from _in_common_grid(ed, "ed_frame", is_cine)),
                (yield from _in_common_grid(es, "es_frame", is_cine)),
            ]
        )
    return [biplane_row(views[0], views[1], _GRID_MM)]


def _in_common_grid(snapshot: StructureSnapshot, phase: str, is_cine: bool) -> Steps[Outline]:
    """A scan's outline at one phase, in a fine grid that scans of different scales can share."""
    name, spacing = snapshot.source.name, check_spacing(snapshot.spacing)
    if spacing is None:
        raise InputError(f"{name} has no calibration, which a biplane volume needs.")
    frame = next(iter(snapshot.outlines))
    if is_cine or len(snapshot.outlines) > 1:
        rows = yield from Meter(spacing, snapshot.source.frame_time, "ventricle").steps(snapshot)
        beats = snapshot.beat_rows(rows)
        if not (usable := [beat for beat in beats if not beat["problem"]]):
            reason = beats[0]["problem"] if beats else "Outline both ED and ES."
            raise InputError(f"{name} shows no usable beat. {reason}")
        frame = usable[0][phase]
    return snapshot.outlines[frame].transformed([mm / _GRID_MM for mm in spacing])
