"""The Shapes layer in which the outlines of the frame in view are drawn and edited."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Shapes
from psygnal import Signal

from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.records import MAX_LABEL, Key
from napari_usseg.base import palette
from napari_usseg.base.types import Array
from napari_usseg.geometry.outline import Outline
from napari_usseg.io.record import Record
from napari_usseg.plugin.display.job_queue import JobQueue
from napari_usseg.plugin.display.managed_layers import ManagedLayer, bind_undo
from napari_usseg.plugin.layers import style
from napari_usseg.plugin.layers.outlines import SHAPE_TYPES, outline_of
from napari_usseg.plugin.layers.view import View
from napari_usseg.plugin.napari_internals import VERTEX_MODES, pick_nearest_vertex, redirect_saving


@dataclass(eq=False)
class _ShownPath:
    """One shape of the layer: path `number` of the handles of the record at `key`."""

    key: Key
    handles: Outline
    number: int
    vertices: Array


class OutlineLayer(ManagedLayer):
    """Holds one frame's outlines at a time, with a shape for each piece and hole.

    Edits are found by comparing the layer with what was last put in it. While `draws_parts` is
    set, a new polygon is a hole or piece of the chosen structure.
    """

    released = Signal()
    """The user has finished an edit, so the layer may be redrawn."""

    def __init__(
        self, viewer: ViewerModel, view: View, annotation: Annotation, jobs: JobQueue
    ) -> None:
        super().__init__(viewer, self._new_layer)
        self.draws_parts = False
        self._view, self._annotation, self._jobs = view, annotation, jobs
        self._shown: list[_ShownPath] = []
        self._shown_records: dict[Key, Record] | None = None
        self._pressed = self._drawing = False

    def reuse(self, view: View, annotation: Annotation) -> None:
        """Show another scan or reading in the same layer."""
        self._view, self._annotation, self._shown, self._shown_records = view, annotation, [], None
        if (layer := self.layer) is not None:
            style.set_shapes(layer, view, [])
            layer.current_edge_width = style.line_width(view)
            style.put_beside(layer, view, "outlines")
            bind_undo(layer, annotation)

    def finish_drawing(self) -> None:
        """End a shape that the user is in the middle of, as choosing another tool does."""
        if self._drawing and self.layer is not None:
            self.layer.mode = "pan_zoom"

    def forget(self) -> None:
        """Have the next `show` draw afresh, even if the records are the same."""
        self._shown_records = None

    def preview(self, frame: int, outlines: dict[int, Outline]) -> None:
        """Draw these outlines, by label, in place of the annotation's until the next `show`."""
        if self.layer is not None:
            self._draw(self.layer, frame, {Key(n, frame): each for n, each in outlines.items()})
            self.forget()

    def show(self, frame: int) -> None:
        """Show this frame's outlines, unless the user is in the middle of an edit."""
        layer, on_frame = self.layer, self._annotation.on_frame(frame).items()
        records = {Key(label, frame): each for label, each in on_frame if each.outline is not None}
        if layer is None or self._pressed or self._drawing or records == self._shown_records:
            return
        self._draw(layer, frame, {key: self._annotation.handles(*key) for key in records})
        self._shown_records = records

    def _draw(self, layer: Shapes, frame: int, outlines: dict[Key, Outline]) -> None:
        paths, annotation = _paths(outlines), self._annotation
        style.set_shapes(
            layer,
            self._view.at(frame),
            [path.vertices for path in paths],
            [SHAPE_TYPES[path.handles.kind] for path in paths],
            [
                palette.DOUBT
                if annotation[p.key].lost
                else annotation.structure(p.key.label).colour
                for p in paths
            ],
        )
        labels = [path.key.label for path in paths]
        if list(layer.features.get("label", ())) != labels:
            layer.features = {"label": labels}
        self.select_for_editing()
        held = zip(paths, layer.data, strict=True)
        self._shown = [replace(path, vertices=vertices.copy()) for path, vertices in held]

    def select_for_editing(self, *_: object) -> None:
        """Select every shape, since napari edits the vertices of selected shapes only."""
        layer = self.layer
        if layer is not None and layer.mode in VERTEX_MODES:
            layer.selected_data = set(range(layer.nshapes))

    def _new_layer(self) -> Shapes:
        self._shown, self._shown_records, self._pressed, self._drawing = [], None, False, False
        layer = style.new_shapes(self._view, "outlines", palette.PROMPT)
        redirect_saving(layer, self._every_frame)
        pick_nearest_vertex(layer)
        bind_undo(layer, self._annotation)
        layer.events.data.connect(self._on_data)
        layer.events.mode.connect(self.select_for_editing)
        layer.events.mode.connect(self._on_mode)
        layer.mouse_drag_callbacks.append(self._on_press)
        return layer

    def _every_frame(self) -> Any:
        """What napari saves or duplicates, in place of the one frame that the layer holds."""
        whole = style.new_shapes(self._view, "outlines", palette.PROMPT)
        whole.name, records = self.ensure().name, sorted(self._annotation.records.items())
        if paths := _paths({key: each.outline for key, each in records if each.outline}):
            whole.add(
                [self._view.at(path.key.frame).embed(path.vertices) for path in paths],
                shape_type=[SHAPE_TYPES[path.handles.kind] for path in paths],
                edge_color=[self._annotation.structure(p.key.label).colour for p in paths],
            )
            whole.features = {"label": [path.key.label for path in paths]}
        return whole.as_layer_data_tuple()

    def _on_mode(self) -> None:
        self.draws_parts = False

    def _on_press(self, _layer: Shapes, event: Any) -> Iterator[None]:
        self._pressed = True
        try:
            yield
            while event.type == "mouse_move":
                yield
        finally:
            self._pressed = False
        self.released.emit()

    def _on_data(self, event: Any) -> None:
        layer = self.layer
        if layer is None or event.source is not layer:
            return
        self._drawing = event.action == "adding"
        if event.action in ("added", "changed", "removed"):
            shapes = [vertices.copy() for vertices in layer.data]
            with self._jobs.reporting():
                if len(shapes) == len(self._shown):
                    self._pass_on_moves(shapes)
                else:
                    self._pass_on_additions_and_removals(layer.shape_type, shapes)
            self.released.emit()

    def _pass_on_moves(self, shapes: list[Array]) -> None:
        before = [self._pixels(shown.vertices) for shown in self._shown]
        moved: dict[Key, dict[int, Array]] = {}
        for shown, vertices in zip(self._shown, shapes, strict=True):
            if not np.array_equal(shown.vertices, vertices):
                shown.vertices, self._shown_records = vertices, None
                moved.setdefault(shown.key, {})[shown.number] = self._pixels(vertices)
        for key, paths in moved.items():
            own = [index for index, shown in enumerate(self._shown) if shown.key == key]
            handles = replace(self._shown[own[0]].handles, paths=tuple(before[i] for i in own))
            self._annotation.choices.label = key.label
            self._jobs.submit_all(self._annotation.reshape(key, handles, paths))

    def _pass_on_additions_and_removals(self, types: list[str], shapes: list[Array]) -> None:
        before, self._shown, self._shown_records = self._shown, [], None
        added = []
        for shape_type, vertices in zip(types, shapes, strict=True):
            same = next((each for each in before if np.array_equal(each.vertices, vertices)), None)
            if same is None:
                added.append((shape_type, vertices))
            elif same not in self._shown:
                self._shown.append(same)
        removed: dict[Key, set[int]] = {}
        for shown in set(before) - set(self._shown):
            removed.setdefault(shown.key, set()).add(shown.number)
        if removed:
            self._annotation.delete_paths(removed)
        for shape_type, vertices in added:
            if (frame := self._view.frames.frame_at(vertices[0])) is not None:
                self._add(frame, outline_of([(shape_type, self._pixels(vertices))]))

    def _add(self, frame: int, outline: Outline) -> None:
        """A new shape is the chosen structure if that has no outline yet, and else a new one."""
        annotation = self._annotation
        if self.draws_parts and outline.closed:
            annotation.draw_part(outline.contour, frame=frame)
            return
        for label in (annotation.choices.label, *range(1, MAX_LABEL + 1)):
            if annotation[label, frame].outline is None:
                annotation.choices.label = label
                annotation.draw(outline, label, frame)
                return

    def _pixels(self, vertices: Array) -> Array:
        return vertices[:, list(self._view.axes)].astype(float)


def _paths(outlines: dict[Key, Outline]) -> list[_ShownPath]:
    return [
        _ShownPath(key, outline, number, path)
        for key, outline in outlines.items()
        for number, path in enumerate(outline.paths)
    ]
