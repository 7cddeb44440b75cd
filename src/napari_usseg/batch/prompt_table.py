"""The table of cases: for each scan, its prompts and calibration."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Spacing
from napari_usseg.io import names
from napari_usseg.io.tables import Row, read_table

_NAME_COLUMNS = ("file", "path", "filename", "file_name", "name", "image")
# The columns of each of `segment`'s prompts, most informative first.
_PROMPT_COLUMNS = {
    "landmarks": [
        f"{point}_{axis}" for point in ("apex", "hinge1", "hinge2") for axis in ("row", "col")
    ],
    "box": [f"box_{side}" for side in ("top", "left", "bottom", "right")],
    "click": ["click_row", "click_col"],
}


@dataclass(frozen=True)
class Mark:
    """One structure to outline. `kind` is "landmarks", "box", "click" or "none"."""

    kind: str = "none"
    numbers: tuple[float, ...] = ()
    frame: int = 0
    label: int = 1
    spacing: Spacing | None = None


class CaseTable:
    """The rows of a CSV file, matched with the scans that they name.

    A row names a scan by the end of its path, with or without the extension.
    """

    def __init__(self, path: Path, scans: list[Path]) -> None:
        self.name = path.name
        self.unmatched: list[str] = []
        self._rows: dict[Path, list[Row]] = defaultdict(list)
        self._ambiguous: dict[Path, str] = {}
        by_name = defaultdict(list)
        for scan in scans:
            for name in {_folded(scan.name), _folded(names.stem_of(scan))}:
                by_name[name].append(scan)
        rows = read_table(path, _is_header, f"a column called {' or '.join(_NAME_COLUMNS)}")
        self.has_prompts = any(
            _spelling(row, column) in row.cells
            for row in rows[:1]
            for columns in _PROMPT_COLUMNS.values()
            for column in columns
        )
        splits = {row.text("split") for row in rows}
        for row in rows:
            name = next(filter(None, map(row.text, _NAME_COLUMNS)), "")
            *folders, last = _folded(name).replace("\\", "/").split("/")
            found = _best_placed(by_name.get(last, []), folders)
            found = _in_split(found, row.text("split"), splits)
            found = [scan for scan in found if _folded(scan.name) == last] or found
            if not found:
                self.unmatched.append(name or row.place)
            for scan in found:
                self._rows[scan].append(row)
                if len(found) > 1:
                    self._ambiguous[scan] = (
                        f"{row.place}: {name} fits {len(found)} files; add its folder or extension."
                    )

    def rows(self, scan: Path) -> list[Row]:
        """The rows that name this scan."""
        if scan in self._ambiguous:
            raise InputError(self._ambiguous[scan])
        return self._rows.get(scan, [])

    def marks(self, scan: Path, kind: str, frame: int) -> tuple[Mark, ...]:
        """The scan's prompts of this `kind`, or for "auto" the most informative in each row."""
        marks: dict[tuple[int, int], Mark] = {}
        for row in self.rows(scan):
            mark = _mark(row, kind, frame)
            if marks.setdefault((mark.frame, mark.label), mark) != mark:
                raise InputError(
                    f"{row.place} is a second prompt for the same frame and label; "
                    "remove one, or add a label column."
                )
        if not marks and kind != "none":
            raise InputError(f"{self.name} has no row for it.")
        return tuple(marks[key] for key in sorted(marks)) or (Mark(frame=frame),)


def spacing_in(row: Row) -> Spacing | None:
    """The row's `mm_per_pixel`, or its `row_mm` and `col_mm`."""
    numbers = _filled(row, ["row_mm", "col_mm"]) or _filled(row, ["mm_per_pixel"]) * 2
    try:
        return check_spacing(numbers or None)
    except InputError as error:
        raise InputError(f"{row.place}: {error}") from None


def _folded(name: str) -> str:
    """Case and the spelling of accents differ between systems."""
    return unicodedata.normalize("NFC", name).casefold()


def _is_header(columns: list[str]) -> bool:
    return sum(map(bool, columns)) > 1 and not set(columns).isdisjoint(_NAME_COLUMNS)


def _best_placed(scans: list[Path], folders: list[str]) -> list[Path]:
    """Of scans with the right name, those in the folders that the row gives."""
    folders = [folder for folder in folders if folder not in ("", ".", "..")]

    def shared(scan: Path) -> int:
        pairs = zip(scan.parts[-2::-1], folders[::-1], strict=False)
        return next((n for n, (a, b) in enumerate(pairs) if _folded(a) != b), len(folders))

    # The nearest folder must agree; those above it differ from one computer to the next.
    best = max([*map(shared, scans), min(len(folders), 1)])
    return [scan for scan in scans if shared(scan) == best]


def _in_split(scans: list[Path], split: str, splits: set[str]) -> list[Path]:
    """The scans that do not lie in the folder of another of the table's `splits`."""
    return [
        scan for scan in scans if not split or split in scan.parts or splits.isdisjoint(scan.parts)
    ]


def _mark(row: Row, kind: str, frame: int) -> Mark:
    label = row.whole_number("label", 1)
    if label == 0:
        raise InputError(f"{row.place}: label is 0, which is the background.")
    place = row.whole_number("frame", frame), label, spacing_in(row)
    for each, columns in _PROMPT_COLUMNS.items():
        if kind in ("auto", each) and (numbers := _filled(row, columns)):
            return Mark(each, numbers, *place)
    if kind in _PROMPT_COLUMNS:
        raise InputError(f"{row.place} has no {kind}: fill in {', '.join(_PROMPT_COLUMNS[kind])}.")
    return Mark("none", (), *place)


def _filled(row: Row, columns: list[str]) -> tuple[float, ...]:
    """The numbers in all of these columns, or none if all are empty."""
    numbers = {column: row.number(_spelling(row, column)) for column in columns}
    given = tuple(number for number in numbers.values() if number is not None)
    if given and (missing := [column for column, number in numbers.items() if number is None]):
        raise InputError(f"{row.place}: {missing[0]} is empty or missing.")
    return given


def _spelling(row: Row, column: str) -> str:
    """The table's name for a column: `click_col` may be `point_x`, `column` or `x`, say."""
    point, _, axis = column.rpartition("_")
    axes = {"row": ("row", "y"), "col": ("col", "column", "x")}.get(axis, ())
    starts = ("click_", "point_", "") if point == "click" else (f"{point}_",)
    return next((s + a for s in starts for a in axes if s + a in row.cells), column)
