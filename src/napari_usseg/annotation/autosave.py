"""Save every change to an exam in the user's data folder, and bring it back with its scan.

Each scan has a study file of its own there, named by a hash of its signature. So any selection of
scans gets its work back, and an edit rewrites only its own scan's file.
"""

import hashlib
import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from psygnal import Signal

from napari_usseg.annotation import background_writes
from napari_usseg.annotation.exam import Exam, is_aside
from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.opening import OpenedStudy, with_priors
from napari_usseg.annotation.saving import writing_steps
from napari_usseg.annotation.source import Source
from napari_usseg.annotation.state import ReadingState
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import PathLike
from napari_usseg.io.study import STUDY_SUFFIX, Study, read_study_file

FOLDER_VARIABLE = "NAPARI_USSEG_DATA_DIR"

_SAVED_SETTINGS = ("height_cm", "weight_kg")  # any other may hold a name
_AUTOSAVED, _BACK = "autosaved", "was brought back"
_STATED = ("kind", "view", "phases", "left_out", "baseline")

# Writing many records competes with the window for the GIL, so it waits until that has caught up.
# So does writing an edit, until its refit is done.
_MANY_RECORDS, _DELAY = 1000, 0.5  # seconds

_READ_AHEAD: dict[Path, tuple[tuple[int, int], OpenedStudy]] = {}


def autosave_folder() -> Path:
    """Where work is saved: under `NAPARI_USSEG_DATA_DIR`, or else the user's data folder."""
    own = os.environ.get(FOLDER_VARIABLE) or platformdirs.user_data_dir("napari-usseg", False)
    return Path(own) / "autosave"


def has_earlier_work(source: Source) -> bool:
    """Whether a scan has an autosaved file."""
    return _path_of(source, autosave_folder()).exists()


def read_ahead_steps(sources: Iterable[Source]) -> Steps[None]:
    """Read the scans' autosaved work in any thread, so that `Autosave` restores it at once."""
    _READ_AHEAD.clear()
    for source in sources:
        yield Step("Reading earlier work", 0.0)
        with suppress(InputError):  # `Autosave` says what is wrong
            background_writes.wait_for(path := _path_of(source, autosave_folder()))
            if stamp := _stamp(path):
                _READ_AHEAD[path] = stamp, _read(path, source)


class Autosave:
    """Restores earlier work on each scan that is in the exam or joins it, and saves each change.

    The caller only takes a snapshot; another thread writes it. No pixels, paths or patient's name
    are written.

    Attributes
    ----------
    notes : list of str
        A sentence for each scan whose work was brought back, or could not be.
    """

    failed = Signal(str)
    """With one sentence, from the writing thread. The exam's next change tries again."""

    def __init__(self, exam: Exam, folder: PathLike | None = None) -> None:
        self.exam, self.folder = exam, autosave_folder() if folder is None else Path(folder)
        self.notes: list[str] = []
        self._paths: dict[Annotation, tuple[Any, tuple[int, ...], Path]] = {}
        self._saved: dict[Path, Any] = {}
        self._stamps: dict[Path, tuple[int, int] | None] = {}
        self._waiting: dict[Path, Steps[None]] = {}
        self._unwritten: set[Path] = set()
        self._bodies: dict[Path, dict[str, Any]] = {}
        self._restored_body: dict[str, Any] = {}
        self._lock, self._is_restoring = threading.Lock(), False
        exam.changed.connect(self._on_change)
        self._on_change()

    def take_notes(self) -> list[str]:
        """The `notes` since the last call, with one sentence for all that was brought back."""
        notes, self.notes = self.notes, []
        others = [note for note in notes if not note.endswith(f"{_BACK}.")]
        count = len(notes) - len(others)
        return notes if count < 2 else [f"Earlier work on {count} scans {_BACK}.", *others]

    def flush(self) -> None:
        """Wait until every change so far is on disk."""
        for path in list(self._stamps):
            background_writes.wait_for(path)

    def close(self, wait: bool = True) -> None:
        """Save no more than the changes so far, and by default wait until they are on disk."""
        self._on_change()
        self.exam.changed.disconnect(self._on_change)
        if wait:
            self.flush()

    def _on_change(self) -> None:
        if self._is_restoring:
            return
        for path, readings in self._by_path().items():
            if path not in self._saved or _stamp(path) != self._stamps.get(path):
                self._restore(path, readings)
        by_path = self._by_path()
        self._saved = {path: saved for path, saved in self._saved.items() if path in by_path}
        for path, readings in by_path.items():
            settings, before = self._body_of(path), self._saved.get(path)
            self._saved[path] = now = settings, [_version_of(each) for each in readings]
            is_untouched = before is None and all(each.is_blank for each in readings)
            if path in self._unwritten or not (is_untouched or now == before):
                self._write_soon(path, readings, settings)

    def _write_soon(self, path: Path, readings: list[Annotation], settings: dict[str, Any]) -> None:
        """Take a snapshot, in place of an earlier one that is still waiting to be written."""
        steps = writing_steps(path, readings, settings, verify=False)
        with self._lock:
            is_queued, self._waiting[path] = path in self._waiting, steps
        if not is_queued:
            is_long = sum(len(each.records) for each in readings) > _MANY_RECORDS
            waits = is_long or not all(each.is_spread for each in readings)
            background_writes.submit(path, partial(self._write, path), _DELAY * waits)

    def _body_of(self, path: Path) -> dict[str, Any]:
        """The height and weight to save. Those that came back with another scan are not its own."""
        stated = {name: self.exam.settings.get(name) for name in _SAVED_SETTINGS}
        for name in [n for n, value in self._restored_body.items() if stated[n] != value]:
            del self._restored_body[name]
            for body in self._bodies.values():
                body[name] = None
        return stated | {name: self._bodies.get(path, {}).get(name) for name in self._restored_body}

    def _restore_body(self, path: Path, saved: dict[str, Any]) -> None:
        """Give the exam a height or weight that it lacks, unless its scans disagree on that."""
        self._body_of(path)  # forgets those that the user has changed
        self._bodies[path] = dict(saved)
        sources = combinations([each.source for each in self.exam.scans], 2)
        may_differ = any(a.is_filed_apart(b) or a.identity_difference(b) for a, b in sources)
        for name in _SAVED_SETTINGS:
            if name in self._restored_body or self.exam.settings.get(name) is None:
                values = {self._bodies.get(each, {}).get(name) for each in self._by_path()}
                values -= set() if may_differ else {None}
                self._restored_body[name] = values.pop() if len(values) == 1 else None
        self.exam.describe(**self._restored_body)

    def _by_path(self) -> dict[Path, list[Annotation]]:
        by_path: dict[Path, list[Annotation]] = {}
        known, self._paths = self._paths, {}
        for reading in self.exam.readings:
            source = reading.source
            pixels, shape, path = known.get(reading, (None, (), self.folder))
            if pixels is not source.pixels or shape != source.shape:
                path = _path_of(source, self.folder)
            self._paths[reading] = source.pixels, source.shape, path
            by_path.setdefault(path, []).append(reading)
        return by_path

    def _write(self, path: Path) -> None:
        with self._lock:
            steps = self._waiting.pop(path)
        self._unwritten.discard(path)
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            finish(steps)
            self._stamps[path] = _stamp(path)
        except Exception as error:  # no caller would ever see it
            self._unwritten.add(path)
            self.failed.emit(f"Your work was not saved automatically. {error}")

    def _restore(self, path: Path, readings: list[Annotation]) -> None:
        """Take in a file that this object did not write: an earlier one, or another window's."""
        background_writes.wait_for(path)
        stamp, source = _stamp(path), readings[0].source
        if path in self._saved and stamp == self._stamps.get(path):
            return
        self._saved[path], self._stamps[path] = None, stamp
        if stamp is None:
            return
        self._is_restoring = True
        try:
            self._bring_back(path, source, readings)
        except InputError as error:
            kept = path.with_suffix(f".{stamp[0]}.unreadable")
            with suppress(OSError):  # then it cannot be overwritten either
                path.replace(kept)
            self.notes.append(f"Earlier work on {source.name} is kept in {kept}. {error}")
        finally:
            self._is_restoring = False

    def _bring_back(self, path: Path, source: Source, readings: list[Annotation]) -> None:
        stamp, opened = _READ_AHEAD.pop(path, (None, None))
        if opened is None or stamp != _stamp(path):
            opened = _read(path, source)
        exam, file = self.exam, opened.file
        contents = {
            id(study): each for study, each in zip(file.readings, opened.contents, strict=True)
        }
        blank = readings[0] if all(each.is_blank for each in readings) else None
        chosen = blank or exam.chosen(source)
        studies = sorted(file.readings, key=is_aside)
        if blank is None:  # such as a study file that was saved before the last edits
            studies = [study for study in studies if _holds_more(study, readings)]
        for study in studies:
            reading = blank if blank and study is studies[0] else Annotation(source)
            # An array that is given a scale has that one, unless the user calibrated it since.
            is_scaled = source.spacing and not source.scan and "calibration" not in study.settings
            reading.restore(
                replace(study, spacing=None) if is_scaled else study, contents[id(study)]
            )
            if blank is None:
                for old in exam.readings_of(source):  # another window's, before its last edit
                    is_copy = old is not chosen and _AUTOSAVED in old.observer
                    if is_copy and not _holds_more(old.snapshot(collect_paint=False), [reading]):
                        exam.remove(old)
                name = f"{study.observer.partition(_AUTOSAVED)[0].strip()} {_AUTOSAVED}".strip()
                reading.observer = exam.unused_observer(source, name)
            exam.add(reading)
        self._restore_body(path, file.settings)
        if studies:
            exam.choose(chosen)
            names = [r.observer for r in exam.readings_of(source) if r is not chosen]
            aside = " or ".join(f'"{name}"' for name in names if _AUTOSAVED in name)
            how = f"differs, and is the reading named {aside}" if aside else _BACK
            self.notes.append(f"Earlier work on {source.name} {how}.")
        if blank and len(readings) == 1:  # the file holds all there is, so it needs no rewriting
            self._saved[path] = file.settings, list(map(_version_of, self._by_path()[path]))


def _path_of(source: Source, folder: Path) -> Path:
    name = hashlib.sha256(f"{source.shape}{source.signature}".encode()).hexdigest()
    return folder / f"{name[:32]}{STUDY_SUFFIX}"


def _read(path: Path, source: Source) -> OpenedStudy:
    file = read_study_file(path)
    return with_priors(file, [source] * len(file.readings), path.parent)


def _version_of(reading: Annotation) -> tuple[Any, ...]:
    """A value that differs after any change to a reading."""
    source = reading.source
    calibration = source.spacing, source.aspect, source.frame_time
    return reading, reading.revision, reading.observer, repr(reading.settings), calibration


def _stamp(path: Path) -> tuple[int, int] | None:
    """A value that differs after a file was replaced; None if there is no file."""
    with suppress(OSError):
        return (status := path.stat()).st_mtime_ns, status.st_ino
    return None


def _holds_more(study: Study, readings: list[Annotation]) -> bool:
    """Whether a study has keyframes, calipers, stated facts or a scale that no one reading has."""
    keyframes = {key: record.outline for key, record in study.records.items() if record.keyframe}
    stated = ReadingState.decode(study.analysis, {}, 0, (0, 0))
    calipers = [each.points.tolist() for each in stated.calipers]
    facts = {name: value for name in _STATED if (value := getattr(stated, name))}
    scale = study.spacing if "calibration" in study.settings else None
    return not any(
        all(reading[key].outline == outline for key, outline in keyframes.items())
        and all(each in [own.points.tolist() for own in reading.calipers] for each in calipers)
        and all(getattr(reading.state, name) == value for name, value in facts.items())
        and (scale is None or np.allclose(scale, reading.source.spacing or 0.0))
        for reading in readings
    )
