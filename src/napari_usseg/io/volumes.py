"""NIfTI, MetaImage and NRRD, through SimpleITK. x runs along columns and y down the rows."""

import gzip
import math
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, Spacing
from napari_usseg.io import limits, names
from napari_usseg.io.frames import Frames
from napari_usseg.io.scan import Grid, Scan

_BLOCK_BYTES = 64 << 20  # compressed files cannot seek, so frames are decoded many at a time
_HEADER_BYTES = 1 << 22  # a tracked sequence lists a pose for every frame
_ZIPPED = rb"\nCompressedData *= *[Tt]"


def read_volume(path: Path) -> Scan:
    """Open (x, y), (x, y, frames) or (x, y, 1, frames) pixels, or a 3D Slicer sequence."""
    with _reader(path) as header:
        header.ReadImageInformation()
    nifti = header.HasMetaDataKey("vox_offset")
    text = b"" if nifti else _text_header(path)
    size, channels = header.GetSize(), header.GetNumberOfComponents()
    grid = Grid(size, header.GetSpacing(), header.GetOrigin(), header.GetDirection())
    # ITK hands over the frames of a sequence as the components of each pixel.
    listed = channels > 1 and bool(re.search(rb"\nkinds:.*\b(list|time)\b", text))
    if listed:
        grid, channels = _with_frames(grid, channels), 1
    if len(size) < 2 or sum(n > 1 for n in grid.size[2:]) > 1 or channels not in (1, 3, 4):
        raise InputError(
            f"{path.name} is not a 2D still or cine: its size is {grid.size} x {channels}."
        )
    count = math.prod(grid.size[2:])
    limits.check_size(path.name, count, size[1], size[0])
    dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], header.GetPixelID())).dtype
    total = math.prod(grid.size) * channels * dtype.itemsize
    if total > limits.MAX_VOLUME_BYTES:
        raise InputError(
            f"{path.name} claims {total / 2**30:.1f} GiB of pixels; "
            f"the limit is {limits.MAX_VOLUME_BYTES >> 30} GiB."
        )
    # ITK reads a part of these only by reading them whole.
    whole = text.startswith(b"NRRD") or bool(re.search(_ZIPPED, text))
    per_block = count if whole else max(1, _BLOCK_BYTES * count // total)

    @lru_cache(maxsize=2)
    def block(start: int) -> Array:
        with limits.decoding(path), _reader(path) as reader:
            if count > per_block:
                length = min(per_block, count - start)
                reader.SetExtractIndex([0, 0, *(start if n > 1 else 0 for n in size[2:])])
                reader.SetExtractSize([*size[:2], *(min(n, length) for n in size[2:])])
            pixels = sitk.GetArrayFromImage(reader.Execute())
        pixels = np.moveaxis(pixels, -1, 0) if listed else pixels
        pixels = pixels.reshape(-1, size[1], size[0], channels)
        return pixels[..., 0] if channels == 1 else pixels[..., :3]

    def decode(index: int) -> Array:
        return block(index - index % per_block)[index % per_block].copy()

    if nifti:
        _check_nifti_length(path, header)
    else:
        _check_length(path, text, total)
    if total <= _BLOCK_BYTES:
        decode(count - 1)  # a small file's damage is better found now
    sample = np.empty((size[1], size[0], 3)[: 2 + (channels > 1)], dtype)
    return Scan(
        decode(0) if count == 1 else Frames(decode, count, sample),
        rgb=channels > 1,
        spacing=_spacing(header, text),
        frame_time=_frame_time(header, text),
        grid=grid,
    )


def write_volume(path: Path, labels: Array, grid: Grid) -> None:
    """Write `labels` on `grid`, with no other header fields."""
    image = sitk.GetImageFromArray(labels.reshape(grid.size[::-1]), isVector=False)
    image.SetSpacing(grid.spacing)
    image.SetOrigin(grid.origin)
    image.SetDirection(grid.direction)
    sitk.WriteImage(image, path, useCompression=True)


@contextmanager
def _reader(path: Path) -> Iterator[sitk.ImageFileReader]:
    with ExitStack() as stack:
        # Asked for scan.nii.gz, the NIfTI library takes the pixels of a scan.nii beside it.
        if path.suffix.lower() == ".gz" and path.with_suffix("").exists():
            path = Path(shutil.copy(path, stack.enter_context(TemporaryDirectory())))
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(path))
        yield reader


def _text_header(path: Path) -> bytes:
    """What precedes the pixels in a NRRD or MetaImage file."""
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
    end = re.search(rb"\n\r?\n" if start.startswith(b"NRRD") else rb"ElementDataFile.*\n", start)
    return start[: end.end()] if end else start


def _with_frames(grid: Grid, count: int) -> Grid:
    rank = len(grid.size)
    direction = np.eye(rank + 1)
    direction[:rank, :rank] = np.reshape(grid.direction, (rank, rank))
    return Grid((*grid.size, count), (*grid.spacing, 1), (*grid.origin, 0), tuple(direction.flat))


def _check_length(path: Path, text: bytes, needed: int) -> None:
    """ITK notices the missing end of a NRRD or MetaImage file only when it gets there."""
    pixels = names.parts_of(path)[-1]
    start = len(text) if pixels == path else 0
    stored = pixels.stat().st_size - start
    if pixels == path and stored == 0 and names.suffix_of(path) in (".mhd", ".nhdr"):
        return  # its pixels lie under some other name
    if re.search(rb"\nencoding: *gz", text):
        whole = _unzips_to(pixels, start, needed)
    elif re.search(_ZIPPED, text):
        stated = re.search(rb"CompressedDataSize *= *(\d+)", text)
        whole = not stated or stored >= int(stated[1])
    else:
        whole = stored >= needed or bool(re.search(rb"\nencoding: *(?!raw| )", text))
    if not whole:
        raise limits.truncated(path)


def _check_nifti_length(path: Path, header: sitk.ImageFileReader) -> None:
    """ITK fills the missing end of a NIfTI file with zeros, and says nothing."""
    offset, bits, rank = (
        int(float(header.GetMetaData(key))) for key in ("vox_offset", "bitpix", "dim[0]")
    )
    samples = math.prod(int(header.GetMetaData(f"dim[{axis + 1}]")) for axis in range(rank))
    needed, zipped = offset + samples * bits // 8, path.suffix.lower() == ".gz"
    if not (_unzips_to(path, 0, needed) if zipped else path.stat().st_size >= needed):
        raise limits.truncated(path)


def _unzips_to(path: Path, start: int, length: int) -> bool:
    """Whether the gzip stream at `start` holds `length` bytes."""
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        if int.from_bytes(file.read(), "little") == length % 2**32:  # gzip ends with its length
            return True
        file.seek(start)  # it is cut, or else made of several streams
        with gzip.open(file) as stream, suppress(EOFError):
            return stream.seek(length) == length
    return False


def _spacing(header: sitk.ImageFileReader, text: bytes) -> Spacing | None:
    col, row = header.GetSpacing()[:2]
    if header.HasMetaDataKey("pixdim[1]"):
        # ITK has converted NIfTI's units, and replaced a zero by one.
        stated = {float(header.GetMetaData(f"pixdim[{axis}]")) for axis in (1, 2)}
        return None if 0 in stated or stated == {1} else limits.plausible_spacing(row, col)
    unit = limits.millimetres_per((_units(text) or ["mm"])[0])
    return limits.plausible_spacing(row * unit, col * unit)


def _frame_time(header: sitk.ImageFileReader, text: bytes) -> float | None:
    if math.prod(header.GetSize()[3:]) == 1:
        return None
    unit = limits.seconds_per((_units(text)[3:] or ["s"])[0])
    return limits.plausible_frame_time(header.GetSpacing()[3] * unit)


def _units(text: bytes) -> list[str]:
    """The units that a NRRD header names, which ITK ignores."""
    line = re.search(rb"\n(?:space )?units:(.*)", text)
    return (
        [unit for unit in line[1].decode(errors="replace").split('"')[1::2] if unit] if line else []
    )
