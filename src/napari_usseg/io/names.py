"""Formats, frame order and image-label pairs, from file names."""

import re
from pathlib import Path

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp")
ANIMATION_SUFFIXES = (".gif", ".apng", ".webp")
TIFF_SUFFIXES = (".tif", ".tiff")
VOLUME_SUFFIXES = (".nii.gz", ".nii", ".mha", ".mhd", ".nrrd", ".nhdr")
VIDEO_SUFFIXES = (".avi", ".mp4", ".mov", ".m4v")
DICOM_SUFFIXES = (".dcm", ".dicom")
SUFFIXES = (
    *PICTURE_SUFFIXES,
    *ANIMATION_SUFFIXES,
    *TIFF_SUFFIXES,
    *VOLUME_SUFFIXES,
    *VIDEO_SUFFIXES,
    *DICOM_SUFFIXES,
)

# A DICOM data set without a preamble starts in group 2 or 8, and soon names its class.
_BARE_DICOM = re.compile(rb"(?:\x02\0|\x08\0|\0\x08).*1\.2\.840\.10008\.", re.DOTALL)

_LABEL_WORDS = r"(?:gt|masks?|labels?|seg|segmentations?|annotations?|ground[-_ ]?truth)"
_LABEL_ENDING = re.compile(rf"[-_. ]{_LABEL_WORDS}$", re.IGNORECASE)
_LABEL_FOLDER = re.compile(rf"{_LABEL_WORDS}(?:tr|ts)?", re.IGNORECASE)
_IMAGE_FOLDER = re.compile(r"(?:images?|imgs?|scans?)(?:tr|ts)?", re.IGNORECASE)


def suffix_of(path: Path) -> str:
    """The extension, in lower case, if it is one that is read; otherwise ""."""
    name = path.name.lower()
    return next((suffix for suffix in SUFFIXES if name.endswith(suffix)), "")


def stem_of(path: Path) -> str:
    """The name without a known extension. The dots of a DICOM UID stay."""
    return path.name[: len(path.name) - len(suffix_of(path))]


def is_dicom(path: Path) -> bool:
    """Whether the file is named as DICOM or, whatever its name, begins like it."""
    if suffix_of(path) in DICOM_SUFFIXES:
        return True
    with path.open("rb") as file:
        start = file.read(1024)
    return start[128:132] == b"DICM" or bool(_BARE_DICOM.match(start))


def is_scan_file(path: Path) -> bool:
    """Whether `read` would take this file. Hidden files and DICOM's index do not count."""
    return why_skipped(path) is None


def why_skipped(path: Path) -> str | None:
    """Why a file is not taken as a scan, as a sentence; None if it is taken."""
    if path.name.startswith("."):
        return "It is hidden."
    if path.name.upper() == "DICOMDIR":
        return "It is the index of a DICOM disc, not an image."
    if path.exists() and not path.is_file():
        return "It is not a regular file."
    try:
        if suffix_of(path) or is_dicom(path):
            return None
    except OSError:
        return None  # reading it reports the cause
    kind = f"{path.suffix} files are not read" if path.suffix else "it has no extension"
    return f"It is not DICOM, and {kind}."


def natural_key(path: Path) -> tuple[list[str | int], str]:
    """Sorts frame2 before frame10."""
    parts = re.split(r"(\d+)", str(path).casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], str(path)


def scan_files(folder: Path, *, deep: bool = False) -> list[Path]:
    """The scans in a folder, and if `deep` in the folders under it, in natural order."""
    return list(filter(is_scan_file, _files(folder, deep)))


def is_folder_of_frames(folder: Path) -> bool:
    """Whether a folder holds scans, and is no zarr store with a picture in it."""
    is_zarr = any((folder / name).exists() for name in (".zarray", ".zgroup", "zarr.json"))
    try:
        return not is_zarr and any(map(is_scan_file, _files(folder, deep=False)))
    except OSError:
        return False


def skipped_files(folder: Path, *, deep: bool = False) -> dict[Path, str]:
    """The files that `scan_files` leaves out, each with the reason, in natural order.

    Hidden files and the pixel files of a detached header are not listed.
    """
    reasons = {file: why_skipped(file) for file in _files(folder, deep)}
    parts = {part for file, reason in reasons.items() if not reason for part in parts_of(file)}
    return {file: reason for file, reason in reasons.items() if reason and file not in parts}


def _files(folder: Path, deep: bool) -> list[Path]:
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    files = [entry for entry in entries if not entry.is_dir()]
    for entry in entries if deep else ():
        # A link to a folder above would never end.
        if entry.is_dir() and not folder.resolve().is_relative_to(entry.resolve()):
            files += _files(entry, deep)
    return sorted(files, key=natural_key)


def parts_of(scan: Path) -> list[Path]:
    """The files that make up a scan: a folder's frames, or a header and the pixels beside it."""
    if scan.is_dir():
        files = scan_files(scan)
        return [file for file in files if not has_label_ending(file)] or files
    endings = (".raw", ".zraw", ".raw.gz") if suffix_of(scan) in (".mhd", ".nhdr") else ()
    return [scan, *filter(Path.exists, map(scan.with_suffix, endings))]


def has_label_ending(path: Path) -> bool:
    """Whether the name ends as in `echo_gt.nii.gz` or `echo-mask.png`."""
    return bool(_LABEL_ENDING.search(stem_of(path)))


def is_label_folder(name: str) -> bool:
    """Whether a folder is named as one of labels, such as `masks`."""
    return bool(_LABEL_FOLDER.fullmatch(name))


def is_image_folder(name: str) -> bool:
    """Whether a folder is named as one of images."""
    return bool(_IMAGE_FOLDER.fullmatch(name))


def named_as_labels(path: Path, root: Path) -> bool:
    """Whether the file's name, or a folder between `root` and it, says that it holds labels."""
    folders = path.relative_to(root).parts[:-1]
    return has_label_ending(path) or any(map(is_label_folder, folders))


def subject_of(path: Path) -> str:
    """The name that an image and its label file share."""
    subject = _LABEL_ENDING.sub("", stem_of(path))
    is_nnunet_image = path.parent.name in ("imagesTr", "imagesTs")  # these end in their channel
    return subject.removesuffix("_0000") if is_nnunet_image else subject
