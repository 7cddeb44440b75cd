"""CSV tables: written so that spreadsheets keep text as text, read as spreadsheets save them."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import PathLike, atomic_path
from napari_usseg.io import limits

MAX_TABLE_BYTES = 256 << 20
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_SEPARATORS = ",;\t|"
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_TITLE_LINES = 30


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
    """The mark that this table does not use for decimals."""

    def text(self, column: str) -> str:
        """The cell, without the apostrophe that keeps it from being a formula."""
        cell = self.cells.get(column, "")
        if "\N{REPLACEMENT CHARACTER}" in cell:
            raise InputError(f"{self.place}: {column} is not UTF-8 text; save it as CSV UTF-8.")
        return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell

    def number(self, column: str) -> float | None:
        """The cell's number, with a decimal point or comma; None if there is none."""
        cell = self.cells.get(column, "").replace("\N{MINUS SIGN}", "-")
        if cell.lower() in _MISSING:
            return None
        if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}[{self.grouping}]\d{{3}}", cell):
            raise InputError(
                f"{self.place}: {column} is {cell}, which may be thousands or decimals; "
                "write it without the mark, or with another number of decimals."
            )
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

    `needs` describes such a line, for the error when there is none.
    """
    path = Path(path)
    with limits.decoding(path):
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path.name} is over the limit of {MAX_TABLE_BYTES >> 20} MiB.")
        content = path.read_bytes()
        # A stray accent in a column of notes is no reason to refuse the numbers.
        text = content.decode(json.detect_encoding(content), errors="replace")
        for separator in _SEPARATORS:
            stream = io.StringIO(text, newline=None)
            lines = csv.reader(stream, delimiter=separator, skipinitialspace=True)
            for cells in islice(lines, _TITLE_LINES):
                columns = [re.sub(r"[\W_]+", "_", cell.lower()).strip("_") for cell in cells]
                if is_header(columns):
                    return _rows(path, lines, columns)
    raise InputError(f"{path.name} has no header line with {needs}.")


def _rows(path: Path, lines: Any, columns: list[str]) -> list[Row]:
    if twice := [column for column in columns if column and columns.count(column) > 1]:
        raise InputError(f"{path.name} has two columns called {twice[0]}.")
    rows = []
    for cells in lines:
        cells, place = [cell.strip() for cell in cells], f"{path.name}, line {lines.line_num}"
        if any(cells[len(columns) :]):
            raise InputError(f"{place} has more cells than the header; quote any decimal commas.")
        if any(cells):
            rows.append((dict(zip(columns, cells, strict=False)), place))
    decimal_comma = re.compile(r"-?(\d+,(\d\d?|\d{4,})|0,\d+)")
    commas = any(decimal_comma.fullmatch(cell) for cells, _ in rows for cell in cells.values())
    return [Row(cells, place, "." if commas else ",") for cells, place in rows]
