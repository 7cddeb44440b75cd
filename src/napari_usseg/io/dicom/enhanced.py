"""Enhanced multi-frame files, whose functional groups (C.7.6.16) describe each frame."""

from dataclasses import dataclass

import numpy as np
import pydicom
from pydicom.valuerep import DT

from napari_usseg.base.errors import InputError
from napari_usseg.io.dicom.header import numbers

_Values = tuple[float, ...]
_DECIMALS = 4  # of a position in mm


@dataclass(frozen=True)
class EnhancedFrame:
    """What the functional groups say of one stored frame. Values not stated are empty."""

    index: int
    is_tissue: bool
    plane: _Values
    phase: _Values
    """Equal for the planes of one volume, and increasing with time."""
    seconds: _Values
    spacing: _Values


def tissue_frames(name: str, header: pydicom.Dataset, count: int) -> list[EnhancedFrame]:
    """The frames of echoes in order: one plane over time, or the planes of one volume or sweep."""
    own = header.get("PerFrameFunctionalGroupsSequence") or [pydicom.Dataset()] * count
    if len(own) != count:
        raise InputError(f"{name} is damaged: it holds {count} frames but describes {len(own)}.")
    shared = _flattened((header.get("SharedFunctionalGroupsSequence") or [pydicom.Dataset()])[0])
    is_volume = header.get("DimensionOrganizationType") in ("3D", "3D_TEMPORAL")
    frames = []
    for index, groups in enumerate(own):
        values = pydicom.Dataset({**shared, **_flattened(groups)})
        if (frame := _frame(index, values, is_volume)).is_tissue:
            frames.append(frame)
    if not frames:
        raise InputError(f"{name} holds no tissue intensity, only other data such as flow.")
    planes, phases = {frame.plane for frame in frames}, {frame.phase for frame in frames}
    is_sweep = len(phases) == len(frames) and len(planes) > len(frames) / 2
    if len(planes) > 1 and not is_sweep and (len(phases) > 1 or len(planes) < len(frames)):
        raise InputError(
            f"{name} is a 3D volume over time ({len(planes)} planes in {len(frames)} frames). "
            "Export one plane as a cine."
        )
    return sorted(frames, key=lambda frame: (frame.phase, frame.plane[::-1]))


def _flattened(groups: pydicom.Dataset) -> dict[pydicom.tag.BaseTag, pydicom.DataElement]:
    """The elements of all functional groups, each of which is a sequence of one item."""
    items = (group.value[0] for group in groups if group.VR == "SQ" and group.value)
    return {element.tag: element for item in items for element in item if not element.is_private}


def _frame(index: int, values: pydicom.Dataset, is_volume: bool) -> EnhancedFrame:
    def get(keyword: str) -> _Values:
        return tuple(numbers(values, keyword).tolist())

    # An ultrasound volume's dimensions are time, plane and data type (C.8.24.3.3).
    dimensions = get("DimensionIndexValues") if is_volume else ()
    dimensions = dimensions if len(dimensions) == 3 else ()
    position = get("ImagePositionVolume") or get("ImagePositionPatient") or dimensions[1:2]
    stamp = values.get("FrameReferenceDateTime") or values.get("FrameAcquisitionDateTime")
    offset, clock = get("TemporalPositionTimeOffset"), _seconds(stamp)
    return EnhancedFrame(
        index,
        is_tissue=values.get("DataType", "TISSUE_INTENSITY") == "TISSUE_INTENSITY",
        plane=tuple(np.round(position, _DECIMALS).tolist()),
        phase=offset or get("TemporalPositionIndex") or dimensions[:1] or clock,
        seconds=offset or clock,
        spacing=get("PixelSpacing"),
    )


def _seconds(stamp: str | None) -> _Values:
    time = DT(stamp) if stamp else None
    return () if time is None else (time.timestamp(),)
