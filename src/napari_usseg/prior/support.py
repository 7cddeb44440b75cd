"""What speaks for an outline of any structure, and the confidence that follows from it."""

from typing import NamedTuple

import numpy as np


class Support(NamedTuple):
    """The terms of which the confidence is a logistic function."""

    found: float
    """The networks' log odds that a click in the outline's middle means about this outline."""
    log_error: float
    """Of the distance to the border that they expect, in object sizes."""
    distance: float = 0.0
    """How far they would move the outline, in object sizes."""
    bounded: float = 0.0
    """1 if the prompt gave the extent, and 0 for a click."""
    penalty: float = 0.0
    """For a click, how unusual the outline's size and the click's place in it are."""
    risk: float = 0.0
    """For a click, the expected distance to the outline that it meant, in object sizes."""
    foreign: float = 0.0
    """1 if another method found the outline."""


# Printed by models/general.py.
_BIAS = -1.06
_WEIGHTS = Support(
    found=0.87,
    log_error=-0.96,
    distance=-10.07,
    bounded=1.08,
    penalty=-1.91,
    risk=-7.39,
    foreign=-1.48,
)
CONTRAST_WEIGHT = 0.34
"""That of one more term in the same fit: the log of the confidence by contrast alone."""
LEAST_CONTRAST = 0.02
"""Added to that first: a thin rim or a texture makes no step, and may still be right."""
# In log odds. The finished network trusts its own outlines more than the one in that fit did.
# Set on the training split of two organs that it has not seen.
_OWN_MARGIN = 1.25


def confidence_of(support: Support) -> float:
    """Roughly the chance that the outline has a Dice overlap above 0.8 with the structure."""
    odds = _BIAS + np.dot(_WEIGHTS, support) - _OWN_MARGIN * (1 - support.foreign)
    return float(0.5 + 0.5 * np.tanh(odds / 2))
