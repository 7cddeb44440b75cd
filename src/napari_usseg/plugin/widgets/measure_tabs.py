"""The tables of the Measure widget, each with its own controls."""

from functools import partial
from typing import Any, Literal

from napari.layers import Labels
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFormLayout, QWidget

from napari_usseg.annotation.measuring import (
    Phases,
    StructureSnapshot,
    biplane_steps,
    comparison_steps,
    with_phase_moved,
)
from napari_usseg.base.steps import Steps
from napari_usseg.measure.tables import Row
from napari_usseg.plugin.layers.labels import labels_on
from napari_usseg.plugin.widgets.controls import layer_chooser, row_of, scan_chooser, user_layers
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
        ed = panel.button("ED here", hint.format("end-diastole"), partial(self._move, "ed"))
        es = panel.button("ES here", hint.format("end-systole"), partial(self._move, "es"))
        auto = panel.button("Automatic", "Find the beats from the curve again.", self._choose)
        super().__init__(panel, Table("One column for each beat.", True), (row_of(ed, es, auto),))
        self.ed_button, self.es_button, self.auto_button = ed, es, auto
        self._rows: list[Row] = []

    def show_beats(self, rows: list[Row]) -> None:
        """Show the beats in these rows of frames."""
        workspace = self.state.current
        snapshot = StructureSnapshot.of(workspace.annotation) if workspace else None
        if snapshot and list(snapshot.outlines) != [row["frame"] for row in rows]:
            snapshot = (
                None  # the outlines changed while they were measured, so new rows will follow
            )
        self._rows = rows
        self.table.show_rows(snapshot.beat_rows(rows) if snapshot else [])
        self.changed.emit()

    @property
    def beats(self) -> list[Phases]:
        """The ED and ES frames of the usable beats."""
        usable = (row for row in self.table.rows if not row["problem"])
        frames = ([row[name] for name in row if name.endswith("_frame")] for row in usable)
        return [(ed, es) for ed, es in frames]

    def _move(self, phase: Literal["ed", "es"]) -> None:
        annotation = self.state.workspace.annotation
        chosen = StructureSnapshot.of(annotation).phases
        self._choose(with_phase_moved(self._rows, chosen, phase, annotation.frame))

    def _choose(self, beats: list[Phases] | None = None) -> None:
        self.state.workspace.annotation.measuring()["beats"] = beats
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
            es.setToolTip(
                "Its still at end-systole. A cine needs none: its first usable beat is used."
            )
            ed.activated.connect(self.measure)
            es.activated.connect(self.measure)

    def _steps(self) -> Steps[list[Row]] | None:
        if any(ed.value is None for ed, _ in self.views):
            return None
        images = [[each.value for each in view if each.value] for view in self.views]
        four, two = (
            [self.state.annotation_with_outlines(each) for each in view] for view in images
        )
        return biplane_steps(
            *([StructureSnapshot.of(each) for each in view] for view in (four, two))
        )

    def _show(self, rows: list[Row]) -> None:
        super()._show(rows)
        self.panel.say("")


class CompareTab(_RunningTab):
    """Agreement with a reference Labels layer."""

    def __init__(self, panel: Panel) -> None:
        self.reference = layer_chooser(panel.state, panel.connections, user_layers(Labels), "None")
        self.reference.setToolTip("The Labels layer to compare with, by the structure's label.")
        table = Table("Dice and border distances on each frame.")
        super().__init__(panel, table, ("Reference", self.reference))
        self.reference.activated.connect(self.measure)
        panel.connections.add(panel.state.switched, lambda: self.reference.show_value(None))

    def _steps(self) -> Steps[list[Row]] | None:
        if self.reference.value is None:
            return None
        workspace, label = self.state.workspace, self.state.choices.label
        labels = labels_on(self.reference.value, workspace.view)
        snapshot = StructureSnapshot.of(workspace.annotation)
        return comparison_steps(snapshot, lambda frame: labels(frame) == label)

    def _show(self, rows: list[Row]) -> None:
        super()._show(rows)
        if rows:
            mean = sum(row["dice"] for row in rows) / len(rows)
            self.panel.say(f"Mean Dice {mean:.3f} on {len(rows)} outlined frames.")
