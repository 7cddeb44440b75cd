"""A run's output folder, with the notes that let it resume without overwriting anything.

Each case has a note in a hidden folder: what its result was made from, the checksums of its files,
and the result itself. Nothing here depends on what a command computes.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import atomic_path, write_bytes

Json: TypeAlias = dict[str, Any]
Writer: TypeAlias = Callable[[Path], None]

FORMAT_1_RELEASE = "0.1.0"
NOTES = ".napari-usseg"
_FORMAT = 2
_PARTIAL = "." + "[0-9a-f]" * 8 + "-*"  # as `atomic_path` names an unfinished file
_REMEDY = "Choose another --out, or replace them with --overwrite."


class StoredCase(Protocol):
    """A unit of work, such as a scan or a patient."""

    @property
    def name(self) -> str:
        """Unique within the folder."""

    @property
    def problem(self) -> str | None:
        """Why it cannot be done, if that is known beforehand."""

    def input_files(self) -> list[Path]:
        """The files whose contents its result depends on."""

    def output_names(self) -> list[str]:
        """The path in the folder of each file that it writes under any settings."""

    def parameters(self) -> Json:
        """What else its result depends on, apart from the run's settings."""


@dataclass(frozen=True)
class SavedCase:
    """What an earlier run left of a case.

    `intact` names the files that are as they were when `result` was saved, and `edited` those that
    the command may not have written. A hand correction that the result follows is in both.
    """

    result: Json
    release: str
    digests: dict[str, str]
    intact: set[str]
    edited: set[str]
    up_to_date: bool
    extras: tuple[str, ...]


@dataclass(frozen=True)
class OutputFolder:
    """The output folder of one run. Workers share it, each writing only its own case's files.

    `settings` holds what is the same for every case, by the name of its option.
    `format_1_recipe` gives the hash under which format 1 knew a case, or for None the settings.
    `extras` names optional outputs, which a later run may add to finished cases. With
    `keeps_edits`, `overwrite` leaves an edited case alone unless its inputs or settings differ.
    """

    path: Path
    settings: Json
    overwrite: bool = False
    format_1_recipe: Callable[[Any], str] | None = None
    extras: tuple[str, ...] = ()
    keeps_edits: bool = False
    release: str = field(default_factory=lambda: version("napari-usseg"))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system lifts the lock if this process is killed."""
        from filelock import FileLock, Timeout

        self._notes.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._notes / "lock").acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another run is writing to {self.path}. Wait for it, or choose another --out."
            ) from None
        with lock:
            yield

    def begin(self, cases: Sequence[StoredCase], summaries: Mapping[str, bool]) -> list[StoredCase]:
        """Claim the folder for these settings, and return the cases that need work.

        `summaries` names the files that cover all cases, each with whether a user may edit it.
        Raises `InputError`, with nothing changed, if the run would replace or mix results.
        """
        states = [(case, self._state(case)) for case in cases if not case.problem]
        if not self.overwrite:
            self._check_settings(cases)
            conflicts = [case.name for case, state in states if state == "conflict"]
            conflicts = conflicts or [
                name
                for name, editable in summaries.items()
                if not self._may_replace(name, editable, cases)
            ]
            if conflicts:
                more = f" and {len(conflicts) - 3} more" if len(conflicts) > 3 else ""
                raise InputError(
                    f"{self.path} holds results that were edited, or made from other files, "
                    f"prompts or settings ({', '.join(conflicts[:3])}{more}). {_REMEDY}"
                )
        self._remove_partial_files(cases, summaries)
        _write_json(self._settings_path, self.settings)
        return [case for case, state in states if state != "done"]

    def check_worker(self) -> None:
        """Refuse to work on a machine that has another release, or cannot see the folder."""
        if (own := version("napari-usseg")) != self.release:
            raise InputError(f"Its worker has napari-usseg {own}; install {self.release} there.")
        if _read_json(self._settings_path) != self.settings:
            raise InputError(f"Its worker does not see this run's folder at {self.path}.")

    def origin(self, case: StoredCase) -> Json:
        """What a result made now is made from. Take it before reading the inputs."""
        inputs = case.input_files()
        return {
            "recipe": self._recipe(case),
            "stamps": _stamps(inputs),
            "digest": digest_of(*inputs),
            "release": self.release,
        }

    def saved(self, case: StoredCase) -> SavedCase | None:
        """What may be reused of a case, if anything."""
        note = self._note(case)
        return self._saved(note, case) if note and self._made_from(note, case) else None

    def save(
        self,
        case: StoredCase,
        origin: Json,
        result: Json,
        writers: Mapping[str, Writer],
        kept: Mapping[str, str] | None = None,
        corrected: Mapping[str, str] | None = None,
    ) -> list[str]:
        """Write a case's files and its note. Return a sentence for each file that was set aside.

        `writers` go by the file's path in the folder. The files in `kept` and in `corrected`, the
        user's own, stay in place; both give the digests of `SavedCase`. A run that is killed at
        any point leaves files missing at worst, and those are made again.
        """
        old, files, corrected = self._note(case), dict(kept or {}), dict(corrected or {})
        staying, remarks = {*files, *corrected}, []
        # The files that followed a correction are all that is left of it, if it was damaged.
        lost_correction = old and old.get("corrected") and not corrected and not self.overwrite
        with ExitStack() as renames:
            for name, write in writers.items():
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                write(partial := renames.enter_context(atomic_path(self.path / name)))
                files[name] = digest_of(partial)
            for name, digest in self._digests(case).items():
                if name in staying or digest == files.get(name):
                    continue
                if old and self._wrote(old, name, digest) and not lost_correction:
                    (self.path / name).unlink()
                else:
                    remarks.append(self._set_aside(name))
            if old and old["version"] == _FORMAT:  # so that an undone correction is recognised
                files |= {name: old["files"][name] for name in corrected if name in old["files"]}
            note = {"version": _FORMAT, "saved_by": self.release, **origin}
            note |= {"files": files, "corrected": corrected, "result": result}
            _write_json(self._note_path(case), {**note, "checksum": hash_of(json.dumps(note))})
        return remarks

    def result(self, case: StoredCase) -> Json:
        """The result of a case that is done."""
        if (note := self._note(case)) is None:
            raise InputError(f"The result of {case.name} is missing; run the command again.")
        return note["result"]

    def publish(self, name: str, write: Writer, done: Sequence[StoredCase]) -> list[str]:
        """Write a summary, with a receipt by which a later run knows it. Returns as `save` does."""
        path, remarks = self.path / name, []
        with atomic_path(path) as partial:
            write(partial)
            receipt = {"recipe": self._recipe(None), "cases": [case.name for case in done]}
            _write_json(self._receipt_path(partial), receipt)
            if path.exists() and not self._receipt_path(path).exists():
                remarks.append(self._set_aside(name))
        return remarks

    def _state(self, case: StoredCase) -> Literal["to do", "done", "conflict"]:
        note = self._note(case)
        if note and self._made_from(note, case):
            saved = self._saved(note, case)
            return "done" if saved and saved.up_to_date else "to do"
        damaged = note is None and self._note_path(case).exists()
        return "conflict" if self._existing(case) and not damaged else "to do"

    def _saved(self, note: Json, case: StoredCase) -> SavedCase | None:
        if note["result"] is None:  # format 1 wrote such a note before the files
            return None
        digests = self._digests(case)
        edited = {name for name, digest in digests.items() if not self._wrote(note, name, digest)}
        if note["version"] == 1:  # it has sizes and dates, and a copy of the folder keeps the sizes
            release, up_to_date = FORMAT_1_RELEASE, False
            sizes = {name: _stamp(self.path / name)[0] for name in digests}
            intact = {name for name, stamp in note["files"].items() if sizes.get(name) == stamp[0]}
        else:
            release, expected = note["release"], note["files"] | note["corrected"]
            intact = {name for name, digest in expected.items() if digests.get(name) == digest}
            up_to_date = intact == expected.keys() and note["saved_by"] == self.release
        is_stale = edited or release != self.release or note["version"] == 1
        if self.overwrite and is_stale and not (edited and self.keeps_edits):
            return None
        extras = tuple(note.get("extras", ()))
        up_to_date &= set(extras).issuperset(self.extras)
        return SavedCase(note["result"], release, digests, intact, edited, up_to_date, extras)

    def _wrote(self, note: Json, name: str, digest: str) -> bool:
        """Whether the file is as the command wrote it."""
        known_by = _stamp(self.path / name) if note["version"] == 1 else digest
        return note["files"].get(name) == known_by

    def _check_settings(self, cases: Sequence[StoredCase]) -> None:
        if not any(self._notes.glob("[0-9a-f]" * 32 + ".json")):
            return
        if (before := _read_json(self._settings_path)) is None:  # format 1 has no such file
            if not any(self._same_recipe(self._note(case), case) for case in cases):
                raise InputError(f"{self.path} holds results of another run. {_REMEDY}")
        elif before != self.settings:
            changed = [
                key for key in before | self.settings if before.get(key) != self.settings.get(key)
            ]
            raise InputError(
                f"{self.path} holds results that were made with other settings "
                f"({', '.join(changed)}). {_REMEDY}"
            )

    def _may_replace(self, name: str, editable: bool, cases: Sequence[StoredCase]) -> bool:
        """False for a summary that is the user's, or holds results that this run would drop."""
        path = self.path / name
        if not path.exists():
            return True
        if (receipt := _read_json(self._receipt_path(path))) is None:
            is_damaged = not editable or _is_cut_short(path)
            return is_damaged and any(self._notes.glob("*.written"))
        listed = {case.name for case in cases}.issuperset(receipt["cases"])
        return not receipt["cases"] or (listed and self._same_recipe(receipt, None))

    def _remove_partial_files(self, cases: Sequence[StoredCase], summaries: Iterable[str]) -> None:
        folders = {(self.path / name).parent for case in cases for name in case.output_names()}
        leftovers = [file for folder in {self._notes, *folders} for file in folder.glob(_PARTIAL)]
        leftovers += [file for name in summaries for file in self.path.glob(_PARTIAL + name)]
        for file in leftovers:
            file.unlink(missing_ok=True)

    def _existing(self, case: StoredCase) -> list[str]:
        return [name for name in case.output_names() if (self.path / name).exists()]

    def _digests(self, case: StoredCase) -> dict[str, str]:
        return {name: digest_of(self.path / name) for name in self._existing(case)}

    def _set_aside(self, name: str) -> str:
        """Keep a file that the command did not write as it is: no run could make it again."""
        folders = ("replaced" if number == 1 else f"replaced-{number}" for number in count(1))
        folder = next(folder for folder in folders if not (self.path / folder / name).exists())
        place = self.path / folder / name
        place.parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).rename(place)
        return f"{name} was moved to {folder}/, as it may hold work done by hand."

    def _made_from(self, note: Json, case: StoredCase) -> bool:
        if not self._same_recipe(note, case):
            return False
        inputs = case.input_files()
        return note["stamps"] == _stamps(inputs) or note["digest"] == digest_of(*inputs)

    def _same_recipe(self, record: Json | None, case: StoredCase | None) -> bool:
        """Whether a note, or for no case a receipt, has this run's settings and parameters."""
        return record is not None and (
            record["recipe"] == self._recipe(case)
            or (self.format_1_recipe is not None and record["recipe"] == self.format_1_recipe(case))
        )

    def _recipe(self, case: StoredCase | None) -> str:
        return hash_of(json.dumps([self.settings, case and case.parameters()], sort_keys=True))

    @property
    def _notes(self) -> Path:
        return self.path / NOTES

    @property
    def _settings_path(self) -> Path:
        return self._notes / "settings.json"

    def _receipt_path(self, summary: Path) -> Path:
        return self._notes / f"{digest_of(summary)}.written"

    def _note_path(self, case: StoredCase) -> Path:
        return self._notes / f"{hash_of(case.name)}.json"

    def _note(self, case: StoredCase) -> Json | None:
        """The case's note, or None if it is missing or damaged."""
        note = _read_json(self._note_path(case))
        if note is None or note.get("version") == 1:
            return note
        if note.pop("checksum", None) != hash_of(json.dumps(note)):
            return None
        if note["version"] != _FORMAT:
            raise InputError(f"{self.path} was written by a newer napari-usseg; update this one.")
        return note


def is_output_folder(path: Path) -> bool:
    """Whether a run has written to this folder."""
    return (path / NOTES).is_dir()


def digest_of(*paths: Path) -> str:
    """A hash of the files' contents."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def hash_of(text: str) -> str:
    """A hash that is short enough for a file's name."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def _is_cut_short(table: Path) -> bool:
    """Whether a CSV file stops partway through a line, as no editor saves one."""
    lines = table.read_bytes().rstrip(b"\0").split(b"\n")
    return len(lines) == 1 or (bool(lines[-1]) and lines[-1].count(b",") < lines[0].count(b","))


def _read_json(path: Path) -> Json | None:
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return content if isinstance(content, dict) else None


def _write_json(path: Path, content: Json) -> None:
    write_bytes(path, json.dumps(content).encode())


def _stamp(path: Path) -> list[int]:
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns]


def _stamps(inputs: Iterable[Path]) -> list[list[int]]:
    """An input may be replaced by a copy that keeps its own date, which the change time shows."""
    return [[*_stamp(path), path.stat().st_ctime_ns] for path in inputs]
