"""The snake as printed: its maps, its start and its weights.

Where the paper is silent, the choice is stated beside the code.
"""

from collections.abc import Iterator

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import radius_of
from napari_usseg.geometry.masks import main_component, trace
from napari_usseg.image.grey_scale import GreyScale
from napari_usseg.snake.energy import BAND, Energy, coarser, edge_term, region_term, turning_angle
from napari_usseg.snake.multiscale import Level, Schedule, descend, level_count
from napari_usseg.snake.nodes import Nodes
from napari_usseg.snake.options import SnakeOptions
from napari_usseg.speckle.ice import fit_mixture
from napari_usseg.speckle.labelling import block_labels

# Sections 5.1 and 5.2: L = 4 for regions and L = 3 for edges.
_PRINTED_LEVELS = {"region": 5, "edge": 4}

# The paper leaves these open. They were chosen on three-lobed phantoms, and are in blocks.
_NODE_SPACING = 1.5
_SMALLEST_RADIUS = 3 * BAND  # below it, the band of eq. 4 is as wide as the object's lobes


def likelihood_maps(grey: Array) -> Array:
    """-ln P of each pixel under ICE's dark and bright classes (eq. 13). NaN stays NaN."""
    return fit_mixture(grey).costs(grey)


def gradient_map(grey: Array) -> Array:
    """The gradient's norm (eq. 3), as one map.

    The paper names no operator or grey scale: these are central differences of levels from 0 to 1.
    """
    amplitudes = np.pad(GreyScale.of(grey).amplitudes(grey), 1, mode="edge")
    return np.hypot(*np.gradient(amplitudes))[None, 1:-1, 1:-1]


def ml_start(likelihoods: Array, seed: Array, options: SnakeOptions) -> Array:
    """The border, in pixels, of a piece of the coarsest maximum-likelihood map (section 4.1).

    The paper does not say which piece: this is the one that overlaps the mask `seed` most, with
    its holes filled. Smaller blocks are used where no block at the seed is inside, or where the
    piece is too small for its level.
    """
    for level in reversed(range(options.levels or _PRINTED_LEVELS["region"])):
        inside = block_labels(likelihoods, level) == 1
        if (inside & seed).any():
            border = trace(main_component(inside, seed))
            if level < _levels_for(border, options):
                return border
    raise InputError("No pixel at the prompt is of the inside's class. Try the other polarity.")


def _levels_for(start: Array, options: SnakeOptions) -> int:
    """`options.levels`, or else the printed count, or fewer for a small object."""
    allowed = level_count(radius_of(start), _SMALLEST_RADIUS)
    return options.levels or min(_PRINTED_LEVELS[options.energy], allowed)


def descend_as_printed(maps: Array, start: Nodes, options: SnakeOptions) -> Iterator[Level]:
    """Eq. 9 to 12 on the maps -ln P_in and -ln P_out, or on a `gradient_map`."""
    levels, by_region = _levels_for(start.points, options), options.energy == "region"
    # A pixel without evidence takes a typical value in every map, so it favours neither side.
    typical = np.nanmean(maps.min(axis=0)) if by_region else 0.0
    pyramid = [np.ascontiguousarray(np.nan_to_num(maps, nan=typical))]
    while len(pyramid) < levels:
        # Repeating the border completes the last blocks.
        rows, cols = pyramid[-1].shape[1:]
        pyramid.append(coarser(np.pad(pyramid[-1], ((0, 0), (0, rows % 2), (0, cols % 2)), "edge")))

    def energy_of(index: int, nodes: Nodes) -> Energy:
        # Eq. 9 over beta, which has the same minimum.
        external = (region_term if by_region else edge_term, pyramid[index], 1.0)
        return Energy(pyramid[index].shape[1:], turning_angle, options.smoothness, [external])

    return descend(energy_of, start, Schedule(levels, _NODE_SPACING, step=1.0), options)
