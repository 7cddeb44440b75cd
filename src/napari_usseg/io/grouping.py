"""Which label files are of one patient, and which of one view, going by their paths."""

import re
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


def sequence_of(name: str) -> str:
    """A key that is shared by the paths which differ only in their phase or frame."""
    return _without(_PHASE, name) or name


def patient_of(name: str) -> str:
    """The patient's number where the path has one; otherwise the path without view and phase."""
    patient = _PATIENT.search(name)
    return patient[0].lower() if patient else _without(_VIEW, sequence_of(name)) or name


def _without(words: re.Pattern[str], name: str) -> str:
    """The path without these words, its extension, and whatever marks it as labels."""
    path = Path(name)
    folders = [folder for folder in path.parts[:-1] if not names.is_label_folder(folder)]
    parts = (words.sub("", part).strip("-_. ") for part in (*folders, names.subject_of(path)))
    return "/".join(filter(None, parts))
