"""One patient's scans, each with the readings of any number of observers, in one file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeAlias, cast

from numpy.typing import ArrayLike
from psygnal import Signal

from napari_usseg.annotation.choices import Choices
from napari_usseg.annotation.importing import imported_state, outlines_in
from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.opening import FoundScans, OpenedStudy, opening_steps, scan_steps
from napari_usseg.annotation.pairing import state_views, stated_views
from napari_usseg.annotation.records import Key
from napari_usseg.annotation.saving import writing_steps
from napari_usseg.annotation.source import CALIBRATION, Source, SourceLike
from napari_usseg.annotation.state import ReadingState
from napari_usseg.annotation.summary import VIEWS, Plane, best_pair, summary_row
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Steps, finish, portion
from napari_usseg.base.types import FramesLike, PathLike
from napari_usseg.geometry.outline import Outline
from napari_usseg.io.record import Record
from napari_usseg.io.study import Study
from napari_usseg.measure.exam import indexed
from napari_usseg.measure.tables import Row

MODEL = "model"
"""The observer of an analysis as it was before the first correction."""

ViewLike: TypeAlias = Annotation | Sequence[Annotation]

_ASIDE = "aside"  # in the settings of a reading that is not the chosen one


class Exam:
    """One patient's scans, each with the readings of any number of observers.

    Attributes
    ----------
    readings : list of Annotation
    unopened : list of Study
        The readings of an opened file whose scans were not found. Saving keeps them.
    skipped : dict
        Why each file, by its path, was not opened or not analysed.
    settings : dict
        Any values that JSON can hold.
    """

    changed = Signal()
    """After any change to the exam or to one of its readings."""

    def __init__(self, readings: Iterable[Annotation] = ()) -> None:
        self.readings: list[Annotation] = []
        self.unopened: list[Study] = []
        self.skipped: dict[Path, str] = {}
        self.settings: dict[str, Any] = {}
        self._connections: dict[Annotation, list[tuple[Any, Callable[..., None]]]] = {}
        for reading in readings:
            self.add(reading)

    # Scans and readings

    @classmethod
    def from_files(cls, paths: PathLike | Iterable[PathLike]) -> "Exam":
        """The exam of a patient's files, or of all scans in and under a folder."""
        exam = cls()
        exam.add_scans(finish(scan_steps(paths)))
        return exam

    def add_scans(self, found: FoundScans) -> list[Annotation]:
        """Add what `scan_steps` opened, and return the chosen reading of each of those scans."""
        self.skipped |= found.skipped
        for source in found.sources:
            if not self.readings_of(source):
                self.add(source)
        return [self.chosen(source) for source in found.sources]

    def add(self, scan: Annotation | SourceLike, observer: str = "") -> Annotation:
        """Add a reading: an existing one, or a new and empty one of a scan."""
        reading = scan if isinstance(scan, Annotation) else Annotation(scan, observer)
        if reading not in self.readings:
            if reading is not scan and (others := self.readings_of(reading)):
                _copy_calibration(others[0], reading)
            self.readings.append(reading)
            self._connections[reading] = [
                (reading.replacing, partial(self._keep_replaced, reading)),
                (reading.correcting, partial(self._keep_automatic, reading)),
                (reading.calibrated, partial(self._share_calibration, reading)),
                (reading.changed, self._on_change),
            ]
            for signal, callback in self._connections[reading]:
                signal.connect(callback)
            self.changed.emit()
        return reading

    def remove(self, reading: Annotation) -> None:
        """Take a reading out of the exam."""
        self.readings.remove(reading)
        for signal, callback in self._connections.pop(reading):
            signal.disconnect(callback)
        self.changed.emit()

    def readings_of(self, scan: Annotation | SourceLike) -> list[Annotation]:
        """The readings of one scan, which is recognised by its pixels."""
        source = scan.source if isinstance(scan, Annotation) else Source.of(scan)
        return [reading for reading in self.readings if reading.source.is_same_scan(source)]

    def is_other_patient(self, scan: SourceLike) -> bool:
        """Whether a scan may not be this exam's patient's, by its header or else by its path."""
        source, own = Source.of(scan), [each.source for each in self.readings]
        differences = {source.identity_difference(each) for each in own}
        if differences - {None}:
            return "patients" in differences
        files = [each for each in own if each.path]
        is_apart = bool(files) and all(map(source.is_filed_apart, files))
        return is_apart and not self.readings_of(source)

    @property
    def scans(self) -> list[Annotation]:
        """The chosen reading of each scan."""
        return list(dict.fromkeys(map(self.chosen, self.readings)))

    def chosen(self, scan: Annotation | SourceLike) -> Annotation:
        """The reading of a scan that is shown and counts: the first, until another is chosen."""
        if not (readings := self.readings_of(scan)):
            raise InputError("That scan is not part of the exam.")
        return min(readings, key=lambda each: bool(each.settings.get(_ASIDE)))

    def choose(self, reading: Annotation) -> None:
        """Make this the reading of its scan that is shown and counts."""
        self.add(reading)
        for each in self.readings_of(reading):
            each.settings[_ASIDE] = each is not reading
        self.changed.emit()

    def choose_observer(self, reading: Annotation) -> None:
        """`choose` a reading, and its observer's reading of each other scan that has one."""
        for other in self.scans:
            if other.observer != reading.observer and other not in self.readings_of(reading):
                own = (r for r in self.readings_of(other) if r.observer == reading.observer)
                self.choose(next(own, other))
        self.choose(reading)

    def unused_observer(self, scan: Annotation | SourceLike, name: str) -> str:
        """The name, with a number if a reading of the scan has it already."""
        taken = {each.observer for each in self.readings_of(scan)} - {""}
        names = chain([name], (f"{name} {number}" for number in count(2)))
        return next(each for each in names if each not in taken)

    def copy_reading(self, reading: Annotation, observer: str) -> Annotation:
        """Add and choose a copy of a reading, for another observer to correct."""
        self.choose_observer(copy := self._copy(reading, observer))
        return copy

    def import_reading(
        self, reading: Annotation, labels: ArrayLike | FramesLike, observer: str = "imported"
    ) -> Annotation:
        """Add and choose a reading of the same scan from label images, measured as `reading` is.

        `labels` has the shape of the scan. Frames without labels stay without outlines.
        """
        return self.import_outlines(reading, outlines_in(labels, reading.source), observer)

    def import_outlines(
        self, reading: Annotation, outlines: Mapping[Key, Outline], observer: str = "imported"
    ) -> Annotation:
        """`import_reading` from outlines by (label, frame)."""
        records = {
            reading.key(*key): Record(outline, keyframe=True, method="import")
            for key, outline in outlines.items()
        }
        if not records:
            raise InputError("There is no outline to import.")
        state = imported_state(reading)
        self.choose_observer(imported := self._copy(reading, observer, records, state))
        return imported

    def analyse(self, **options: Any) -> Row:
        """Analyse as a heart each cine that has no analysis yet, and return the `summary`.

        `options` are those of `us.analyse_heart`. A scan that cannot be analysed goes to `skipped`.
        """
        finish(self.analyse_steps(**options))
        return self.summary

    def analyse_steps(self, **options: Any) -> Steps[None]:
        """`analyse` as steps. They change the readings, so run them in the readings' thread."""
        cines = [each for each in self.scans if not each.kind and each.source.frame_count > 1]
        for done, reading in enumerate(cines):
            try:
                job = reading.analysis_job("heart", **options)
                job.apply(
                    (yield from portion(job.steps, done / len(cines), (done + 1) / len(cines)))
                )
            except InputError as error:
                self.skipped[reading.source.path or Path(reading.source.name)] = str(error)

    # The patient, and the results

    @property
    def patient(self) -> str:
        """As the user typed it. It is never read from a file's header, and never autosaved."""
        return self.settings.get("patient", "")

    @property
    def height_cm(self) -> float | None:
        """The patient's height."""
        return self.settings.get("height_cm")

    @property
    def weight_kg(self) -> float | None:
        """The patient's weight."""
        return self.settings.get("weight_kg")

    def describe(self, **facts: Any) -> None:
        """Set any of `patient`, `height_cm` and `weight_kg`. None removes one."""
        if unknown := set(facts) - {"patient", "height_cm", "weight_kg"}:
            raise InputError(
                f"An exam has a patient, height_cm and weight_kg, but no {min(unknown)}."
            )
        given = {name: value for name, value in facts.items() if value is not None}
        indexed({}, given.get("height_cm", 100), given.get("weight_kg", 100))  # checks them
        kept = {name: value for name, value in self.settings.items() if name not in facts}
        self.settings = kept | {n: str(v) if n == "patient" else float(v) for n, v in given.items()}
        self.changed.emit()

    @property
    def pairing(self) -> tuple[Annotation | None, Annotation | None]:
        """The four- and the two-chamber reading in use: as paired, or else the most confident.

        Of two stills it is that of ED; `paired` gives both.
        """
        planes = self._stated_planes() or best_pair(self.scans)
        return cast(Any, tuple(plane and plane.readings[0] for plane in planes))

    @property
    def paired(self) -> list[list[Annotation]]:
        """The readings that `pair` was given for each view; empty while pairing is automatic."""
        return [[*map(self.chosen, view)] for view in stated_views(self.readings)]

    def pair(self, four_chamber: ViewLike | None, two_chamber: ViewLike | None) -> None:
        """Choose the scans of the biplane values, and state their views. Two Nones undo it.

        Each view is the reading of a cine, or the readings of its (ED, ES) stills.
        """
        views = [
            [self.chosen(each) for each in ([view] if isinstance(view, Annotation) else view)]
            for view in (four_chamber, two_chamber)
            if view is not None
        ]
        state_views(self.readings, views)
        self.changed.emit()

    @property
    def summary(self) -> Row:
        """The exam as one row, from the chosen readings as they stand. It names nobody.

        For hearts the columns are always the same. "method" is "biplane", or "single plane" with
        the view and a "biplane_problem". Without an "ef_pct", "problem" says why. An exam without
        an outlined heart gives the summary of its vessel or structure.
        """
        return summary_row(self.scans, self._stated_planes(), self.height_cm, self.weight_kg)

    # To and from a file

    def save(self, path: PathLike) -> None:
        """Write every reading to one study file, and beside it each trained prior in use."""
        finish(self.save_steps(path))

    def save_steps(self, path: PathLike, first: Annotation | None = None) -> Steps[None]:
        """`save` of the exam as it is now, as steps that any thread may run.

        `first` is the reading to show when the file is opened.
        """
        ordered = sorted(self.readings, key=lambda each: each is not first)
        for each in ordered:
            each.about_to_read.emit()
        return writing_steps(Path(path), ordered, self.settings, self.unopened)

    @classmethod
    def open(
        cls, path: PathLike, scans: Iterable[SourceLike] = (), *, confirmed: bool = False
    ) -> "Exam":
        """Open a study file. Its scans are looked for among `scans`, and then beside the file.

        A study that does not identify its scan opens only if `confirmed`, on the first of `scans`
        that has its size.
        """
        sources = [Source.of(scan) for scan in scans]
        return cls.restored(finish(opening_steps(Path(path), sources, confirmed=confirmed)))

    @classmethod
    def restored(
        cls, opened: OpenedStudy, annotation_for: Callable[[Source], Annotation] = Annotation
    ) -> "Exam":
        """The exam of an opened file. `annotation_for` gives each scan's chosen reading."""
        exam, seen, restored = cls(), set(), {}
        exam.settings, studies = opened.file.settings, opened.file.readings
        for index in sorted(range(len(studies)), key=lambda i: is_aside(studies[i])):
            if (source := opened.sources[index]) is not None:
                reading = Annotation(source) if source in seen else annotation_for(source)
                seen.add(source)
                reading.restore(studies[index], opened.contents[index])
                reading.resume(studies[index], opened.priors[index])
                restored[index] = reading
        for index, study in enumerate(studies):
            if index in restored:
                exam.add(restored[index])
            else:
                exam.unopened.append(study)
        return exam

    def _stated_planes(self) -> list[Plane]:
        return list(map(Plane.of, self.paired, VIEWS))

    def _on_change(self) -> None:
        self.changed.emit()

    def _share_calibration(self, reading: Annotation) -> None:
        for other in self.readings_of(reading):
            if _copy_calibration(reading, other):
                other.calibrated.emit()
        self.changed.emit()

    def _copy(
        self,
        reading: Annotation,
        observer: str,
        records: Mapping[Key, Record] | None = None,
        state: ReadingState | None = None,
    ) -> Annotation:
        """Add a reading that is not the chosen one, with these records or else the same."""
        observer = self.unused_observer(reading, observer)
        copy = Annotation(reading.source, observer, Choices(reading.main_label))
        copy.settings, copy.frame = deepcopy(reading.settings) | {_ASIDE: True}, reading.frame
        copy.adopt(reading.records if records is None else records, state or reading.state)
        return self.add(copy)

    def _keep_automatic(self, reading: Annotation) -> None:
        """Keep the analysis before its first correction, in place of an earlier one."""
        for other in self.readings_of(reading):
            if other.observer == MODEL and other is not reading and not other.corrections():
                self.remove(other)
        if reading.observer == MODEL:
            reading.observer = self.unused_observer(reading, "corrected")
        self._copy(reading, MODEL)

    def _keep_replaced(self, reading: Annotation, label: int, cause: str) -> None:
        """Keep the work on a structure, which an import or another analysis is about to replace."""
        records = reading.of_structure(label).values()
        is_own = any(r.keyframe and (r.is_edited or r.method != "import") for r in records)
        if is_own or (reading.kind and reading.state.model and label in reading.state.labels):
            self._copy(reading, f"{reading.observer} before {cause}".strip())


def is_aside(study: Study) -> bool:
    """Whether another reading of its scan was the chosen one."""
    return bool(study.settings.get(_ASIDE))


def _copy_calibration(reading: Annotation, other: Annotation) -> bool:
    """Give `other` the calibration of `reading`, and say whether that changed it."""
    values = {name: getattr(reading.source, name) for name in CALIBRATION}
    if all(getattr(other.source, name) == value for name, value in values.items()):
        return False
    other.source = replace(other.source, **values)
    other.settings["calibration"] = reading.settings.get("calibration", "")
    return True
