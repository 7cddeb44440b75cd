"""Open any supported file or folder as a `Scan`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.timing import times_of
from napari_usseg.base.types import Array, PathLike
from napari_usseg.io import limits, names
from napari_usseg.io.frames import still_or_cine
from napari_usseg.io.scan import Scan


def read(path: PathLike) -> Scan:
    """Open a scan. The frames of a cine are decoded when they are used.

    Parameters
    ----------
    path : str or path
        DICOM (with any extension or none), NIfTI, MetaImage, NRRD, AVI, MP4, GIF, PNG, JPEG or
        TIFF, or a folder whose files are the frames of one cine.

    Returns
    -------
    Scan
        `.data` is grey, (rows, cols) or (frames, rows, cols). `.spacing` is (row_mm, col_mm) and
        `.frame_time` is in seconds; each is None unless the file gives a believable value.

    Raises
    ------
    InputError
        If the file is missing, damaged, of another format or past a size limit.
    """
    path = Path(path).absolute()
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    with limits.decoding(path):
        scan = _read_folder(path) if path.is_dir() else _read_file(path)
    if scan.rgb and not scan.is_cine and (scan.pixels == scan.pixels[..., :1]).all():
        scan = replace(scan, pixels=scan.pixels[..., 0].copy(), rgb=False)
    if scan.frame_time and scan.frame_times is None:
        scan = replace(scan, frame_times=times_of(scan.frame_time, scan.frame_count))
    return replace(scan, path=path)


def read_frames(files: list[Path]) -> Scan:
    """Open stills of one size as the frames of a cine: DICOM by Instance Number, else as given."""
    if all(map(names.is_dicom, files)):
        from napari_usseg.io.dicom.series import in_series_order

        files = in_series_order(files)
    first = _read_file(files[0])
    limits.check_size(files[0].parent.name, len(files), *first.frame_shape)

    def mismatch(file: Path) -> InputError:
        return InputError(
            f"{file.name} differs from {files[0].name} in size, depth or scale, "
            "so they are not frames of one cine."
        )

    def decode(index: int) -> Array:
        scan = _read_file(files[index])
        if scan.is_cine:
            raise InputError(f"{files[index].name} is a whole cine, not a frame; open it alone.")
        frame = scan.frame()
        if _format(scan) != _format(first):
            raise mismatch(files[index])
        if scan.rgb == first.rgb:
            return frame
        return np.stack([frame] * 3, axis=-1) if first.rgb else np.asarray(scan.data)

    pixels = still_or_cine(decode, len(files))
    # Headers are cheap to read, and an odd one out is better found now than during tracking.
    for file in files:
        if names.suffix_of(file) in names.PICTURE_SUFFIXES:
            from napari_usseg.io.pictures import picture_sides

            if picture_sides(file) != sorted(first.shape):
                raise mismatch(file)
    decode(len(files) - 1)
    return replace(first, pixels=pixels, grid=None, path=files[0].parent)


def _format(scan: Scan) -> tuple[object, ...]:
    """What the frames of one cine have in common."""
    return scan.shape, scan.pixels.dtype, scan.scale_at(), [pane.spacing for pane in scan.panes]


def _read_folder(folder: Path) -> Scan:
    files = names.parts_of(folder)
    if not files:
        raise InputError(f"The folder {folder.name} holds no images.")
    return read_frames(files)


def _read_file(path: Path) -> Scan:
    # Each decoder takes up to a second to import, so only the one that is needed is loaded.
    suffix = names.suffix_of(path)
    with limits.decoding(path):
        if path.stat().st_size == 0:
            raise InputError(f"{path.name} is empty.")
        if names.is_dicom(path):
            from napari_usseg.io.dicom.reading import read_dicom as reader
        elif suffix in names.PICTURE_SUFFIXES + names.ANIMATION_SUFFIXES:
            from napari_usseg.io.pictures import read_picture as reader
        elif suffix in names.TIFF_SUFFIXES:
            from napari_usseg.io.tiffs import read_tiff as reader
        elif suffix in names.VOLUME_SUFFIXES:
            from napari_usseg.io.volumes import read_volume as reader
        elif suffix in names.VIDEO_SUFFIXES:
            from napari_usseg.io.video import read_video as reader
        else:
            raise InputError(f"{path.name} is neither DICOM nor {', '.join(names.SUFFIXES)}.")
        return reader(path)
