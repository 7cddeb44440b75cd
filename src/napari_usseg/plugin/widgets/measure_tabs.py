"""The tables of the Measure widget, each with its own controls."""

from functools import partial
from typing import Any

from napari.layers import Labels
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFormLayout, QWidget

from napari_usseg.base.steps import Steps
from napari_usseg.measure.tables import Row, beat_rows
from napari_usseg.plugin.functions.measuring import (
    biplane_steps,
    chosen_beats,
    comparison_steps,
    moved_phase,
)
from napari_usseg.plugin.widgets.controls import layer_chooser, row_of, scan_chooser, users
from napari_usseg.plugin.widgets.panel import Panel
from napari_usseg.plugin.widgets.table import Table


class Tab(QWidget):
    """A table under some controls."""

    def __init__(self, panel: Panel, table: Table, *controls: tuple[Any, ...]) -> None:
        super().__init__()
        self.panel, self.state, self.table = panel, panel.state, table
        form = QFormLayout(self)
        form.setContentsMargins(2, 4, 2, 2)
        form.setVerticalSpacing(3)
        for row in (*controls, (table,)):
            form.addRow(*row)


class BeatsTab(Tab):
    """Each beat's ED and ES, which the user may move, and what follows from them."""

    changed = Signal()

    def __init__(self, panel: Panel) -> None:
        hint = "Move the nearest beat's {} to the frame in view."
        ed = panel.button("ED here", hint.format("end-diastole"), partial(self._move, 0))
        es = panel.button("ES here", hint.format("end-systole"), partial(self._move, 1))
        auto = panel.button("Automatic", "Find the beats from the curve again.", self._choose)
        super().__init__(panel, Table("One column for each beat.", True), (row_of(ed, es, auto),))
        self.ed_button, self.es_button, self.auto_button = ed, es, auto
        self.beats: list[tuple[int, int]] = []
        self._rows: list[Row] = []

    def show_beats(self, rows: list[Row]) -> None:
        """Show the beats in these rows of frames."""
        chosen = self.state.current.measuring.get("beats") if self.state.current else None
        self._rows, self.beats = rows, chosen_beats(rows, chosen)
        self.table.show_rows(beat_rows(rows, self.beats))
        self.changed.emit()

    def _move(self, phase: int) -> None:
        self._choose(moved_phase(self._rows, self.beats, phase, self.state.workspace.view.frame))

    def _choose(self, beats: list[tuple[int, int]] | None = None) -> None:
        self.state.workspace.measuring["beats"] = beats
        self.show_beats(self._rows)


class _RunningTab(Tab):
    """A table that is measured off the GUI thread, and only while it is in view."""

    def __init__(self, panel: Panel, table: Table, *controls: tuple[Any, ...]) -> None:
        super().__init__(panel, table, *controls)
        self._runner = panel.add_runner()

    def measure(self) -> None:
        """Fill the table anew."""
        self._runner.cancel()
        self.table.show_rows([])
        with self.panel.reporting():
            if (steps := self._steps()) is not None:
                self._runner.start(steps, self._show)

    def _steps(self) -> Steps[list[Row]] | None:
        raise NotImplementedError

    def _show(self, rows: list[Row]) -> None:
        self.table.show_rows(rows)


class BiplaneTab(_RunningTab):
    """Volumes and ejection fraction from two apical views, as two cines or four stills."""

    def __init__(self, panel: Panel) -> None:
        chooser = partial(scan_chooser, panel.state, panel.connections)
        self.views = [(chooser("Cine or ED"), chooser("ES")) for _ in range(2)]
        rows = zip(("4CH", "2CH"), (row_of(*pair) for pair in self.views), strict=True)
        super().__init__(panel, Table("By the method of discs.", True), *rows)
        for ed, es in self.views:
            ed.setToolTip("The outlined cine of this view, or its still at end-diastole.")
            es.setToolTip("Its still at end-systole. A cine needs none: its first beat is used.")
            ed.activated.connect(self.measure)
            es.activated.connect(self.measure)

    def _steps(self) -> Steps[list[Row]] | None:
        if any(ed.value is None for ed, _ in self.views):
            return None
        phases = [(each.value or ed.value) for ed, es in self.views for each in (ed, es)]
        return biplane_steps([self.state.outlined(image) for image in phases])

    def _show(self, rows: list[Row]) -> None:
        super()._show(rows)
        self.panel.say("")


class CompareTab(_RunningTab):
    """Agreement with a reference Labels layer."""

    def __init__(self, panel: Panel) -> None:
        self.reference = layer_chooser(panel.state, panel.connections, users(Labels), "None")
        self.reference.setToolTip("The Labels layer to compare with, by the structure's label.")
        table = Table("Dice and border distances on each frame.")
        super().__init__(panel, table, ("Reference", self.reference))
        self.reference.activated.connect(self.measure)
        panel.connections.add(panel.state.switched, lambda: self.reference.show_value(None))

    def _steps(self) -> Steps[list[Row]] | None:
        if self.reference.value is None:
            return None
        workspace, label = self.state.workspace, self.state.choices.label
        contours = workspace.outlines.contours(label)
        return comparison_steps(workspace.view, contours, self.reference.value, label)

    def _show(self, rows: list[Row]) -> None:
        super()._show(rows)
        if rows:
            mean = sum(row["dice"] for row in rows) / len(rows)
            self.panel.say(f"Mean Dice {mean:.3f} on {len(rows)} outlined frames.")
