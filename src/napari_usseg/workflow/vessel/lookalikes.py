"""Tell a vessel from what has its shape: a gap in text, a layer of muscle, or two vessels."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.vessel.grey_map import GreyMap
from napari_usseg.workflow.vessel.profiles import Patch
from napari_usseg.workflow.vessel.walls import WallModel

# Set by hand, on a brachial artery. Its walls change as much as the scan does, and its text a
# tenth as much at most.
_STILL = 0.15  # of the scan's change
_MOST_STILL = 0.3  # of the stretches of wall that show anything
_STRETCHES, _TILES = 8, 12
# Of the wall's grey level. The lumens of that artery and of the training carotids reach 0.03, with
# a spread of 0.09; layers of muscle beside the artery reach 0.3.
_GREY_LUMEN, _UNEVEN_LUMEN = 0.2, 0.16
_LIKE_TISSUE = 0.6  # of the grey level beyond the walls
_FAINTEST_WALL = 0.15  # of the fainter of the band's own walls; set by hand


def holds_tissue(model: WallModel, frame: Frame) -> bool:
    """Whether the lumen is as grey as what lies round it, or a ring has bright echoes within."""
    size = model.diameter
    # A dark grey map blackens muscle too.
    patch = GreyMap.standard(frame, model).brightening.apply(
        Patch.around(frame, model.points, size)
    )
    lumen, wall, beyond = (
        np.ma.masked_invalid(patch.profiles(model.points, model.normals, size * offsets, 1))
        for offsets in np.linspace((-0.5, 0, 0.4), (-0.15, 0.25, 1), 12).T
    )
    if not (lumen.count() and wall.count() and beyond.count()):
        return False
    screen = _overview(frame)
    black = np.quantile(np.append(screen[np.isfinite(screen)], lumen.min()), 0.02)
    inside, edge, outside = (np.ma.median(x) - black for x in (lumen, wall.max(axis=1), beyond))
    is_uneven = model.count == 1 and lumen.std() > _UNEVEN_LUMEN * edge
    return bool(is_uneven or inside > max(_GREY_LUMEN * edge, _LIKE_TISSUE * outside))


def holds_wall(model: WallModel, frame: Frame, grey_map: GreyMap) -> bool:
    """Whether an echo runs along the lumen with blood on both sides, as between two vessels."""
    patch = grey_map.apply(Patch.around(frame, model.points, model.diameter / 4))
    near = slice(len(model.points) // 2)
    offsets = model.diameter * np.linspace(-1.2, 0.2, 57)
    rays = patch.profiles(model.points[near], model.normals[near], offsets, 1)
    profile = np.ma.median(np.ma.masked_invalid(rays), axis=0).filled(np.nan)
    lumen = profile[12:-12]
    sides = np.fmax(np.fmin.accumulate(lumen), np.fmin.accumulate(lumen[::-1])[::-1])
    rise = np.fmin(np.fmax.reduce(profile[:12]), np.fmax.reduce(profile[-12:])) - sides
    return bool((lumen - sides > _FAINTEST_WALL * rise).any())


def is_burned_in(model: WallModel, frames: list[Frame]) -> bool:
    """Whether much of the walls stays the same in `frames`, although the scan does not."""
    if len(frames) < 2:
        return False
    offsets = np.linspace(0, max(model.diameter / 4, 5), 12)
    patches = [Patch.around(frame, model.points, offsets[-1] + 2) for frame in frames]
    walls = np.array([each.profiles(model.points, model.normals, offsets, 1) for each in patches])
    screens = np.array([_overview(frame) for frame in frames])
    tiles = screens.reshape(-1, _TILES, 8, _TILES, 8).swapaxes(2, 3)
    own = _changes(walls.reshape(len(frames), _STRETCHES, -1))
    usual = _changes(tiles.reshape(len(frames), _TILES**2, -1))
    if not len(own) or not len(usual):
        return False
    return bool(np.mean(own < _STILL * np.quantile(usual, 0.75)) > _MOST_STILL)


def _overview(frame: Frame) -> Array:
    side = 8 * _TILES
    return frame.pick(Window(np.zeros(2), (np.array(frame.shape) - 1) / side, (side, side)))


def _changes(samples: Array) -> Array:
    """From (frames, places, n) grey levels, the change over time beside each place's contrast.

    Places with little contrast are left out.
    """
    known = np.ma.masked_invalid(samples.astype(np.float64))
    contrast = known.mean(axis=0).std(axis=1).filled(0)
    shown = contrast > 0.1 * contrast.max()
    return known.std(axis=0).mean(axis=1).filled(0)[shown] / contrast[shown]
