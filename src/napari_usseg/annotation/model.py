"""One observer's outlines of one scan, and every operation that makes or edits them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.annotation import analysing, edits, heart, outlining, painting
from napari_usseg.annotation.analysing import AnalysisJob
from napari_usseg.annotation.jobs import RecordJob
from napari_usseg.annotation.reading import Reading
from napari_usseg.annotation.records import Key
from napari_usseg.annotation.results import Results
from napari_usseg.annotation.state import KINDS, Kind
from napari_usseg.annotation.tracking import TrackingJob
from napari_usseg.base.checks import check_choice, check_mask, check_points, pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, MaskLike, PointLike, PointsLike
from napari_usseg.geometry import contours
from napari_usseg.geometry.outline import Outline, OutlineLike
from napari_usseg.geometry.prompt import Prompt, make_prompt
from napari_usseg.io.record import Record
from napari_usseg.measure.heart_outlines import frame_borders
from napari_usseg.measure.outlines import is_absent
from napari_usseg.workflow.editing import editable
from napari_usseg.workflow.result import Segmentation
from napari_usseg.workflow.tracking import Tracked

_AT_HINGE = 2.0  # pixels, within which a dragged vertex is a mitral hinge


class Annotation(Reading):
    """One observer's outlines of one scan, with their prompts, hand edits and undo history.

    Each operation is one step of the history, and works on the structure `choices.label` on
    `frame`, with that structure's prior or else `choices.prior`, unless its arguments say
    otherwise. In napari, those are the chosen structure and the frame in view.
    `annotation[label, frame]` is a `Record`. A correction also moves the frames and structures
    next to it, within the same step. An edit that no outline can obey is refused, and taken back.

    Parameters
    ----------
    scan : Scan or array
    observer : str
        Whose reading this is.
    choices : Choices, optional
    """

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

    def hinges(self, frame: int | None = None) -> Array | None:
        """The (2, 2) mitral hinges of a ventricle on one frame, as it is measured; or None."""
        state, source = self.state, self.source
        key = self.key(self.main_label, frame)
        outline = self[key].outline
        is_ventricle = state.kind == "heart" or self.structure(key.label).measure == "ventricle"
        if outline is None or not is_ventricle:
            return None
        with suppress(InputError):  # a keyframe is no cavity
            if state.heart is not None:
                return heart.corrected_heart(state, self.records, source).hinges_at(key.frame)
            return frame_borders(outline, spacing=source.scale_at(outline.vertices))[0, [0, -1]]
        return None

    # Operations that run at once

    def analyse(
        self, kind: Kind = "heart", point: PointLike | None = None, **options: Any
    ) -> Results:
        """Outline every frame, keeping the hand edits, and measure.

        Parameters
        ----------
        kind : "heart", "vessel" or "structure"
            A structure is tracked from its keyframes.
        point : (row, col), optional
            In the vessel's lumen, or in the structure, on the current frame.
        **options
            Those of `us.analyse_heart`, `us.analyse_vessel` or `us.track`.
        """
        if kind == "structure" and point is not None:
            self.segment(point)
            point = None
        self.analysis_job(kind, point, **options).run()
        return self.results()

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
        `options` are those of `us.segment`, such as `prior` and `method`. A prior of several
        structures outlines them all. Once the scan is analysed, a click replaces an outline only
        with `replace=True`.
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

    def drag(
        self, start: PointLike, end: PointLike, label: int | None = None, frame: int | None = None
    ) -> None:
        """Drag the outline's point nearest to `start`, vertex or not, to `end`."""
        _run(self.drag_jobs(self.key(label, frame), start, end))

    def move_hinge(self, start: PointLike, end: PointLike, frame: int | None = None) -> None:
        """Drag the mitral hinge nearest to `start` to `end`. The base stays straight."""
        if (hinges := self.hinges(frame)) is None:
            raise InputError("This frame has no mitral hinges. Outline a ventricle on it first.")
        key, ends = self.key(self.main_label, frame), check_points([start, end], "hinge")
        which = int(np.hypot(*(hinges - ends[0]).T).argmin())
        record = heart.with_hinge_moved(self[key], hinges, which, ends[1])
        self._replace(outlining.with_neighbours_moved(self, key, record))

    def add_vertex(
        self, point: PointLike, label: int | None = None, frame: int | None = None
    ) -> None:
        """Make the outline pass through `point`, which becomes a pin."""
        key, pin = self.key(label, frame), check_points([point], "vertex")
        handles, number, path, position = self._nearest_place(key, pin)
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
            raise InputError("A frame with hand edits is always a keyframe, until it is cleared.")
        self.commit({key: replace(record, keyframe=keyframe, lost=False)})

    def import_outline(
        self, outline: OutlineLike, label: int | None = None, frame: int | None = None
    ) -> None:
        """Make an `Outline`, a contour or a mask the keyframe of one frame."""
        self.about_to_read.emit()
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
        self.about_to_read.emit()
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
        self.replacing.emit(label, "import")
        removed = {Key(label, frame): None for frame in self.of_structure(label)}
        self.commit(removed | records, self.state.without_analysis_of(label))

    # The same operations as jobs, which a viewer runs in another thread

    def analysis_job(
        self, kind: Kind = "heart", point: PointLike | None = None, **options: Any
    ) -> AnalysisJob:
        """The job of `analyse`. A structure must have been outlined on one frame."""
        check_choice(kind, KINDS, "kind of analysis")
        self.about_to_read.emit()
        if kind == "heart":
            return analysing.heart_job(self, **options)
        if kind == "vessel":
            return analysing.vessel_job(self, point, **options)
        return analysing.structure_job(self, **options)

    def segment_job(
        self,
        prompt: Prompt | None = None,
        key: Key | None = None,
        pins: PointsLike = (),
        **options: Any,
    ) -> RecordJob[Segmentation]:
        """The job of `segment`."""
        self.about_to_read.emit()
        return outlining.segment_job(self, prompt, key or self.key(), pins, **options)

    def tracking_job(self, key: Key | None = None, **options: Any) -> TrackingJob:
        """The job of `track`."""
        self.about_to_read.emit()
        return TrackingJob(self, key or self.key(), **options)

    def reshape(self, key: Key, handles: Outline, paths: dict[int, Array]) -> list[RecordJob]:
        """Record an edit of some `paths` of `handles`. Returns the refit still to run."""
        record, change = edits.edited(self[key], handles, paths)
        if change is None:
            self._replace({key: record})
            return []
        start = change.get("dragged_from")
        if start is not None and self._is_hinge(key, start):
            self.move_hinge(start, record.pins[-1], key.frame)
            return []
        self.commit({key: record}, spread=False)
        return [outlining.refit_job(self, key, change)]

    def drag_jobs(self, key: Key, start: PointLike, end: PointLike) -> list[RecordJob]:
        """Record a `drag`. Returns the refit still to run."""
        ends = check_points([start, end], "drag")
        handles, number, path, position = self._nearest_place(key, ends[:1])
        vertex = round(position) % len(path)
        grabbed = contours.points_at(path, np.array([position]))
        if handles.kind != "pair" and np.hypot(*(path[vertex] - grabbed[0])) > _AT_HINGE:
            path = np.insert(path, vertex := int(position) + 1, grabbed, axis=0)
            handles = handles.with_paths(
                [*handles.paths[:number], path, *handles.paths[number + 1 :]]
            )
        moved = path.copy()
        moved[vertex] = ends[1]
        return self.reshape(key, handles, {number: moved})

    def paint_labels(self, frame: int, before: Array, after: Array) -> list[RecordJob]:
        """Record paint on a frame's label image. Returns the refits still to run."""
        records = self.on_frame(frame)
        painted = painting.with_paint(records, before, after)
        for label in self.state.labels if self.state.heart else ():
            if (inner := self.structure(label).wraps) is not None:
                # The record is the wall's outer border, which paint within the cavity leaves alone.
                painted.pop(label, None)
                was = np.where(before == inner, label, before)
                now = np.where(after == inner, was, after)
                if wall := painting.with_paint(records, was, now).get(label):
                    painted[label] = wall
        return self._commit_paint(frame, painted)

    def paint_strokes(self, key: Key, before: Array, after: Array) -> list[RecordJob]:
        """Record paint on one record's image of strokes. Returns the refit still to run."""
        record = painting.with_strokes(self[key], before, after)
        return self._commit_paint(key.frame, {key.label: record})

    def _is_hinge(self, key: Key, point: Array) -> bool:
        is_cavity = self.kind == "heart" and key.label == self.main_label
        hinges = self.hinges(key.frame) if is_cavity else None
        return hinges is not None and np.hypot(*(hinges - point).T).min() < _AT_HINGE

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

    def _nearest_place(self, key: Key, point: Array) -> tuple[Outline, int, Array, float]:
        """The handles, the number of the nearest path, that path, and the position along it."""
        handles = self.handles(*key)
        number = int(handles.nearest_path(point)[0][0])
        path = handles.paths[number]
        return handles, number, path, contours.nearest_on(path, point, handles.closed)[1][0]

    def _commit_paint(self, frame: int, records: dict[int, Record]) -> list[RecordJob]:
        # Paint for a region may cross a curve or a pair, which takes none.
        crossed = {
            label
            for label, record in records.items()
            if record.outline and not record.outline.closed and not len(record.inside)
        }
        labels = [label for label in records if label not in crossed] or list(records)
        starts = {Key(label, frame): self[label, frame].outline for label in labels}
        self.commit({key: records[key.label] for key in starts})
        return [
            outlining.refit_job(self, key, {"contour": start})
            for key, start in starts.items()
            if start is not None
        ]


def _run(refits: list[RecordJob]) -> None:
    for job in refits:
        job.run()
