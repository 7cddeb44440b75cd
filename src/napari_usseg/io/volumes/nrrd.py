"""NRRD headers, through pynrrd, with 3D Slicer's sequences and the PLUS toolkit's timestamps."""

import io
import math
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.io.calibration import millimetres_per, seconds_per
from napari_usseg.io.frames import Frames
from napari_usseg.io.volumes.header import (
    MaskGeometry,
    VolumeHeader,
    data_files,
    numbers_in,
    plus_timestamps,
    source_grid,
    text_header,
)
from napari_usseg.io.volumes.pixel_data import Encoding, Storage, compressed, frame_bytes

_ENCODINGS: dict[str, Encoding] = {
    **{"raw": "raw", "gz": "deflate", "gzip": "deflate", "hex": "hex"},
    **{"txt": "text", "text": "text", "ascii": "text"},
}
_SPATIAL_KINDS = ("domain", "space", "none", "???")
_FRAME_KINDS = ("list", "time")
_TO_LPS = {
    **dict.fromkeys(("ras", "right-anterior-superior"), (-1, -1)),
    **dict.fromkeys(("las", "left-anterior-superior"), (1, -1)),
}
_PER_AXIS = ("sizes", "kinds", "spacings", "units", "centerings", "space directions")
_SHARED = (
    "space",
    "space dimension",
    "space origin",
    "space units",
    "ultrasound image orientation",
)
_NO_UNIT = "pixel"

Fields = dict[str, Any]


def read_header(path: Path) -> VolumeHeader:
    """Translate the header of a `.nrrd` or `.nhdr` file."""
    lines, offset = text_header(path, lambda line: not line or "file: LIST" in line)
    if not lines[0].startswith("NRRD"):
        raise InputError(f"{path.name} is damaged, or is not a NRRD file.")
    fields: Fields = dict(nrrd.read_header(lines))
    if not fields.keys() >= {"type", "sizes", "encoding"}:
        raise InputError(f"{path.name} is damaged: its header lacks the type, sizes or encoding.")
    sizes = tuple(map(int, fields["sizes"]))
    roles = _roles(fields)
    space = [axis for axis, role in enumerate(roles) if role == "s"]
    frames = [axis for axis, role in enumerate(roles) if role == "t"]
    if len(space) < 2 or roles.count("c") > 1:
        raise InputError(f"{path.name} is not a 2D still or cine: its size is {sizes}.")
    if "Segment0_ID" in fields and any(sizes[axis] > 1 for axis in frames):
        raise InputError(f"{path.name} has layers of overlapping segments; export a label map.")
    axes = roles.replace("s", "x", 1).replace("s", "y", 1).replace("s", "t")
    steps, origin, known = _placement(fields, space)
    along = max(frames, key=lambda axis: sizes[axis], default=None)
    frame_time = math.nan if along is None else _frame_time(fields, along)
    size = [sizes[axis] for axis in space + frames]
    stated = bool(np.nan_to_num(steps[:2]).any(axis=1).all())
    placeholder = np.allclose(np.linalg.norm(_stored_steps(fields, space)[:2], axis=1), 1)
    return VolumeHeader(
        axes,
        sizes,
        _dtype(fields),
        _storage(path, fields, offset),
        source_grid(size, steps, origin, frame_time, "nrrd", _mask_fields(fields, axes, along)),
        in_mm=stated and all(known) and not placeholder,
        same_units=stated and len(set(known)) == 1,
        frame_time=frame_time,
        times=plus_timestamps(fields) or ([] if along is None else _index_times(fields, along)),
    )


def encode(path: Path, labels: Array | Frames, geometry: MaskGeometry) -> Iterable[bytes]:
    """A mask as the content of a `.nrrd` file. A name in `.seq.nrrd` asks for a sequence."""
    fields = geometry.fields_of("nrrd")
    if labels.ndim == 3 and path.name.lower().endswith(".seq.nrrd") and not _is_sequence(fields):
        fields = _grid_fields(geometry, len(labels))
    fields = fields or _grid_fields(geometry)
    if not _is_sequence(fields):
        fields |= geometry.timestamp_fields()
    axes, sizes = fields.pop("axes"), fields.pop("sizes")
    pixels = frame_bytes(labels)
    if not axes.startswith("xy"):  # each frame is spread over the whole file
        order = sorted(range(len(axes)), key=lambda axis: "xyt".index(axes[axis]))
        stored = np.asarray(labels).T.reshape([sizes[axis] for axis in order])
        pixels = frame_bytes(stored.transpose(np.argsort(order)).ravel("F"))
    return chain([_header(fields, sizes, labels.dtype)], compressed(pixels, "gzip"))


def _header(fields: Fields, sizes: Iterable[int], dtype: np.dtype) -> bytes:
    # pynrrd writes a header only with its data, so give it one pixel and then put the sizes right.
    words = [b"%d" % size for size in sizes]
    pixel = np.zeros([1] * len(words), dtype.newbyteorder("<"))
    nrrd.write(content := io.BytesIO(), pixel, fields | {"encoding": "gzip"})
    header = content.getvalue().partition(b"\n\n")[0] + b"\n\n"
    return re.sub(rb"(?m)^sizes: .*", b"sizes: " + b" ".join(words), header)


def _per_axis(fields: Fields, name: str, default: Any) -> list[Any]:
    values = fields.get(name, ())
    return [values[axis] if axis < len(values) else default for axis in range(len(fields["sizes"]))]


def _is_time(unit: str) -> bool:
    return not math.isnan(seconds_per(unit))


def _time_coordinate(fields: Fields) -> int | None:
    """Which coordinate of the file's space is time: the one with a unit of time, or a fourth."""
    if "space directions" not in fields:
        return None
    timed = [n for n, unit in enumerate(fields.get("space units", ())) if _is_time(unit)]
    return timed[0] if timed else 3 if fields["space directions"].shape[1] > 3 else None


def _roles(fields: Fields) -> str:
    """A letter for each axis: s for space, t for frames and c for colour."""
    roles, time = "", _time_coordinate(fields)
    for size, kind, unit, label, vector in zip(
        fields["sizes"],
        map(str.lower, _per_axis(fields, "kinds", "none")),
        _per_axis(fields, "units", ""),
        _per_axis(fields, "labels", ""),
        _per_axis(fields, "space directions", None),
        strict=True,
    ):
        unplaced = vector is not None and np.isnan(vector).all()
        in_time = time is not None and not unplaced and np.flatnonzero(vector).tolist() == [time]
        named = _is_time(unit) or label.lower() in ("t", "time", "frame")
        if kind in _FRAME_KINDS or in_time or named or (size == 1 and kind not in _SPATIAL_KINDS):
            roles += "t"
        elif kind not in _SPATIAL_KINDS or (unplaced and not roles and size in (3, 4)):
            roles += "c"
        else:
            roles += "t" if unplaced or roles.count("s") == 3 else "s"
    return roles


def _stored_steps(fields: Fields, space: list[int]) -> Array:
    """The vector by which each spatial axis advances, in the file's own numbers."""
    if "space directions" in fields:
        return np.array(fields["space directions"][space])
    spacings = _per_axis(fields, "spacings", math.nan)
    return np.diag([spacings[axis] for axis in space])


def _placement(fields: Fields, space: list[int]) -> tuple[Array, Array, list[bool]]:
    """The spatial axes' steps and the origin in LPS mm, and which in-plane units are lengths."""
    steps = _stored_steps(fields, space)
    count = steps.shape[1]
    origin = np.array(fields.get("space origin", np.zeros(count)), float)[:count]
    per_axis = [_per_axis(fields, "units", "")[axis] for axis in space]
    placed = "space directions" in fields or not any(per_axis)
    by_coordinate = placed and any(fields.get("space units", ()))
    if by_coordinate:
        units = [*fields["space units"], *[""] * count][:count]
        in_plane = np.flatnonzero(np.nan_to_num(steps[:2]).any(axis=0)).tolist()
    else:
        units, in_plane = per_axis, [0, 1]
    # An empty unit is millimetres by convention, but beside another unit it is unknown.
    default = "mm" if all(units[n] in ("", "mm") for n in in_plane) else ""
    millimetres = np.array([millimetres_per(unit or default) for unit in units])
    known = [not math.isnan(millimetres[n]) for n in in_plane]
    factors = np.nan_to_num(millimetres, nan=1.0)
    steps = steps * (factors if by_coordinate else factors[:, None])
    origin = origin * (factors if by_coordinate else factors[0])
    name = fields.get("space", "").lower().removesuffix("-time").removesuffix("t")
    signs = _TO_LPS.get(name, (1, 1))
    steps[:, :2] *= signs
    origin[:2] *= signs
    spatial = [n for n in range(count) if n != _time_coordinate(fields)]
    return steps[:, spatial], origin[spatial], known


def _frame_time(fields: Fields, axis: int) -> float:
    """The seconds by which an axis of frames advances. An empty unit is seconds, but in a list."""
    time, unit = _time_coordinate(fields), _per_axis(fields, "units", "")[axis]
    step = _per_axis(fields, "spacings", math.nan)[axis]
    if time is not None and math.isnan(step):
        step = fields["space directions"][axis, time]
        unit = "".join(fields.get("space units", [])[time : time + 1]) or unit
    is_list = _per_axis(fields, "kinds", "")[axis] == "list"
    return float(step) * seconds_per(unit or ("" if is_list else "s"))


def _index(fields: Fields, axis: int) -> list[float]:
    """The values of a Slicer sequence's index, if they are numbers."""
    return numbers_in(fields.get(f"axis {axis} index values", ""))


def _index_times(fields: Fields, axis: int) -> list[float]:
    """A sequence's index in seconds, if it is a time. Whole numbers without a unit count frames."""
    values, unit = _index(fields, axis), _per_axis(fields, "units", "")[axis]
    unit = unit or fields.get(f"axis {axis} index unit", "")
    is_timed = _per_axis(fields, "labels", "")[axis].lower() in ("", "t", "time")
    if not unit and is_timed and not all(value.is_integer() for value in values):
        unit = "s"
    return [value * seconds_per(unit) for value in values]


def _dtype(fields: Fields) -> np.dtype:
    # pynrrd gives the type that a name stands for only with data, so read none of it.
    empty = {"type": fields["type"], "endian": fields.get("endian", "little"), "encoding": "raw"}
    return nrrd.read_data(empty | {"dimension": 1, "sizes": np.zeros(1, int)}, io.BytesIO()).dtype


def _storage(path: Path, fields: Fields, offset: int) -> Storage:
    encoding = _ENCODINGS.get(fields["encoding"].lower())
    if encoding is None:
        raise InputError(f"{path.name} is encoded as {fields['encoding']}; save it as gzip or raw.")
    named = fields.get("data file", fields.get("datafile"))
    files, start = ((path,), offset) if named is None else (data_files(path, named, offset), 0)
    if lines := fields.get("line skip", fields.get("lineskip", 0)):
        with files[0].open("rb") as file:
            file.seek(start)
            start += sum(len(line) for _, line in zip(range(lines), file, strict=False))
    return Storage(files, encoding, start, fields.get("byte skip") or fields.get("byteskip") or 0)


def _mask_fields(fields: Fields, axes: str, along: int | None) -> Fields:
    """The fields that place the pixels in space and time, without the axis of colour."""
    axis_count, kept = len(axes), [n for n, axis in enumerate(axes) if axis != "c"]
    mask = {name: fields[name] for name in _SHARED if name in fields}
    for name in _PER_AXIS:
        if len(fields.get(name, ())) == axis_count:
            mask[name] = [fields[name][axis] for axis in kept]
    if "space directions" in mask:
        mask["space directions"] = np.array(mask["space directions"])
    for name in {"units", "space units"} & mask.keys():  # a header is ASCII
        spelled = (unit.replace("µ", "u").replace("μ", "u") for unit in mask[name])
        mask[name] = [unit.encode("ascii", "replace").decode() for unit in spelled]
    mask["axes"] = axes.replace("c", "")
    if along is None:
        return mask
    label = _per_axis(fields, "labels", "")[along].lower()
    if label:  # free text could identify the patient
        label = "time" if label in ("t", "time") else "frame"
        mask["labels"] = [label if axis == along else "" for axis in kept]
    listed = _per_axis(fields, "kinds", "")[along] == "list" and axes.count("t") > 1
    if f"axis {along} index values" in fields or (listed and not plus_timestamps(fields)):
        count, index = fields["sizes"][along], _index(fields, along)
        text = fields[f"axis {along} index values"] if len(index) == count else None
        mask |= _sequence_fields(kept.index(along), text or " ".join(map(str, range(count))))
    return mask


def _sequence_fields(axis: int, index: str) -> Fields:
    return {
        "DataNodeClassName": "vtkMRMLLabelMapVolumeNode",
        f"axis {axis} index type": "numeric",
        f"axis {axis} index values": index,
    }


def _is_sequence(fields: Fields) -> bool:
    return "DataNodeClassName" in fields


def _grid_fields(geometry: MaskGeometry, sequence_length: int = 0) -> Fields:
    """The fields for a grid in millimetres, or for a Slicer sequence of its first slice."""
    grid, times = geometry.grid, geometry.times
    rank = 3 if sequence_length else len(grid.size)
    fields: Fields = (
        {"space": "left-posterior-superior"} if rank == 3 else {"space dimension": rank}
    )
    if geometry.unitless:
        fields["space units"] = [_NO_UNIT] * rank
    if not sequence_length:
        return fields | {
            "axes": "xy".ljust(rank, "t"),
            "sizes": grid.size,
            "kinds": ["domain"] * rank,
            "space directions": (np.reshape(grid.direction, (rank, -1)) * grid.spacing).T,
            "space origin": np.array(grid.origin, float),
        }
    index = range(sequence_length) if times is None else times
    return fields | {
        "axes": "xytt",
        "sizes": (*grid.size[:2], 1, sequence_length),
        "kinds": ["domain"] * 3 + ["list"],
        "labels": [""] * 3 + ["frame" if times is None else "time"],
        "units": [""] * 3 + ["" if times is None else "s"],
        "space directions": np.vstack([grid.affine[:3, :3].T, np.full(3, math.nan)]),
        "space origin": grid.affine[:3, 3],
        **_sequence_fields(3, " ".join(f"{value:.12g}" for value in index)),
    }
