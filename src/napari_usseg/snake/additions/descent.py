"""The default snake's energy and schedule, in which lengths are measured in object radii.

Every level then minimises the same energy, and one set of weights suits objects of any size.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import perimeter, radius_of
from napari_usseg.snake.additions.terms import enclosed_term, running_sums, squared_angle
from napari_usseg.snake.energy import Energy, ExternalTerm, coarser, turning_angle
from napari_usseg.snake.multiscale import Level, Schedule, descend, level_count
from napari_usseg.snake.nodes import Nodes
from napari_usseg.snake.options import SnakeOptions

# Tuned by hand on the training ventricles, carotids and heads, and on the phantoms.
_NODE_SPACING = 4.0  # blocks
_STEP = 0.5  # blocks between the positions that a node tries
_BENDING = {"region": 0.01, "edge": 0.005}
# In blocks of the coarsest level. Large blocks would merge an edge with its neighbours.
_SMALLEST_RADIUS = {"region": 2.5, "edge": 4.5}


@dataclass(frozen=True)
class EnergyMaps:
    """What the external energy reads, on one level's grid.

    Attributes
    ----------
    gain : (rows, cols) array, optional
        What the contour gains by enclosing each cell, such as ln P_in - ln P_out.
    term : callable, optional
        A term that is read at the nodes.
    maps : (count, rows, cols) array
        The maps of `term`.
    """

    gain: Array | None = None
    term: ExternalTerm | None = None
    maps: Array = field(default_factory=lambda: np.zeros((0, 0, 0), dtype=np.float32))

    def plus(self, gain: Array) -> "EnergyMaps":
        """The evidence with a further gain for each cell."""
        return replace(self, gain=gain if self.gain is None else self.gain + gain)

    def coarser(self) -> "EnergyMaps":
        """The evidence of the next level."""
        gain = None if self.gain is None else coarser(self.gain)
        return EnergyMaps(gain, self.term, self.maps if self.term is None else coarser(self.maps))

    def energy(self, bending: float, area_weight: float = 1.0, node_weight: float = 1.0) -> Energy:
        """The squared turning angles, the enclosed gain and the node term, with these weights."""
        external: list[tuple[ExternalTerm, Array, float]] = []
        if self.gain is not None:
            sums = running_sums(np.ascontiguousarray(self.gain, dtype=np.float32))
            external.append((enclosed_term, sums, float(area_weight)))
        if self.term is not None:
            maps = np.ascontiguousarray(self.maps, dtype=np.float32)
            external.append((self.term, maps, float(node_weight)))
        rows, cols = (self.maps if self.gain is None else self.gain).shape[-2:]
        return Energy((rows, cols), squared_angle, bending, external)


def descend_on(evidence: EnergyMaps, start: Nodes, options: SnakeOptions) -> Iterator[Level]:
    """Solve each level in turn, from `start` in cells of the evidence's grid."""
    radius, pyramid = radius_of(start.points), [evidence]
    count = options.levels or level_count(radius, _SMALLEST_RADIUS[options.energy])
    while len(pyramid) < count:
        pyramid.append(pyramid[-1].coarser())

    def energy_of(index: int, nodes: Nodes) -> Energy:
        size = radius / 2**index
        spacing = perimeter(nodes.points) / len(nodes.points) / size
        bending = options.smoothness * _BENDING[options.energy]
        energy = pyramid[index].energy(bending / spacing, size**-2, spacing / (2 * np.pi))
        if options.printed_curvature:
            return replace(energy, internal=turning_angle, bending=bending)
        return energy

    return descend(energy_of, start, Schedule(count, _NODE_SPACING, _STEP), options)
