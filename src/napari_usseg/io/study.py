"""The study file: everything that a user did on one scan, as versioned JSON.

It holds no pixels and no paths, since file names often hold a patient's name. The scan and the
prior are recognised by their fingerprints.
"""

import hashlib
import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import numpy as np

from napari_usseg.base.checks import check_choice, check_points, check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.files import PathLike, atomic_path
from napari_usseg.base.types import Array, Spacing
from napari_usseg.geometry.prompt import Prompt, PromptKind
from napari_usseg.io import limits, names

STUDY_SUFFIX = ".usstudy"
MAX_STUDY_BYTES = 256 << 20
_FORMAT, _VERSION = "napari-usseg study", 1
_FINGERPRINT_BYTES = 1 << 18


def _no_points() -> Array:
    return np.empty((0, 2))


def _no_pixels() -> Array:
    return np.empty((0, 2), dtype=np.intp)


@dataclass(frozen=True, eq=False)
class Record:
    """One structure on one frame, in pixels of the scan.

    Attributes
    ----------
    contour : (n, 2) array or None
    prompt : Prompt or None
    pins : (k, 2) array
        The points that the user placed on the outline.
    inside, outside : (m, 2) int arrays
        The pixels of the painted strokes.
    confidence : float or None
    doubtful : (n,) bool array or None
    keyframe, lost : bool
    method : str
    """

    contour: Array | None = None
    prompt: Prompt | None = None
    pins: Array = field(default_factory=_no_points)
    inside: Array = field(default_factory=_no_pixels)
    outside: Array = field(default_factory=_no_pixels)
    confidence: float | None = None
    doubtful: Array | None = None
    keyframe: bool = False
    lost: bool = False
    method: str = ""


@dataclass
class Study:
    """The work done on one scan.

    Attributes
    ----------
    shape : (rows, cols) or (frames, rows, cols)
    records : dict
        The `Record` of each (label, frame). A still has only frame 0.
    spacing, frame_time
        The calibration in use, which may be the user's own.
    settings : dict
        Any values that JSON can hold; tuples come back as lists.
    prior : str or None
        `Prior.fingerprint`.
    scan : str or None
        `scan_fingerprint` of the scan's file.
    """

    shape: tuple[int, ...]
    records: dict[tuple[int, int], Record] = field(default_factory=dict)
    spacing: Spacing | None = None
    frame_time: float | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    prior: str | None = None
    scan: str | None = None

    def outlines(self) -> dict[int, dict[int, Array]]:
        """The contours by frame and then by label, as the exports take them."""
        outlines: dict[int, dict[int, Array]] = {}
        for (label, frame), record in sorted(self.records.items()):
            if record.contour is not None:
                outlines.setdefault(frame, {})[label] = record.contour
        return outlines


def save_study(path: PathLike, study: Study) -> None:
    """Write `study`; an existing file is replaced only by one that can be loaded."""
    records = [
        {"label": label, "frame": frame, **vars(record)}
        for (label, frame), record in study.records.items()
    ]
    content = {"format": _FORMAT, "version": _VERSION, **vars(study), "records": records}
    text = json.dumps(content, default=_plain)
    if len(text) > MAX_STUDY_BYTES:
        raise InputError(f"The study is over the limit of {MAX_STUDY_BYTES >> 20} MiB.")
    _decode_study(json.loads(text))
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def load_study(path: PathLike) -> Study:
    """Read a study, or raise an `InputError` that says what is wrong with the file."""
    path = Path(path)
    with limits.decoding(path):
        if path.stat().st_size > MAX_STUDY_BYTES:
            raise InputError(f"{path.name} is over the limit of {MAX_STUDY_BYTES >> 20} MiB.")
        content = json.loads(path.read_bytes())
        if not isinstance(content, dict) or content.get("format") != _FORMAT:
            raise InputError(f"{path.name} is not a study file.")
        if content["version"] != _VERSION:
            raise InputError(
                f"{path.name} is a version {content['version']} study, "
                f"but this release reads version {_VERSION}."
            )
        try:
            return _decode_study(content)
        except InputError as error:
            raise InputError(f"{path.name} is damaged. {error}") from None


def scan_fingerprint(path: PathLike) -> str:
    """A hash that recognises a scan after it is renamed or moved, from a few parts of its bytes."""
    digest = hashlib.sha256()
    for file in names.parts_of(Path(path))[:2]:
        size = file.stat().st_size
        digest.update(str(size).encode())
        with file.open("rb") as stream:
            for start in (0, size // 2, max(size - _FINGERPRINT_BYTES, 0)):
                stream.seek(start)
                digest.update(stream.read(_FINGERPRINT_BYTES))
    return digest.hexdigest()[:32]


def find_scan(study: Study, folder: PathLike) -> Path | None:
    """The study's scan, if it is `folder` or lies directly in it."""
    folder = Path(folder)
    for entry in [*sorted(folder.iterdir()), folder] if study.scan else ():
        try:
            if (entry.is_dir() or names.is_scan_file(entry)) and (
                scan_fingerprint(entry) == study.scan
            ):
                return entry
        except OSError:
            continue  # someone else's file
    return None


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Prompt):
        return vars(value)
    raise InputError(f"A study cannot hold a {type(value).__name__}.")


def _decode_study(content: dict[str, Any]) -> Study:
    shape = tuple(int(n) for n in content["shape"])
    if len(shape) not in (2, 3):
        raise InputError(f"A study's shape has two or three numbers, not {shape}.")
    limits.check_size("The study", math.prod(shape[:-2]), shape[-2], shape[-1])
    frame_time = content["frame_time"]
    if frame_time is not None and not 0 < frame_time < math.inf:
        raise InputError(f"The frame time must be positive, not {frame_time}.")
    return Study(
        shape,
        {_key(record, shape): _decode_record(record, shape) for record in content["records"]},
        check_spacing(content["spacing"]),
        frame_time,
        dict(content["settings"]),
        content["prior"],
        content["scan"],
    )


def _key(record: dict[str, Any], shape: tuple[int, ...]) -> tuple[int, int]:
    label, frame = int(record["label"]), int(record["frame"])
    if not 0 <= frame < math.prod(shape[:-2]):
        raise InputError(f"A scan of shape {shape} has no frame {frame}.")
    return label, frame


def _decode_record(record: dict[str, Any], shape: tuple[int, ...]) -> Record:
    contour, prompt, doubtful = record["contour"], record["prompt"], record["doubtful"]
    if prompt is not None:
        check_choice(prompt["kind"], get_args(PromptKind), "prompt's kind")
        prompt = Prompt(prompt["kind"], check_points(prompt["points"], "prompt"))
    inside, outside = (check_points(record[side], "strokes") for side in ("inside", "outside"))
    if any(((stroke < 0) | (stroke >= shape[-2:])).any() for stroke in (inside, outside)):
        raise InputError("A stroke lies outside the scan.")
    return Record(
        None if contour is None else check_points(contour, "outline"),
        prompt,
        check_points(record["pins"], "pins"),
        inside.astype(np.intp),
        outside.astype(np.intp),
        None if record["confidence"] is None else float(record["confidence"]),
        None if doubtful is None else np.array(doubtful, dtype=bool),
        bool(record["keyframe"]),
        bool(record["lost"]),
        str(record["method"]),
    )
