"""The study file: what users did on one patient's scans, as versioned JSON.

It holds no pixels and no paths, since file names often hold a patient's name. `docs/study.md`
describes the format.
"""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.files import atomic_path
from napari_usseg.base.timing import UnevenFrameTime, frame_time_of, times_of
from napari_usseg.base.types import Array, PathLike, PixelAspect, Spacing
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.io import limits
from napari_usseg.io.fingerprints import SIGNATURE_LENGTH
from napari_usseg.io.json_pieces import EncodedList, json_pieces
from napari_usseg.io.record import Record, decode_record

STUDY_SUFFIX = ".usstudy"
MAX_STUDY_BYTES = 256 << 20
_FORMAT, _VERSION = "napari-usseg study", 2

# Records cannot change, so a study that is saved after every edit encodes only the new ones.
_RECORD_TEXTS: WeakKeyDictionary[Record, str] = WeakKeyDictionary()


@dataclass
class Study:
    """One observer's work on one scan.

    Attributes
    ----------
    shape : (rows, cols) or (frames, rows, cols)
    records : dict
        The `Record` of each (label, frame). A still has only frame 0.
    spacing, frame_time
        The calibration in use, which may be the user's own. Where frames are unevenly spaced,
        `frame_time` carries the time of each, as a scan's does.
    settings : dict
        Any values that JSON can hold; tuples come back as lists.
    prior : str or None
        `Prior.fingerprint`.
    scan : str or None
        `scan_fingerprint` of the scan's file.
    signature : str or None
        `scan_signature` of the scan's pixels.
    aspect : (height, width) or None
        The shape of a pixel that is not square, where there is no `spacing`.
    observer : str
        Whose reading this is.
    analysis : dict
        The structures' names, the calipers, and what an analysis needs to be corrected again.
    """

    shape: tuple[int, ...]
    records: dict[tuple[int, int], Record] = field(default_factory=dict)
    spacing: Spacing | None = None
    frame_time: float | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    prior: str | None = None
    scan: str | None = None
    signature: str | None = None
    aspect: PixelAspect | None = None
    observer: str = ""
    analysis: dict[str, Any] = field(default_factory=dict)

    def outlines(self) -> dict[int, dict[int, Array | Outline]]:
        """By frame and then by label, as the exports take them. A plain polygon is its contour."""
        outlines: dict[int, dict[int, Array | Outline]] = {}
        for (label, frame), record in sorted(self.records.items()):
            if (outline := record.outline) is not None:
                plain = outline.contour if outline.is_polygon else outline
                outlines.setdefault(frame, {})[label] = plain
        return outlines


@dataclass
class StudyFile:
    """All that one file holds: a `Study` for each scan and observer, and settings for them all."""

    readings: list[Study]
    settings: dict[str, Any] = field(default_factory=dict)


def save_study(path: PathLike, study: Study) -> None:
    """Write `study`; an existing file is replaced only by one that can be loaded."""
    write_study_file(path, StudyFile([study]))


def load_study(path: PathLike) -> Study:
    """Read a study, or raise an `InputError` that says what is wrong with the file.

    Of a file with several readings this is the first. `Exam.open` reads them all.
    """
    return read_study_file(path).readings[0]


def write_study_file(path: PathLike, file: StudyFile, *, verify: bool = True) -> None:
    """Write every reading, in the current format. `verify` first checks that it can be read."""
    header = {"format": _FORMAT, "version": _VERSION, "settings": file.settings}
    readings = EncodedList(map(_study_pieces, file.readings))
    pieces = list(json_pieces(header | {"readings": readings}, _plain))
    if sum(map(len, pieces)) > MAX_STUDY_BYTES:
        raise InputError(f"The study is over the limit of {MAX_STUDY_BYTES >> 20} MiB.")
    if verify:
        _decode_file(json.loads("".join(pieces), object_hook=_compacted))
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8") as stream:
        stream.writelines(pieces)


def read_study_file(path: PathLike) -> StudyFile:
    """Read every reading, from the current format or an earlier one."""
    path = Path(path)
    with limits.decoding(path):
        if path.stat().st_size > MAX_STUDY_BYTES:
            raise InputError(f"{path.name} is over the limit of {MAX_STUDY_BYTES >> 20} MiB.")
        content = json.loads(path.read_bytes(), object_hook=_compacted)
        if not isinstance(content, dict) or content.get("format") != _FORMAT:
            raise InputError(f"{path.name} is not a study file.")
        if content["version"] == 1:
            content = _from_version_1(content)
        if content["version"] != _VERSION:
            raise InputError(
                f"{path.name} is a version {content['version']} study, "
                f"but this release reads versions up to {_VERSION}."
            )
        try:
            return _decode_file(content)
        except InputError as error:
            raise InputError(f"{path.name} is damaged. {error}") from None


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held one reading, with one closed contour in each record."""
    for record in content["records"]:
        polygon = {"kind": "region", "paths": [record["contour"]], "is_hole": [False]}
        record.update(outline=polygon if record["contour"] else None, tracked_points=None)
    added: dict[str, Any] = {"frame_times": None, "signature": None, "aspect": None, "observer": ""}
    added["analysis"] = _analysis_of_version_1(content)
    return {"version": 2, "settings": {}, "readings": [content | added]}


def _analysis_of_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept each structure's measurement and stated beats among its settings."""
    settings, labels = content["settings"], {record["label"] for record in content["records"]}
    label, measuring = settings.get("label"), settings.get("measuring", {})
    label = label if label in labels else min(labels, default=1)
    if settings.get("built_in_prior"):
        measuring = {str(label): {}} | measuring
    return {
        "labels": [label],
        "structures": {
            key: {"measure": m.get("kind", "ventricle")} for key, m in measuring.items()
        },
        "phases": measuring.get(str(label), {}).get("beats") or [],
    }


def _study_pieces(study: Study) -> Iterator[str]:
    times = study.frame_time.times if isinstance(study.frame_time, UnevenFrameTime) else None
    header = {name: value for name, value in vars(study).items() if name != "records"}
    records = EncodedList([_record_text(*key, record)] for key, record in study.records.items())
    return json_pieces(header | {"frame_times": times, "records": records}, _plain)


def _record_text(label: int, frame: int, record: Record) -> str:
    if (text := _RECORD_TEXTS.get(record)) is None:
        text = _RECORD_TEXTS[record] = json.dumps(vars(record), default=_plain)
    return f'{{"label": {int(label)}, "frame": {int(frame)}, {text[1:]}'


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and np.isnan(value).any():
        return np.where(np.isnan(value), np.array(None), value).tolist()  # JSON has no NaN
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Prompt):
        return vars(value)
    if isinstance(value, Outline):
        return value.to_dict() | {"is_hole": value.is_hole}
    raise InputError(f"A study cannot hold a {type(value).__name__}.")


def _compacted(parsed: dict[str, Any]) -> dict[str, Any]:
    """A parsed object; if it is a record, with its vertices as arrays.

    Lists of them would slow the garbage collector. Other threads also get to run at each call.
    """
    if parsed.keys() >= {"label", "frame", "outline", "tracked_points"} and parsed["outline"]:
        with suppress(ValueError, TypeError, KeyError):  # decoding says what is wrong
            parsed["outline"]["paths"] = [np.array(each) for each in parsed["outline"]["paths"]]
            if parsed["tracked_points"] is not None:
                parsed["tracked_points"] = np.array(parsed["tracked_points"], dtype=float)
    return parsed


def _decode_file(content: dict[str, Any]) -> StudyFile:
    if not content["readings"]:
        raise InputError("A study file needs at least one reading.")
    return StudyFile(list(map(_decode_study, content["readings"])), dict(content["settings"]))


def _decode_study(content: dict[str, Any]) -> Study:
    shape = tuple(int(n) for n in content["shape"])
    if len(shape) not in (2, 3):
        raise InputError(f"A study's shape has two or three numbers, not {shape}.")
    count, frame_shape = math.prod(shape[:-2]), (shape[-2], shape[-1])
    limits.check_size("The study", count, *frame_shape)
    signature, aspect = content["signature"], check_spacing(content["aspect"])
    if signature is not None and not re.fullmatch(f"[0-4]{{{SIGNATURE_LENGTH}}}", signature):
        raise InputError("The signature of the scan's pixels is not one.")
    return Study(
        shape,
        {_key(each, shape): decode_record(each, frame_shape) for each in content["records"]},
        check_spacing(content["spacing"]),
        _decode_frame_time(content, count),
        dict(content["settings"]),
        content["prior"],
        content["scan"],
        signature,
        None if aspect is None else PixelAspect(aspect),
        str(content["observer"]),
        dict(content["analysis"]),
    )


def _decode_frame_time(content: dict[str, Any], count: int) -> float | None:
    if content["frame_times"] is not None and count > 1:
        return frame_time_of(times_of(content["frame_times"], count))
    frame_time = content["frame_time"]
    if frame_time is not None and not 0 < frame_time < math.inf:
        raise InputError(f"The frame time must be positive, not {frame_time}.")
    return frame_time


def _key(record: dict[str, Any], shape: tuple[int, ...]) -> tuple[int, int]:
    label, frame = int(record["label"]), int(record["frame"])
    if not 0 <= frame < math.prod(shape[:-2]):
        raise InputError(f"A scan of shape {shape} has no frame {frame}.")
    return label, frame
