"""Read CSV and Excel tables, and write CSV in which spreadsheets keep text as text."""

import csv
import io
import json
import math
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import atomic_path
from napari_usseg.base.types import PathLike
from napari_usseg.io import limits

MAX_TABLE_BYTES = 256 << 20
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_SEPARATORS = ",;\t|"
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_TITLE_LINES = 30
# Thousands that leave no doubt: set off by a space or an apostrophe, or followed by the other mark.
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?P<mark>[ ']|,(?=\d+\.)|\.(?=\d+,))\d{3}([.,]\d+)?")
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")

_Lines: TypeAlias = Iterator[tuple[int, list[str]]]
"""Each line's number and cells."""


def write_table(path: PathLike, rows: Any, columns: Sequence[str] | None = None) -> None:
    """Write a DataFrame, or rows that are dicts, as CSV. With `columns`, rows are streamed.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    if hasattr(rows, "to_dict"):
        columns, rows = columns or list(rows.columns), rows.to_dict("records")
    if columns is None:
        rows = list(rows)
        columns = list(dict.fromkeys(column for row in rows for column in row))
    with (
        atomic_path(path) as partial,
        partial.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def rounded(row: dict[str, Any]) -> dict[str, Any]:
    """The row to six digits: more than any scanner resolves, and the same on every processor."""

    def short(value: float | np.floating) -> float | None:
        return float(f"{value:.6g}") if math.isfinite(value) else None

    return {name: short(v) if isinstance(v, float | np.floating) else v for name, v in row.items()}


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip(" \n").startswith(_FORMULA_STARTS) else value
    return "" if isinstance(value, float | np.floating) and math.isnan(value) else value


@dataclass(frozen=True)
class Row:
    """One line of a table, by column name: lower case, with `_` between words."""

    cells: dict[str, str]
    place: str
    """The file and line, for messages."""
    grouping: str
    """The thousands separator: of point and comma, the one that is not the decimal mark."""

    def text(self, column: str) -> str:
        """The cell, without the apostrophe that keeps it from being a formula."""
        cell = self.cells.get(column, "")
        if "\N{REPLACEMENT CHARACTER}" in cell:
            raise InputError(f"{self.place}: {column} is not UTF-8 text; save it as CSV UTF-8.")
        return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell

    def has(self, column: str) -> bool:
        """Whether the cell holds a value, and not a mark such as NA."""
        return self.cells.get(column, "").lower() not in _MISSING

    def number(self, column: str) -> float | None:
        """The cell's number, with a decimal point or comma; None if there is none."""
        if not self.has(column):
            return None
        cell = unicodedata.normalize("NFKC", self.cells[column]).replace("\N{MINUS SIGN}", "-")
        if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}[{self.grouping}]\d{{3}}", cell):
            raise InputError(
                f"{self.place}: {column} is {cell}, which may be thousands or decimals; "
                "write it without the mark, or with another number of decimals."
            )
        if grouped := _GROUPED.fullmatch(cell):
            cell = cell.replace(grouped["mark"], "")
        try:
            number = float(cell.replace(",", "."))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"{self.place}: {column} is {cell!r}, which is not a number.")
        return number

    def whole_number(self, column: str, default: int) -> int:
        """The cell's count or index."""
        number = self.number(column)
        if number is not None and (number < 0 or not number.is_integer()):
            raise InputError(f"{self.place}: {column} is {number:g}, not a whole number from 0.")
        return default if number is None else int(number)


def read_table(path: PathLike, is_header: Callable[[list[str]], bool], needs: str) -> list[Row]:
    """Read the rows under the first line whose column names satisfy `is_header`.

    The file is CSV or an Excel workbook. `needs` describes the header, for the error when there
    is none.
    """
    path = Path(path)
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError(f"{path.name} is in a format that is not read; save it as .xlsx or CSV.")
    with limits.decoding(path):
        _check_size(path, path.stat().st_size)
        if path.suffix.lower() in _WORKBOOKS:
            found = {
                sheet: rows
                for sheet, lines in _sheets(path)
                if (rows := _rows(path, lines, is_header)) is not None
            }
            if len(found) > 1:
                raise InputError(
                    f"{path.name} has such a table on the sheets {' and '.join(found)}; "
                    "keep one, or save it as CSV."
                )
            if found:
                return found.popitem()[1]
        else:
            content = path.read_bytes()
            # A stray accent in a column of notes is no reason to refuse the numbers.
            text = content.decode(json.detect_encoding(content), errors="replace")
            for separator in _SEPARATORS:
                if (rows := _rows(path, _csv_lines(text, separator), is_header)) is not None:
                    return rows
    raise InputError(f"{path.name} has no header line with {needs}.")


def _check_size(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise InputError(f"{path.name} is over the limit of {MAX_TABLE_BYTES >> 20} MiB.")


def _csv_lines(text: str, separator: str) -> _Lines:
    stream = io.StringIO(text, newline=None)
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)


def _sheets(path: Path) -> Iterator[tuple[str, _Lines]]:
    """The title and the lines of each visible sheet of a workbook."""
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(member.file_size for member in archive.infolist()))
    with (
        closing(load_workbook(path, read_only=True, data_only=True)) as results,
        closing(load_workbook(path, read_only=True)) as formulas,
    ):
        for sheets in zip(results.worksheets, formulas.worksheets, strict=True):
            for sheet in sheets:
                sheet.reset_dimensions()  # some programs state a wrong size
            lines = (list(map(_workbook_cell, *pair)) for pair in zip(*sheets, strict=True))
            if sheets[0].sheet_state == "visible":
                yield sheets[0].title, enumerate(lines, start=1)


def _workbook_cell(result: Any, formula: Any) -> str:
    """The cell as text. A formula that was never calculated must not pass for an empty cell."""
    value = formula.value if result.value is None and result.data_type == "n" else result.value
    return "" if value is None else str(value)


def _rows(path: Path, lines: _Lines, is_header: Callable[[list[str]], bool]) -> list[Row] | None:
    """The rows under the header, or None if there is no header."""
    for _, cells in islice(lines, _TITLE_LINES):
        columns = [re.sub(r"[\W_]+", "_", cell.lower()).strip("_") for cell in cells]
        if is_header(columns):
            break
    else:
        return None
    if twice := [column for column in columns if column and columns.count(column) > 1]:
        raise InputError(f"{path.name} has two columns called {twice[0]}.")
    rows = []
    for number, cells in lines:
        cells, place = [cell.strip() for cell in cells], f"{path.name}, line {number}"
        if any(cells[len(columns) :]):
            raise InputError(f"{place} has more cells than the header; quote any decimal commas.")
        if any(cells):
            rows.append((dict(zip_longest(columns, cells[: len(columns)], fillvalue="")), place))
    decimal_comma = re.compile(r"-?(\d+,(\d\d?|\d{4,})|0,\d+)")
    commas = any(decimal_comma.fullmatch(cell) for cells, _ in rows for cell in cells.values())
    return [Row(cells, place, "." if commas else ",") for cells, place in rows]
