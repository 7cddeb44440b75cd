"""NIfTI-1 and NIfTI-2 headers, through nibabel."""

import gzip
import math
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.io.frames import Frames
from napari_usseg.io.volumes.header import NO_UNIT_NOTE, MaskGeometry, VolumeHeader, source_grid
from napari_usseg.io.volumes.pixel_data import Storage, compressed, frame_bytes

_MILLIMETRES = {1: 1e3, 3: 1e-3}  # by the low three bits of xyzt_units; otherwise 1
_SECONDS = {0: 1.0, 8: 1.0, 16: 1e-3, 24: 1e-6}  # by the next three; the others are no time
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_GEOMETRY = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
_VECTOR_AXIS = 4


def read_header(path: Path) -> VolumeHeader:
    """Translate the header of a `.nii` or `.nii.gz` file."""
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    with gzip.open(path) if zipped else path.open("rb") as file:
        start = file.read(Nifti2Header.sizeof_hdr)
    kind = next((k for k in (Nifti2Header, Nifti1Header) if k.may_contain_header(start)), None)
    if kind is None:
        raise InputError(f"{path.name} is damaged, or is not a NIfTI file.")
    header = kind(start[: kind.sizeof_hdr], check=False)
    shape, dtype = header.get_data_shape(), header.get_data_dtype()
    axes, sizes = "xyttctt"[: len(shape)], shape
    if dtype.names:  # RGB24 or RGBA32
        axes, sizes, dtype = f"c{axes}", (len(dtype.names), *shape), np.dtype(np.uint8)
    if dtype.kind == "c" or math.prod(shape[_VECTOR_AXIS + 1 :]) > 1:
        raise InputError(f"{path.name} is not a 2D still or cine: it holds {shape} of {dtype}.")
    fields = {name: header[name].copy() for name in _GEOMETRY} | {"shape": shape[:_VECTOR_AXIS]}
    units, pixdim = int(header["xyzt_units"]), abs(header["pixdim"][1:].astype(float))
    size = shape[: _VECTOR_AXIS if math.prod(shape[3:_VECTOR_AXIS]) > 1 else 3]
    frame_time = pixdim[3] * _SECONDS.get(units & 56, math.nan) if len(size) > 3 else math.nan
    affine = _affine(header)
    stated = bool((pixdim[:2] > 0).all())
    placeholder = np.allclose(np.linalg.norm(affine[:3, :2], axis=0), 1)  # whatever the unit is
    affine = affine[:3] * _MILLIMETRES.get(units & 7, 1.0)
    slope, intercept = header.get_slope_inter()
    skip = max(int(header["vox_offset"]), kind.single_vox_offset)
    return VolumeHeader(
        axes,
        sizes,
        dtype,
        Storage((path,), "deflate" if zipped else "raw", skip=skip),
        source_grid(size, affine[:, :3].T, affine[:, 3], frame_time, "nifti", fields),
        in_mm=stated and not placeholder and header["descrip"].item() != NO_UNIT_NOTE.encode(),
        same_units=stated,
        frame_time=frame_time,
        rescale=None if slope is None or (slope, intercept) == (1, 0) else (slope, intercept),
    )


def encode(path: Path, labels: Array | Frames, geometry: MaskGeometry) -> Iterable[bytes]:
    """A mask as the content of a NIfTI file."""
    fields, grid = geometry.fields_of("nifti"), geometry.grid
    shape = fields.pop("shape", grid.size)
    header = Nifti1Header() if max(shape) <= np.iinfo(np.int16).max else Nifti2Header()
    header.set_data_shape(shape)
    header.set_data_dtype(labels.dtype)
    header.set_data_offset(header.single_vox_offset)
    header.set_slope_inter(1, 0)
    if not fields:
        header.set_qform(_RAS_TO_LPS @ grid.affine, "scanner")
        header.set_sform(_RAS_TO_LPS @ grid.affine, "scanner")
        header.set_zooms(grid.spacing)
        header.set_xyzt_units("unknown" if geometry.unitless else "mm", "sec")
    for name, value in fields.items():
        header[name] = value
    if geometry.unitless:
        header["descrip"] = NO_UNIT_NOTE
    content = chain(
        [header.binaryblock.ljust(header.single_vox_offset, b"\0")], frame_bytes(labels)
    )
    return compressed(content, "gzip") if path.suffix.lower() == ".gz" else content


def _affine(header: Nifti1Header) -> Array:
    """From indices to LPS, in the file's unit. Sizes come from pixdim, unless it is 1 x 1."""
    pixdim = abs(header["pixdim"][1:4].astype(float))
    pixdim = np.where(pixdim > 0, pixdim, 1)
    if header["sform_code"] > 0 and np.linalg.matrix_rank(header.get_sform()[:3, :2]) == 2:
        affine = _RAS_TO_LPS @ header.get_sform()
    elif header["qform_code"] > 0:
        valid = header.copy()  # nibabel refuses the zeros that 2D files have here
        valid["pixdim"][:4] = -1 if header["pixdim"][0] < 0 else 1, *pixdim
        affine = _RAS_TO_LPS @ valid.get_qform()
    else:
        affine = np.eye(4)
    if (pixdim[:2] != 1).any():
        lengths = np.linalg.norm(affine[:3, :3], axis=0)
        affine[:3, :3] = affine[:3, :3] / np.where(lengths > 0, lengths, 1) * pixdim
    return affine
