"""Pictures and animations, through Pillow. Their dots per inch give a shape but no size."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, PixelAspect
from napari_usseg.io import limits
from napari_usseg.io.calibration import pixel_aspect
from napari_usseg.io.scan import Scan

TRANSPOSED = (5, 6, 7, 8)
"""The EXIF and TIFF orientations whose stored rows are shown as columns."""
_ANIMATED = ("GIF", "PNG", "WEBP")
_GIF_ASPECT_BYTE = 12


def read_picture(path: Path) -> Scan:
    """Open a picture, or an animated GIF, PNG or WebP as a cine."""
    with _opened(path) as picture:
        picture.verify()  # decoding alone skips a PNG's checksums
    with _opened(path) as picture:
        aspect = _aspect(path, picture)
        count = getattr(picture, "n_frames", 1) if picture.format in _ANIMATED else 1
        if count > 1 or picture.format == "GIF":  # a GIF's palette is no list of classes
            return replace(_read_animation(path, picture, count), aspect=aspect)
    pixels = decode_picture(path)
    return Scan(pixels, rgb=pixels.ndim == 3, aspect=aspect)


def _read_animation(path: Path, picture: Image.Image, count: int) -> Scan:
    """Decode every frame now, as each is drawn over the one before."""
    limits.check_size(path.name, count, picture.height, picture.width)
    if 3 * count * picture.height * picture.width > limits.MAX_VOLUME_BYTES:
        limit = limits.MAX_VOLUME_BYTES >> 30
        raise InputError(f"{path.name} claims more than the limit of {limit} GiB of pixels.")
    first = int(bool(picture.info.get("default_image")))  # an APNG's cover is not a frame
    frames, seconds = [], [0.0]
    for index in range(first, count):
        picture.seek(index)
        frame = np.array(picture if picture.mode == "I;16" else picture.convert("RGB"))
        is_grey = frame.ndim == 3 and (frame == frame[..., :1]).all()
        frames.append(frame[..., 0].copy() if is_grey else frame)
        seconds.append(seconds[-1] + picture.info.get("duration", 0) / 1000)
    rgb = any(frame.ndim == 3 for frame in frames)
    frames = [np.dstack([frame] * 3) if rgb and frame.ndim == 2 else frame for frame in frames]
    return Scan(np.stack(frames) if len(frames) > 1 else frames[0], rgb).with_times(seconds[:-1])


def _aspect(path: Path, picture: Image.Image) -> PixelAspect | None:
    if picture.format == "GIF":
        with path.open("rb") as file:
            code = file.read(_GIF_ASPECT_BYTE + 1)[-1]
        return pixel_aspect(64, code + 15) if code else None
    info = picture.info
    # Pixels per unit across and down, which are in the ratio of a pixel's height to its width.
    across, down = info.get("aspect") or info.get("jfif_density") or info.get("dpi") or (1, 1)
    if across != down and picture.getexif().get(ExifTags.Base.Orientation) in TRANSPOSED:
        across, down = down, across
    return pixel_aspect(across, down)


def decode_picture(path: Path, page: int = 0) -> Array:
    """Upright grey or RGB pixels."""
    with _opened(path) as picture:
        if page:
            picture.seek(page)
        upright = ImageOps.exif_transpose(picture)
    if upright.mode == "P" and upright.getcolors(limits.FEW_VALUES):
        return np.array(upright)  # labelling tools store class numbers under a palette
    if upright.mode in ("1", "LA"):
        return np.array(upright.convert("L"))
    return np.array(upright if Image.getmodebase(upright.mode) == "L" else upright.convert("RGB"))


def picture_sides(path: Path) -> list[int]:
    """A picture's shorter and longer side, from its header alone."""
    with _opened(path) as picture:
        return sorted(picture.size)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    # Given a path, Pillow maps a turned TIFF into memory with the wrong width.
    with limits.decoding(path), path.open("rb") as file:
        try:
            picture = Image.open(file)
        except Image.DecompressionBombError:
            raise InputError(
                f"{path.name} claims more than the limit of {limits.MAX_FRAME_PIXELS:,} pixels."
            ) from None
        except Image.UnidentifiedImageError:
            raise InputError(f"{path.name} is damaged, or is not a picture.") from None
        limits.check_size(path.name, 1, picture.height, picture.width)
        yield picture
