"""The Exam panel: open a patient's scans, analyse them, correct them, and write the report."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from napari.components import ViewerModel
from qtpy.QtCore import QUrl
from qtpy.QtGui import QColor, QDesktopServices, QIcon, QPixmap
from qtpy.QtWidgets import QLayout, QSizePolicy, QTabWidget, QWidget

from napari_usseg.annotation import warm_up_tasks as tasks
from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.records import MAX_LABEL
from napari_usseg.annotation.report import report_steps
from napari_usseg.annotation.results import Results
from napari_usseg.base.errors import InputError
from napari_usseg.plugin.display.managed_layers import REDO_KEY, UNDO_KEY
from napari_usseg.plugin.display.signals import Debouncer
from napari_usseg.plugin.widgets.controls import Chooser, FittedScrollArea, row_of
from napari_usseg.plugin.widgets.exam.analysing import Analyser
from napari_usseg.plugin.widgets.exam.beats import BeatsTab
from napari_usseg.plugin.widgets.exam.calipers import CalipersTab
from napari_usseg.plugin.widgets.exam.curves import Curves
from napari_usseg.plugin.widgets.exam.headline import Headline
from napari_usseg.plugin.widgets.exam.opening import Opener
from napari_usseg.plugin.widgets.exam.outline import OutlineTab
from napari_usseg.plugin.widgets.exam.patient import PatientTab
from napari_usseg.plugin.widgets.exam.phases import PhaseNavigator
from napari_usseg.plugin.widgets.exam.pointer import Pointer
from napari_usseg.plugin.widgets.exam.readings import ReadingsTab
from napari_usseg.plugin.widgets.exam.review import ReviewBar
from napari_usseg.plugin.widgets.exam.saving import SaveTab
from napari_usseg.plugin.widgets.exam.scans import ScanList
from napari_usseg.plugin.widgets.exam.values import ValuesTab
from napari_usseg.plugin.widgets.panel import Panel

Page = TypeVar("Page")

_KINDS = {"Heart": "heart", "Vessel": "vessel", "Structure": "structure"}
_WARM_UP = {"vessel": [tasks.vessel_analysis], "structure": [tasks.clicking]}
_WIDTH, _REFRESH_MS = 430, 10
_LONG = 1000  # records, which take some 20 ms to measure
_STYLE = """
QTabBar::tab {padding: 3px 5px; min-width: 0}
QPushButton {padding: 3px 5px}
QTableView, QHeaderView, QComboBox#structure {font-size: 11px}
QPushButton#analyse {background: #1f9d74; color: white; font-weight: bold}
QHeaderView::section {padding: 1px 2px}
"""


class ExamWidget(Panel):
    """Shows the current exam. Every number on it comes from the annotation layer."""

    fills = True
    warm_up_tasks = (
        tasks.heart_outlining,
        tasks.drawing,
        tasks.tracking,
        tasks.heart_analysis,
        tasks.refitting,
    )

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.setStyleSheet(_STYLE)
        self.setMinimumWidth(_WIDTH)
        self.form.setVerticalSpacing(4)
        self.results: Results | None = None
        self._measurer = self.add_runner()
        self.pointer = Pointer(self)
        self.analyser = Analyser(self, self.pointer)
        self.review = ReviewBar(self)
        self.opener = Opener(self, self.review)
        self._add_main_row()
        self.scans = self.add("", ScanList(self))
        self.headline = self.add("", Headline())
        self.curves = Curves(self)
        self._add_tabs()

        self._refresh = Debouncer(self._show, _REFRESH_MS)
        self._selecting = Debouncer(self._follow_selection)
        self.curves.pressed.connect(lambda frame: self.state.workspace.go_to(frame))
        self.tabs.currentChanged.connect(self._refresh.ask)
        self.watch(self.state.jobs.runner)
        for signal, callback in (
            (self.state.jobs.failed, self.warn),
            (self.state.changed, self._refresh.ask),
            (self.state.jobs.runner.ended, self._refresh.ask),
            (self.state.switched, self._on_switched),
            (self.state.moved, self._move_cursor),
            (self.state.opening, self.open),
            (self.viewer.layers.selection.events.active, self._selecting.ask),
        ):
            self.connections.add(signal, callback)
        self.outline.tools.used.connect(self.pointer.cancel)
        self.connections.on_close(self._refresh.drop, self._selecting.drop)
        self._bind_keys()
        self._on_switched()
        self._show()

    @property
    def busy(self) -> bool:
        """Whether the panel has work under way, or has yet to catch up with the exam."""
        pending = self._refresh.pending or self._selecting.pending or self._adding_tabs.pending
        return super().busy or pending or self.outline.prompting.busy

    def open(self, *paths: Path) -> None:
        """Open a patient's files or folder, a saved exam, or a cohort's results."""
        with self.reporting():
            self.opener.open(paths)

    def analyse(self) -> None:
        """Analyse as the chosen kind."""
        self.analyser.start(self.kind.value, self.outline.method.value)

    def report(self, path: Path, browse: bool = False) -> None:
        """Write the report with its table, and if asked show it in the browser."""
        writer = self.write(report_steps(self.state.exam, path), path)
        if browse:
            url = QUrl.fromLocalFile(str(path.resolve()))
            self.connections.add(writer.succeeded, lambda: QDesktopServices.openUrl(url))

    def cancel(self) -> None:
        """Stop the panel's work. The outlines stay as they were."""
        self.analyser.cancel()
        self.state.jobs.cancel()
        super().cancel()

    def _add_main_row(self) -> None:
        self.kind = Chooser(_KINDS.items)
        self.kind.setToolTip("What Analyse looks for.")
        self.kind.activated.connect(
            lambda: self.state.warming.prepare(_WARM_UP.get(self.kind.value, ()))
        )
        hint = "A heart needs nothing more. A vessel or another structure asks for one click."
        self.analyse_button = self.button("Analyse", hint, self.analyse)
        self.analyse_button.setObjectName("analyse")
        hint = "Write one page that prints well, and a row of CSV beside it."
        self.report_button = self.button("Report…", hint, self._ask_report)
        opener = self.opener
        steps = opener.files, opener.folder, self.kind, self.analyse_button, self.report_button
        self.form.insertRow(0, row_of(*steps))

    def _add_tabs(self) -> None:
        self.tabs = QTabWidget()
        self.tabs.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self._pages: list[Any] = []
        self.beats = self._add_page("Beats", BeatsTab)
        self.values = self._add_page("Values", ValuesTab)
        self.outline = self._add_page("Outline", OutlineTab)
        self.calipers = self._add_page("Calipers", partial(CalipersTab, pointer=self.pointer))
        self.readings = self._add_page("Readings", ReadingsTab)
        self.patient = self._add_page("Patient", PatientTab)
        self.saving = self._add_page("Save", SaveTab)

        self.structure = Chooser(self._structures)
        self.structure.setToolTip("The structure that tools work on.")
        self.structure.setObjectName("structure")
        self.structure.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.structure.activated.connect(
            lambda: setattr(self.state.choices, "label", self.structure.value)
        )
        self._navigator = PhaseNavigator(self)
        self.steppers = self._navigator.buttons
        self.undo = self.button(
            "↶", "Undo: take back the last change.", lambda: self._reading().undo()
        )
        self.redo = self.button(
            "↷", "Redo: make that change again.", lambda: self._reading().redo()
        )
        tools = *self.steppers.values(), *self.calipers.place.values(), self.undo, self.redo
        self.add("", row_of(self.structure, *tools))
        # napari styles each widget as it is docked, so the tabs follow on a turn of their own.
        self.add("", holder := row_of())
        holder.setSizePolicy(self.tabs.sizePolicy())
        self._adding_tabs = Debouncer(
            partial(cast(QLayout, holder.layout()).addWidget, self.tabs), 1
        )
        self._adding_tabs.ask()
        self.connections.on_close(self._adding_tabs.drop)

    def _add_page(self, title: str, make: Callable[[Panel], Page]) -> Page:
        with self.adding_to(page := QWidget()):
            self.form.setContentsMargins(2, 4, 2, 2)
            self.form.setVerticalSpacing(3)
            self._pages.append(made := make(self))
        self.tabs.addTab(FittedScrollArea(page, fills=True), title)
        return made

    def _bind_keys(self) -> None:
        buttons = self.steppers | {UNDO_KEY: self.undo, REDO_KEY: self.redo}
        for key, button in buttons.items():
            self.viewer.bind_key(key, lambda _, button=button: button.click(), overwrite=True)
            self.connections.on_close(partial(self.viewer.bind_key, key, None, overwrite=True))

    def _reading(self) -> Annotation:
        return self.state.workspace.annotation

    def _labels(self) -> list[int]:
        reading = self.state.reading
        used = {*reading.structures, *(key.label for key in reading.records)} if reading else ()
        return sorted({self.state.choices.label, *used})

    def _structures(self) -> list[tuple[str, int]]:
        if self.state.current is None:
            return []
        labels = self._labels()
        free = [("Add a structure", n) for n in range(1, MAX_LABEL + 1) if n not in labels][:1]
        return [*((self._reading().structure(n).name, n) for n in labels), *free]

    def _on_switched(self) -> None:
        self.state.release_tool()
        if self.state.current is not None:
            reading = self._reading()
            self.kind.show_value(reading.kind)
            self.state.workspace.results.prepare()
            if reading.kind and self.state.choices.label not in reading.structures:
                self.state.choices.label = reading.main_label

    def _follow_selection(self) -> None:
        """Choosing a scan in napari's list of layers shows it."""
        active, current = self.viewer.layers.selection.active, self.state.current
        is_other = current and active in self.state.scans and active is not current.view.layer
        if is_other and not self.state.is_choosing:
            self.state.show_scan(active)

    def _show(self) -> None:
        current = self.state.current
        job = current and self.state.jobs.waiting(current.annotation, current.key)
        if job and job.is_refit:
            return  # the numbers follow the refit
        if self._measure_long_cines():
            return
        with self.reporting():
            reading = self.state.reading
            self.results = reading.results() if reading and reading.records else None
            self._navigator.show(self.results)
            if notes := self.state.autosaves.take_notes(self.state.exam):
                self.say(" ".join(notes))
            self.scans.refresh()
            self.headline.show_exam(self.state.exam, reading)
            self.beats.show(self.results)
            if reading:
                label, labels = self.state.choices.label, reading.state.labels
                main = reading.structure(labels[0] if label in labels else label).colour
                self.curves.show(self.results, reading.source.frame_count, main)
            else:
                self.curves.show(None, 1, "")
            self._show_structures()
            self._move_cursor()
            self.undo.setEnabled(bool(reading and reading.can_undo))
            self.redo.setEnabled(bool(reading and reading.can_redo))
            for page in {self.calipers, self._pages[self.tabs.currentIndex()]}:
                getattr(page, "refresh", lambda: None)()

    def _measure_long_cines(self) -> bool:
        """Have another thread measure a long cine that changed, and say whether one is doing so."""
        for reading in self.state.exam.scans:
            is_chosen = reading is self.state.reading and not reading.state.is_heart_or_vessel
            for label in {reading.main_label, *[self.state.choices.label] * is_chosen}:
                is_due = len(reading.records) > _LONG and not reading.is_measured(label)
                if is_due and not self._measurer.busy:
                    self._measurer.start(reading.measuring_steps(label), lambda _: self._show())
        return self._measurer.busy

    def _show_structures(self) -> None:
        self.structure.refresh()
        self.structure.show_value(self.state.choices.label)
        for index, label in enumerate(self._labels() if self.state.current else ()):
            swatch = QPixmap(10, 10)
            swatch.fill(QColor(self._reading().structure(label).colour))
            self.structure.setItemIcon(index, QIcon(swatch))

    def _move_cursor(self) -> None:
        self.curves.move_cursor(self.state.current.view.frame if self.state.current else None)

    def _ask_report(self) -> None:
        if not any(each.records or each.calipers for each in self.state.exam.scans):
            raise InputError("There is nothing to report yet. Press Analyse first.")
        if path := self.ask_path("Write the report", {".html": "Web page"}, "report"):
            self.report(path, browse=True)
