"""A frame that knows the panes which its file declares, so that work stays in one of them."""

from collections.abc import Sequence

import numpy as np

from napari_usseg.base.types import Array


class PanedImage(np.ma.MaskedArray):
    """A masked frame with the rows and columns of each pane.

    Its slices and copies have no panes, since they may be cropped or mirrored.
    """

    panes: Sequence[tuple[slice, slice]] = ()


def pane_mask(image: object, points: Array) -> Array | None:
    """The mask of the smallest pane that holds the middle of `points`, if `image` has one."""
    if not isinstance(image, PanedImage):
        return None
    row, col = (points.min(axis=0) + points.max(axis=0)) / 2 + 0.5
    holding = [
        (rows, cols)
        for rows, cols in image.panes
        if rows.start <= row < rows.stop and cols.start <= col < cols.stop
    ]
    if not holding:
        return None
    mask = np.zeros(image.shape, dtype=bool)
    mask[min(holding, key=lambda pane: mask[pane].size)] = True
    return mask
