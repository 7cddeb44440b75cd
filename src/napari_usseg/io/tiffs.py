"""TIFF stills and stacks, through tifffile, with their ImageJ or OME calibration."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.io import limits
from napari_usseg.io.calibration import (
    millimetres_per,
    pixel_aspect,
    plausible_frame_time,
    plausible_spacing,
    seconds_per,
)
from napari_usseg.io.frames import still_or_cine
from napari_usseg.io.pictures import TRANSPOSED, decode_picture
from napari_usseg.io.scan import Scan

_SHARED_BY_PAGES = ("shape", "dtype", "photometric")


@dataclass(frozen=True)
class _Calibration:
    """A pixel's (height, width), in millimetres if `in_mm`, and the frames' times in seconds."""

    pixel: tuple[float, float]
    in_mm: bool
    frame_time: float
    times: tuple[float, ...] = ()


def read_tiff(path: Path) -> Scan:
    """Open a TIFF file; a stack's frames are decoded on demand."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        calibration = _ome_calibration(path, tiff) if tiff.is_ome else _imagej_calibration(tiff)
        planes = _planes(path, tiff)
        count, channels = planes.shape
        limits.check_size(path.name, count, page.imagelength, page.imagewidth)
        if not (_is_whole(tiff, planes.size) and _holds_its_pixels(page)):
            raise limits.truncated(path)
        plane = _plane_reader(path, tiff)
        transposed = page.tags.valueof("Orientation", 1) in TRANSPOSED

    def shown(index: int) -> Array:
        with limits.decoding(path):
            parts = [plane(int(number)) for number in planes[index]]
        return parts[0] if channels == 1 else np.stack(parts, axis=-1)

    # ImageJ and tifffile mark binary masks as white-is-zero, but mean the values that they store.
    inverted_mask = (
        page.photometric == PHOTOMETRIC.MINISWHITE
        and page.bitspersample <= 8
        and len(np.unique(shown(count // 2))) <= limits.FEW_VALUES
    )
    pixels = still_or_cine((lambda index: ~shown(index)) if inverted_mask else shown, count)
    height, width = calibration.pixel[:: -1 if transposed else 1]
    spacing = plausible_spacing(height, width) if calibration.in_mm else None
    scan = Scan(
        pixels,
        rgb=pixels.ndim - (count > 1) == 3,
        spacing=spacing,
        frame_time=plausible_frame_time(calibration.frame_time) if count > 1 else None,
        aspect=None if spacing else pixel_aspect(height, width),
    )
    return scan.with_times(calibration.times)


def _planes(path: Path, tiff: tifffile.TiffFile) -> Array:
    """The (frames, channels) numbers of the planes that make up each frame."""
    series, page = tiff.series[0], tiff.pages.first
    if _frames_are_samples(tiff):
        return np.arange(page.samplesperpixel)[:, None]
    if _is_page_by_page(tiff):
        return np.arange(len(tiff.series))[:, None]
    leading = series.ndim - page.ndim
    long = [(a, n) for a, n in zip(series.axes, series.shape[:leading], strict=False) if n > 1]
    axes, shape = "".join(axis for axis, _ in long), [length for _, length in long]
    # Told nothing, tifffile calls the first axis of an ImageJ or OME stack its channels.
    composite = (tiff.imagej_metadata or {}).get("mode") in ("composite", "color")
    doubtful = axes == "C" and not composite and " Color=" not in (tiff.ome_metadata or "")
    if doubtful and shape[0] > limits.MOST_CHANNELS:
        axes = "T"
    channels = shape[axes.index("C")] if "C" in axes else 1
    if channels > 1 and (channels != 3 or doubtful or page.samplesperpixel > 1):
        raise InputError(
            f"{path.name} has {channels} channels. Save it as RGB, or the echoes' channel alone. "
            "If they are frames, save them as frames (in ImageJ, under Image > Properties)."
        )
    if len(axes.replace("C", "")) > 1 or "Y" in axes:
        raise InputError(f"{path.name} is not a 2D still or cine: its shape is {series.shape}.")
    limits.check_size(path.name, math.prod(shape) // channels, page.imagelength, page.imagewidth)
    numbers = np.arange(math.prod(shape)).reshape(shape)
    return (numbers.T if axes.startswith("C") else numbers).reshape(-1, channels)


def _frames_are_samples(tiff: tifffile.TiffFile) -> bool:
    """Told nothing, tifffile stores three or four grey frames as one page of colour planes."""
    if not tiff.is_shaped or len(tiff.series) > 1 or tiff.pages.first.axes != "SYX":
        return False
    stated = (tiff.shaped_metadata or [{}])[0].get("axes", "")
    return tiff.series[0].size == tiff.pages.first.size and not set(stated) & set("CS")


def _is_page_by_page(tiff: tifffile.TiffFile) -> bool:
    """Whether each frame was written as an image of its own."""
    shape = tiff.pages.first.shape
    return len(tiff.series) > 1 and all(series.shape == shape for series in tiff.series)


def _plane_reader(path: Path, tiff: tifffile.TiffFile) -> Callable[[int], Array]:
    """A function from a plane's number to its upright grey or RGB pixels."""
    series, page, samples = tiff.series[0], tiff.pages.first, _frames_are_samples(tiff)
    offset = None if _is_page_by_page(tiff) else series.dataoffset
    stored = series.dtype.newbyteorder(tiff.byteorder)
    # Pillow has the codecs that tifffile lacks, and applies palettes and orientation.
    by_pillow = (
        page.compression not in (COMPRESSION.NONE, COMPRESSION.ADOBE_DEFLATE)
        or page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
        or page.tags.valueof("Orientation", 1) != 1
    )
    keys = None
    if tiff.is_ome and not _is_page_by_page(tiff):  # OME may store its planes in any order
        if any(each is None or each.parent is not tiff for each in series.pages):
            raise InputError(f"{path.name} does not hold all of its planes; save it as one file.")
        keys = [each.index for each in series.pages if each is not None]

    def plane(number: int) -> Array:
        key = keys[number] if keys and not samples else number
        if (by_pillow or offset is None) and not samples:
            _check_page(path, key, page)
        if by_pillow:
            return decode_picture(path, key)
        if samples:
            return tifffile.imread(path, key=0)[number]
        if offset is None:
            frame = tifffile.imread(path, key=key)
        else:  # ImageJ gives a large stack only one page header
            frame = np.fromfile(path, stored, page.size, offset=offset + number * page.nbytes)
            frame = frame.reshape(page.shape).astype(stored.newbyteorder("="), copy=False)
        if "S" not in page.axes:
            return frame
        frame = np.moveaxis(frame, page.axes.index("S"), -1)
        return frame[..., :3] if frame.shape[-1] > 2 else frame[..., 0]

    return plane


def _check_page(path: Path, key: int, first: tifffile.TiffPage) -> None:
    """Refuse a page whose header is unlike the first one's. Headers have no checksum."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.get(key).aspage()
    if any(getattr(page, name) != getattr(first, name) for name in _SHARED_BY_PAGES):
        raise InputError(
            f"{path.name} is damaged, or is not one cine: its page {key + 1} differs from the "
            "first in size, depth or colours."
        )
    if not _holds_its_pixels(page):
        raise limits.truncated(path)


def _holds_its_pixels(page: tifffile.TiffPage) -> bool:
    """False where a damaged header would have zeros, or compressed bytes, read as pixels."""
    is_raw = page.compression == COMPRESSION.NONE and not page.is_subsampled
    least = page.size * int(np.min(page.bitspersample)) // 8 if is_raw else 1
    is_readable = isinstance(page.photometric, int) and all(page.dataoffsets)
    has_every_strip = len(page.dataoffsets) >= math.prod(page.chunked)
    return is_readable and has_every_strip and sum(page.databytecounts) >= least


def _is_whole(tiff: tifffile.TiffFile, planes: int) -> bool:
    """Whether the file is complete. tifffile reads as much as there is, and only logs the rest."""
    last, file = tiff.pages[len(tiff.pages) - 1], tiff.filehandle
    file.seek(tiff.pages.next_page_offset or 0)
    return (
        not any(file.read(tiff.tiff.offsetsize))  # the last page points to no other
        and last.dataoffsets[-1] + last.databytecounts[-1] <= file.size
        and (tiff.imagej_metadata or {}).get("images", 0) <= planes
    )


def _imagej_calibration(tiff: tifffile.TiffFile) -> _Calibration:
    """The resolution tags, which are a length only with ImageJ's unit."""
    metadata = tiff.imagej_metadata or {}
    x_unit = str(metadata.get("unit"))
    y_unit = str(metadata.get("yunit", x_unit))
    width, height = (1 / (per_unit or math.nan) for per_unit in tiff.pages.first.get_resolution())
    x_mm, y_mm = millimetres_per(x_unit), millimetres_per(y_unit)
    seconds = metadata.get("finterval", 0) * seconds_per(metadata.get("tunit", "s"))
    if x_unit == y_unit and math.isnan(x_mm):
        return _Calibration((height, width), False, seconds)
    return _Calibration((height * y_mm, width * x_mm), True, seconds)


def _ome_calibration(path: Path, tiff: tifffile.TiffFile) -> _Calibration:
    """The calibration that the file's images share. Smaller ones, such as thumbnails, aside."""
    first, *others = ElementTree.fromstring(tiff.ome_metadata or "").iterfind(".//{*}Pixels")
    alike = [
        first,
        *(p for p in others if all(p.get(k) == first.get(k) for k in ("SizeX", "SizeY"))),
    ]
    found = [_ome_image(pixels) for pixels in alike]
    if not np.allclose([each.pixel for each in found], found[0].pixel, equal_nan=True):
        raise InputError(f"{path.name} holds images of different scales; save each on its own.")
    if len(alike) > 1 and not _is_page_by_page(tiff):
        raise InputError(f"{path.name} holds {len(alike)} separate images; save each on its own.")
    times = tuple(time for each in found for time in each.times)
    return _Calibration(found[0].pixel, found[0].in_mm, found[0].frame_time, times)


def _ome_image(pixels: ElementTree.Element) -> _Calibration:
    def seconds(element: ElementTree.Element, name: str) -> float:
        return float(element.get(name, "nan")) * seconds_per(element.get(f"{name}Unit", "s"))

    sizes = [float(pixels.get(f"PhysicalSize{axis}", "nan")) for axis in "YX"]
    units = [pixels.get(f"PhysicalSize{axis}Unit", "um") for axis in "YX"]
    factors = [millimetres_per(unit) for unit in units]
    in_mm = units[0] != units[1] or not math.isnan(factors[0])
    height, width = np.multiply(sizes, factors if in_mm else 1).tolist()
    planes = [plane for plane in pixels.iterfind("{*}Plane") if plane.get("TheC", "0") == "0"]
    planes.sort(key=lambda plane: (int(plane.get("TheT", 0)), int(plane.get("TheZ", 0))))
    times = tuple(seconds(plane, "DeltaT") for plane in planes)
    return _Calibration((height, width), in_mm, seconds(pixels, "TimeIncrement"), times)
