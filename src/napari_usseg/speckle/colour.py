"""Grey levels from colour pixels, and which pixels are overlays and not echoes."""

import numpy as np

from napari_usseg.base.types import Array

_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)


def split_colour(rgb: Array) -> tuple[Array, Array]:
    """The float32 grey level of (rows, cols, 3 or 4) pixels, and the mask of coloured overlays."""
    rgb = rgb[..., :3].astype(np.float32, copy=False)
    return rgb @ _LUMA, np.ptp(rgb, axis=-1) > 0.2 * np.fmax.reduce(rgb, axis=None)
