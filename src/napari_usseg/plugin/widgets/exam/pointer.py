"""What the mouse does on the canvas while no layer's tool has it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from psygnal import Signal

from napari_usseg.annotation.records import Key
from napari_usseg.annotation.state import Caliper
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry.bending import bend, bend_curve
from napari_usseg.geometry.contours import nearest_on, path_length, points_at
from napari_usseg.geometry.outline import Outline
from napari_usseg.plugin.widgets.panel import Panel

# Screen pixels, set by hand.
_GRAB = 9  # from a line or a handle, within which a press picks it up
_LEAST_DRAG = 4  # a shorter one is a click
_HEAD_START = 2  # of the chosen structure, where borders coincide
_PREVIEW_REACH = 0.08  # of a path's length


@dataclass(frozen=True)
class _Handle:
    """Something that can be dragged: what shows it on the way, and what puts it down."""

    preview: Callable[[Array], object]
    drop: Callable[[Array], object]


@dataclass
class _Request:
    count: int
    on_points: Callable[[Array], object]
    points: list[Array] = field(default_factory=list)


class Pointer:
    """Drags outlines, hinges and calipers, and collects points when asked to.

    A click alone changes nothing, and a drag that starts anywhere else pans as usual.
    """

    caliper_moved = Signal(object, object)
    """With the index of a caliper (None for a new one) and its points, while it is placed."""
    ended = Signal()
    """No more points are asked for."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._state, self._viewer = panel, panel.state, panel.viewer
        self._request: _Request | None = None
        for callbacks, own in (
            (self._viewer.mouse_drag_callbacks, self._on_press),
            (self._viewer.mouse_move_callbacks, self._on_hover),
        ):
            callbacks.append(own)
            panel.connections.on_close(partial(callbacks.remove, own))
        panel.connections.add(self._state.switched, self.cancel)

    def ask(self, count: int, hint: str, on_points: Callable[[Array], object]) -> None:
        """Collect this many points, once. A drag gives two."""
        self.cancel()
        self._state.release_tool()
        self._request = _Request(count, on_points)
        self._panel.say(hint)

    def cancel(self) -> None:
        """Stop collecting points."""
        if self._request is not None:
            self._request = None
            self._panel.say("")
            self.ended.emit()

    def _has_mouse(self) -> bool:
        active, current = self._viewer.layers.selection.active, self._state.current
        is_free = active is None or active.mode == "pan_zoom"
        return current is not None and is_free and self._viewer.dims.ndisplay == 2

    def _pixel(self, event: Any) -> Array:
        view = self._state.workspace.view
        return view.position_of(self._viewer, event.position)[list(view.axes)]

    def _on_screen(self) -> Array:
        """Screen pixels for each of the image's, down and across."""
        return np.multiply(self._state.workspace.view.scale, self._viewer.scene.camera.zoom)

    def _on_hover(self, _viewer: object, event: Any) -> None:
        if not self._has_mouse() or event.is_dragging:
            return
        at, request = self._pixel(event), self._request
        if request is not None and request.points:
            self.caliper_moved.emit(None, np.array([*request.points, at]))
        style = "cross" if request else "pointing" if self._handle_at(at) else "standard"
        self._viewer.cursor.style = style

    def _on_press(self, _viewer: object, event: Any) -> Iterator[None]:
        if not self._has_mouse() or event.button != 1:
            return
        start = end = self._pixel(event)
        annotation, camera = self._state.workspace.annotation, self._viewer.scene.camera
        request, moved = self._request, False
        handle = self._handle_at(start) if request is None else self._next_point(request, start)
        if handle is None:
            return
        pans, camera.mouse_pan = camera.mouse_pan, False
        try:
            yield
            while self._state.reading is annotation:
                end = self._pixel(event)
                moved |= np.hypot(*((end - start) * self._on_screen())) >= _LEAST_DRAG
                if event.type != "mouse_move":
                    with self._panel.reporting():
                        self._release(request, handle, start, end if moved else None)
                    self._state.workspace.results.redraw()
                    return
                if moved:
                    handle.preview(end)
                yield
        finally:
            camera.mouse_pan = pans

    def _next_point(self, request: _Request, start: Array) -> _Handle:
        def preview(end: Array) -> None:
            if request.count > 1:
                self.caliper_moved.emit(None, np.array([*(request.points or [start]), end]))

        return _Handle(preview, request.points.append)

    def _release(
        self, request: _Request | None, handle: _Handle, start: Array, end: Array | None
    ) -> None:
        if request is None:
            if end is not None:
                handle.drop(end)
            return
        if end is None or (not request.points and request.count > 1):
            handle.drop(start)
        if end is not None:
            handle.drop(end)
        if len(request.points) == request.count:
            self.cancel()
            request.on_points(np.array(request.points))

    def _handle_at(self, at: Array) -> _Handle | None:
        """The end of a caliper, or else a hinge, or else the nearest outline."""
        workspace, scale = self._state.workspace, self._on_screen()
        annotation, frame = workspace.annotation, workspace.view.frame

        def nearest(points: Array | None) -> int | None:
            distances = np.hypot(*((points - at) * scale).T) if points is not None else [np.inf]
            return int(np.argmin(distances)) if min(distances) <= _GRAB else None

        for index, caliper in enumerate(annotation.calipers):
            if caliper.frame == frame and (end := nearest(caliper.points)) is not None:
                return self._caliper_handle(index, caliper, end)
        layer = workspace.results.outlines.layer
        if layer is None or not layer.visible:
            return None
        if (hinge := nearest(hinges := annotation.hinges(frame))) is not None:
            assert hinges is not None
            return self._outline_handle(frame, hinges[hinge], is_hinge=True)
        closest = self._closest(frame, at, scale)
        return self._outline_handle(frame, closest[2]) if closest[0] <= _GRAB else None

    def _closest(self, frame: int, at: Array, scale: Array) -> tuple[float, int, Array]:
        """The distance on screen to the nearest outline, its label, and its nearest point."""
        found = [(np.inf, 0, at)]
        for label, record in self._state.workspace.annotation.on_frame(frame).items():
            for path in record.outline.paths if record.outline else ():
                closed = bool(record.outline and record.outline.closed)
                distance, position = nearest_on(path * scale, at[None] * scale, closed)
                bonus = _HEAD_START * (label == self._state.choices.label)
                found.append((distance[0] - bonus, label, points_at(path, position)[0]))
        return min(found, key=lambda each: each[:2])

    def _caliper_handle(self, index: int, caliper: Caliper, end: int) -> _Handle:
        def moved(to: Array) -> Array:
            return np.vstack([caliper.points[:end], to, caliper.points[end + 1 :]])

        annotation = self._state.workspace.annotation
        return _Handle(
            lambda to: self.caliper_moved.emit(index, moved(to)),
            lambda to: annotation.move_caliper(index, moved(to)),
        )

    def _outline_handle(self, frame: int, start: Array, is_hinge: bool = False) -> _Handle:
        state, workspace = self._state, self._state.workspace
        annotation, label = workspace.annotation, self._closest(frame, start, self._on_screen())[1]

        def preview(to: Array) -> None:
            shown = [n for n, record in annotation.on_frame(frame).items() if record.outline]
            outlines = {n: annotation.handles(n, frame) for n in shown}
            with suppress(InputError):  # the last preview stays
                workspace.results.outlines.preview(
                    frame, outlines | {label: _bent(outlines[label], start, to)}
                )

        def drop(to: Array) -> None:
            if is_hinge:
                annotation.move_hinge(start, to, frame=frame)
            else:
                state.choices.label = label
                state.jobs.submit_all(annotation.drag_jobs(Key(label, frame), start, to))

        return _Handle(preview, drop)


def _bent(outline: Outline, start: Array, end: Array) -> Outline:
    """The outline pulled from `start` to `end`, without regard to the image."""
    paths, number = list(outline.paths), int(outline.nearest_path(start[None])[0][0])
    path = np.array(paths[number])
    if outline.kind == "pair":
        path[np.hypot(*(path - start).T).argmin()] = end
    else:
        reach = _PREVIEW_REACH * path_length(path)
        path = (bend if outline.closed else bend_curve)(path, end[None], reach, start[None])
    paths[number] = path
    return replace(outline, paths=tuple(paths))
