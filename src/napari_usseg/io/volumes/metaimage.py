"""MetaImage headers, with the additions of the PLUS toolkit."""

import math
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.io.calibration import millimetres_per
from napari_usseg.io.frames import Frames
from napari_usseg.io.volumes.header import (
    NO_UNIT_NOTE,
    MaskGeometry,
    VolumeHeader,
    data_files,
    plus_timestamps,
    source_grid,
    text_header,
)
from napari_usseg.io.volumes.pixel_data import Encoding, Storage, compressed, frame_bytes

_TYPES = {
    **{"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4"},
    **{"LONG": "i4", "ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8"},
    **{"FLOAT": "f4", "DOUBLE": "f8"},
}
# The format has several names for some fields.
_SPACING = ("ElementSpacing", "ElementSize")
_ORIGIN = ("Offset", "Origin", "Position")
_DIRECTION = ("TransformMatrix", "Rotation", "Orientation")
_GEOMETRY = (
    *("NDims", "DimSize", "Kinds", *_SPACING, *_ORIGIN, *_DIRECTION, "DistanceUnits"),
    *("AnatomicalOrientation", "UltrasoundImageOrientation"),
)


def read_header(path: Path) -> VolumeHeader:
    """Translate the header of a `.mha` or `.mhd` file."""
    lines, offset = text_header(path, lambda line: line.startswith("ElementDataFile"))
    pairs = (re.fullmatch(r"(\w+)\s*[=:]\s*(.*)", line) for line in lines)
    fields = {pair[1]: pair[2] for pair in pairs if pair}
    if not fields.keys() >= {"NDims", "DimSize", "ElementType", "ElementDataFile"}:
        raise InputError(f"{path.name} is damaged, or is not a MetaImage file.")
    rank = int(fields["NDims"])
    size = tuple(int(word) for word in fields["DimSize"].split()[:rank])
    if len(size) != rank or not 2 <= rank <= 10:
        raise InputError(f"{path.name} is not a 2D still or cine: its size is {size}.")

    def numbers(names: Iterable[str], default: Array) -> Array:
        text = next((fields[name] for name in names if name in fields), None)
        words = default.ravel() if text is None else text.split()[: default.size]
        return np.array(words, float).reshape(default.shape)

    spacing, unit = numbers(_SPACING, np.ones(rank)), fields.get("DistanceUnits", "").strip("?")
    millimetres = millimetres_per(unit or "mm")
    factor = 1.0 if math.isnan(millimetres) else millimetres
    steps = numbers(_DIRECTION, np.eye(rank)) * spacing[:, None] * factor
    origin = numbers(_ORIGIN, np.zeros(rank)) * factor
    frame_time = spacing[3] if math.prod(size[3:4]) > 1 else math.nan
    kept = {name: fields[name] for name in _GEOMETRY if name in fields}
    stated = bool((abs(spacing[:2]) > 0).all())
    has_unit = not math.isnan(millimetres) and fields.get("Comment") != NO_UNIT_NOTE
    return VolumeHeader(
        "cxy" + "t" * (rank - 2),
        (int(fields.get("ElementNumberOfChannels", 1)), *size),
        _dtype(path, fields),
        _storage(path, fields, offset),
        source_grid(size, steps, origin, frame_time, "metaimage", kept),
        in_mm=stated and has_unit and bool((spacing[:2] != 1).any()),
        same_units=stated,
        frame_time=frame_time,
        times=plus_timestamps(fields),
    )


def encode(path: Path, labels: Array | Frames, geometry: MaskGeometry) -> Iterable[bytes]:
    """A mask as the content of a `.mha` file."""
    grid = geometry.grid
    placement = geometry.fields_of("metaimage") or {
        "NDims": len(grid.size),
        "DimSize": _words(grid.size),
        "ElementSpacing": _words(grid.spacing),
        "Offset": _words(grid.origin),
        "TransformMatrix": _words(np.reshape(grid.direction, (len(grid.size), -1)).T.flat),
    }
    pixels = b"".join(compressed(frame_bytes(labels), "zlib"))
    fields = {
        **({"Comment": NO_UNIT_NOTE} if geometry.unitless else {}),
        "ObjectType": "Image",
        **placement,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": True,
        "CompressedDataSize": len(pixels),
        **geometry.timestamp_fields(),
        "ElementType": "MET_UCHAR" if labels.dtype == np.uint8 else "MET_USHORT",
        "ElementDataFile": "LOCAL",
    }
    return "".join(f"{name} = {value}\n" for name, value in fields.items()).encode(), pixels


def _dtype(path: Path, fields: dict[str, str]) -> np.dtype:
    name = fields["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")
    if name not in _TYPES:
        raise InputError(f"{path.name} holds {fields['ElementType']}, which are not pixels.")
    big = _is_true(fields.get("BinaryDataByteOrderMSB", fields.get("ElementByteOrderMSB", "")))
    return np.dtype((">" if big else "<") + _TYPES[name])


def _storage(path: Path, fields: dict[str, str], offset: int) -> Storage:
    named, header_size = fields["ElementDataFile"], int(fields.get("HeaderSize", 0))
    encoding: Encoding = "deflate" if _is_true(fields.get("CompressedData", "")) else "raw"
    if not _is_true(fields.get("BinaryData", "True")):
        encoding = "text"
    local = named.upper() == "LOCAL"
    files = (path,) if local else data_files(path, named, offset)
    # HeaderSize counts from the start of the file, and -1 puts the pixels at its end.
    start = header_size if header_size > 0 else offset if local else 0
    return Storage(files, encoding, start, min(header_size, 0))


def _is_true(value: str) -> bool:
    return value.startswith(("T", "t", "1"))


def _words(numbers: Iterable[float]) -> str:
    return " ".join(f"{number:.17g}" for number in numbers)
