"""One image's outlines in a viewer: turns prompts and hand edits into records."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from napari.components import ViewerModel
from psygnal import SignalGroupDescriptor

from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step
from napari_usseg.base.types import Array
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.io.study import Record
from napari_usseg.plugin.layers.view import PLACEMENT, View, fingerprint_of, place_like
from napari_usseg.plugin.outlines import engines, handles, painting
from napari_usseg.plugin.outlines.display import Display
from napari_usseg.plugin.outlines.job_queue import JobQueue, RecordJob
from napari_usseg.plugin.outlines.managed_layers import Connections, Debouncer, ManagedLayer
from napari_usseg.plugin.outlines.model import MAX_LABEL, Key, Outlines
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.result import Segmentation


@dataclass
class Choices:
    """What every widget of a viewer works with: the structure's label, and the prior."""

    events: ClassVar[SignalGroupDescriptor] = SignalGroupDescriptor()
    label: int = 1
    prior: Prior | None = None


class Workspace:
    """It outlives the widgets, so outlines stay editable when every dock is closed.

    `view` follows the viewer's sliders. `settings` holds what else a study saves.
    """

    def __init__(
        self,
        viewer: ViewerModel,
        view: View,
        choices: Choices,
        solver: JobQueue,
        outlines: Outlines,
    ) -> None:
        self.view, self.sizes, self.outlines = view, view.frames.sizes, outlines
        self.fingerprint = fingerprint_of(view.scan)
        self.settings: dict[str, Any] = {}
        self.display = Display(viewer, view, self.outlines)
        self._viewer, self._choices, self._solver = viewer, choices, solver
        self._carried: set[ManagedLayer] = set(self.display.parts)
        self._changed_frames: set[int] = set()
        self._shown_frame = view.frame
        self._redraw, self._redraw_rest = Debouncer(self._draw), Debouncer(self._draw_rest, 1)
        self._connections = Connections()
        polygons = self.display.polygons
        for signal, callback in (
            (viewer.dims.events.point, self._on_sliders),
            (choices.events.label, self._on_label),
            (solver.runner.ended, self._redraw.ask),
            (self.outlines.changed, self._on_changed),
            (self.outlines.rewound, self.stop),
            (polygons.reshaped, self._on_reshaped),
            (polygons.added, self._on_added),
            (polygons.deleted, self.clear),
            (polygons.released, self._redraw.ask),
            (self.display.labels.painted, self._on_labels_painted),
            (self.display.strokes.painted, self._on_strokes_painted),
            *((getattr(view.layer.events, name), self._on_moved) for name in PLACEMENT),
        ):
            self._connections.add(signal, callback)
        self.display.choose(choices.label)
        self._on_changed({view.frame})

    @property
    def key(self) -> Key:
        """The chosen structure on the frame in view."""
        return Key(self._choices.label, self.view.frame)

    @property
    def settled(self) -> bool:
        """Whether the layers show the records as they are."""
        return not (self._redraw.pending or self._redraw_rest.pending)

    @property
    def is_blank(self) -> bool:
        """Whether nothing has been outlined here yet."""
        return not (self.outlines.records or self.outlines.can_undo or self.outlines.can_redo)

    @property
    def measuring(self) -> dict[str, Any]:
        """How the chosen structure is measured: its "kind", and the "beats" that the user chose."""
        return self.settings.setdefault("measuring", {}).setdefault(str(self._choices.label), {})

    def carry(self, keeper: ManagedLayer) -> None:
        """Keep another layer on the image when that is moved or calibrated."""
        self._carried.add(keeper)

    def segment(
        self,
        prompt: Prompt | None = None,
        on_result: Callable[[Record, Segmentation], object] | None = None,
        on_steps: Callable[[list[Step]], object] | None = None,
        **options: Any,
    ) -> None:
        """Outline the chosen structure on the frame in view, from `prompt` or else its last one."""
        key, view, prior = self.key, self.view, self._choices.prior

        def prompted(record: Record) -> Record:
            return replace(record, prompt=prompt or record.prompt)

        def apply(record: Record, result: Segmentation) -> None:
            self.outlines.commit({key: engines.segmented(prompted(record), result)})
            if on_result is not None:
                on_result(self.outlines[key], result)

        self.collect_paint()
        request = RecordJob(
            lambda record: engines.segmenting(view, prompted(record), prior, **options),
            apply,
            on_steps,
        )
        self._solver.request(self.outlines, key, request)

    def clear(self, keys: list[Key]) -> None:
        """Remove these outlines with their prompts and edits. It can be undone."""
        for key in keys:
            self._solver.cancel(self.outlines, key)
        if present := [key for key in keys if key in self.outlines.records]:
            self.outlines.commit(dict.fromkeys(present))

    def collect_paint(self) -> None:
        """Take in paint that napari has not announced: a stroke under way, or the console's."""
        self.display.labels.collect_paint()
        self.display.strokes.collect_paint()

    def close(self) -> None:
        """Stop working, and leave the layers to the user."""
        self.collect_paint()
        self._connections.close()
        self.stop()
        self._redraw.drop()
        self._redraw_rest.drop()
        for part in self.display.parts:
            part.release()

    def stop(self) -> None:
        """Drop the runs that are waiting or under way."""
        self._solver.cancel(self.outlines)

    def _on_sliders(self) -> None:
        view = self.view.follow(self._viewer)
        if view.frame != self.view.frame:
            self.view = view
            self._redraw.ask()

    def _on_label(self) -> None:
        self.display.choose(self._choices.label)

    def _on_moved(self) -> None:
        place_like(self.view.layer, [each.layer for each in self._carried if each.layer])

    def _on_changed(self, frames: set[int]) -> None:
        self._changed_frames |= frames
        self._redraw.ask()

    def _draw(self) -> None:
        """The outline reaches the screen first, and the other layers a turn later."""
        self.collect_paint()
        frame = self.view.frame
        request = self._solver.waiting(self.outlines, self.key)
        if request is not None and request.is_refit and frame == self._shown_frame:
            return  # the user's edit is on screen, and its refit is about to follow
        self._shown_frame = frame
        self.display.show_outlines(frame)
        self._redraw_rest.ask()

    def _draw_rest(self) -> None:
        if self._changed_frames and self.outlines.records and self.display.add_next():
            self._redraw.ask()
            return
        self.collect_paint()
        changed, self._changed_frames = self._changed_frames, set()
        self.display.show_rest(self.view.frame, self.view.frame in changed)

    def _on_reshaped(self, key: Key, before: Array, after: Array) -> None:
        self._choices.label = key.label
        if not handles.among(after, before).any():
            self._draw_by_hand(key, after)
            return
        with self._reporting():
            record, change = handles.edited(self.outlines[key], before, after)
            self.outlines.commit({key: record})
            self._refit(key, change)

    def _on_added(self, frame: int, polygon: Array) -> None:
        """A new shape is the chosen structure if that has no outline yet, and else a new one."""
        for label in (self._choices.label, *range(1, MAX_LABEL + 1)):
            if self.outlines[Key(label, frame)].contour is None:
                self._draw_by_hand(Key(label, frame), polygon)
                return

    def _draw_by_hand(self, key: Key, polygon: Array) -> None:
        with self._reporting():
            record = handles.drawn(self.outlines[key], polygon)
            self._solver.cancel(self.outlines, key)
            self._choices.label = key.label
            self.outlines.commit({key: record})

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._solver.failed.emit(str(error))

    def _on_labels_painted(self, frame: int, before: Array, after: Array) -> None:
        records = self.outlines.on_frame(frame)
        self._commit_paint(frame, painting.with_paint(records, before, after))

    def _on_strokes_painted(self, frame: int, before: Array, after: Array) -> None:
        label = self.display.label
        record = painting.with_strokes(self.outlines[Key(label, frame)], before, after)
        self._commit_paint(frame, {label: record})

    def _commit_paint(self, frame: int, records: dict[int, Record]) -> None:
        starts = {Key(label, frame): self.outlines[Key(label, frame)].contour for label in records}
        self.outlines.commit({key: records[key.label] for key in starts})
        for key, start in starts.items():
            if start is not None:
                self._refit(key, {"contour": start})

    def _refit(self, key: Key, change: dict[str, Array]) -> None:
        """Have the edit worked in: by the run that is already waiting, or else by a refit."""
        view, prior = self.view.at(key.frame), self._choices.prior
        request = self._solver.waiting(self.outlines, key)
        if request is None or request.is_refit:
            request = RecordJob(
                lambda record: engines.refitting(view, record, change, prior),
                lambda _, refitted: self.outlines.amend({key: refitted}),
                is_refit=True,
            )
        self._solver.request(self.outlines, key, request)
