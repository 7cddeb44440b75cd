"""Line and scatter charts as inline SVG, which stays sharp in print and needs no heavy import."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.types import Array
from napari_usseg.io.pages import element

INK, GREY = "#1b1f24", "#8a929c"
COLOURS = ("#0072b2", "#d55e00", "#009e73")
"""They can be told apart on white paper, and with any kind of colour blindness."""

_WIDTH, _HEIGHT = 400, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 12, 8, 36
_LEGEND_ROW, _LEGEND_COLUMNS = 14, 3
_TICKS = 6


@dataclass(frozen=True)
class Series:
    """A line that breaks at NaN, or with `dots` its points alone. A `name` enters the legend."""

    x: ArrayLike
    y: ArrayLike
    name: str = ""
    colour: str = INK
    width: float = 1.5
    dashed: bool = False
    dots: bool = False


def chart(series: Sequence[Series], x_title: str, y_title: str) -> Element:
    """The series on common axes. At least one needs a finite point."""
    points = [np.array([each.x, each.y], dtype=float).T for each in series]
    every = np.vstack(points)
    x_ticks, y_ticks = map(_ticks, every[np.isfinite(every).all(axis=1)].T)
    right, bottom = _WIDTH - _RIGHT, _HEIGHT - _BOTTOM

    def x_of(values: Array) -> Array:
        return np.interp(values, x_ticks[[0, -1]], (_LEFT, right)).round(1)

    def y_of(values: Array) -> Array:
        return np.interp(values, y_ticks[[0, -1]], (bottom, _TOP)).round(1)

    parts = []
    for value, x in zip(x_ticks, x_of(x_ticks), strict=True):
        parts += [_rule(f"M{x} {_TOP}V{bottom}"), _text(f"{value:g}", x, bottom + 14, "middle")]
    for value, y in zip(y_ticks, y_of(y_ticks), strict=True):
        parts += [_rule(f"M{_LEFT} {y}H{right}"), _text(f"{value:g}", _LEFT - 5, y + 4, "end")]
    parts.append(_text(x_title, (_LEFT + right) / 2, _HEIGHT - 6, "middle"))
    upright = _text(y_title, -(_TOP + bottom) / 2, 11, "middle")
    parts.append(element("g", upright, transform="rotate(-90)"))
    for each, (x, y) in zip(series, (xy.T for xy in points), strict=True):
        parts.append(_drawn(each, zip(x_of(x).tolist(), y_of(y).tolist(), strict=True)))
    named = [each for each in series if each.name]
    height = _HEIGHT + _LEGEND_ROW * -(-len(named) // _LEGEND_COLUMNS)
    size = {"viewBox": f"0 0 {_WIDTH} {height}"}
    description = f"{y_title} against {x_title}"
    return element("svg", *parts, *_legend(named), role="img", aria_label=description, **size)


def _ticks(values: Array) -> Array:
    """Round numbers at even steps, from below the least value to above the greatest."""
    low, high = values.min(), values.max()
    if high - low <= 1e-4 * abs(high):
        low, high = low - max(0.01 * abs(low), 1), high + max(0.01 * abs(high), 1)
    rough = (high - low) / _TICKS
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[np.searchsorted(steps, rough)]
    return np.arange(np.floor(low / step), np.ceil(high / step) + 1) * step + 0.0


def _drawn(series: Series, points: Iterable[tuple[float, float]]) -> Element:
    moves, is_joined = [], False
    for x, y in points:
        if is_known := bool(np.isfinite(x + y)):
            # A stroke of no length shows as a dot, so a point between two gaps is seen too.
            moves.append(f"L{x} {y}" if is_joined else f"M{x} {y}h0")
        is_joined = is_known and not series.dots
    return element(
        "path",
        d="".join(moves),
        fill="none",
        stroke=series.colour,
        stroke_width=series.width * (4 if series.dots else 1),
        stroke_dasharray="4 4" if series.dashed else "none",
        stroke_linecap="round",
        stroke_linejoin="round",
    )


def _legend(named: Sequence[Series]) -> Iterator[Element]:
    for place, each in enumerate(named):
        row, column = divmod(place, _LEGEND_COLUMNS)
        x, y = 4 + column * _WIDTH // _LEGEND_COLUMNS, _HEIGHT + _LEGEND_ROW * row + 6
        yield _drawn(each, [(x + 6, y)] if each.dots else [(x, y), (x + 12, y)])
        yield _text(each.name, x + 17, y + 4, "start")


def _rule(path: str) -> Element:
    return element("path", d=path, stroke="#e1e4e8", stroke_width=0.8)


def _text(text: str, x: float, y: float, anchor: str) -> Element:
    return element("text", text, x=x, y=y, text_anchor=anchor, fill="#555d68")
