"""The Beats tab."""

from functools import partial
from typing import Literal

from qtpy.QtCore import QModelIndex, Qt
from qtpy.QtGui import QStandardItem, QStandardItemModel
from qtpy.QtWidgets import QAbstractItemView, QHeaderView

from napari_usseg.annotation.results import Results, phases_of
from napari_usseg.measure.tables import Row
from napari_usseg.plugin.widgets.controls import row_of
from napari_usseg.plugin.widgets.exam.headline import QUANTITIES, known_columns
from napari_usseg.plugin.widgets.panel import Panel
from napari_usseg.plugin.widgets.table import CompactView, text_of

_FIRST_VALUE = 3  # the columns before it hold the beat and its two frames
_NOT_LISTED = ("atrial_volume", "mass")


class BeatsTab:
    """A line for each beat, with a tick that takes it into the mean."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._state = panel, panel.state
        self.results: Results | None = None
        hint = "Untick a beat to leave it out of the mean. Click its ED or ES to go there."
        self.table, self.model = panel.add("", CompactView(), hint), QStandardItemModel()
        self.table.setModel(self.model)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.table.side.hide()
        self.table.top.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.clicked.connect(self._on_click)
        self.model.itemChanged.connect(self._on_tick)
        hint = "Move the nearest beat's {} to the frame in view."
        self.ed = panel.button("ED here", hint.format("end-diastole"), partial(self._move, "ed"))
        self.es = panel.button("ES here", hint.format("end-systole"), partial(self._move, "es"))
        self.auto = panel.button("Automatic", "Find the beats from the curve again.", self._find)
        panel.add("", row_of(self.ed, self.es, self.auto))

    def show(self, results: Results | None) -> None:
        """List the beats of these results."""
        if results is self.results:
            return
        self.results = results
        beats, left_out = (results.beats, results.left_out) if results else ([], frozenset())
        columns = known_columns(beats)
        names = [name for name in columns if columns[name] not in _NOT_LISTED]
        titles = [QUANTITIES[columns[name]][0] for name in names] or [""] * 5
        peak = "Peak" if results and results.kind == "vessel" else "ES"
        self.table.clearSpans()
        self.model.setRowCount(0)
        self.model.setColumnCount(_FIRST_VALUE + len(titles))
        self.model.setHorizontalHeaderLabels(["Beat", "ED", peak, *titles])
        for row, beat in enumerate(beats):
            self.model.appendRow(_line(beat, names, beat["beat"] in left_out))
            if beat["problem"] and len(titles) > 1:
                self.table.setSpan(row, _FIRST_VALUE, 1, len(titles))
        for button in (self.ed, self.es, self.auto):
            button.setEnabled(results is not None and results.kind != "vessel")

    def _on_tick(self, item: QStandardItem) -> None:
        with self._panel.reporting():
            left_out = item.checkState() == Qt.CheckState.Unchecked
            self._state.workspace.annotation.leave_out(int(item.text()), left_out)

    def _on_click(self, at: QModelIndex) -> None:
        if self.results is not None and at.column() > 0:
            self._state.workspace.go_to(phases_of(self.results.beats[at.row()])[at.column() == 2])

    def _move(self, phase: Literal["ed", "es"]) -> None:
        workspace = self._state.workspace
        workspace.annotation.move_phase(phase, workspace.view.frame)

    def _find(self) -> None:
        self._state.workspace.annotation.set_phases(None)


def _line(beat: Row, names: list[str], is_left_out: bool) -> list[QStandardItem]:
    """A beat that cannot be used has its reason in place of its numbers, and no tick."""
    problem, items = beat["problem"], []
    values = [problem] if problem else [beat[name] for name in names]
    for value in (beat["beat"], *phases_of(beat), *values):
        items.append(item := QStandardItem(text_of(value)))
        item.setToolTip(problem or "")
        if not isinstance(value, str):
            item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
    if is_left_out or not problem:
        items[0].setCheckable(True)
        items[0].setCheckState(Qt.CheckState.Unchecked if problem else Qt.CheckState.Checked)
    return items
