"""DICOM stills and cines, through pydicom."""

import warnings
from pathlib import Path
from typing import cast

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.pixels import apply_color_lut, pixel_array
from pydicom.pixels.utils import get_expected_length

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, Spacing
from napari_usseg.io import limits
from napari_usseg.io.frames import still_or_cine
from napari_usseg.io.scan import Grid, Scan, ScreenRegion

# Codes of the US Region Calibration module (DICOM PS3.3, C.8.5.5).
_FORMAT_2D, _TISSUE, _COLOUR_FLOW, _CENTIMETRES = 1, 1, 2, 3
_OVERHANG = 2  # pixels by which scanners let a region pass the image's edge
_WHOLE_SCREEN = 0.95
# GDCM can end the process on a damaged stream, so it gets only what Pillow cannot decode.
_BY_PILLOW = (uid.JPEGBaseline8Bit, uid.JPEG2000, uid.JPEG2000Lossless)


def read_dicom(path: Path) -> Scan:
    """Open a DICOM file; a cine's frames are decoded on demand."""
    with warnings.catch_warnings(action="ignore"):  # a missing end is reported below
        header = pydicom.dcmread(path, defer_size="16 KB", force=True)
    if "PixelData" not in header:
        raise InputError(f"{path.name} is truncated, or is a DICOM file without an image.")
    count = int(header.get("NumberOfFrames") or 1)
    limits.check_size(path.name, count, header.Rows, header.Columns)
    bare = "TransferSyntaxUID" not in header.file_meta  # old archives hold the data set alone
    syntax = header.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
    if not (syntax.is_encapsulated or syntax.is_deflated):
        stored = cast(RawDataElement, header.get_item("PixelData", keep_deferred=True))
        if stored.value_tell + get_expected_length(header) > path.stat().st_size:
            raise limits.truncated(path)

    source = header if bare or syntax.is_deflated else path
    plugin = "pillow" if syntax in _BY_PILLOW else ""
    palette = _palette(header) if header.PhotometricInterpretation == "PALETTE COLOR" else None
    inverted = header.PhotometricInterpretation == "MONOCHROME1"
    white = -1 if header.PixelRepresentation else 2**header.BitsStored - 1

    def decode(index: int) -> Array:
        with limits.decoding(path):
            frame = pixel_array(source, index=index, decoding_plugin=plugin)
        frame = frame.astype(frame.dtype.newbyteorder("="), copy=False)
        if palette is not None:
            return palette.take(frame, axis=0)
        return white - frame if inverted else frame

    if count > 1:
        decode(count - 1)  # a header may promise more frames than there are
    panes, traces = _regions(header)
    spacing = _spacing(header, panes)
    return Scan(
        still_or_cine(decode, count),
        rgb=palette is not None or header.SamplesPerPixel == 3,
        spacing=spacing,
        frame_time=_frame_time(header) if count > 1 else None,
        panes=panes,
        traces=traces,
        grid=_grid(header, count, spacing),
    )


def _palette(header: pydicom.Dataset) -> Array:
    """The 8-bit colour of every stored value."""
    values = np.arange(2 ** min(header.BitsAllocated, 16), dtype=np.uint16)
    colours = apply_color_lut(values, header)[:, :3]
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)


def _regions(header: pydicom.Dataset) -> tuple[tuple[ScreenRegion, ...], tuple[ScreenRegion, ...]]:
    """The tissue panes and the traces."""
    tissue, flow, traces = [], [], []
    for item in header.get("SequenceOfUltrasoundRegions") or ():
        top, left, bottom, right = (
            int(item.get(f"RegionLocation{corner}") or 0)
            for corner in ("MinY0", "MinX0", "MaxY1", "MaxX1")
        )
        if bottom <= top or right <= left:
            continue
        if item.get("RegionSpatialFormat") != _FORMAT_2D:
            traces.append(ScreenRegion(top, left, bottom, right))
        elif bottom > header.Rows + _OVERHANG or right > header.Columns + _OVERHANG:
            return (), ()  # resized or cropped since it was calibrated
        elif item.get("RegionDataType") == _TISSUE:
            tissue.append(ScreenRegion(top, left, bottom, right, _region_spacing(item)))
        elif item.get("RegionDataType") == _COLOUR_FLOW:
            flow.append(ScreenRegion(top, left, bottom, right, _region_spacing(item)))
    # A colour box lies on a pane, but one half of a dual display may be declared only as flow.
    apart = [box for box in flow if not any(pane.holds(*box.middle) for pane in tissue)]
    panes = (*tissue, *apart)
    # Some scanners declare the whole screen as one region of no format.
    screen = header.Rows * header.Columns
    return panes, tuple(trace for trace in traces if trace.area < _WHOLE_SCREEN * screen)


def _region_spacing(item: pydicom.Dataset) -> Spacing | None:
    if any(item.get(f"PhysicalUnits{axis}Direction") != _CENTIMETRES for axis in "YX"):
        return None
    return limits.plausible_spacing(*(10 * abs(item.get(f"PhysicalDelta{a}") or 0) for a in "YX"))


def _spacing(header: pydicom.Dataset, panes: tuple[ScreenRegion, ...]) -> Spacing | None:
    if not header.get("SequenceOfUltrasoundRegions"):
        stated = _numbers(header, "PixelSpacing")
        return limits.plausible_spacing(*stated) if len(stated) == 2 else None
    scales = np.array([pane.spacing or (np.nan, np.nan) for pane in panes])
    return panes[0].spacing if panes and np.allclose(scales, scales[0], 1e-4, 0) else None


def _grid(header: pydicom.Dataset, count: int, spacing: Spacing | None) -> Grid | None:
    """Where a file from a tracked probe or a reslicing tool places its pixels in the patient."""
    origin = _numbers(header, "ImagePositionPatient")
    axes = _numbers(header, "ImageOrientationPatient")
    if spacing is None or len(origin) != 3 or len(axes) != 6:
        return None
    direction = np.column_stack([axes[:3], axes[3:], np.cross(axes[:3], axes[3:])])
    if not np.isclose(np.linalg.det(direction), 1, atol=0.01):
        return None
    size = header.Columns, header.Rows, count
    return Grid(size, (*spacing[::-1], 1.0), tuple(origin), tuple(direction.ravel()))


def _frame_time(header: pydicom.Dataset) -> float | None:
    # The vector's first entry is the zero before the first frame.
    for milliseconds in (_numbers(header, "FrameTime"), _numbers(header, "FrameTimeVector")[1:]):
        if milliseconds.any():
            return limits.plausible_frame_time(milliseconds.mean() / 1000)
    rate = _numbers(header, "CineRate")
    return limits.plausible_frame_time(1 / rate[0]) if rate.any() else None


def _numbers(header: pydicom.Dataset, keyword: str) -> Array:
    """An element's values; none if it is missing or malformed."""
    try:
        return np.array(header.get(keyword) or (), dtype=float, ndmin=1)
    except ValueError:
        return np.empty(0)
