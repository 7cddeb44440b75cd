"""TIFF stills and stacks, through tifffile, with their ImageJ or OME calibration."""

import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, Spacing
from napari_usseg.io import limits
from napari_usseg.io.frames import still_or_cine
from napari_usseg.io.pictures import decode_picture
from napari_usseg.io.scan import Scan


def read_tiff(path: Path) -> Scan:
    """Open a TIFF file; a stack's frames are decoded on demand."""
    with tifffile.TiffFile(path) as tiff:
        series, page = tiff.series[0], tiff.pages.first
        stacked = [n for n in series.shape[: series.ndim - page.ndim] if n > 1]
        if len(stacked) > 1:
            raise InputError(f"{path.name} is not a 2D still or cine: its shape is {series.shape}.")
        count, offset = math.prod(stacked), series.dataoffset
        if len(tiff.series) > 1 and all(other.shape == page.shape for other in tiff.series):
            count, offset = len(tiff.series), None  # written a page at a time
        # By default tifffile stores three or four grey frames as colour planes.
        planes = page.axes == "SYX" and count == 1 and tiff.is_shaped
        count = page.samplesperpixel if planes else count
        limits.check_size(path.name, count, page.imagelength, page.imagewidth)
        if not _is_whole(tiff, count):
            raise limits.truncated(path)
        spacing, frame_time = _ome_scale(tiff) if tiff.is_ome else _imagej_scale(tiff)
        # Pillow has the codecs that tifffile lacks, and applies palettes and orientation.
        by_pillow = (
            page.compression not in (COMPRESSION.NONE, COMPRESSION.ADOBE_DEFLATE)
            or page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
            or page.tags.valueof("Orientation", 1) != 1
        )
        stored = series.dtype.newbyteorder(tiff.byteorder)

    def shown(index: int) -> Array:
        with limits.decoding(path):
            if by_pillow:
                return decode_picture(path, index)
            if planes:
                return tifffile.imread(path, key=0)[index]
            if offset is None:
                frame = tifffile.imread(path, key=index)
            else:  # ImageJ gives a large stack only one page header
                frame = np.fromfile(path, stored, page.size, offset=offset + index * page.nbytes)
                frame = frame.reshape(page.shape).astype(stored.newbyteorder("="), copy=False)
        if "S" not in page.axes:
            return frame
        frame = np.moveaxis(frame, page.axes.index("S"), -1)
        return frame[..., :3] if frame.shape[-1] > 2 else frame[..., 0]

    # ImageJ and tifffile mark binary masks as white-is-zero, but mean the values that they store.
    inverted_mask = (
        page.photometric == PHOTOMETRIC.MINISWHITE
        and page.bitspersample <= 8
        and len(np.unique(shown(count // 2))) <= limits.FEW_VALUES
    )
    pixels = still_or_cine((lambda index: ~shown(index)) if inverted_mask else shown, count)
    return Scan(pixels, pixels.ndim - (count > 1) == 3, spacing, frame_time if count > 1 else None)


def _is_whole(tiff: tifffile.TiffFile, count: int) -> bool:
    """tifffile reads as much of a cut file as there is, and only logs the rest."""
    last, file = tiff.pages[len(tiff.pages) - 1], tiff.filehandle
    file.seek(tiff.pages.next_page_offset or 0)
    return (
        not any(file.read(tiff.tiff.offsetsize))  # the last page points to no other
        and last.dataoffsets[-1] + last.databytecounts[-1] <= file.size
        and (tiff.imagej_metadata or {}).get("images", 0) <= count
    )


def _imagej_scale(tiff: tifffile.TiffFile) -> tuple[Spacing | None, float | None]:
    metadata = tiff.imagej_metadata or {}
    unit = limits.millimetres_per(str(metadata.get("unit")))
    cols, rows = (per_unit or math.nan for per_unit in tiff.pages.first.get_resolution())
    seconds = metadata.get("finterval", 0) * limits.seconds_per(metadata.get("tunit", "s"))
    return limits.plausible_spacing(unit / rows, unit / cols), limits.plausible_frame_time(seconds)


def _ome_scale(tiff: tifffile.TiffFile) -> tuple[Spacing | None, float | None]:
    pixels = next(ElementTree.fromstring(tiff.ome_metadata or "").iterfind(".//{*}Pixels"))
    row_mm, col_mm = (
        float(pixels.get(f"PhysicalSize{axis}", 0))
        * limits.millimetres_per(pixels.get(f"PhysicalSize{axis}Unit", "um"))
        for axis in "YX"
    )
    unit = limits.seconds_per(pixels.get("TimeIncrementUnit", "s"))
    seconds = float(pixels.get("TimeIncrement", 0)) * unit
    return limits.plausible_spacing(row_mm, col_mm), limits.plausible_frame_time(seconds)
