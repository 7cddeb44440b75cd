"""Measurements that follow the outlines."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from napari.components import ViewerModel
from qtpy.QtWidgets import QCheckBox, QTabWidget

from napari_usseg.annotation.measuring import Meter, StructureSnapshot
from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.palette import DOUBT, colour_of
from napari_usseg.io.tables import write_table
from napari_usseg.measure.tables import STRUCTURES, Row, curve_column, curve_of
from napari_usseg.plugin.display.managed_layers import Debouncer
from napari_usseg.plugin.runner import Runner, call
from napari_usseg.plugin.widgets.controls import row_of, word_chooser
from napari_usseg.plugin.widgets.discs import DiscsOverlay
from napari_usseg.plugin.widgets.import_layer import LayerImporter
from napari_usseg.plugin.widgets.measure_tabs import BeatsTab, BiplaneTab, CompareTab, Tab
from napari_usseg.plugin.widgets.panel import Panel
from napari_usseg.plugin.widgets.plot import Plot
from napari_usseg.plugin.widgets.table import Table, heading

_UNCALIBRATED = (
    "This scan has no calibration, so sizes are in pixels. Use Calibrate to give it one."
)


class MeasureWidget(Panel):
    """A curve over time, and tables by beat, by frame, for two views and against a reference."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.image = self.add_image()
        self.structure = self.add_structure()
        self.importer = LayerImporter(self, every_frame=True)
        self.kind = word_chooser(STRUCTURES)
        self.kind.setToolTip("A ventricle has volumes and strain, and a vessel a lumen diameter.")
        self.show_discs = QCheckBox("Discs")
        self.show_discs.setToolTip("Draw the ventricle's discs and long axis.")
        self.add("Measure as", row_of(self.kind, self.show_discs))
        self.plot = self.add("", Plot(self, self._plot), "Click or drag to go to a frame.")
        self.frames = Tab(self, Table("One line for each outlined frame."))
        self.beats, self.biplane = BeatsTab(self), BiplaneTab(self)
        self.comparison = CompareTab(self)
        self.tabs = self.add("", QTabWidget())
        self.tabs.setMaximumHeight(290)
        tabs = (self.beats, self.frames, self.biplane, self.comparison)
        for name, tab in zip(("Beats", "Frames", "Biplane", "Compare"), tabs, strict=True):
            self.tabs.addTab(tab, name)
        self.add("", self.button("Export this table…", "Write it as CSV.", self._ask_export))

        self.discs = DiscsOverlay(self)
        self._meter, self._measurer, self._stale = Meter(None, None, "other"), Runner(), False
        self._soon = Debouncer(self._measure, 60)
        self._runners.append(self._measurer)
        self.kind.activated.connect(self._on_kind)
        self.show_discs.toggled.connect(self.discs.set_shown)
        self.tabs.currentChanged.connect(self._update_tab)
        self.beats.changed.connect(self.plot.redraw)
        self.beats.changed.connect(self._describe)
        self.plot.pressed.connect(self._go_to)
        self.frames.table.clicked.connect(lambda at: self._go_to(self.rows[at.row()]["frame"]))
        for signal, callback in (
            (self.state.changed, self._soon.ask),
            (self.state.restored, self._soon.ask),
            (self.state.moved, self._move_cursor),
            (self._measurer.failed, self._on_failure),
            (self._measurer.ended, self._on_ended),
        ):
            self.connections.add(signal, callback)
        self.connections.on_close(self._soon.drop, self._measurer.cancel)
        self._measure()

    @property
    def busy(self) -> bool:
        """Whether the tables have yet to catch up with the outlines."""
        return super().busy or self._soon.pending

    @property
    def rows(self) -> list[Row]:
        """The measurements of each outlined frame."""
        return self.frames.table.rows

    def export(self, path: Path) -> None:
        """Write the table in view as CSV."""
        rows = [{"label": self.state.choices.label} | row for row in self._rows_to_export()]
        self.write(call("Writing", write_table, path, rows), path)

    def _rows_to_export(self) -> list[Row]:
        if self.busy:
            raise InputError("The table is still being measured; export it in a moment.")
        if not (rows := self.tabs.currentWidget().table.rows):
            raise InputError("This table is empty.")
        return rows

    def _ask_export(self) -> None:
        self._rows_to_export()
        name = self.tabs.tabText(self.tabs.currentIndex()).lower()
        if path := self.ask_path("Export the table", {".csv": "Table"}, name):
            self.export(path)

    def _on_kind(self) -> None:
        if self.state.current is not None:
            self.state.current.annotation.measuring().update(kind=self.kind.value, beats=None)
        self._soon.ask()

    def _measure(self) -> None:
        """A run that is under way ends first, so that the curve grows while tracking goes on."""
        self._stale, workspace = self._measurer.busy, self.state.current
        if workspace is None:
            self._show([])
        elif not self._stale:
            with self.reporting():
                self.kind.show_value(workspace.annotation.measuring().get("kind", STRUCTURES[0]))
                snapshot = StructureSnapshot.of(workspace.annotation)
                meter = Meter(snapshot.spacing, snapshot.source.frame_time, self.kind.value)
                self._meter = self._meter if meter == self._meter else meter
                self._measurer.start(self._meter.steps(snapshot), self._show)

    def _on_ended(self) -> None:
        self._sync()
        if self._stale:
            self._soon.ask()

    def _on_failure(self, message: str) -> None:
        self._show([])
        self.warn(message)

    def _show(self, rows: list[Row]) -> None:
        self.frames.table.show_rows(rows)
        self.beats.show_beats(rows)
        self._move_cursor()
        self._update_tab()

    def _describe(self) -> None:
        """Say why numbers are missing, or why they are in pixels."""
        beats = self.beats.table.rows
        problems = [f"Beat {row['beat']}: {row['problem']}" for row in beats if row["problem"]]
        problems += [row["problem"] for row in self.rows if row.get("problem") and not problems]
        unit = [_UNCALIBRATED] if check_spacing(self._meter.spacing) is None else []
        if not self.rows:
            self.say("Outline the structure with Segment, or import it from a layer.")
        else:
            (self.warn if problems else self.say)("\n".join([*problems[:1], *unit]))

    def _update_tab(self) -> None:
        for tab in (self.biplane, self.comparison):
            if tab is self.tabs.currentWidget():
                tab.measure()
            else:
                tab.table.show_rows([])

    def _move_cursor(self) -> None:
        self.plot.move_cursor(self.state.current.view.frame if self.state.current else None)

    def _go_to(self, frame: float) -> None:
        if self.state.current is not None:
            view = self.state.current.view
            view.at(int(np.clip(round(frame), 0, len(view.frames) - 1))).show_in(self.viewer)

    def _plot(self, axes: Axes) -> None:
        column = curve_column(self.rows[0]) if self.rows else ""
        axes.set(xlabel="frame", ylabel=column and heading(column))
        axes.locator_params("x", integer=True)
        curve: dict[Any, float] = dict(
            zip((row["frame"] for row in self.rows), curve_of(self.rows), strict=True)
        )
        line = partial(axes.plot, markersize=5)
        colour = colour_of(self.state.choices.label)
        line(list(curve), list(curve.values()), color=colour, marker="." if len(curve) < 40 else "")
        lost = [row["frame"] for row in self.rows if row["lost"]]
        line(lost, [curve[frame] for frame in lost], "x", color=DOUBT)
        for frames, marker in zip(zip(*self.beats.beats, strict=True), "^v", strict=False):
            line(frames, [curve[frame] for frame in frames], marker, color=self.plot.ink)
