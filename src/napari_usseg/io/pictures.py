"""PNG, JPEG and BMP through Pillow, and TIFF through tifffile."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, Spacing
from napari_usseg.io import limits
from napari_usseg.io.frames import still_or_cine
from napari_usseg.io.scan import Scan

_MOST_PALETTE_LABELS = 16
_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "msec": 1e-3}


def read_picture(path: Path) -> Scan:
    """Open a picture. Its dots per inch are a size for print, not a calibration."""
    with Image.open(path) as picture:
        limits.check_size(path.name, 1, picture.height, picture.width)
        pixels = _pixels(picture)
    return Scan(pixels, rgb=pixels.ndim == 3)


def picture_sides(path: Path) -> list[int]:
    """A picture's shorter and longer side, from its header alone."""
    with limits.decoding(path), Image.open(path) as picture:
        return sorted(picture.size)


def read_tiff(path: Path) -> Scan:
    """Open a TIFF still or stack, with its ImageJ or OME calibration."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        series, page = tiff.series[0], tiff.pages.first
        stack_axes = [n for n in series.shape[: series.ndim - page.ndim] if n > 1]
        if len(stack_axes) > 1:
            raise InputError(f"{path.name} is not a 2D still or cine: its shape is {series.shape}.")
        # Three or four grey frames are stored as the planes of one page by many programs.
        planes = page.axes == "SYX" and not stack_axes
        count = page.samplesperpixel if planes else math.prod(stack_axes)
        limits.check_size(path.name, count, page.imagelength, page.imagewidth)
        metadata = tiff.imagej_metadata or {}
        declared = (tiff.shaped_metadata or [{}])[0].get("shape", ())
        last = series[len(series) - 1]
        if (
            metadata.get("images", 0) > count
            or math.prod(declared) > series.size
            or last.dataoffsets[-1] + last.databytecounts[-1] > tiff.filehandle.size
        ):
            raise limits.truncated(path)
        spacing, frame_time = _ome_scale(tiff) if tiff.is_ome else _imagej_scale(metadata, page)
        # Pillow has the codecs that tifffile lacks, and applies palettes and orientation.
        by_pillow = (
            page.compression not in (1, 8, 32946)
            or page.photometric not in (1, 2)
            or page.tags.valueof("Orientation", 1) != 1
        )
        offset, dtype = series.dataoffset, series.dtype.newbyteorder(tiff.byteorder)
        shape, axes = page.shape, page.axes

    def decode(index: int) -> Array:
        with limits.decoding(path):
            if by_pillow:
                with Image.open(path) as picture:
                    picture.seek(index)
                    return _pixels(picture)
            if planes:
                return tifffile.imread(path, key=0)[index]
            if offset is None:
                frame = tifffile.imread(path, key=index)
            else:
                size = math.prod(shape)
                stored = np.fromfile(
                    path, dtype, size, offset=offset + index * size * dtype.itemsize
                )
                frame = stored.reshape(shape).astype(dtype.newbyteorder("="), copy=False)
        if "S" in axes:
            frame = np.moveaxis(frame, axes.index("S"), -1)
            return frame[..., :3] if frame.shape[-1] > 2 else frame[..., 0]
        return frame

    pixels = still_or_cine(decode, count)
    rgb = pixels.ndim - (count > 1) == 3
    return Scan(pixels, rgb, spacing, frame_time if count > 1 else None)


def _pixels(picture: Image.Image) -> Array:
    upright = ImageOps.exif_transpose(picture)
    # Label tools store class numbers under a palette.
    if upright.mode == "P" and upright.getcolors(_MOST_PALETTE_LABELS):
        return np.array(upright)
    if upright.mode in ("1", "LA"):
        return np.array(upright.convert("L"))
    return np.array(upright if Image.getmodebase(upright.mode) == "L" else upright.convert("RGB"))


def _imagej_scale(metadata: dict[str, Any], page: Any) -> tuple[Spacing | None, float | None]:
    unit = limits.millimetres_per(str(metadata.get("unit")))
    cols, rows = (per_unit or math.nan for per_unit in page.get_resolution())
    seconds = metadata.get("finterval", 0) * _SECONDS.get(metadata.get("tunit", "s"), 0)
    return limits.plausible_spacing(unit / rows, unit / cols), limits.plausible_frame_time(seconds)


def _ome_scale(tiff: Any) -> tuple[Spacing | None, float | None]:
    from xml.etree import ElementTree

    pixels = next(ElementTree.fromstring(tiff.ome_metadata).iterfind(".//{*}Pixels"))
    row_mm, col_mm = (
        float(pixels.get(f"PhysicalSize{axis}", 0))
        * limits.millimetres_per(pixels.get(f"PhysicalSize{axis}Unit", "um"))
        for axis in "YX"
    )
    unit = _SECONDS.get(pixels.get("TimeIncrementUnit", "s"), 0)
    seconds = float(pixels.get("TimeIncrement", 0)) * unit
    return limits.plausible_spacing(row_mm, col_mm), limits.plausible_frame_time(seconds)
