"""The Shapes layer in which the outlines of the frame in view are edited."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Shapes
from psygnal import Signal

from napari_usseg.base.types import Array
from napari_usseg.io.study import Record
from napari_usseg.plugin.layers import style
from napari_usseg.plugin.layers.prompts import polygon_of
from napari_usseg.plugin.layers.view import View
from napari_usseg.plugin.outlines.managed_layers import ManagedLayer, bind_undo
from napari_usseg.plugin.outlines.model import Key, Outlines
from napari_usseg.workflow.editing import editable


@dataclass(eq=False)
class _Shown:
    key: Key
    vertices: Array
    record: Record | None


class Polygons(ManagedLayer):
    """Holds one frame's outlines at a time, so its cost does not grow with the cine.

    Edits are found by comparing the layer with what was last put in it.
    """

    reshaped = Signal(Key, object, object)
    """With the handles before and after."""
    deleted = Signal(list)
    added = Signal(int, object)
    """With the frame and the polygon."""
    released = Signal()
    """The user has let go, so the layer may be redrawn."""

    def __init__(self, viewer: ViewerModel, view: View, outlines: Outlines) -> None:
        super().__init__(viewer, self._new_layer)
        self._view, self._outlines = view, outlines
        self._shown: list[_Shown] = []
        self._pressed = self._drawing = False

    def show(self, frame: int, records: dict[int, Record]) -> None:
        """Show these records, unless the user has hold of the layer."""
        layer = self.layer
        if layer is None or self._pressed or self._drawing:
            return
        wanted = [(Key(label, frame), e) for label, e in records.items() if e.contour is not None]
        if wanted == [(s.key, s.record) for s in self._shown] and len(wanted) == layer.nshapes:
            return
        shapes = [editable(e.contour, e.pins) for _, e in wanted if e.contour is not None]
        colours = [style.DOUBT if e.lost else style.colour_of(key.label) for key, e in wanted]
        style.set_shapes(layer, self._view.at(frame), shapes, colours=colours)
        labels = [key.label for key, _ in wanted]
        if list(layer.features.get("label", ())) != labels:
            layer.features = {"label": labels}
        self.offer_handles()
        self._shown = [
            _Shown(key, vertices.copy(), record)
            for (key, record), vertices in zip(wanted, layer.data, strict=True)
        ]

    def offer_handles(self, *_: object) -> None:
        """Select every outline, since napari edits the vertices of selected shapes only."""
        layer = self.layer
        if layer is not None and layer.mode in ("direct", "vertex_insert", "vertex_remove"):
            layer.selected_data = set(range(layer.nshapes))

    def release(self) -> None:
        """Leave the layer to the user, as an ordinary one."""
        if self.layer is not None:
            del self.layer.as_layer_data_tuple
        super().release()

    def _every_frame(self) -> Any:
        """What napari saves or duplicates, in place of the one frame that the layer holds."""
        whole = style.new_shapes(self._view, "outlines", style.PROMPT)
        whole.name, records = self.ensure().name, sorted(self._outlines.records.items())
        if found := {key: record.contour for key, record in records if record.contour is not None}:
            whole.add_polygons(
                [self._view.at(key.frame).embed(contour) for key, contour in found.items()],
                edge_color=[style.colour_of(key.label) for key in found],
            )
            whole.features = {"label": [key.label for key in found]}
        return whole.as_layer_data_tuple()

    def _new_layer(self) -> Shapes:
        self._shown, self._pressed, self._drawing = [], False, False
        layer = style.new_shapes(self._view, "outlines", style.PROMPT)
        layer.as_layer_data_tuple = self._every_frame
        bind_undo(layer, self._outlines)
        layer.events.data.connect(self._on_data)
        layer.events.mode.connect(self.offer_handles)
        layer.mouse_drag_callbacks.append(self._on_press)
        return layer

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
        if event.source is not self.layer:
            return
        self._drawing = event.action == "adding"
        if event.action in ("added", "changed", "removed"):
            self._read_edits(event.source)
            self.released.emit()

    def _read_edits(self, layer: Shapes) -> None:
        axes, shapes = list(self._view.axes), [vertices.copy() for vertices in layer.data]
        before, self._shown = self._shown, []
        if len(shapes) == len(before):
            for shown, vertices in zip(before, shapes, strict=True):
                if not np.array_equal(shown.vertices, vertices):
                    old, new = (
                        points[:, axes].astype(float) for points in (shown.vertices, vertices)
                    )
                    shown.vertices, shown.record = vertices, None
                    self.reshaped.emit(shown.key, old, new)
            self._shown = before
            return
        new_shapes = []
        for kind, vertices in zip(layer.shape_type, shapes, strict=True):
            same = next((s for s in before if np.array_equal(s.vertices, vertices)), None)
            if same is None:
                new_shapes.append((kind, vertices.astype(float)))
            elif same not in self._shown:
                self._shown.append(same)
        if gone := [shown.key for shown in before if shown not in self._shown]:
            self.deleted.emit(gone)
        for kind, vertices in new_shapes:
            frame = self._view.frames.frame_at(vertices[0])
            if frame is not None:
                self.added.emit(frame, polygon_of(kind, vertices[:, axes]))
