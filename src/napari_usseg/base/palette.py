"""The colours of outlines and marks, the same on screen and in exported pictures."""

import re

from napari_usseg.base.errors import InputError

COLOURS = ("#2ee6a8", "#4db8ff", "#ff6ec7", "#c5f04a", "#b58cff", "#ff5c5c")
"""Of structures 1, 2 and so on. They stand out on grey speckle."""
PROMPT = "#ffe14d"
PIN = "#ff19d1"
DOUBT = "#ff8c1a"
"""Of the stretches of an outline that need checking."""
INSIDE, OUTSIDE = "#19ff19", "#ff1919"
"""Of the strokes that the user paints."""
REFERENCE = "#ffffff"
"""Of the outline that a result is compared with."""


def colour_of(label: int) -> str:
    """The colour of a structure, as "#rrggbb"."""
    return COLOURS[(label - 1) % len(COLOURS)]


def check_colour(colour: object) -> None:
    """Refuse anything but "#rrggbb"."""
    if not re.fullmatch("#[0-9a-fA-F]{6}", str(colour)):
        raise InputError(f'A colour is written as "#rrggbb", not {colour!r}.')
