"""Read the image around an outline, and warp the outline as a whole onto its edges."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.image.grey_scale import GreyScale
from napari_usseg.variational.additions.alignment import Aligner

# Set by hand.
_CELLS = 28  # to the root of the outline's area
_MOST_CELLS = 160  # along the longer side of a thin outline


def read_around(frame: Frame, contour: Array, cells: int, margin: float) -> tuple[Window, Array]:
    """A window with `cells` to the contour's size and a `margin` in sizes, and its amplitudes."""
    size = contours.size_of(contour * frame.aspect)
    cell = max(size / cells, contours.extent_of(contour * frame.aspect) / _MOST_CELLS)
    window = Window.around(contour, frame.aspect, cell, margin * cell * cells)
    grey = frame.average(window)
    # A few very bright cells must not set the mean of a region.
    return window, np.minimum(GreyScale.of(grey).amplitudes(grey), 1)


class EdgeFitter:
    """Warps outlines near `guess` onto the edges there. All are in image pixels.

    `spread` is how far off they may be, in units of `Frame.aspect`. `has_base_plane` is as in
    `Aligner`.
    """

    def __init__(
        self, frame: Frame, guess: Array, spread: float, polarity: str, has_base_plane: bool = False
    ) -> None:
        size = contours.size_of(guess * frame.aspect)
        self._window, amplitudes = read_around(
            frame, guess, _CELLS, 0.2 + min(4 * spread / size, 1)
        )
        self._cell = self._window.step[0] * frame.aspect[0]
        self._aligner = Aligner(amplitudes, size / self._cell, has_base_plane, polarity)

    def fit(self, contour: Array, spread: Array | float) -> tuple[Array, float]:
        """The warped contour, and the log evidence for it."""
        fitted, evidence = self._aligner.fit(self._window.to_cells(contour), spread / self._cell)
        return self._window.to_image(fitted), evidence
