"""Read a patient's scans from files and folders, and a study file with its scans and priors."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_usseg.annotation.contents import Contents
from napari_usseg.annotation.matching import matching_steps
from napari_usseg.annotation.priors import BUILT_IN, find_prior
from napari_usseg.annotation.records import MAX_LABEL
from napari_usseg.annotation.source import Source
from napari_usseg.annotation.state import prior_references
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import PathLike
from napari_usseg.io import names
from napari_usseg.io.grouping import are_frames
from napari_usseg.io.reading import read
from napari_usseg.io.study import STUDY_SUFFIX, Study, StudyFile, read_study_file
from napari_usseg.prior.archive import SUFFIX as PRIOR_SUFFIX
from napari_usseg.prior.model import Prior


class UnknownScanError(InputError):
    """A study does not say which scan it belongs to, so the user must."""


@dataclass(frozen=True)
class FoundScans:
    """The scans that were opened, and the reason for each file that was not."""

    sources: list[Source]
    skipped: dict[Path, str]


@dataclass(frozen=True)
class OpenedStudy:
    """A study file, with each reading's scan, contents and chosen prior where they were found."""

    file: StudyFile
    sources: list[Source | None]
    contents: list[Contents | None]
    priors: list[Prior | None]

    @property
    def first_source(self) -> Source:
        """The first scan that was found, which is the one to show."""
        return next(filter(None, self.sources))


def scan_steps(paths: PathLike | Iterable[PathLike]) -> Steps[FoundScans]:
    """Open files, and all that lies in or under folders. Label files and copies are skipped."""
    candidates: list[Path] = []
    skipped: dict[Path, str] = {}
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        candidates += _scans_in(path, skipped) if path.is_dir() else [path]
    sources: list[Source] = []
    for done, path in enumerate(candidates):
        yield Step(f"Opening {path.name}", done / len(candidates))
        try:
            source = Source.of(read(path))
            _ = source.signature  # here, where the caller expects to wait
        except InputError as error:
            skipped[path] = str(error)
            continue
        if same := next((each for each in sources if each.is_same_scan(source)), None):
            skipped[path] = f"It has the same pixels as {same.name}."
        else:
            sources.append(source)
    return FoundScans(sources, skipped)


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
    return with_priors(file, found, path.parent, priors)


def with_priors(
    file: StudyFile, sources: list[Source | None], folder: Path, at_hand: Sequence[Prior] = ()
) -> OpenedStudy:
    """A study file in `folder` whose scans are known, with the priors that can be found."""
    chosen = [_chosen_prior(study) for study in file.readings]
    references = {each for study in file.readings for each in prior_references(study.analysis)}
    priors = {each: find_prior(each, folder, at_hand) for each in {*references, *chosen} if each}
    referred = {name: prior for name, prior in priors.items() if prior}
    found = zip(file.readings, sources, strict=True)
    contents = [Contents.of(study, source, referred) if source else None for study, source in found]
    return OpenedStudy(file, sources, contents, [referred.get(each) for each in chosen])


def _chosen_prior(study: Study) -> str:
    name = study.settings.get("built_in_prior")
    return BUILT_IN if name is True else str(name or study.prior or "")  # True in format 1


def _scans_in(folder: Path, skipped: dict[Path, str]) -> list[Path]:
    """Each scan under a folder. Many numbered pictures in one folder are the frames of a cine."""
    for file, reason in names.skipped_files(folder, deep=True).items():
        if file.suffix not in (STUDY_SUFFIX, PRIOR_SUFFIX):
            skipped[file] = reason
    by_folder: dict[Path, list[Path]] = {}
    for file in names.scan_files(folder, deep=True):
        if names.named_as_labels(file, folder):
            skipped[file] = "It is named as labels, not as a scan."
        else:
            by_folder.setdefault(file.parent, []).append(file)
    return [
        path
        for parent, files in by_folder.items()
        for path in ([parent] if are_frames(files) else files)
    ]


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
