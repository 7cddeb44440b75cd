"""Recognise a vessel seen along its axis: a long dark band of even width between two echoes."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.polynomial import Polynomial

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.vessel.grey_map import GreyMap
from napari_usseg.workflow.vessel.profiles import Patch
from napari_usseg.workflow.vessel.walls import DEGREE, axes_of

BandSize: TypeAlias = Literal["any", "narrow", "wide"]

# Set by hand, on phantoms, a brachial artery and the training stills of other organs.
BRIGHTEST_LUMEN = 0.65  # above black, of the rise to the wall; a layer of muscle is brighter
_CELLS = 256  # along the image's longer side
_DIRECTIONS = 24
_ZOOM = 3  # of the closer look for a narrow band
_HALF_LENGTHS = np.array([7.0, 14, 28, 56, 100])  # cells, of the strips that a band is sought in
_STRIPS = {"any": slice(None), "narrow": slice(2), "wide": slice(2, None)}
_BINS, _STRIP_SAMPLES = 24, 16  # to each side of the click, and along a strip
_WALL = 0.15  # of the image's range of grey: the least rise from the lumen to a wall
_LEAST_CONTRAST = 1.5  # that rise, in standard deviations of the lumen
_FAINTEST = 0.35  # of the rise at the click, elsewhere along the wall
_FIRST_ECHO = 0.35  # of the rise: where a wall begins, whichever of its layers is brightest
_BLANK = 0.08  # of that rise: nothing is brighter in a scan's black surround
_FEWEST_STATIONS = 4
_MOST_MISSES = 3  # strides in a row
# In diameters:
_STRIDE = 1 / 3
_SAMPLE = 1 / 32
_TOLERANCE = 0.125  # of a wall about its expected place
_WIDTHS = 0.72, 1.35
_EVEN = 0.12  # of an end's width about the median

_ACROSS = np.arange(-26, 27) * _SAMPLE
_ALONG = np.linspace(-0.5, 0.5, 12)[:, None] * _STRIDE


@dataclass(frozen=True)
class Band:
    """A dark band, in isotropic pixels.

    `stations` are (n, 2 walls, 2) points in order along it. `open_ends` says for each end whether
    it runs off the scan, and `cover` is the share of its length on which both walls were seen.
    """

    stations: Array
    open_ends: tuple[bool, bool]
    cover: float

    @property
    def widths(self) -> Array:
        """The distance between the walls at each station."""
        return np.linalg.norm(self.stations[:, 1] - self.stations[:, 0], axis=1)

    @property
    def width(self) -> float:
        """The median distance between the walls."""
        return float(np.median(self.widths))

    @property
    def across(self) -> Array:
        """The unit vector from one wall to the other."""
        mean = (self.stations[:, 1] - self.stations[:, 0]).mean(axis=0)
        return mean / np.hypot(*mean)

    @property
    def length(self) -> float:
        """The length in widths."""
        ends = self.stations[[0, -1]].mean(axis=1)
        return float(np.hypot(*(ends[1] - ends[0]))) / self.width + _STRIDE

    def trimmed(self) -> "Band":
        """Without ends of another width, where clutter in the lumen may have passed for a wall."""
        even = np.flatnonzero(np.abs(self.widths / self.width - 1) < _EVEN)
        if len(even) < _FEWEST_STATIONS:
            return self
        return Band(self.stations[even[0] : even[-1] + 1], (False, False), self.cover)

    def walls(self, beyond: float = 0.0) -> Array:
        """Both walls as smooth curves, which run `beyond` widths past each open end."""
        axes = axes_of((self.stations[-1] - self.stations[0]).sum(axis=0))
        local = self.stations @ axes.T
        ends = local[[0, -1], :, 0].mean(axis=1)
        ends += np.sign(ends - ends[::-1]) * self.open_ends * beyond * self.width
        along = np.linspace(ends[0], ends[1], 32)
        degree = min(1 + int(self.length / 3), DEGREE)
        across = [_robust_fit(local[:, wall], degree, self.width)(along) for wall in (0, 1)]
        return np.array([np.c_[along, each] @ axes for each in across])


def _robust_fit(points: Array, degree: int, width: float) -> Polynomial:
    along, across = points.T
    weights = np.ones(len(along))
    for _ in range(3):
        curve = Polynomial.fit(along, across, degree, w=weights)
        weights = 1 / np.hypot(1, (curve(along) - across) / (_SAMPLE * width))
    return curve


def find_band(
    frame: Frame,
    point: Array,
    reach: float,
    gamma: float = 1.0,
    size: BandSize = "any",
    widest: float = np.inf,
) -> Band | None:
    """The dark band at `point` (pixels), followed for at most `reach` widths each way.

    The grey levels are raised to the power `gamma` first. A "narrow" band is too thin to show in
    the whole image. A "wide" one is sought past thin lines in it, such as a Doppler gate. Bands of
    over `widest` isotropic pixels are passed over.
    """
    narrow = size == "narrow"
    cell = max((frame.aspect * frame.shape).max() / _CELLS / (_ZOOM if narrow else 1), 1)
    reached = point + np.outer((-1, 1), _CELLS * cell / frame.aspect) / (2 if narrow else 1)
    window = Window.around(
        reached.clip(0, np.array(frame.shape) - 1), frame.aspect, cell, -cell / 2
    )
    patch = Patch(frame.pick(window), window, frame.aspect)
    sample = patch.grey[::4, ::4]
    known = np.sort(sample[np.isfinite(sample)])
    if not len(known):
        return None
    black, white = known[len(known) // 50], known[-1 - len(known) // 50]
    patch = GreyMap(black, white - black or 1.0, gamma).apply(patch)
    patch.grey[:] -= black
    hidden = np.isnan(patch.grey)  # mostly colour flow, so it counts as blood
    # Interlaced video may colour only some of the rows.
    hidden[2:-2] |= (hidden[:-4] | hidden[1:-3]) & (hidden[3:-1] | hidden[4:])
    patch.grey[hidden] = 0
    click = point * frame.aspect
    contrast, angle, low, high, rise = _best_strip(
        patch.grey,
        patch.to_cells(click),
        float(_WALL * (white - black)),
        _HALF_LENGTHS[_STRIPS[size]],
        float(widest / cell),
    )
    if contrast < _LEAST_CONTRAST:
        return None
    along = np.array([np.sin(angle), np.cos(angle)])
    centre = click + np.array([along[1], -along[0]]) * cell * (low + high) / 2
    (back, back_open), (ahead, ahead_open) = (
        _trace_band(patch, centre, way * along, cell * (high - low), rise, reach) for way in (-1, 1)
    )
    found = {-i: pair[::-1] for i, pair in back.items()} | ahead
    if len(found) < _FEWEST_STATIONS or min(found) > 1 or max(found) < -1:
        return None
    stations = np.array([found[i] for i in sorted(found)])
    return Band(stations, (back_open, ahead_open), len(found) / (max(found) - min(found) + 1))


def _trace_band(
    patch: Patch, centre: Array, along: Array, width: float, rise: float, reach: float
) -> tuple[dict[int, Array], bool]:
    """Both walls at each stride that shows them, and whether the band runs off the scan."""
    found: dict[int, Array] = {}
    first_width, misses, last, is_open = width, 0, None, False
    for stride in range(int(reach / _STRIDE) + 1):
        across = np.array([along[1], -along[0]])
        points = centre + _ALONG * width * along
        directions = np.tile(across, (len(points), 1))
        profile = patch.profiles(points, directions, _ACROSS * width, len(points))[0]
        if np.isnan(profile[len(profile) // 2]):
            return found, misses <= 2
        edges = _edges(profile, _FAINTEST * rise) * width
        if _WIDTHS[0] < (edges[1] - edges[0]) / first_width < _WIDTHS[1]:
            found[stride] = centre + np.outer(edges, across)
            centre, misses, is_open = found[stride].mean(axis=0), 0, False
            width += 0.3 * (edges[1] - edges[0] - width)
            if last is not None:
                along = along + 0.25 * (centre - last) / np.hypot(*(centre - last))
                along /= np.hypot(*along)
            last = centre
        elif (misses := misses + 1) > _MOST_MISSES:
            break
        else:
            is_open |= misses <= 2 and np.nanmax(profile) < _BLANK * rise
        centre = centre + _STRIDE * width * along
    return found, is_open


@kernel
def _edges(profile: Array, least: float) -> Array:
    """The first rise near each expected wall, in widths; NaN unless it is a wall."""
    middle, half, margin = len(profile) // 2, round(0.5 / _SAMPLE), round(_TOLERANCE / _SAMPLE)
    lumen = profile[middle - half + margin + 2 : middle + half - margin - 1]
    dark = _mean(lumen)
    edges = np.empty(2)
    for wall in range(2):
        way, edges[wall] = 2 * wall - 1, np.nan
        near = profile[middle::way][half - margin - 1 : half + margin + 3]
        rise = _highest(near) - dark
        level = dark + _FIRST_ECHO * rise
        if near[0] < level and rise > max(least, 2 * (_highest(lumen) - dark)):
            at = 1
            while not near[at] >= level:
                at += 1
            part = (near[at] - level) / (near[at] - near[at - 1])
            edges[wall] = way * (half - margin - 1 + at - part) * _SAMPLE
    return edges


@kernel
def _mean(values: Array) -> float:
    """NumPy's own takes Numba far longer to compile."""
    total = 0.0
    for value in values:
        total += value
    return total / len(values)


@kernel
def _highest(values: Array) -> float:
    """The maximum, with NaN left out."""
    highest = -np.inf
    for value in values:
        if value > highest:
            highest = value
    return highest


@kernel
def _best_strip(
    grey: Array, click: Array, least: float, half_lengths: Array, widest: float
) -> tuple[float, ...]:
    """Of strips through the click, the one that shows a dark band best.

    Returns the band's contrast, its angle, the offsets of its edges in cells, and the rise to its
    fainter wall.
    """
    best = 0.0, 0.0, 0.0, 0.0, 0.0
    means, squares = np.empty(2 * _BINS + 1), np.empty(2 * _BINS + 1)
    for half_length in half_lengths:
        size = 2 * half_length / _BINS
        for direction in range(_DIRECTIONS):
            angle = np.pi * direction / _DIRECTIONS
            _strip(grey, click, angle, half_length, size, means, squares)
            low, low_rise = _first_wall(means, -1, least)
            high, high_rise = _first_wall(means, 1, least)
            if not 0.35 * _BINS <= high - low <= min(_BINS, widest / size):
                continue
            inside = slice(_BINS + int(low) + 1, _BINS + int(high))
            lumen = _mean(means[inside])
            spread = np.sqrt(max(_mean(squares[inside]) - lumen * lumen, 0.0))
            rise = min(low_rise, high_rise)
            contrast = rise / (spread + 0.3 * least)
            if contrast > best[0] and lumen < BRIGHTEST_LUMEN * rise:
                best = contrast, angle, low * size, high * size, rise
    return best


@kernel
def _strip(
    grey: Array,
    click: Array,
    angle: float,
    half_length: float,
    size: float,
    means: Array,
    squares: Array,
) -> None:
    """Fill in the mean and the mean square along the strip, for each bin across it."""
    sin, cos = np.sin(angle), np.cos(angle)
    for i in range(len(means)):
        total = square = count = 0.0
        for j in range(_STRIP_SAMPLES):
            along = half_length * (2 * j / (_STRIP_SAMPLES - 1) - 1)
            across = (i - _BINS) * size
            y = click[0] + along * sin + across * cos + 0.5
            x = click[1] + along * cos - across * sin + 0.5
            if 0 <= y < grey.shape[0] and 0 <= x < grey.shape[1]:
                value = float(grey[int(y), int(x)])
                if not np.isnan(value):
                    total, square, count = total + value, square + value * value, count + 1
        means[i] = total / count if count >= _STRIP_SAMPLES / 4 else np.nan
        squares[i] = square / count


@kernel
def _first_wall(means: Array, way: int, least: float) -> tuple[float, float]:
    """The signed bin at which the first wall reaches half its rise, and that rise."""
    lumen = means[_BINS]
    for offset in range(1, _BINS - 2):
        at = _BINS + way * offset
        if np.isnan(means[at]):
            break
        if means[at] - lumen > least:
            rise = max(means[at], means[at + way], means[at + 2 * way]) - lumen
            while means[at] - lumen < rise / 2:
                at += way
            return at - _BINS - way / 2, rise
        lumen += (means[at] - lumen) / (offset + 1)
    return np.nan, np.nan
