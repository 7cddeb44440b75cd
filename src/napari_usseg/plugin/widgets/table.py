"""A read-only table of measurements, which draws only the rows in view."""

from itertools import chain
from typing import Any, cast

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import QHeaderView, QTableView

from napari_usseg.measure.tables import Row

_UNITS = {"pct": "%", "mm2": "mm²", "px2": "px²", "px3": "px³"} | {
    u: u for u in ("mm", "px", "ml", "s")
}
_CAPITALS = ("ed", "es", "edv", "esv", "sv", "ef", "fac")
_COLUMN_WIDTH = 62
_NO_PARENT = QModelIndex()


def heading(column: str) -> str:
    """A column's name for people: "edv_ml" is "EDV (ml)"."""
    words = column.split("_")
    unit = f" ({_UNITS[words.pop()]})" if words[-1] in _UNITS else ""
    text = " ".join(word.upper() if word in _CAPITALS else word for word in words)
    return text[0].upper() + text[1:] + unit


class Table(QTableView):
    """Shows `rows`. A `sideways` one has a line for each quantity, which suits a narrow dock."""

    def __init__(self, tooltip: str, sideways: bool = False) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self._model = _RowsModel(sideways)
        self.setModel(self._model)
        self.setToolTip(tooltip)
        top = self._top = cast(QHeaderView, self.horizontalHeader())
        side = cast(QHeaderView, self.verticalHeader())
        side.setMinimumSectionSize(18)
        side.setDefaultSectionSize(18)
        side.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        (top if sideways else side).hide()
        top.setDefaultSectionSize(_COLUMN_WIDTH)

    def show_rows(self, rows: list[Row]) -> None:
        """Replace the rows."""
        self.rows = rows
        self._model.replace(rows)
        for column in range(self._top.count()):  # by heading: fitting the cells would read them all
            self._top.resizeSection(column, max(self._top.sectionSizeHint(column), _COLUMN_WIDTH))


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
        if isinstance(value, bool):
            return "yes" if value else ""
        if not isinstance(value, float):
            return "" if value is None else str(value)
        decimals = sum(abs(value) < limit for limit in (1, 10, 1000))
        return f"{value:.{decimals}f}"

    def headerData(self, section: int, side: Qt.Orientation, role: int = 0) -> Any:
        names_quantities = (side == Qt.Orientation.Vertical) == self._sideways
        if (
            role == Qt.ItemDataRole.DisplayRole
            and names_quantities
            and section < len(self._columns)
        ):
            return heading(self._columns[section])
        return None
