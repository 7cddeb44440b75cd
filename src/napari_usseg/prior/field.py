"""The scan's field of view, which says which way is up and how large things appear."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.image.frame import Frame
from napari_usseg.image.probe import probe_side
from napari_usseg.prior.outlines import as_complex, as_points, corners_of


@dataclass(frozen=True)
class Field:
    """Upright coordinates: isotropic and complex, with the probe above and at the origin.

    Attributes
    ----------
    aspect : (2,) array
        As `Frame.aspect`.
    turn : complex
        The quarter turns that bring the display upright.
    probe : complex
        The middle of the field's top edge, after the turn.
    depth : float
        The field's height.
    mm : float or None
        Millimetres per unit.
    """

    aspect: Array
    turn: complex
    probe: complex
    depth: float
    mm: float | None

    @classmethod
    def of(cls, frame: Frame, extent: Array | None = None, turn: complex | None = None) -> "Field":
        """The field of `frame`. By default its sector gives the extent and the turn."""
        extent = frame.sector if extent is None else extent
        turn = probe_turn(frame) or 1 if turn is None else turn
        low, high = corners_of(as_complex(extent * frame.aspect) * turn)
        probe = complex(low.real, (low + high).imag / 2)
        mm = None if frame.spacing is None else min(frame.spacing)
        return cls(frame.aspect, turn, probe, max(float((high - low).real), 1.0), mm)

    def upright(self, points: Array) -> Array:
        """Image pixels as upright coordinates."""
        return as_complex(points * self.aspect) * self.turn - self.probe

    def pixels(self, upright: Array) -> Array:
        """Upright coordinates as image pixels."""
        return as_points((upright + self.probe) / self.turn) / self.aspect


def probe_turn(frame: Frame) -> complex | None:
    """The quarter turns that bring the probe to the top, where the sector's shape shows it."""
    side = probe_side(frame.sector, frame.aspect)
    return None if side is None else quarter_turn(complex(*side))


def quarter_turn(direction: complex) -> complex:
    """The quarter turns that make `direction` point most nearly up."""
    return (1, 1j, -1, -1j)[round(np.angle(-np.conj(direction)) / (np.pi / 2)) % 4]
