"""What an engine finds, and what the user gets."""

from dataclasses import dataclass, field, replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import transposed
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.outline import Outline


@dataclass(frozen=True)
class EngineResult:
    """An engine's answer, in image pixels. See `Segmentation` for the fields."""

    contour: Array
    levels: tuple[Array, ...] = ()
    energies: tuple[Array, ...] = ()

    def transposed(self) -> "EngineResult":
        """The outline in the transposed image."""
        return EngineResult(
            transposed(self.contour), tuple(map(transposed, self.levels)), self.energies
        )


@dataclass(frozen=True)
class Segmentation:
    """One outlined structure, and its neighbours if the prior has several.

    Attributes
    ----------
    mask : (rows, cols) bool array
    contour : (n, 2) float array
        A simple polygon of (row, column) pixels. Every pin is one of its vertices. It is the
        outside of the main piece, with any structure that this one wraps; see `outline`.
    confidence : float
        Roughly the chance that the outline is right. Below 0.5, check the result by eye.
    doubtful : (n,) bool array
        The vertices at which the image gives little support.
    method : str
        What ran: "snake", "variational", "appearance", or "vessel" for a vessel along its axis.
    levels : tuple of (m, 2) arrays
        The snake's contour after each level, coarsest first.
    energies : tuple of 1D arrays
        The energy after each step: one array per snake level, or one for Algorithm 1.
    alternatives : tuple of Segmentation
        Other outlines that a click may have meant, likeliest first. The general model gives
        them, and so does an engine that starts from it.
    """

    mask: Array
    contour: Array
    confidence: float
    doubtful: Array
    method: str
    levels: tuple[Array, ...] = ()
    energies: tuple[Array, ...] = ()
    _labels: Array | None = field(default=None, repr=False)
    alternatives: tuple["Segmentation", ...] = field(default=(), repr=False)

    @property
    def labels(self) -> Array:
        """(rows, cols): every structure of the prior by its label value; without one, 1."""
        return self.mask.astype(np.uint8) if self._labels is None else self._labels

    @property
    def outline(self) -> Outline:
        """The mask's borders, with any holes and further pieces."""
        if self._labels is None or (rasterise(self.contour, self.mask.shape) == self.mask).all():
            return Outline("region", (self.contour,))
        return Outline.from_mask(self.mask)

    def transposed(self) -> "Segmentation":
        """The result in the transposed image."""
        contour = transposed(self.contour)
        return replace(
            self,
            mask=rasterise(contour, self.mask.T.shape),
            contour=contour,
            doubtful=self.doubtful[::-1].copy(),
            levels=tuple(map(transposed, self.levels)),
        )
