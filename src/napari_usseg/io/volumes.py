"""NIfTI, MetaImage and NRRD, through SimpleITK. x runs along columns and y down the rows."""

import gzip
import math
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
_HEADER_BYTES = 1 << 16


def read_volume(path: Path) -> Scan:
    """Open (x, y), (x, y, frames) or (x, y, 1, frames) pixels."""
    with _reader(path) as header:
        header.ReadImageInformation()
    size, channels = header.GetSize(), header.GetNumberOfComponents()
    if len(size) < 2 or sum(n > 1 for n in size[2:]) > 1 or channels not in (1, 3, 4):
        raise InputError(f"{path.name} is not a 2D still or cine: its size is {size} x {channels}.")
    count = math.prod(size[2:])
    limits.check_size(path.name, count, size[1], size[0])
    dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], header.GetPixelID())).dtype
    frame_bytes = size[0] * size[1] * channels * dtype.itemsize
    if count * frame_bytes > limits.MAX_VOLUME_BYTES:
        raise InputError(
            f"{path.name} claims {count * frame_bytes / 2**30:.1f} GiB of pixels; "
            f"the limit is {limits.MAX_VOLUME_BYTES >> 30} GiB."
        )
    with path.open("rb") as file:
        text = file.read(_HEADER_BYTES)
    nifti = header.HasMetaDataKey("vox_offset")
    compressed = bool(re.search(rb"CompressedData *= *True|encoding: *(?!raw| )", text))
    # ITK reads a part of these only by reading them whole.
    whole = not nifti and (compressed or text.startswith(b"NRRD"))
    per_block = count if whole else max(1, _BLOCK_BYTES // frame_bytes)

    @lru_cache(maxsize=2)
    def block(start: int) -> Array:
        with limits.decoding(path), _reader(path) as reader:
            if count > per_block:
                length = min(per_block, count - start)
                reader.SetExtractIndex([0, 0, *(start if n > 1 else 0 for n in size[2:])])
                reader.SetExtractSize([*size[:2], *(min(n, length) for n in size[2:])])
            pixels = sitk.GetArrayFromImage(reader.Execute())
        pixels = pixels.reshape(-1, size[1], size[0], channels)
        return pixels[..., 0] if channels == 1 else pixels[..., :3]

    def decode(index: int) -> Array:
        return block(index - index % per_block)[index % per_block].copy()

    if nifti:
        _check_nifti_length(path, header)
    stored = sum(part.stat().st_size for part in names.parts_of(path))
    if count * frame_bytes <= _BLOCK_BYTES or not (
        nifti or compressed or stored >= count * frame_bytes
    ):
        decode(count - 1)  # ITK notices a missing end only when it gets there
    sample = np.empty((size[1], size[0], 3)[: 2 + (channels > 1)], dtype)
    return Scan(
        decode(0) if count == 1 else Frames(decode, count, sample),
        rgb=channels > 1,
        spacing=_spacing(header, text),
        frame_time=limits.plausible_frame_time(header.GetSpacing()[3]) if len(size) > 3 else None,
        grid=Grid(size, header.GetSpacing(), header.GetOrigin(), header.GetDirection()),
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


def _check_nifti_length(path: Path, header: sitk.ImageFileReader) -> None:
    """ITK fills the missing end of a NIfTI file with zeros, and says nothing."""
    offset, bits, rank = (
        int(float(header.GetMetaData(key))) for key in ("vox_offset", "bitpix", "dim[0]")
    )
    samples = math.prod(int(header.GetMetaData(f"dim[{axis + 1}]")) for axis in range(rank))
    needed, length = offset + samples * bits // 8, path.stat().st_size
    if path.suffix.lower() == ".gz":
        with path.open("rb") as file:
            file.seek(-4, os.SEEK_END)
            if int.from_bytes(file.read(), "little") == needed % 2**32:  # gzip ends with its length
                return
        with gzip.open(path) as stream:
            length = stream.seek(needed)
    if length < needed:
        raise limits.truncated(path)


def _spacing(header: sitk.ImageFileReader, text: bytes) -> Spacing | None:
    col, row = header.GetSpacing()[:2]
    if header.HasMetaDataKey("pixdim[1]"):
        # ITK has converted NIfTI's units, and replaced a zero by one.
        stated = {float(header.GetMetaData(f"pixdim[{axis}]")) for axis in (1, 2)}
        return None if 0 in stated or stated == {1} else limits.plausible_spacing(row, col)
    named = re.search(rb'^(?:space )?units: *"([^"]+)"', text, re.MULTILINE)  # NRRD's own unit
    unit = limits.millimetres_per(named[1].decode(errors="replace")) if named else 1.0
    return limits.plausible_spacing(row * unit, col * unit)
