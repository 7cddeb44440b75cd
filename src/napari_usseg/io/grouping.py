"""Which label files are of one patient, and which of one view, going by their paths."""

import re
from collections.abc import Iterable
from itertools import takewhile
from operator import eq
from pathlib import Path

from napari_usseg.io import names


def _word(pattern: str) -> re.Pattern[str]:
    """Matches `pattern` between separators, along with the one before it."""
    return re.compile(rf"(?:^|[-_. ])(?:{pattern})(?![a-z0-9])", re.IGNORECASE)


_PATIENT = re.compile(
    r"(?:patient|subject|participant|case|sub|(?<![^/])(?:subj|pat|pt|p))[-_ ]?\d+", re.IGNORECASE
)
_PHASE = _word(r"e[ds]|(?:end[-_ ]?)?(?:dia|sy)stole|(?:frame|fr|f|t)[-_ ]?\d+")
_VIEW = _word(r"a?[2345]ch?|p[ls]ax|[ls]ax|aplax|(?:view|visit|ses|session)[-_ ]?\d+")
_COUNTER = re.compile(r"\bp\d{5,}", re.IGNORECASE)  # as recorders number their files
_FEWEST_FRAME_FILES = 8  # set by hand: fewer numbered pictures are taken as stills
_APICAL_VIEW = _word(r"ap?[24]ch?|[24]ch?")


def sequence_of(name: str) -> str:
    """A key that is shared by the paths which differ only in their phase or frame."""
    return _without(_PHASE, name) or name


def patient_of(name: str) -> str:
    """The patient's number where the path has one; otherwise the path without view and phase."""
    patient = _PATIENT.search(name)
    return patient[0].lower() if patient else _without(_VIEW, sequence_of(name)) or name


def patients_named(paths: Iterable[str]) -> list[str]:
    """One name for each patient whom the paths give a number, as `patient0001` does."""
    named = (_PATIENT.findall(_COUNTER.sub("", path)) for path in paths)
    numbers = {int(re.sub(r"\D", "", each[-1])): each[-1] for each in named if each}
    return [numbers[number] for number in sorted(numbers)]


def are_two_patients(first: Path, second: Path) -> bool:
    """Whether two paths, from where they part, give their patients different numbers."""
    paths = first.absolute().parts, second.absolute().parts
    shared = len(list(takewhile(bool, map(eq, *paths))))
    return len(patients_named("/".join(parts[shared:]) for parts in paths)) > 1


def in_one_folder(first: Path, second: Path) -> bool:
    """Whether two scans lie together, or in folders that differ only in the view."""
    ours, theirs = (
        [*filter(None, map(without_view, path.absolute().parent.parts))] for path in (first, second)
    )
    return ours == theirs


def are_frames(files: list[Path]) -> bool:
    """Whether the files of one folder are many numbered pictures, and so the frames of a cine."""
    is_picture = all(names.suffix_of(file) in names.PICTURE_SUFFIXES for file in files)
    stems = {names.stem_of(file).rstrip("0123456789") for file in files}
    is_run = is_picture and len(stems) == 1 and len(files) >= _FEWEST_FRAME_FILES
    return is_run and len(patients_named(file.name for file in files)) < 2


def without_view(stem: str) -> str:
    """A file's stem without a word for the four- or two-chamber view."""
    return _APICAL_VIEW.sub("", stem).strip("-_. ")


def _without(words: re.Pattern[str], name: str) -> str:
    """The path without these words, its extension, and whatever marks it as labels."""
    path = Path(name)
    folders = [folder for folder in path.parts[:-1] if not names.is_label_folder(folder)]
    parts = (words.sub("", part).strip("-_. ") for part in (*folders, names.subject_of(path)))
    return "/".join(filter(None, parts))
