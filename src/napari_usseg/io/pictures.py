"""PNG, JPEG and BMP, through Pillow. Their dots per inch are for print, and no calibration."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.io import limits
from napari_usseg.io.scan import Scan


def read_picture(path: Path) -> Scan:
    """Open a picture."""
    pixels = decode_picture(path)
    return Scan(pixels, rgb=pixels.ndim == 3)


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
