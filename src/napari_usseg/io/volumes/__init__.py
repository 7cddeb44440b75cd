"""NIfTI, MetaImage and NRRD. x runs along the columns and y down the rows.

Each format's module translates its header, and all share one reader of pixel data. ITK is not
used: it skips checksums, ignores units, and reports success when it writes to a full disk.
"""

import math
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.io import limits, names
from napari_usseg.io.calibration import pixel_aspect, plausible_frame_time, plausible_spacing
from napari_usseg.io.frames import Frames, still_or_cine
from napari_usseg.io.scan import Scan
from napari_usseg.io.volumes.header import MaskGeometry, VolumeHeader
from napari_usseg.io.volumes.pixel_data import open_pixels

_MODULES = {
    ".nii.gz": "nifti",
    ".nii": "nifti",
    ".mha": "metaimage",
    ".mhd": "metaimage",
    ".nrrd": "nrrd",
    ".nhdr": "nrrd",
}
_MAX_SKEW = 0.01  # the cosine of the angle between rows and columns


def read_volume(path: Path) -> Scan:
    """Open a still or a cine. Compressed pixel data is verified in full before any is returned."""
    header: VolumeHeader = _module(path).read_header(path)
    cols, rows, channels, count = map(header.length, "xyct")
    stacked = sum(n > 1 for axis, n in zip(header.axes, header.sizes, strict=True) if axis == "t")
    if "y" not in header.axes or stacked > 1 or channels not in (1, 3, 4):
        raise InputError(f"{path.name} is not a 2D still or cine: its size is {header.sizes}.")
    limits.check_size(path.name, count, rows, cols)
    total = math.prod(header.sizes) * header.dtype.itemsize
    if total > limits.MAX_VOLUME_BYTES:
        raise InputError(
            f"{path.name} claims {total / 2**30:.1f} GiB of pixels; "
            f"the limit is {limits.MAX_VOLUME_BYTES >> 30} GiB."
        )
    stored = _stored_frames(path, header)

    def decode(index: int) -> Array:
        with limits.decoding(path):
            frame = stored(index)
        frame = frame[..., 0] if channels == 1 else frame[..., :3]
        if header.rescale is None:
            return np.array(frame, frame.dtype.newbyteorder("="), order="C")
        slope, intercept = header.rescale
        return frame.astype(np.float32) * slope + intercept

    col, row = header.grid.spacing[:2]
    across, down = header.grid.affine[:3, :2].T
    rectangular = abs(across @ down) <= _MAX_SKEW * row * col
    spacing = plausible_spacing(row, col) if header.in_mm and rectangular else None
    scan = Scan(
        still_or_cine(decode, count),
        rgb=channels > 1,
        spacing=spacing,
        frame_time=plausible_frame_time(header.frame_time) if count > 1 else None,
        grid=header.grid,
        aspect=None if spacing or not header.same_units else pixel_aspect(row, col),
    )
    return scan.with_times(header.times)


def encode_volume(path: Path, labels: Array | Frames, geometry: MaskGeometry) -> Iterable[bytes]:
    """The pieces of a mask file named `path`. Its header holds only geometry and timing."""
    return _module(path).encode(path, labels, geometry)


def _module(path: Path) -> ModuleType:
    # nibabel is slow to import, so only the format in use is loaded.
    return import_module(f"{__name__}.{_MODULES[names.suffix_of(path)]}")


def _stored_frames(path: Path, header: VolumeHeader) -> Callable[[int], Array]:
    """A function from a frame's number to its (rows, cols, channels) pixels."""
    total, count = math.prod(header.sizes), header.length("t")
    read = open_pixels(path, header.storage, header.dtype, total)
    slowest_first = header.axes[::-1]
    order = sorted(range(len(slowest_first)), key=lambda axis: "tyxc".index(slowest_first[axis]))

    def frames(values: Array, number: int) -> Array:
        shape = [
            min(size, number) if axis == "t" else size
            for axis, size in zip(slowest_first, header.sizes[::-1], strict=True)
        ]
        return values.reshape(shape).transpose(order).reshape(number, *map(header.length, "yxc"))

    long_axes = "".join(a for a, size in zip(header.axes, header.sizes, strict=True) if size > 1)
    if "t" in long_axes[:-1]:  # each frame is spread over the whole file
        whole = cache(lambda: frames(read(0, total), count))
        return lambda index: whole()[index]
    size = total // count
    return lambda index: frames(read(index * size, size), 1)[0]
