"""A run's output folder, and the notes by which it resumes without overwriting anything.

Each case has a note in a hidden folder: what its result was made from, which files it wrote, and
its rows and pictures for the table and the sheet.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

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
        stamps = {name: _stamps([self.folder / name]) for name in note["files"]}
        if note["result"] is None or [] in stamps.values():
            return "to do"
        edited = any(stamps[name][0][:2] != stamp[0][:2] for name, stamp in note["files"].items())
        return "to do" if edited and self.overwrite else "done"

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
        for stale in self._existing(case) if self.overwrite else ():
            stale.unlink()
        # Claimed first, so that files left by a killed run are known to be its own.
        files = {} if self.overwrite else (self._note(case) or {}).get("files", {})
        self._write_note(case, {**origin, "files": files, "result": None})
        for name, write in writers.items():
            if not (path := self.folder / name).exists():  # it may have been corrected by hand
                path.parent.mkdir(parents=True, exist_ok=True)
                write(path)
                files[name] = _stamps([path])
        files = {name: files.get(name) or _stamps([self.folder / name]) for name in writers}
        self._write_note(case, {**origin, "files": files, "result": vars(result)})

    def result(self, case: Case) -> Result:
        """The saved result of a case that is done."""
        return Result(**(self._note(case) or {})["result"])

    def summaries_in_the_way(self, cases: list[Case]) -> list[str]:
        """The table and the sheet, if they were edited or hold results that this run would drop."""
        listed = {case.name for case in cases}

        def replaceable(path: Path) -> bool:
            receipt = self._receipt(path)
            return receipt.exists() and listed.issuperset(json.loads(receipt.read_bytes()))

        paths = [self.folder / name for name in (TABLE, SHEET) if not self.overwrite]
        return [path.name for path in paths if path.exists() and not replaceable(path)]

    def publish(self, name: str, write: Callable[[Path], None], done: list[Case]) -> None:
        """Write the table or the sheet, with a receipt by which a later run knows it."""
        with atomic_path(self.folder / name) as partial:
            write(partial)
            with atomic_path(self._receipt(partial)) as receipt:
                receipt.write_text(json.dumps([case.name for case in done]), encoding="ascii")

    def prepare(self) -> None:
        """Make the folder, and remove the half-written files of a killed run."""
        (self.folder / _NOTES).mkdir(parents=True, exist_ok=True)
        partial = "." + "[0-9a-f]" * 8 + "-*"
        for folder in ("masks", "outlines", _NOTES):
            for leftover in (self.folder / folder).rglob(partial):
                leftover.unlink()

    def _existing(self, case: Case) -> list[Path]:
        masks = [f"masks/{case.name}{suffix}" for suffix in (".png", ".tif", ".nii.gz")]
        paths = [self.folder / name for name in (*masks, f"outlines/{case.name}.csv")]
        return [path for path in paths if path.exists()]

    def _made_from(self, note: dict[str, Any], case: Case) -> bool:
        if note["recipe"] != self._recipe(case):
            return False
        inputs = _inputs(case)
        return note["stamps"] == _stamps(inputs) or note["digest"] == _digest(inputs)

    def _recipe(self, case: Case | None = None) -> str:
        settings = replace(self.settings, prior=None)  # its contents count, not the path
        return _hash(repr((self.release, settings, case and (case.file, case.marks))))

    def _receipt(self, path: Path) -> Path:
        return self.folder / _NOTES / f"{_hash(self._recipe() + _digest([path]))}.written"

    def _note_path(self, case: Case) -> Path:
        return self.folder / _NOTES / f"{_hash(case.name)}.json"

    def _note(self, case: Case) -> dict[str, Any] | None:
        try:
            note = json.loads(self._note_path(case).read_bytes())
        except (OSError, ValueError):
            return None
        return note if note.get("version") == _NOTE_VERSION else None

    def _write_note(self, case: Case, note: dict[str, Any]) -> None:
        with atomic_path(self._note_path(case)) as partial:
            partial.write_text(json.dumps({"version": _NOTE_VERSION, **note}), encoding="ascii")


def prior_digest(source: str | None) -> str | None:
    """What tells one prior from another."""
    return source if source is None or source == BUILT_IN_PRIOR else _digest([Path(source)])


def _inputs(case: Case) -> list[Path]:
    scans = filter(None, (case.path, case.labels))
    return [part for scan in scans for part in names.parts_of(scan) if part.exists()]


def _stamps(paths: Iterable[Path]) -> list[list[int]]:
    stats = [path.stat() for path in paths if path.exists()]
    return [[stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns] for stat in stats]


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]
