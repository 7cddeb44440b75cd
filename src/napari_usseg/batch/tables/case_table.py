"""Match the rows of a user's table with the scans that they name."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from pathlib import Path

from napari_usseg.base.errors import InputError
from napari_usseg.io import names
from napari_usseg.io.tables import Row, read_table

_NAME_COLUMNS = ("file", "path", "filename", "file_name", "filepath", "file_path", "name", "image")
_FOLDER_COLUMNS = ("path", "filepath", "file_path", "folder", "subfolder", "directory", "dir")
# Columns whose values are often the names of folders, but need not be.
_GROUP_COLUMNS = ("split", "group", "patient", "patient_id", "subject", "subject_id", "visit")


class CaseTable:
    """The rows of a CSV or Excel file, by the scan that each names.

    A row names a scan by the end of its path, with or without the extension. Every folder that
    the row gives must agree.
    """

    def __init__(self, path: Path, scans: list[Path]) -> None:
        self.name = path.name
        self.unmatched: list[str] = []
        self._folder = path.absolute().parent
        self._rows: dict[Path, list[Row]] = defaultdict(list)
        self._ambiguous: dict[Path, str] = {}
        self._same_name: dict[str, str] = {}
        # Each scan stands under every ending of its path, so that a row is one look-up.
        by_ending: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for scan in scans:
            folders = {_parts(folder.as_posix()) for folder in (scan.parent, scan.parent.resolve())}
            endings = {parts[start:] for parts in folders for start in range(len(parts) + 1)}
            for name in _names_of(scan):
                for ending in endings:
                    by_ending[*ending, name].append(scan)
        rows = read_table(path, _is_header, "a column called file, path or name")
        self.columns = set(rows[0].cells) if rows else set()
        groups = {
            column: {_folded(row.cells[column]) for row in rows}
            for column in self.columns.intersection(_GROUP_COLUMNS)
        }
        for row in rows:
            name = _path_in(row)
            parts = _parts(name) or ("",)
            found = by_ending.get(parts, [])
            if not found and Path(name).is_absolute():
                resolved = Path(name).parent.resolve().as_posix()
                found = by_ending.get((*_parts(resolved), parts[-1]), [])
            for column, values in groups.items():
                value = row.cells[column]
                # A group or visit number may equal the name of another patient's folder by chance.
                if value and not (value.isdigit() and column in ("group", "visit")):
                    found = [scan for scan in found if self._in_group(scan, value, values)]
            found = [scan for scan in found if _folded(scan.name) == parts[-1]] or found
            if not found:
                self.unmatched.append(name or row.place)
                self._same_name.setdefault(parts[-1], f"{row.place} ({name})")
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

    def why_no_row(self, scan: Path) -> str:
        """The message for a scan that no row names."""
        message = f"{self.name} has no row for it."
        for name in sorted(_names_of(scan) & self._same_name.keys()):
            return f"{message} {self._same_name[name]} is for a file in another folder."
        return message

    def unmatched_notes(self) -> list[str]:
        """A sentence on the rows that name none of the scans, if there are any."""
        count = len(self.unmatched)
        return [
            f"{count} rows of {self.name} name none of the inputs (the first is {first})."
            for first in self.unmatched[:1]
        ]

    def _in_group(self, scan: Path, value: str, values: set[str]) -> bool:
        """False if the scan lies in another group's folder, or beside this group's."""
        folders = _parts(scan.parent.as_posix())
        if _folded(value) in folders:
            return True
        below_table = (folder for folder in scan.parents if not self._folder.is_relative_to(folder))
        return values.isdisjoint(folders) and not any(
            os.path.isdir(folder.parent / value)  # noqa: PTH112 (false for an impossible name)
            for folder in below_table
        )


def _path_in(row: Row) -> str:
    """The path that a row gives, in one column or as a folder and a name."""
    name = next(filter(None, map(row.text, _NAME_COLUMNS)), "")
    for folder in filter(None, map(row.text, _FOLDER_COLUMNS)):
        given, own = _parts(folder), _parts(name)
        if not given or not own or own[: len(given)] == given:
            continue
        if own[-1] in _names_of(Path(given[-1])) and names.suffix_of(Path(given[-1])):
            name = folder if len(given) >= len(own) else name
        elif own[-1] == given[-1]:
            name = max(name, folder, key=len)
        elif not names.suffix_of(Path(given[-1])):
            name = f"{folder}/{name}"
    return name


def _names_of(scan: Path) -> set[str]:
    return {_folded(scan.name), _folded(names.stem_of(scan))}


def _parts(path: str) -> tuple[str, ...]:
    """The names along a path written on any system, without a leading `.` or `..`."""
    parts = posixpath.normpath(_folded(path).replace("\\", "/")).split("/")
    return tuple(part for part in parts if part not in ("", ".", ".."))


def _folded(name: str) -> str:
    """Case and the spelling of accents differ between systems."""
    return unicodedata.normalize("NFC", name).casefold()


def _is_header(columns: list[str]) -> bool:
    return sum(map(bool, columns)) > 1 and not set(columns).isdisjoint(_NAME_COLUMNS)
