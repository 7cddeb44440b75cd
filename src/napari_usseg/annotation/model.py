"""One observer's outlines of one scan, and every operation on them."""

import operator
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from psygnal import Signal, SignalGroupDescriptor

from napari_usseg.annotation import edits, jobs, painting
from napari_usseg.annotation.jobs import RecordJob
from napari_usseg.annotation.records import MAX_LABEL, Key, RecordStore
from napari_usseg.annotation.source import Source, SourceLike
from napari_usseg.annotation.tracking import TrackingJob
from napari_usseg.base.checks import check_mask, check_points, check_spacing, pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.timing import times_of
from napari_usseg.base.types import Array, MaskLike, PointLike, PointsLike, SpacingLike
from napari_usseg.geometry import contours
from napari_usseg.geometry.outline import Outline, OutlineLike
from napari_usseg.geometry.prompt import Prompt, make_prompt
from napari_usseg.io.record import Record
from napari_usseg.io.study import Study
from napari_usseg.measure.outlines import is_absent
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.editing import editable
from napari_usseg.workflow.result import Segmentation
from napari_usseg.workflow.tracking import Tracked

BUILT_IN = "Built-in ventricle"
"""The name under which `ventricle_prior` is chosen. A study needs no copy of that prior."""


@dataclass
class Choices:
    """The structure and the prior in use. The annotations of one viewer share them."""

    events: ClassVar[SignalGroupDescriptor] = SignalGroupDescriptor()
    label: int = 1
    prior: Prior | None = None
    prior_name: str = ""

    def __post_init__(self) -> None:
        self.events.prior.connect(self._forget_name)

    def _forget_name(self) -> None:
        self.prior_name = ""


class Annotation(RecordStore):
    """One observer's outlines of one scan, with their prompts, hand edits and undo history.

    Each operation is one step of the history, and works on the structure `choices.label` on
    `frame`, with `choices.prior`, unless its arguments say otherwise. In napari, those are the
    chosen structure and the frame in view. `annotation[label, frame]` is a `Record`.

    Parameters
    ----------
    scan : Scan or array
    observer : str
        Whose reading this is.
    choices : Choices, optional
    """

    calibrated = Signal()
    """By `calibrate` or `restore`."""
    reading = Signal()
    """Before an operation reads the records. A viewer then hands in paint that it still holds."""
    replacing = Signal(int)
    """With a structure's label, before an import replaces all its outlines."""

    def __init__(
        self, scan: SourceLike, observer: str = "", choices: Choices | None = None
    ) -> None:
        super().__init__()
        self.source, self.observer, self.choices = Source.of(scan), observer, choices or Choices()
        self.fingerprint = self.source.fingerprint()
        self.frame = 0
        self.settings: dict[str, Any] = {}

    def key(self, label: int | None = None, frame: int | None = None) -> Key:
        """A checked (label, frame), with the current one for each that is None."""
        label = self.choices.label if label is None else label
        frame, last = self.frame if frame is None else frame, self.source.frame_count - 1
        if not isinstance(label, int | np.integer) or not 1 <= label <= MAX_LABEL:
            raise InputError(f"A structure's label is from 1 to {MAX_LABEL}, not {label}.")
        if not isinstance(frame, int | np.integer) or not 0 <= frame <= last:
            raise InputError(f"{self.source.name} has frames 0 to {last}, not {frame}.")
        return Key(operator.index(label), operator.index(frame))

    def labels(self, frame: int | None = None) -> Array:
        """One frame's label image, with every structure and all paint."""
        records = self.on_frame(self.key(frame=frame).frame)
        return painting.draw_labels(records, self.source.frame_shape)

    def handles(self, label: int | None = None, frame: int | None = None) -> Outline:
        """The outline with few enough vertices to edit. Every pin is one of them."""
        key = self.key(label, frame)
        record = self[key]
        if record.outline is None:
            raise InputError(f"Structure {key.label} has no outline on frame {key.frame}.")
        return editable(record.outline, record.pins)

    def measuring(self, label: int | None = None) -> dict[str, Any]:
        """The settings for measuring a structure: its "kind", and the "beats" chosen by hand."""
        return self.settings.setdefault("measuring", {}).setdefault(str(self.key(label).label), {})

    # Operations that run at once

    def segment(
        self,
        point: PointLike | None = None,
        *,
        box: ArrayLike | None = None,
        contour: PointsLike | None = None,
        landmarks: PointsLike | None = None,
        pins: PointsLike = (),
        label: int | None = None,
        frame: int | None = None,
        **options: Any,
    ) -> Segmentation:
        """Outline a structure as `us.segment` does, keeping its pins and strokes.

        Without a prompt, the structure's last one is used. `pins` are added to its own, and
        `options` are those of `us.segment`, such as `prior` and `method`.
        """
        marks = {"point": point, "box": box, "contour": contour, "landmarks": landmarks}
        aspect = pixel_size(self.source.scale_at())
        prompt = make_prompt(self.source.frame_shape, aspect / aspect.min(), **marks)
        given = None if prompt.kind == "none" else prompt
        return self.segment_job(given, self.key(label, frame), pins=pins, **options).run()

    def track(self, label: int | None = None, **options: Any) -> Tracked:
        """Fill every frame that is no keyframe. `options` are those of `us.track`."""
        return self.tracking_job(self.key(label), **options).run()

    def move_vertex(
        self, start: PointLike, end: PointLike, label: int | None = None, frame: int | None = None
    ) -> None:
        """Drag the vertex nearest to `start` to `end`. It becomes a pin, and the rest follows."""
        key = self.key(label, frame)
        handles, number, path, vertex = self._nearest_vertex(key, start)
        path[vertex] = check_points([end], "vertex")[0]
        _run(self.reshape(key, handles, {number: path}))

    def add_vertex(
        self, point: PointLike, label: int | None = None, frame: int | None = None
    ) -> None:
        """Make the outline pass through `point`, which becomes a pin."""
        key, pin = self.key(label, frame), check_points([point], "vertex")
        handles = self.handles(*key)
        number = int(handles.nearest_path(pin)[0][0])
        path = handles.paths[number]
        position = contours.nearest_on(path, pin, handles.closed)[1][0]
        index = int(position) + 1 if handles.closed else int(np.ceil(position))
        index += not handles.closed and position >= len(path) - 1  # beyond a curve's end
        _run(self.reshape(key, handles, {number: np.insert(path, index, pin, axis=0)}))

    def delete_vertex(
        self, point: PointLike, label: int | None = None, frame: int | None = None
    ) -> None:
        """Delete the vertex nearest to `point`. If it is a pin, that releases it."""
        key = self.key(label, frame)
        handles, number, path, vertex = self._nearest_vertex(key, point)
        _run(self.reshape(key, handles, {number: np.delete(path, vertex, axis=0)}))

    def paint(
        self,
        inside: MaskLike | None = None,
        outside: MaskLike | None = None,
        label: int | None = None,
        frame: int | None = None,
    ) -> None:
        """Add masks of pixels that must lie inside and outside a structure, and refit it."""
        key, shape = self.key(label, frame), self.source.frame_shape
        before = painting.draw_strokes(self[key], shape)
        after = before.copy()
        for mask, side in ((inside, painting.INSIDE), (outside, painting.OUTSIDE)):
            if mask is not None:
                after[check_mask(mask, shape, "stroke")] = side
        _run(self.paint_strokes(key, before, after))

    def draw(
        self, outline: OutlineLike, label: int | None = None, frame: int | None = None
    ) -> None:
        """Set an outline that was drawn by hand. Each of its vertices is a pin."""
        key = self.key(label, frame)
        self._replace({key: edits.drawn(self[key], Outline.of(outline, self.source.frame_shape))})

    def draw_part(
        self, polygon: PointsLike, label: int | None = None, frame: int | None = None
    ) -> None:
        """Add a polygon to a region: a hole if it lies inside, or else another piece."""
        key = self.key(label, frame)
        self._replace({key: edits.with_part(self[key], check_points(polygon, "polygon"))})

    def delete_paths(self, paths: Mapping[Key, set[int]]) -> None:
        """Remove pieces and holes, by their numbers in each outline's `paths`."""
        self._replace({key: edits.without_paths(self[key], paths[key]) for key in paths})

    def clear(self, label: int | None = None, frame: int | None = None) -> None:
        """Remove an outline with its prompt and edits."""
        self._replace({self.key(label, frame): None})

    def set_keyframe(
        self, keyframe: bool, label: int | None = None, frame: int | None = None
    ) -> None:
        """Have tracking keep a frame's outline as it is, or replace it again."""
        key = self.key(label, frame)
        record = self[key]
        if record.outline is None:
            raise InputError("This frame has no outline yet.")
        if record.is_edited and not keyframe:
            raise InputError("A frame with hand edits is always a keyframe; clear it in Segment.")
        self.commit({key: replace(record, keyframe=keyframe, lost=False)})

    def import_outline(
        self, outline: OutlineLike, label: int | None = None, frame: int | None = None
    ) -> None:
        """Make an `Outline`, a contour or a mask the keyframe of one frame."""
        self.reading.emit()
        key = self.key(label, frame)
        if self[key].is_edited:
            raise InputError(f"Frame {key.frame} has your hand edits. Clear it, then import.")
        self._replace({key: self._imported(outline)})

    def import_outlines(
        self,
        outlines: Mapping[int, OutlineLike] | Iterable[OutlineLike],
        label: int | None = None,
    ) -> None:
        """Replace a structure on every frame with these outlines, in order or by frame.

        None of its earlier outlines stays, so that one curve never mixes two observers. Undo
        brings them back, and an `Exam` keeps them as a reading of their own.
        """
        self.reading.emit()
        label = self.key(label).label
        numbered = outlines.items() if isinstance(outlines, Mapping) else enumerate(outlines)
        records = {
            self.key(label, frame): self._imported(outline)
            for frame, outline in numbered
            if isinstance(outline, Outline) or not is_absent(outline)
        }
        if not records:
            raise InputError("There is no outline to import.")
        self.interrupted.emit(None)
        self.replacing.emit(label)
        self._replace({Key(label, frame): None for frame in self.of_structure(label)} | records)

    def calibrate(self, spacing: SpacingLike = None, frame_time: float | None = None) -> None:
        """Set millimetres per pixel and seconds per frame. None leaves either as it is."""
        source = self.source
        if (checked := check_spacing(spacing)) is not None:
            source = replace(source, spacing=checked, aspect=None)
        if frame_time is not None:
            times_of(frame_time, source.frame_count)  # checks it
            source = replace(source, frame_time=frame_time)
        self.source = source
        self.calibrated.emit()

    # The same operations as jobs, which a viewer runs in another thread

    def segment_job(
        self,
        prompt: Prompt | None = None,
        key: Key | None = None,
        pins: PointsLike = (),
        **options: Any,
    ) -> RecordJob[Segmentation]:
        """The job of `segment`."""
        self.reading.emit()
        at, source, added = key or self.key(), self.source, check_points(pins, "pins")
        options = {"prior": self.choices.prior} | options

        def prompted(record: Record) -> Record:
            pins = np.vstack([record.pins, added[~edits.among(added, record.pins)]])
            return replace(record, prompt=prompt or record.prompt, pins=pins)

        return RecordJob(
            self,
            at,
            lambda record: jobs.segmenting(source, at.frame, prompted(record), **options),
            lambda record, result: self.commit({at: jobs.segmented(prompted(record), result)}),
        )

    def tracking_job(self, key: Key | None = None, **options: Any) -> TrackingJob:
        """The job of `track`."""
        self.reading.emit()
        options = {"prior": self.choices.prior} | options
        return TrackingJob(self, self.source, key or self.key(), **options)

    def reshape(self, key: Key, handles: Outline, paths: dict[int, Array]) -> list[RecordJob]:
        """Record an edit of some `paths` of `handles`. Returns the refit still to run."""
        record, change = edits.edited(self[key], handles, paths)
        if change is None:
            self._replace({key: record})
            return []
        self.commit({key: record})
        return [self._refit_job(key, change)]

    def paint_labels(self, frame: int, before: Array, after: Array) -> list[RecordJob]:
        """Record paint on a frame's label image. Returns the refits still to run."""
        return self._commit_paint(frame, painting.with_paint(self.on_frame(frame), before, after))

    def paint_strokes(self, key: Key, before: Array, after: Array) -> list[RecordJob]:
        """Record paint on one record's image of strokes. Returns the refit still to run."""
        record = painting.with_strokes(self[key], before, after)
        return self._commit_paint(key.frame, {key.label: record})

    # To and from a study

    def snapshot(self) -> Study:
        """The annotation as it is now. `Exam.save` adds the signature, which reads frames."""
        self.reading.emit()
        source, choices = self.source, self.choices
        current = {"label": choices.label, "frame": self.frame}
        current["built_in_prior"] = choices.prior is not None and choices.prior_name == BUILT_IN
        return Study(
            source.shape,
            {(key.label, key.frame): record for key, record in self.records.items()},
            source.spacing,
            source.frame_time,
            deepcopy(self.settings) | current,
            choices.prior.fingerprint if choices.prior else None,
            self.fingerprint,
            aspect=source.aspect,
            observer=self.observer,
        )

    def restore(self, study: Study) -> None:
        """Replace the records, calibration and settings with a study's. Its scan is not checked."""
        if study.shape != self.source.shape:
            raise InputError(f"The study is of a {study.shape} scan, not {self.source.shape}.")
        records = {self.key(*key): _anticlockwise(each) for key, each in study.records.items()}
        self.interrupted.emit(None)
        self.settings, self.observer = deepcopy(study.settings), study.observer
        if study.aspect is not None and self.source.spacing is None:
            self.source = replace(self.source, aspect=study.aspect)
        self.calibrate(study.spacing, study.frame_time)
        self.commit(dict.fromkeys(self.records) | records)

    def resume(self, study: Study, prior: Prior | None) -> None:
        """Choose the structure, frame and prior that were in use when a study was saved."""
        choices, settings = self.choices, study.settings
        choices.label, self.frame = self.key(settings.get("label", 1), settings.get("frame", 0))
        choices.prior = prior
        choices.prior_name = BUILT_IN if settings.get("built_in_prior") else "The study's prior"

    def _imported(self, outline: OutlineLike) -> Record:
        return Record(Outline.of(outline, self.source.frame_shape), keyframe=True, method="import")

    def _replace(self, changes: Mapping[Key, Record | None]) -> None:
        """Commit records that no job under way may overwrite."""
        self.interrupted.emit(list(changes))
        if any(record is not None or key in self.records for key, record in changes.items()):
            self.commit(changes)

    def _nearest_vertex(self, key: Key, point: PointLike) -> tuple[Outline, int, Array, int]:
        """The handles, the number of the nearest path, a copy of that, and the vertex in it."""
        handles, at = self.handles(*key), check_points([point], "vertex")
        distances = [np.hypot(*(path - at).T) for path in handles.paths]
        number = int(np.argmin([each.min() for each in distances]))
        return handles, number, handles.paths[number].copy(), int(distances[number].argmin())

    def _commit_paint(self, frame: int, records: dict[int, Record]) -> list[RecordJob]:
        starts = {Key(label, frame): self[label, frame].outline for label in records}
        self.commit({key: records[key.label] for key in starts})
        return [
            self._refit_job(key, {"contour": start})
            for key, start in starts.items()
            if start is not None and start.closed
        ]

    def _refit_job(self, key: Key, change: dict[str, Any]) -> RecordJob[Record]:
        source, prior = self.source, self.choices.prior
        return RecordJob(
            self,
            key,
            lambda record: jobs.refitting(source, key.frame, record, prior, change),
            lambda _, refitted: self.amend({key: refitted}),
            is_refit=True,
        )


def _run(refits: list[RecordJob]) -> None:
    for job in refits:
        job.run()


def _anticlockwise(record: Record) -> Record:
    """A script may have saved a clockwise contour, whose area would count as negative."""
    if record.outline is None or not record.outline.is_polygon or record.outline.area() >= 0:
        return record
    return edits.reshaped(record, record.outline.with_vertices(record.outline.vertices[::-1]))
