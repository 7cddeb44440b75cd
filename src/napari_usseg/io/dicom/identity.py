"""Whether two DICOM files are of one patient and one study, without keeping who that is."""

import hashlib
import secrets
from pathlib import Path

from napari_usseg.io import limits
from napari_usseg.io.dicom.header import read_header

_SALT = secrets.token_bytes(16)  # of this process only, so that a digest can never be looked up
_PATIENT, _STUDY = ("PatientID", "PatientName", "PatientBirthDate"), "StudyInstanceUID"


def read_identity(path: Path) -> dict[str, bytes]:
    """A salted digest of each element that names the patient or the study, if filled in."""
    with limits.decoding(path):
        header = read_header(path)
        texts = {
            key: str(header.get(key) or "").strip("^ ").casefold() for key in (*_PATIENT, _STUDY)
        }
    return {key: hashlib.blake2s(t.encode(), key=_SALT).digest() for key, t in texts.items() if t}


def identity_difference(first: dict[str, bytes], second: dict[str, bytes]) -> str | None:
    """ "patients" or "studies" where two identities are known to differ in that; otherwise None."""
    differing = {key for key in first.keys() & second.keys() if first[key] != second[key]}
    return "patients" if differing - {_STUDY} else "studies" if differing else None
