"""A run's output folder, and the notes by which it resumes without overwriting anything.

Each case has a note in a hidden folder: what its result was made from, which files it wrote, and
its rows and pictures for the table and the sheet.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any, Literal

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import atomic_path
from napari_usseg.batch.cases import BUILT_IN_PRIOR, Case, Settings
from napari_usseg.io import names

TABLE, SHEET = "results.csv", "review.html"
_NOTES = ".napari-usseg"
_NOTE_VERSION = 1


@dataclass
class Result:
    """What a case gave: rows of the table, and a card for the sheet."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    pictures: list[tuple[str, str]] = field(default_factory=list)
    """Captions and base64 JPEGs."""
    confidence: float | None = None


@dataclass(frozen=True)
class Store:
    """The output folder of one run. Workers share it, each writing only its own case's files."""

    folder: Path
    settings: Settings
    overwrite: bool = False
    release: str = field(default_factory=lambda: version("napari-usseg"))

    def state(self, case: Case) -> Literal["to do", "done", "in the way"]:
        """Whether a case's result can be reused, or may be made without replacing another."""
        note = self._note(case)
        if note is None or not self._made_from(note, case):
            return "in the way" if self._existing(case) and not self.overwrite else "to do"
        files = note["files"]
        if note["result"] is None or not all((self.folder / name).exists() for name in files):
            return "to do"
        edited = any(_stamp(self.folder / name) != stamp for name, stamp in files.items())
        return "to do" if edited and self.overwrite else "done"

    def check_apart(self, cases: list[Case]) -> None:
        """Refuse a folder whose masks are this run's inputs, which no option may replace."""
        masks = (self.folder / "masks").resolve()
        for path in filter(None, (path for case in cases for path in (case.path, case.labels))):
            if path.resolve().is_relative_to(masks):
                raise InputError(f"The results would replace {path}; choose another --out.")

    def origin(self, case: Case) -> dict[str, Any]:
        """What a result made now is made from."""
        inputs = _inputs(case)
        return {"recipe": self._recipe(case), "stamps": _stamps(inputs), "digest": _digest(inputs)}

    def save(
        self,
        case: Case,
        origin: dict[str, Any],
        result: Result,
        writers: dict[str, Callable[[Path], None]],
    ) -> None:
        """Write a case's files, given by their path in the folder, and then its note."""
        files = (self._note(case) or {}).get("files", {})
        for name in self._existing(case) if self.overwrite else ():
            if _stamp(self.folder / name) == files.get(name):
                (self.folder / name).unlink()
            else:
                self._set_aside(name)
        # Claimed first, so that files left by a killed run are known to be its own.
        self._write_note(case, {**origin, "files": files, "result": None})
        for name, write in writers.items():
            if not (path := self.folder / name).exists():  # it may have been corrected by hand
                path.parent.mkdir(parents=True, exist_ok=True)
                write(path)
                files[name] = _stamp(path)
        files = {name: files.get(name) or _stamp(self.folder / name) for name in writers}
        self._write_note(case, {**origin, "files": files, "result": vars(result)})

    def result(self, case: Case) -> Result:
        """The saved result of a case that is done."""
        return Result(**(self._note(case) or {})["result"])

    def summaries_in_the_way(self, cases: list[Case]) -> list[str]:
        """The table and the sheet, if they were edited or hold results that this run would drop."""
        listed, made = {case.name for case in cases}, self._recipe()

        def replaceable(name: str) -> bool:
            path = self._receipt(self.folder / name)
            receipt = json.loads(path.read_bytes()) if path.exists() else {}
            return receipt.get("recipe") == made and listed.issuperset(receipt["cases"])

        found = [name for name in (TABLE, SHEET) if (self.folder / name).exists()]
        return [] if self.overwrite else [name for name in found if not replaceable(name)]

    def publish(self, name: str, write: Callable[[Path], None], done: list[Case]) -> None:
        """Write the table or the sheet, with a receipt by which a later run knows it."""
        path, receipt = (
            self.folder / name,
            {"recipe": self._recipe(), "cases": [c.name for c in done]},
        )
        with atomic_path(path) as partial:
            write(partial)
            if path.exists() and not self._receipt(path).exists():
                self._set_aside(name)
            _write_json(self._receipt(partial), receipt)

    def prepare(self) -> None:
        """Make the folder, and remove the half-written files of a killed run."""
        (self.folder / _NOTES).mkdir(parents=True, exist_ok=True)
        partial = "." + "[0-9a-f]" * 8 + "-*"
        for folder in ("masks", "outlines", _NOTES):
            for leftover in (self.folder / folder).rglob(partial):
                leftover.unlink()

    def _existing(self, case: Case) -> list[str]:
        masks = [f"masks/{case.name}{suffix}" for suffix in (".png", ".tif", ".nii.gz")]
        return [n for n in (*masks, f"outlines/{case.name}.csv") if (self.folder / n).exists()]

    def _set_aside(self, name: str) -> None:
        """Keep a file that someone else wrote or edited: no run could make it again."""
        folders = ("replaced" if number == 1 else f"replaced-{number}" for number in count(1))
        place = next(p for folder in folders if not (p := self.folder / folder / name).exists())
        place.parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).rename(place)

    def _made_from(self, note: dict[str, Any], case: Case) -> bool:
        if note["recipe"] != self._recipe(case):
            return False
        inputs = _inputs(case)
        return note["stamps"] == _stamps(inputs) or note["digest"] == _digest(inputs)

    def _recipe(self, case: Case | None = None) -> str:
        settings = replace(self.settings, prior=None)  # its contents count, not the path
        return _hash(repr((self.release, settings, case and (case.file, case.marks))))

    def _receipt(self, path: Path) -> Path:
        return self.folder / _NOTES / f"{_digest([path])}.written"

    def _note_path(self, case: Case) -> Path:
        return self.folder / _NOTES / f"{_hash(case.name)}.json"

    def _note(self, case: Case) -> dict[str, Any] | None:
        try:
            note = json.loads(self._note_path(case).read_bytes())
        except (OSError, ValueError):
            return None
        return note if note.get("version") == _NOTE_VERSION else None

    def _write_note(self, case: Case, note: dict[str, Any]) -> None:
        _write_json(self._note_path(case), {"version": _NOTE_VERSION, **note})


def prior_digest(source: str | None) -> str | None:
    """What tells one prior from another."""
    return source if source is None or source == BUILT_IN_PRIOR else _digest([Path(source)])


def _inputs(case: Case) -> list[Path]:
    scans = filter(None, (case.path, case.labels))
    return [part for scan in scans for part in names.parts_of(scan) if part.exists()]


def _write_json(path: Path, content: dict[str, Any]) -> None:
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(content), encoding="ascii")


def _stamp(path: Path) -> list[int]:
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns]


def _stamps(inputs: Iterable[Path]) -> list[list[int]]:
    """An input may be replaced by a copy that keeps its own date, which the change time shows."""
    return [[*_stamp(path), path.stat().st_ctime_ns] for path in inputs]


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]
