"""Everything that an engine is given, checked once."""

from dataclasses import dataclass, field

import numpy as np

from napari_usseg.base.checks import as_numbers, check_mask, check_points
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, MaskLike, PointsLike, Shape
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.image.frame import Frame
from napari_usseg.prior.model import Prior
from napari_usseg.prior.placement import Placement


@dataclass(frozen=True)
class Edits:
    """What the user fixed by hand: points on the outline, and strokes inside and outside it."""

    pins: Array = field(default_factory=lambda: np.empty((0, 2)))
    inside: Array | None = None
    outside: Array | None = None

    @classmethod
    def checked(
        cls,
        shape: Shape,
        pins: PointsLike | None,
        inside: MaskLike | PointsLike | None,
        outside: MaskLike | PointsLike | None,
    ) -> "Edits":
        """Edits from a caller's values, any of which may be None."""
        return cls(
            check_points([] if pins is None else pins, "pins"),
            None if inside is None else _strokes(inside, shape, "inside"),
            None if outside is None else _strokes(outside, shape, "outside"),
        )

    def transposed(self) -> "Edits":
        """The edits in the transposed image."""
        strokes = (None if mask is None else mask.T for mask in (self.inside, self.outside))
        return Edits(self.pins[:, ::-1].copy(), *strokes)


def _strokes(marks: MaskLike | PointsLike, shape: Shape, side: str) -> Array:
    """A mask of the image, from such a mask or from (k, 2) clicks."""
    values = as_numbers(marks, f"{side} mask")
    if values.shape == (0,):  # an empty list of clicks
        values = values.reshape(0, 2)
    if values.shape == tuple(shape) or values.shape[1:] != (2,) or values.dtype == bool:
        return check_mask(values, shape, f"{side} mask")
    pixels = np.rint(check_points(values, f"{side} points"))
    if ((pixels < 0) | (pixels >= shape)).any():
        raise InputError(f"An {side} point lies beyond the {shape[0]} x {shape[1]} image.")
    mask = np.zeros(shape, dtype=bool)
    mask[*pixels.astype(int).T] = True
    return mask


@dataclass(frozen=True)
class Task:
    """One structure to outline on one frame. `placement` comes with `prior`."""

    frame: Frame
    prompt: Prompt
    edits: Edits = field(default_factory=Edits)
    prior: Prior | None = None
    placement: Placement | None = None


def check_optional(value: object, kind: type, name: str) -> None:
    """Refuse a `value` that is neither None nor a `kind`."""
    if value is not None and not isinstance(value, kind):
        raise InputError(f"The {name} must be a {kind.__name__}, not {type(value).__name__}.")


def check_prior(prior: object) -> None:
    """Refuse what is neither None nor a prior, such as a prior's path."""
    if not isinstance(prior, Prior | None):
        raise InputError("The prior must come from train_prior or load_prior, or be a bundled one.")
