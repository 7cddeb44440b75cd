"""Columns and their values as people read them: `edv_ml` is "EDV (ml)"."""

import re
from typing import Any

_UNITS = {
    **{unit: unit for unit in ("mm", "cm", "px", "ml", "g", "kg", "s", "bpm")},
    **{"pct": "%", "mm2": "mm²", "m2": "m²", "px2": "px²", "px3": "px³", "deg": "°"},
    **{"ml_per_m2": "ml/m²", "g_per_m2": "g/m²"},
}
_COLUMN = re.compile(rf"(?P<quantity>.*?)(?:_(?P<unit>{'|'.join(_UNITS)}))?", re.DOTALL)
_CAPITALS = ("ed", "es", "edv", "esv", "sv", "ef", "fac", "fmd", "bsa", "icc", "sd")
_DECIMALS = {"mm": 2, "m²": 2, "s": 2, "": 2, "bpm": 0, "px³": 0, "px²": 0, "g": 0, "cm": 0}
MISSING = "\N{EN DASH}"


def quantity_and_unit(column: str) -> tuple[str, str]:
    """The two parts of a column's name. The unit may be empty."""
    parts = _COLUMN.fullmatch(column)
    assert parts is not None
    text = " ".join(w.upper() if w in _CAPITALS else w for w in parts["quantity"].split("_"))
    return text[:1].upper() + text[1:], _UNITS.get(parts["unit"], "")


def heading(column: str) -> str:
    """The quantity, with its unit in brackets."""
    quantity, unit = quantity_and_unit(column)
    return f"{quantity} ({unit})" if unit else quantity


def formatted(column: str, value: Any) -> str:
    """A value of this column, with the decimals that suit its unit."""
    if value is None or value != value:
        return MISSING
    if not isinstance(value, float):
        return str(value)
    decimals = _DECIMALS.get(quantity_and_unit(column)[1], 1)
    return f"{value:z.{decimals}f}".replace("-", "\N{MINUS SIGN}")
