"""Everything that an engine is given, checked once."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_usseg.base.checks import check_mask, check_points
from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.prior.model import Prior
from napari_usseg.prior.placement import Placement
from napari_usseg.speckle.frame import Frame


@dataclass(frozen=True)
class Edits:
    """What the user fixed by hand: points on the outline, and strokes inside and outside it."""

    pins: Array = field(default_factory=lambda: np.empty((0, 2)))
    inside: Array | None = None
    outside: Array | None = None

    @classmethod
    def checked(cls, shape: Shape, pins: Any, inside: Any, outside: Any) -> "Edits":
        """Edits from a caller's values, any of which may be None."""
        return cls(
            check_points([] if pins is None else pins, "pins"),
            None if inside is None else check_mask(inside, shape, "inside mask"),
            None if outside is None else check_mask(outside, shape, "outside mask"),
        )


@dataclass(frozen=True)
class Task:
    """One structure to outline on one frame. `placement` comes with `prior`."""

    frame: Frame
    prompt: Prompt
    edits: Edits = field(default_factory=Edits)
    prior: Prior | None = None
    placement: Placement | None = None
