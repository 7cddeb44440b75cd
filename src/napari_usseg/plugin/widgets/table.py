"""A read-only table of measurements, which draws only the rows in view."""

from itertools import chain
from typing import Any, cast

from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt
from qtpy.QtWidgets import QHeaderView, QTableView

from napari_usseg.io.headings import heading
from napari_usseg.measure.tables import Row

LINE_HEIGHT, _COLUMN_WIDTH = 18, 62
_NO_PARENT = QModelIndex()


def text_of(value: object) -> str:
    """A value as a cell shows it, with three figures or more."""
    if isinstance(value, bool):
        return "yes" if value else ""
    if not isinstance(value, float):
        return "" if value is None else str(value)
    decimals = sum(abs(value) < limit for limit in (1, 10, 1000))
    return f"{value:.{decimals}f}"


class CompactView(QTableView):
    """A table with low lines that takes the room that is left, and leaves keys to the viewer."""

    def __init__(self) -> None:
        super().__init__()
        self.top = cast(QHeaderView, self.horizontalHeader())
        self.side = cast(QHeaderView, self.verticalHeader())
        self.side.setMinimumSectionSize(LINE_HEIGHT)
        self.side.setDefaultSectionSize(LINE_HEIGHT)
        self.side.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setEditTriggers(QTableView.EditTrigger.NoEditTriggers)
        self.setWordWrap(False)

    def sizeHint(self) -> QSize:
        """Three lines."""
        return QSize(0, 3 * LINE_HEIGHT)

    def minimumSizeHint(self) -> QSize:
        """The same."""
        return self.sizeHint()


class Table(CompactView):
    """Shows `rows`. A `sideways` one has a line for each quantity, which suits a narrow dock."""

    def __init__(self, tooltip: str, sideways: bool = False) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self._model = _RowsModel(sideways)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setModel(self._model)
        self.setToolTip(tooltip)
        top, side = self.top, self.side
        (top if sideways else side).hide()
        top.setDefaultSectionSize(_COLUMN_WIDTH)
        top.setStretchLastSection(True)

    def show_rows(self, rows: list[Row]) -> None:
        """Replace the rows."""
        self.rows = rows
        self._model.replace(rows)
        for column in range(self.top.count()):  # by heading: fitting the cells would read them all
            self.top.resizeSection(column, max(self.top.sectionSizeHint(column), _COLUMN_WIDTH))
        if rows and isinstance(next(iter(rows[0].values()), None), str):
            self.resizeColumnToContents(0)


class _RowsModel(QAbstractTableModel):
    def __init__(self, sideways: bool) -> None:
        super().__init__()
        self._sideways = sideways
        self._rows: list[Row] = []
        self._columns: list[str] = []

    def replace(self, rows: list[Row]) -> None:
        self.beginResetModel()
        self._rows, self._columns = rows, list(dict.fromkeys(chain.from_iterable(rows)))
        self.endResetModel()

    def rowCount(self, parent: QModelIndex = _NO_PARENT) -> int:
        return len(self._columns if self._sideways else self._rows)

    def columnCount(self, parent: QModelIndex = _NO_PARENT) -> int:
        return len(self._rows if self._sideways else self._columns)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        row, column = (index.row(), index.column())[:: -1 if self._sideways else 1]
        value = self._rows[row].get(self._columns[column])
        if role == Qt.ItemDataRole.ToolTipRole:
            return self._rows[row].get("problem")
        is_named = self._columns[column] == "measurement"
        return heading(str(value)) if is_named else text_of(value)

    def headerData(self, section: int, side: Qt.Orientation, role: int = 0) -> Any:
        names_quantities = (side == Qt.Orientation.Vertical) == self._sideways
        if (
            role == Qt.ItemDataRole.DisplayRole
            and names_quantities
            and section < len(self._columns)
        ):
            return heading(self._columns[section])
        return None
