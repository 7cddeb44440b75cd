"""Tell a vessel's walls from text and lines on the screen, which stay while the echoes change."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.vessel.profiles import Patch
from napari_usseg.workflow.vessel.walls import WallModel, diameter_of

# Set by hand, on a brachial artery. Its walls change as much as the scan does, and its text a
# tenth as much at most.
_STILL = 0.15  # of the scan's change
_MOST_STILL = 0.3  # of the stretches of wall that show anything
_STRETCHES, _TILES = 8, 12


def is_burned_in(model: WallModel, frames: list[Frame]) -> bool:
    """Whether much of the walls stays the same in `frames`, although the scan does not."""
    if len(frames) < 2:
        return False
    offsets = np.linspace(0, max(float(diameter_of(model.vertices(model.points))) / 4, 5), 12)
    patches = [Patch.around(frame, model.points, offsets[-1] + 2) for frame in frames]
    walls = np.array([each.profiles(model.points, model.normals, offsets, 1) for each in patches])
    side = 8 * _TILES
    window = Window(np.zeros(2), (np.array(frames[0].shape) - 1) / side, (side, side))
    screens = np.array([frame.pick(window) for frame in frames])
    tiles = screens.reshape(-1, _TILES, 8, _TILES, 8).swapaxes(2, 3)
    own = _changes(walls.reshape(len(frames), _STRETCHES, -1))
    usual = _changes(tiles.reshape(len(frames), _TILES**2, -1))
    if not len(own) or not len(usual):
        return False
    return bool(np.mean(own < _STILL * np.quantile(usual, 0.75)) > _MOST_STILL)


def _changes(samples: Array) -> Array:
    """From (frames, places, n) grey levels, the change over time beside each place's contrast.

    Places with little contrast are left out.
    """
    known = np.ma.masked_invalid(samples.astype(np.float64))
    contrast = known.mean(axis=0).std(axis=1).filled(0)
    shown = contrast > 0.1 * contrast.max()
    return known.std(axis=0).mean(axis=1).filled(0)[shown] / contrast[shown]
