"""The paper's start: a closed region in the coarsest maximum-likelihood map (section 4.1).

On most real scans that map leaks through a gap in the wall, so a region counts only when it is
distinct: when one noise model fits it and another its surroundings.
"""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import corners_of, following, preceding
from napari_usseg.geometry.masks import main_component, rasterise, trace
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.image.grey_scale import check_not_blank
from napari_usseg.speckle.ice import fit_mixture
from napari_usseg.speckle.labelling import block_sums

# Set by hand.
_LEVEL = 2
_BLOCK = 2**_LEVEL  # samples along a block's side; they lie at least a pixel apart
_ICE_ROUNDS = 4
_DISTINCT = 2.05  # the step in mean grey level, over the sum of the deviations on both sides
_LEAK = 1.5  # times the guess's area, beyond which a region that meets the scan's edge has leaked
_BLOCKS = 20  # along each side of the map around a box
_WIDENING = 3.0


@dataclass(frozen=True)
class MapRegion:
    """A piece of the map, outlined in image pixels; `closed` unless the map's border cuts it."""

    contour: Array
    closed: bool


def region_near(frame: Frame, guess: Array, polarity: str, widen: bool) -> Array | None:
    """The outline of the distinct region at the contour `guess`, if there is one.

    With `widen`, a region that reaches beyond the surroundings of `guess` is followed to its end.
    """
    corners = corners_of(guess)
    size = np.sqrt(np.prod((corners[1] - corners[0]) * frame.aspect))
    margin, blocks = (
        (max(0.7 * size, _BLOCK * _BLOCKS / 2), 1.4 * _BLOCKS) if widen else (0.35 * size, _BLOCKS)
    )
    while True:
        area = corners + np.array([[-margin], [margin]]) / frame.aspect
        region = CoarseMap.around(frame, area, blocks).region(guess, polarity)
        if region is None or not (region.closed or widen):
            return None
        if region.closed:
            return region.contour
        margin, blocks = _WIDENING * margin, min(2 * blocks, 4 * _BLOCKS)


def deepest_point(frame: Frame, polarity: str) -> Array:
    """A point deep inside the map's main region, for when there is no prompt."""
    coarse = CoarseMap.around(frame, frame.sector, 2 * _BLOCKS)
    check_not_blank(coarse.means)
    known = ~np.isnan(coarse.means)
    # Blocks near the scan's edge are often dark for want of echoes, so the edge repels.
    depth = np.where(known, coarse.dark != (polarity == "bright"), -1.0)
    for _ in range(2 * _BLOCKS):
        depth = _grown(depth) / 5
    deepest = np.unravel_index(np.where(known, depth, -np.inf).argmax(), depth.shape)
    return coarse.window.to_image(np.array(deepest))


@dataclass(frozen=True)
class CoarseMap:
    """Each block's mean grey level, NaN without evidence, and whether it is labelled dark."""

    window: Window
    means: Array
    dark: Array

    @classmethod
    def around(cls, frame: Frame, points: Array, blocks: float) -> "CoarseMap":
        """The map of about `blocks` x `blocks` that covers `points`."""
        corners = np.clip(corners_of(points), -0.5, np.array(frame.shape) - 0.5)
        side = np.sqrt(np.prod((corners[1] - corners[0]) * frame.aspect)) / blocks
        side = max(side, _BLOCK)
        # Where the box meets the image's border, a rim of empty blocks closes the regions.
        window = Window.around(corners, frame.aspect, side, side)
        step = window.step / _BLOCK
        shape = (window.shape[0] * _BLOCK, window.shape[1] * _BLOCK)
        grey = frame.pick(Window(window.origin - (window.step - step) / 2, step, shape))
        costs = fit_mixture(grey[::2, ::2], rounds=_ICE_ROUNDS).costs(grey)
        odds = costs[1] - costs[0]
        odds[np.isnan(odds)] = 0
        return cls(window, window.mean_of(grey).astype(np.float64), block_sums(odds, _LEVEL) > 0)

    def region(self, guess: Array, polarity: str) -> MapRegion | None:
        """The distinct region that overlaps the contour `guess` most, if there is one."""
        known = ~np.isnan(self.means)
        cells = self.window.to_cells(guess)
        near = rasterise(cells, self.window.shape)
        if not near.any():  # smaller than a block
            block = np.clip(np.rint(cells.mean(axis=0)), 0, np.array(near.shape) - 1)
            near[tuple(block.astype(int))] = True
        near &= known
        if not near.any():
            return None
        dark = self.dark[near].mean() >= 0.5 if polarity == "auto" else polarity == "dark"
        # Shrinking before the choice cuts the narrow leaks, such as through a valve.
        alike = (self.dark == dark) & known
        piece = _grown(main_component(alike & ~_grown(~alike & known), near)) & known
        if not (piece & near).any():
            return None
        core = self.means[piece & ~_grown(~piece & known) & known]
        border = _grown(piece)
        ring = self.means[_grown(_grown(border)) & ~border & known]
        if min(core.size, ring.size) < 4:
            return None
        cut = piece.copy()
        cut[1:-1, 1:-1] = False
        at_scan_edge = piece & _grown(~known)
        distinct = abs(ring.mean() - core.mean()) > _DISTINCT * (ring.std() + core.std())
        leaks = at_scan_edge.any() and piece.sum() > _LEAK * near.sum()
        if (leaks or not distinct) and not _is_vessel(piece, cut | at_scan_edge, distinct):
            return None
        contour = trace(piece)
        smooth = (preceding(contour) + 2 * contour + following(contour)) / 4
        return MapRegion(self.window.to_image(smooth), closed=not cut.any())


def _is_vessel(piece: Array, open_ends: Array, distinct: bool) -> bool:
    """Whether the piece is a band that runs out of view at both ends, and only there.

    Unless it is distinct, it must also be straight and even, as a rectangle is.
    """
    if not open_ends.any():
        return False
    blocks = np.argwhere(piece)
    (across, along), axes = np.linalg.eigh(np.cov(blocks.T))
    ends = (np.argwhere(open_ends) - blocks.mean(axis=0)) @ axes[:, 1] / np.sqrt(along)
    runs_through = along > 4 * across and ends.min() < 0 < ends.max() and abs(ends).min() > 1
    rectangle_area = 12 * np.sqrt(abs(across * along))
    return bool(runs_through and (distinct or len(blocks) > 0.85 * rectangle_area))


def _grown(blocks: Array) -> Array:
    """The sum of each block and its four neighbours; for a mask, the mask grown by one."""
    sums = blocks.copy()
    sums[1:] += blocks[:-1]
    sums[:-1] += blocks[1:]
    sums[:, 1:] += blocks[:, :-1]
    sums[:, :-1] += blocks[:, 1:]
    return sums
