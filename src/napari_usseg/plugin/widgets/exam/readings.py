"""The Readings tab: each observer's outlines of the scan, imports, and their agreement."""

from pathlib import Path

from qtpy.QtWidgets import QLineEdit

from napari_usseg.annotation.comparing import Comparison, compare_steps
from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.records import Key
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Steps
from napari_usseg.geometry.outline import Outline
from napari_usseg.plugin.layers.outlines import outline_steps
from napari_usseg.plugin.widgets.controls import Chooser, labels_chooser, row_of
from napari_usseg.plugin.widgets.exam.values import TABLE_FILES, export_rows
from napari_usseg.plugin.widgets.panel import Panel
from napari_usseg.plugin.widgets.table import LINE_HEIGHT, Table


class ReadingsTab:
    """An import is a reading of its own, so that one curve never mixes two observers."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._state, self._comparer = panel, panel.state, panel.add_runner()
        self.shown = Chooser(self._readings)
        self.shown.setToolTip("The reading that is shown, edited and reported.")
        self.shown.activated.connect(self._show)
        self.observer = QLineEdit()
        self.observer.setPlaceholderText("New observer")
        self.observer.setToolTip("The name of the next reading that is copied or imported.")
        self.copy = panel.button("Copy", "Start a new reading from this one.", self._copy)
        panel.add("Reading", row_of(self.shown, self.observer, self.copy))
        self.layer = labels_chooser(self._state, panel.connections)
        self.layer.setToolTip("A Labels or Shapes layer that already outlines the scan.")
        self.whole = panel.button("Import", "Make its outlines a new reading.", self._import)
        hint = "Make its outline on the frame in view a keyframe of this reading."
        self.one = panel.button("This frame", hint, self._import_frame)
        panel.add("From layer", row_of(self.layer, self.whole, self.one))
        self.other = Chooser(self._others)
        self.other.setToolTip("Another reading of this scan.")
        self.other.activated.connect(self.refresh)
        export = panel.button("Export…", "Write the comparison as CSV.", self._ask_export)
        panel.add("Compare", row_of(self.other, export))
        self.overlap = panel.add("", Table("Dice and border distances of each structure."))
        self.differences = panel.add("", Table("Each measurement in both readings."))

    def refresh(self) -> None:
        """List the current scan's readings, and compare the chosen two."""
        reading = self._state.reading
        self.shown.refresh()
        self.shown.show_value(reading)
        self.other.refresh()
        self._comparer.cancel()
        self._show_comparison(None)
        if reading and self.other.value:
            with self._panel.reporting():
                self._comparer.start(
                    compare_steps(reading, self.other.value), self._show_comparison
                )

    def export(self, path: Path) -> None:
        """Write the overlap and the differences as one CSV."""
        export_rows(self._panel, [*self.overlap.rows, *self.differences.rows], path)

    def _readings(self) -> list[tuple[str, Annotation | None]]:
        current = self._state.current
        readings = current.exam.readings_of(current.annotation) if current else []
        return [(each.observer or f"Reading {n}", each) for n, each in enumerate(readings, 1)]

    def _others(self) -> list[tuple[str, Annotation | None]]:
        return [("None", None), *(e for e in self._readings() if e[1] is not self.shown.value)]

    def _show(self) -> None:
        with self._panel.reporting():
            self._state.show_reading(self.shown.value)

    def _show_comparison(self, comparison: Comparison | None) -> None:
        self.overlap.show_rows(comparison.overlap if comparison else [])
        self.differences.show_rows(comparison.differences if comparison else [])
        self.overlap.setFixedHeight(LINE_HEIGHT * (len(self.overlap.rows) + 2))
        self.differences.setMinimumHeight(LINE_HEIGHT * (len(self.differences.rows) + 2))
        for table in (self.overlap, self.differences):
            table.setVisible(bool(table.rows))

    def _new_observer(self, default: str) -> str:
        name = self.observer.text().strip() or default
        self.observer.clear()
        return name

    def _copy(self) -> None:
        reading = self._state.workspace.annotation
        name = self._new_observer(f"Reading {self.shown.count() + 1}")
        self._state.show_reading(self._state.exam.copy_reading(reading, name))

    def _import(self) -> None:
        workspace, layer = self._state.workspace, self.layer.value
        reading, exam, view = workspace.annotation, workspace.exam, workspace.view
        # A layer with fewer axes than the image labels only the frame in view.
        whole = layer is not None and layer.ndim >= view.layer.ndim
        frames = range(len(view.frames)) if whole else [view.frame]
        labels = reading.state.labels if reading.kind == "heart" else [self._state.choices.label]
        first, *rest = (outline_steps(layer, view, label, frames) for label in labels)

        def steps() -> Steps[dict[int, dict[int, Outline]]]:
            found = {labels[0]: (yield from first)}
            for label, each in zip(labels[1:], rest, strict=True):
                try:
                    found[label] = yield from each
                except InputError:  # a layer may hold the cavity alone
                    continue
            return found

        def take(outlines: dict[int, dict[int, Outline]]) -> None:
            name = self._new_observer("imported")
            by_key = {Key(n, at): each for n in outlines for at, each in outlines[n].items()}
            self._state.show_reading(exam.import_outlines(reading, by_key, name), exam)
            if reading.is_blank:
                exam.remove(reading)
            self._panel.say(f"Imported {len(outlines[labels[0]])} of {len(frames)} frames.")

        self._panel.runner.start(steps(), take)

    def _import_frame(self) -> None:
        workspace = self._state.workspace
        reading, (label, frame) = workspace.annotation, workspace.key
        steps = outline_steps(self.layer.value, workspace.view, label, [frame])
        self._panel.runner.start(
            steps, lambda got: reading.import_outline(got[frame], label, frame)
        )

    def _ask_export(self) -> None:
        if path := self._panel.ask_path("Export the comparison", TABLE_FILES, "comparison"):
            self.export(path)
