"""The Calipers tab: lengths and angles on the scan, and its scale and frame rate."""

from functools import partial

import numpy as np
from napari.layers import Shapes
from qtpy.QtWidgets import QPushButton

from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.source import Source
from napari_usseg.annotation.state import Caliper
from napari_usseg.base import palette
from napari_usseg.base.errors import InputError
from napari_usseg.base.timing import UnevenFrameTime
from napari_usseg.base.types import Array
from napari_usseg.io.headings import quantity_and_unit
from napari_usseg.io.scan import spacing_from_line
from napari_usseg.plugin.display.signals import Debouncer
from napari_usseg.plugin.layers import style
from napari_usseg.plugin.layers.view import View
from napari_usseg.plugin.napari_internals import rewriting
from napari_usseg.plugin.widgets.controls import number_box, row_of
from napari_usseg.plugin.widgets.exam.pointer import Pointer
from napari_usseg.plugin.widgets.panel import Panel, text_label
from napari_usseg.plugin.widgets.table import Table

_KINDS = {
    "Length": (2, "Drag from one end to the other, or click both."),
    "Angle": (3, "Click the end of one arm, the corner, and the end of the other arm."),
}


class CalipersTab:
    """The buttons `place` are for the panel to put where they are always at hand."""

    def __init__(self, panel: Panel, pointer: Pointer) -> None:
        self._panel, self._state, self._pointer = panel, panel.state, pointer
        self.place: dict[str, QPushButton] = {}
        for name, (_, hint) in _KINDS.items():
            self.place[name] = panel.button(
                name, f"Add a caliper. {hint}", partial(self._ask, name)
            )
            self.place[name].setCheckable(True)
        self.lines, self._redraw = panel.helper_layer(_new_layer), Debouncer(self._draw)
        pointer.caliper_moved.connect(self._draw)
        pointer.ended.connect(self._on_ended)
        panel.connections.add(self._state.moved, self._redraw.ask)
        panel.connections.on_close(self._redraw.drop)

        self.table = panel.add("", Table("Click a caliper to go to its frame."))
        self.table.clicked.connect(self._go_to)
        self.length = number_box(0.01, 1000, 10, "mm")
        self.length.setToolTip("The true length of the caliper, such as that of the depth marks.")
        hint = "Calibrate the scan, so that the selected or newest length is this long."
        self.set_length = panel.button("Set scale", hint, self._set_scale)
        self.delete = panel.button("Delete", "Remove the selected or newest caliper.", self._delete)
        panel.add("True length", row_of(self.length, self.set_length, self.delete))
        self.rate = number_box(0.01, 20_000, 30, "Hz")
        self.rate.setToolTip("Frames per second.")
        self.set_rate = panel.button("Set rate", "Set the time between frames.", self._set_rate)
        hint = "Go back to the scale and frame rate of the file."
        self.reset = panel.button("Reset", hint, lambda: self._reading().reset_calibration())
        panel.add("Frame rate", row_of(self.rate, self.set_rate, self.reset))
        self.now = panel.add("", text_label(), "The calibration that measurements use.")

    def refresh(self) -> None:
        """Show the current reading's calipers and calibration."""
        reading = self._state.reading
        rows = reading.caliper_rows() if reading else []
        if rows != self.table.rows:
            self.table.show_rows(rows)
        self.now.setText(_describe(reading.source) if reading else "")
        self._draw()

    def _reading(self) -> Annotation:
        return self._state.workspace.annotation

    def _ask(self, name: str) -> None:
        button = self.place[name]
        wanted = button.isChecked()
        self._pointer.cancel()
        button.setChecked(False)
        if wanted:
            reading = self._reading()
            self.lines.ensure()  # now, since that is slow
            self._pointer.ask(*_KINDS[name], lambda points: reading.add_caliper(points))
            button.setChecked(True)

    def _on_ended(self) -> None:
        for button in self.place.values():
            button.setChecked(False)
        self._redraw.ask()

    def _draw(self, index: int | None = None, points: Array | None = None) -> None:
        """Draw the frame's calipers, with `points` in place of one of them or as a new one."""
        if (workspace := self._state.current) is None:
            return
        view, source = workspace.view, workspace.annotation.source
        calipers: dict[int | None, Caliper] = dict(enumerate(workspace.annotation.calipers))
        if points is not None and np.diff(points, axis=0).any(axis=1).all():
            calipers[index] = Caliper(view.frame, points)
        shown = [each for each in calipers.values() if each.frame == view.frame]
        if not shown and not (self.lines.layer and self.lines.layer.nshapes):
            return
        layer, texts = self.lines.ensure(), []
        for caliper in shown:
            name, value = caliper.row(source.scale_at(caliper.points)).popitem()
            texts.append(f"{value:.1f} {quantity_and_unit(name)[1]}".replace(" °", "°"))
        with rewriting(layer):
            style.set_shapes(layer, view, [each.points for each in shown], "path")
            layer.features, layer.editable = {"value": np.array(texts, dtype=str)}, False

    def _chosen(self) -> int:
        count = len(self._reading().calipers)
        if not count:
            raise InputError("Place a caliper with Length or Angle first.")
        selected = self.table.currentIndex().row()
        return selected if 0 <= selected < count else count - 1

    def _go_to(self) -> None:
        self._state.workspace.go_to(self._reading().calipers[self._chosen()].frame)

    def _delete(self) -> None:
        self._reading().remove_caliper(self._chosen())

    def _set_scale(self) -> None:
        reading, mm = self._reading(), self.length.value()
        ends = reading.calipers[self._chosen()].points
        spacing = spacing_from_line(ends, mm, reading.source.scale_at(ends))
        reading.calibrate(spacing, how=f"a drawn line of {mm:g} mm")
        self._panel.say("The scale is set.")

    def _set_rate(self) -> None:
        reading = self._reading()
        if reading.source.frame_count < 2:
            raise InputError(f"{reading.source.name} is a still, so it has no frame rate.")
        reading.calibrate(frame_time=1 / self.rate.value())
        self._panel.say("The frame rate is set.")


def _new_layer(view: View) -> Shapes:
    layer = style.new_shapes(view, "calipers", palette.PROMPT)
    layer.features = {"value": np.array([], dtype=str)}
    layer.text = {"string": "{value}", "color": palette.PROMPT, "size": 10, "anchor": "upper_right"}
    return layer


def _describe(source: Source) -> str:
    text = "No scale"
    if source.spacing:
        text = "{:.4g} x {:.4g} mm a pixel".format(*source.spacing)
    elif source.scan and any(pane.spacing for pane in source.scan.panes):
        text = "Each pane has its own scale"
    elif source.aspect:
        text += "; pixels of shape {:.4g} x {:.4g}".format(*source.aspect)
    if step := source.frame_time:
        uneven = " (median; each frame has its own time)" * isinstance(step, UnevenFrameTime)
        text += f", {1 / step:.4g} Hz{uneven}"
    return text
