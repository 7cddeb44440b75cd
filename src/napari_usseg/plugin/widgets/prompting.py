"""A widget's own prompt layers, and the user's if they choose one."""

from typing import Any

import numpy as np
from napari.layers import Layer, Points, Shapes
from psygnal import Signal

from napari_usseg.annotation.records import Key
from napari_usseg.base import palette
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.plugin.display.managed_layers import bind_undo
from napari_usseg.plugin.display.signals import Connections, Debouncer
from napari_usseg.plugin.layers import style
from napari_usseg.plugin.layers.prompts import points_on, read_prompt
from napari_usseg.plugin.layers.view import View
from napari_usseg.plugin.napari_internals import rewriting
from napari_usseg.plugin.widgets.panel import Panel

_DONE = ("added", "changed", "removed")
_AFTER_OUTLINE_MS = 40  # tidying the marks would hold up the outline


class PromptLayers:
    """Segments from each prompt as the user finishes it.

    The own layers show only the prompt of the chosen structure on the frame in view, so a new
    click or shape replaces the last one. A layer of the user's is read and never changed.
    `options` are those of `Annotation.segment`.
    """

    marked = Signal()
    """A prompt is complete."""

    def __init__(self, panel: Panel, **options: Any) -> None:
        self._panel, self._state, self._options = panel, panel.state, options
        self.points = panel.helper_layer(self._new_points)
        self.shapes = panel.helper_layer(self._new_shapes)
        self.points_wanted = 1
        self._placed = 0
        self._key: Key | None = None
        self._prompt: Prompt | None = None
        self._watched, self._redraw = Connections(), Debouncer(self._draw, _AFTER_OUTLINE_MS)
        panel.connections.add(self._state.switched, self._forget)
        for signal in (self._state.changed, self._state.moved):
            panel.connections.add(signal, self._follow)
        panel.connections.on_close(self._watched.close, self._redraw.drop)

    @property
    def busy(self) -> bool:
        """Whether the layers have yet to show the prompt."""
        return self._redraw.pending

    def watch(self, layer: Layer | None) -> None:
        """Follow the edits of a layer of the user's, in place of the last one."""
        self._watched.close()
        if layer is not None:
            edits = layer.events.data if isinstance(layer, Points | Shapes) else layer.events.paint
            self._watched.add(edits, self._on_edit)

    def expect(self, count: int) -> None:
        """Have this many new points make a prompt."""
        self.points_wanted, self._placed = count, 0

    def _forget(self) -> None:
        self._key = self._prompt = None

    def _new_points(self, view: View) -> Layer:
        return self._connected(style.new_points(view, "clicks", palette.PROMPT), self._on_points)

    def _new_shapes(self, view: View) -> Layer:
        layer = style.new_shapes(view, "sketch", palette.PROMPT)
        layer.current_edge_width /= 2
        return self._connected(layer, self._on_edit)

    def _connected(self, layer: Layer, on_data: Any) -> Layer:
        bind_undo(layer, self._state.workspace.annotation)
        self._panel.connections.add(layer.events.data, on_data)
        self._redraw.ask()
        self._follow()
        return layer

    def _on_points(self, event: Any) -> None:
        if event.action != "added":
            self._on_edit(event)
            return
        with self._panel.reporting():
            self._placed += 1
            points = points_on(event.source, self._state.workspace.view)[-self._placed :]
            if not len(points):
                return
            self._prompt = Prompt("landmarks" if len(points) == 3 else "point", points)
            self._redraw.ask()
            if len(points) < self.points_wanted:
                self._panel.say(f"Marked {len(points)} of the apex and the two hinges.")
            else:
                self._placed = 0
                self._segment(self._prompt)

    def _on_edit(self, event: Any) -> None:
        if getattr(event, "action", "changed") not in _DONE:
            return
        with self._panel.reporting():
            prompt = read_prompt(
                event.source, self._state.workspace.view, self._state.choices.label
            )
            if prompt is None:
                return
            if event.source in (self.points.layer, self.shapes.layer):
                self._prompt = prompt
                if event.action == "added":
                    self._redraw.ask()
            self._segment(prompt)

    def _segment(self, prompt: Prompt) -> None:
        self.marked.emit()
        self._state.workspace.segment(prompt, **self._options)

    def _follow(self) -> None:
        """Show the stored prompt, unless the user is in the middle of giving a new one."""
        workspace = self._state.current
        if workspace is None:
            return
        key = workspace.key
        prompt = workspace.annotation[key].prompt
        if key == self._key and (self._placed or prompt is self._prompt):
            return
        if key != self._key or self._state.jobs.waiting(workspace.annotation, key) is None:
            stale = prompt is not self._prompt
            self._key, self._prompt, self._placed = key, prompt, 0
            if stale:
                self._redraw.ask()

    def _draw(self) -> None:
        if self._state.current is None:
            return
        view, prompt = self._state.current.view, self._prompt or Prompt("none", np.empty((0, 2)))
        points = prompt.points if prompt.kind in ("point", "landmarks") else np.empty((0, 2))
        shapes = [prompt.points] if prompt.kind == "contour" else []
        if prompt.kind == "box":
            shapes = [prompt.points[[[0, 0], [0, 1], [1, 1], [1, 0]], [0, 1]]]
        clicks, sketch = self.points.layer, self.shapes.layer
        if clicks is not None and (len(points) or len(clicks.data)):
            with rewriting(clicks):
                clicks.selected_data, clicks.data = set(), view.embed(points)
        if sketch is not None and (shapes or sketch.nshapes):
            style.set_shapes(
                sketch, view, shapes, "rectangle" if prompt.kind == "box" else "polygon"
            )
