"""What a prior has learned, as montages of small pictures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.layers import Image, Layer
from skimage.util import montage

from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import Array
from napari_usseg.geometry.masks import bounds
from napari_usseg.geometry.window import Window
from napari_usseg.plugin.layers.style import RESULT
from napari_usseg.prior.model import Prior

_TILE, _COLUMNS, _MOST_SHOWN = 64, 8, 24


def prior_layers(
    prior: Prior, masks: Sequence[Array] = (), beside: Layer | None = None
) -> list[Layer]:
    """The first training `masks`, the prior's reconstructions of them, and its main modes.

    Each is one Image layer of small pictures; a mode is a row. They lie to the right of `beside`.
    """
    return sheet_layers(finish(sheet_steps(prior, masks)), beside)


def sheet_steps(prior: Prior, masks: Sequence[Array]) -> Steps[dict[str, Array]]:
    """The pictures of `prior_layers`, by name."""
    yield Step("Drawing the shapes", 0.0)
    tiles: dict[str, Any] = {
        "training shapes": [_tile(mask) for mask in masks[:_MOST_SHOWN] if mask.any()],
        "reconstructions": prior.shape.reconstructions(_TILE)[:_MOST_SHOWN],
        "shape modes": np.concatenate(prior.shape.modes(size=_TILE, steps=_COLUMNS)),
    }
    return {
        name: montage(np.array(each), fill=0, grid_shape=(-(-len(each) // _COLUMNS), _COLUMNS))
        for name, each in tiles.items()
        if len(each)
    }


def sheet_layers(sheets: dict[str, Array], beside: Layer | None) -> list[Layer]:
    """The sheets one below the other, together as high as `beside` and in its units."""
    height = sum(len(sheet) + _TILE // 2 for sheet in sheets.values())
    (top, _), (bottom, right) = beside.extent.world[:, -2:] if beside else ((0, 0), (height, 0))
    scale, layers = (bottom - top or 1) / height, []
    look: dict[str, Any] = {"contrast_limits": (0, 1), "scale": (scale, scale)}
    for name, sheet in sheets.items():
        place = {
            "translate": (top, right + scale * _TILE / 4),
            "units": beside and beside.units[-2:],
        }
        layers.append(Image(sheet, name=name, metadata={RESULT: True}, **look, **place))
        top += scale * (len(sheet) + _TILE // 2)
    return layers


def _tile(mask: Array) -> Array:
    first, last = np.array([[part.start, part.stop - 1] for part in bounds(mask)]).T
    step = np.full(2, 1.3 * (last - first + 1).max() / _TILE)
    return Window((first + last - step * (_TILE - 1)) / 2, step, (_TILE, _TILE)).pick(mask, 0)
