"""One patient's scans, each with the readings of any number of observers, in one file."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from psygnal import Signal

from napari_usseg.annotation.matching import matching_steps
from napari_usseg.annotation.model import Annotation, Choices
from napari_usseg.annotation.records import MAX_LABEL, Key
from napari_usseg.annotation.source import Source, SourceLike
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import PathLike
from napari_usseg.io.study import Study, StudyFile, read_study_file, write_study_file
from napari_usseg.prior.archive import SUFFIX
from napari_usseg.prior.file import load_prior
from napari_usseg.prior.model import Prior
from napari_usseg.prior.ventricle import ventricle_prior


class UnknownScanError(InputError):
    """A study does not say which scan it belongs to, so the user must."""


@dataclass(frozen=True)
class OpenedStudy:
    """A study file, with each reading's scan and prior where they were found."""

    file: StudyFile
    sources: list[Source | None]
    priors: list[Prior | None]


class Exam:
    """One patient's scans, each with the readings of any number of observers.

    Attributes
    ----------
    readings : list of Annotation
    unopened : list of Study
        The readings of an opened file whose scans were not found. Saving keeps them.
    settings : dict
        Any values that JSON can hold.
    """

    changed = Signal()
    """A reading was added, or its records or calibration changed."""

    def __init__(self, readings: Iterable[Annotation] = ()) -> None:
        self.readings: list[Annotation] = []
        self.unopened: list[Study] = []
        self.settings: dict[str, Any] = {}
        self._connections: dict[Annotation, Callable[[int], None]] = {}
        for reading in readings:
            self.add(reading)

    def add(self, scan: Annotation | SourceLike, observer: str = "") -> Annotation:
        """Add a reading: an existing one, or a new and empty one of a scan."""
        reading = scan if isinstance(scan, Annotation) else Annotation(scan, observer)
        if reading not in self.readings:
            self.readings.append(reading)
            self._connections[reading] = partial(self._keep_replaced, reading)
            reading.replacing.connect(self._connections[reading])
            reading.changed.connect(self._on_change)
            reading.calibrated.connect(self._on_change)
            self.changed.emit()
        return reading

    def remove(self, reading: Annotation) -> None:
        """Take a reading out of the exam."""
        self.readings.remove(reading)
        reading.replacing.disconnect(self._connections.pop(reading))
        reading.changed.disconnect(self._on_change)
        reading.calibrated.disconnect(self._on_change)
        self.changed.emit()

    def readings_of(self, scan: Annotation | SourceLike) -> list[Annotation]:
        """The readings of one scan, which is recognised by its pixels."""
        source = scan.source if isinstance(scan, Annotation) else Source.of(scan)
        return [reading for reading in self.readings if reading.source.is_same_scan(source)]

    def save(self, path: PathLike) -> None:
        """Write every reading to one study file, and beside it each trained prior in use."""
        finish(self.save_steps(path))

    def save_steps(self, path: PathLike, first: Annotation | None = None) -> Steps[None]:
        """`save` of the exam as it is now, as steps that any thread may run.

        `first` is the reading to show when the file is opened.
        """
        ordered = sorted(self.readings, key=lambda each: each is not first)
        readings = [(each.snapshot(), each.source, each.choices.prior) for each in ordered]
        unopened, settings = list(self.unopened), deepcopy(self.settings)

        def steps() -> Steps[None]:
            yield Step("Saving", 0.0)
            studies = [replace(study, signature=source.signature) for study, source, _ in readings]
            trained = {s.prior: p for s, _, p in readings if p and not s.settings["built_in_prior"]}
            for fingerprint, prior in trained.items():
                prior.save(_prior_path(Path(path), fingerprint))
            # Last, so that a full disk leaves no study whose prior is missing.
            write_study_file(path, StudyFile(studies + unopened, settings))

        return steps()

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
        """The exam of an opened file. `annotation_for` gives each scan's first reading."""
        exam, seen = cls(), set()
        exam.settings = opened.file.settings
        readings = zip(opened.file.readings, opened.sources, opened.priors, strict=True)
        for study, source, prior in readings:
            if source is None:
                exam.unopened.append(study)
                continue
            reading = exam.add(Annotation(source) if source in seen else annotation_for(source))
            seen.add(source)
            reading.restore(study)
            reading.resume(study, prior)
        return exam

    def _on_change(self) -> None:
        self.changed.emit()

    def _keep_replaced(self, reading: Annotation, label: int) -> None:
        """Keep the user's own work on a structure, which an import is about to replace."""
        records = reading.of_structure(label)
        if any(
            each.keyframe and (each.is_edited or each.method != "import")
            for each in records.values()
        ):
            name = f"{reading.observer} before import".strip()
            earlier = self.add(Annotation(reading.source, name, Choices(label)))
            earlier.settings = deepcopy(reading.settings)
            earlier.amend({Key(label, frame): record for frame, record in records.items()})


def opening_steps(
    path: Path, sources: Sequence[Source], priors: Sequence[Prior] = (), confirmed: bool = False
) -> Steps[OpenedStudy]:
    """Read a study file, and find its scans and priors among those given or beside the file."""
    yield Step("Opening", 0.0)
    file, known = read_study_file(path), list(sources)
    found: list[Source | None] = []
    for study in file.readings:
        if any(not 1 <= label <= MAX_LABEL for label, _ in study.records):
            raise InputError(f"{path.name} has a label outside 1 to {MAX_LABEL}.")
        source = yield from matching_steps(study, known, path.parent)
        if source is None and confirmed and study.signature is None:
            source = next((each for each in sources if each.shape == study.shape), None)
        found.append(source)
        known += [source] if source and source not in known else []
    if not any(found):
        raise _no_scan_error(path, file.readings[0], sources)
    return OpenedStudy(file, found, [_prior_for(study, path, priors) for study in file.readings])


def _no_scan_error(path: Path, study: Study, sources: Sequence[Source]) -> InputError:
    size = " x ".join(map(str, study.shape))
    fitting = next((source for source in sources if source.shape == study.shape), None)
    # A file with another fingerprint is known to be another scan; an array may be the right one.
    if study.signature is None and fitting and not (study.scan and fitting.path):
        return UnknownScanError(
            f"{path.name} does not identify its scan's pixels. {fitting.name} has the right size, "
            "but may be another patient's: confirm that the study belongs to it."
        )
    return InputError(f"{path.name} belongs to another scan ({size}); open that one first.")


def _prior_path(study_path: Path, fingerprint: str | None) -> Path:
    return study_path.with_name(f"prior-{fingerprint}{SUFFIX}")


def _prior_for(study: Study, path: Path, at_hand: Sequence[Prior]) -> Prior | None:
    if study.settings.get("built_in_prior"):
        return ventricle_prior()
    for prior in at_hand:
        if prior.fingerprint == study.prior:
            return prior
    if study.prior and study.prior.isalnum() and _prior_path(path, study.prior).exists():
        return load_prior(_prior_path(path, study.prior))
    return None
