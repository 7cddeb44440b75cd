"""The list of an exam's scans."""

from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.summary import main_results
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array
from napari_usseg.measure.strain import WALLS
from napari_usseg.plugin.widgets.controls import Chooser
from napari_usseg.plugin.widgets.panel import Panel

_ROW, _THUMBNAIL, _VIEW_WIDTH = 34, QSize(44, 32), 108  # pixels
_LOW_PANEL = 800  # pixels; a lower one lists fewer scans at a time


class ScanList(QTableWidget):
    """A line for each scan, with its thumbnail, name, result and view. A click shows the scan."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(0, 2)
        self._panel, self._state, self._reader = panel, panel.state, panel.add_runner()
        self.readings: list[Annotation] = []
        self.views: list[Chooser] = []
        self._icons: WeakKeyDictionary[Annotation, QIcon] = WeakKeyDictionary()
        columns, rows = self.horizontalHeader(), self.verticalHeader()
        assert columns is not None
        assert rows is not None
        columns.hide()
        rows.hide()
        columns.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        columns.resizeSection(1, _VIEW_WIDTH)
        rows.setDefaultSectionSize(_ROW)
        self.setIconSize(_THUMBNAIL)
        self.setShowGrid(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.cellClicked.connect(self._on_click)

    def refresh(self) -> None:
        """Show the exam as it is now."""
        scans, current = self._state.exam.scans, self._state.current
        if scans != self.readings:
            self._rebuild(scans)
        names = [each.source.name for each in scans]
        for row, reading in enumerate(scans):
            item, path = self.item(row, 0), reading.source.path
            assert item is not None
            name = reading.source.name
            if path and names.count(name) > 1:
                name = f"{path.parent.name}/{path.name}"
            item.setText(f"{name}\n{_description(reading)}")
            item.setToolTip(str(path or name))
            item.setIcon(self._icons.get(reading, QIcon()))
            self.views[row].refresh()
            self.views[row].show_value(reading.state.view)
            self.views[row].setEnabled(
                reading.kind in (None, "heart") or bool(reading.results().heart)
            )
            if current and reading is current.annotation:
                self.selectRow(row)
        most = 2.4 if self._panel.height() < _LOW_PANEL else 4.4
        self.setFixedHeight(round(min(len(scans), most) * _ROW) + 2 * self.frameWidth())
        self.setVisible(bool(scans))

    def _rebuild(self, scans: list[Annotation]) -> None:
        self.readings, self.views = list(scans), []
        self.setRowCount(len(scans))
        for row, reading in enumerate(scans):
            view = Chooser(partial(_views, reading))
            view.setToolTip("The apical view. It pairs the scans and names the strain's segments.")
            view.activated.connect(partial(self._on_view, row))
            self.views.append(view)
            self.setItem(row, 0, QTableWidgetItem())
            self.setCellWidget(row, 1, view)
        if missing := [each for each in scans if each not in self._icons]:
            self._reader.start(_thumbnail_steps(missing), self._show_thumbnails)

    def _show_thumbnails(self, pictures: dict[Annotation, Array]) -> None:
        for reading, grey in pictures.items():
            height, width = grey.shape
            image = QImage(grey.tobytes(), width, height, width, QImage.Format.Format_Grayscale8)
            icon = self._icons[reading] = QIcon()
            for mode in (QIcon.Mode.Normal, QIcon.Mode.Selected):
                icon.addPixmap(QPixmap.fromImage(image.copy()), mode)
        self.refresh()

    def _on_click(self, row: int) -> None:
        reading, exam = self.readings[row], self._state.exam
        with self._panel.reporting():
            show = partial(self._state.show_reading, reading, exam)
            self._panel.when_ready_for(reading.source, show)

    def _on_view(self, row: int, _: int) -> None:
        with self._panel.reporting():
            self.readings[row].set_view(self.views[row].value)


def _views(reading: Annotation) -> list[tuple[str, str | None]]:
    found = reading.results().view if reading.kind == "heart" and not reading.state.view else None
    return [(f"{found} auto" if found else "Auto", None), *((name, name) for name in WALLS)]


def _description(reading: Annotation) -> str:
    count = reading.source.frame_count
    parts = [f"{count} frames" if count > 1 else "still"]
    if reading.kind is not None:
        results = main_results(reading)
        ef = results.summary.get("ef_pct")
        parts.append("no result" if results.problem else f"EF {ef:.0f}%" if ef else results.kind)
    return " · ".join([*parts, *filter(None, [reading.observer])])


def _thumbnail_steps(readings: list[Annotation]) -> Steps[dict[Annotation, Array]]:
    pictures = {}
    for done, reading in enumerate(readings):
        yield Step("Reading thumbnails", done / len(readings))
        try:
            frame = np.asarray(reading.source.frames[0])
        except InputError:  # showing the scan says what is wrong with it
            continue
        stride = max(len(frame) // (3 * _THUMBNAIL.height()), 1)
        grey = np.nan_to_num(np.atleast_3d(frame[::stride, ::stride])[..., :3].mean(axis=2))
        low, high = np.percentile(grey, (1, 99))
        pictures[reading] = np.interp(grey, (low, max(high, low + 1e-9)), (0, 255)).astype(np.uint8)
    return pictures
