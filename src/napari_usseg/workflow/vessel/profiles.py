"""Grey-level profiles across a wall, and how well they match a template."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame

_MOST_CELLS = 100_000
_LEAST_KNOWN = 0.75  # of a section's rays
_FAINT = 0.03  # of a template's energy: a profile with less than this matches poorly


@dataclass(frozen=True)
class Patch:
    """The grey levels of a window, read at isotropic positions (`pixels * aspect`)."""

    grey: Array
    window: Window
    aspect: Array

    @classmethod
    def around(cls, frame: Frame, points: Array, margin: float) -> "Patch":
        """The frame's own pixels within `margin` of the box round isotropic `points`."""
        last = np.array(frame.shape) - 1
        low = np.floor((points.min(axis=0) - margin) / frame.aspect).clip(0, last)
        size = np.ceil((points.max(axis=0) + margin) / frame.aspect).clip(0, last) - low + 1
        # Along a wall that runs with an axis, pixels can be skipped without blurring it.
        extent, step = np.ptp(points, axis=0) + 1, np.ones(2)
        skip = min(np.ceil(size.prod() / _MOST_CELLS), extent.max() // extent.min())
        step[extent.argmax()] = skip
        rows, cols = np.ceil(size / step).astype(int).tolist()
        window = Window(low, step, (rows, cols))
        return cls(frame.pick(window), window, frame.aspect)

    def filled(self, blood: float) -> "Patch":
        """With the level `blood` in place of colour flow; this patch itself if it has none."""
        if not np.isnan(self.grey).any():
            return self
        grey = self.grey.copy()
        _fill(self.grey, blood, grey)
        return Patch(grey, self.window, self.aspect)

    def to_cells(self, points: Array) -> Array:
        """Isotropic positions as window positions."""
        return self.window.to_cells(points / self.aspect)

    def profiles(
        self, points: Array, directions: Array, offsets: Array, rays: int, lag: int = 0
    ) -> Array:
        """The mean profile of each section of `rays` successive points; NaN where it is unknown.

        Each ray is read at `point + offset * direction`. With a `lag`, the result is the
        difference over that many offsets, and is shorter by as many.
        """
        steps = directions / (self.aspect * self.window.step)
        return _profiles(self.grey, self.to_cells(points), steps, offsets, rays, lag)


@kernel
def _fill(grey: Array, blood: float, filled: Array) -> None:
    """Give each NaN the mean of its 3 x 3 cells, as colour hides the blurred foot of an echo."""
    rows, cols = grey.shape
    for row in range(rows):
        for col in range(cols):
            if np.isnan(grey[row, col]):
                total = 0.0
                for r in range(row - 1, row + 2):
                    for c in range(col - 1, col + 2):
                        level = grey[min(max(r, 0), rows - 1), min(max(c, 0), cols - 1)]
                        total += blood if np.isnan(level) else level
                filled[row, col] = total / 9


@kernel
def _profiles(
    grey: Array, starts: Array, steps: Array, offsets: Array, rays: int, lag: int
) -> Array:
    count = len(offsets) - lag
    sums, known = np.zeros((len(starts) // rays, count)), np.zeros(count)
    ray = np.empty(len(offsets))
    for section in range(len(sums)):
        known[:] = 0
        for i in range(section * rays, (section + 1) * rays):
            for j in range(len(offsets)):
                y = starts[i, 0] + offsets[j] * steps[i, 0]
                x = starts[i, 1] + offsets[j] * steps[i, 1]
                ray[j] = np.nan
                if 0 <= y < grey.shape[0] - 1 and 0 <= x < grey.shape[1] - 1:
                    r, c = int(y), int(x)
                    upper = grey[r, c] + (x - c) * (grey[r, c + 1] - grey[r, c])
                    lower = grey[r + 1, c] + (x - c) * (grey[r + 1, c + 1] - grey[r + 1, c])
                    ray[j] = upper + (y - r) * (lower - upper)
            for j in range(count):
                value = ray[j + lag] - ray[j] if lag else ray[j]
                if not np.isnan(value):
                    sums[section, j] += value
                    known[j] += 1
        for j in range(count):
            enough = known[j] >= _LEAST_KNOWN * rays
            sums[section, j] = sums[section, j] / known[j] if enough else np.nan
    return sums


@kernel
def correlate(profiles: Array, templates: Array, taper: Array) -> tuple[Array, Array]:
    """The normalised correlation of each profile with its template, at each shift.

    Unknown samples are left out. The second array is the share of the template's energy that
    meets known samples.
    """
    shape = (len(profiles), profiles.shape[1] - len(taper) + 1)
    scores, seen = np.zeros(shape), np.zeros(shape)
    for i in range(shape[0]):
        energy = (taper * templates[i] ** 2).sum()
        for shift in range(shape[1]):
            product = own = met = 0.0
            for j in range(len(taper)):
                value = profiles[i, shift + j]
                if not np.isnan(value):
                    product += taper[j] * value * templates[i, j]
                    own += taper[j] * value * value
                    met += taper[j] * templates[i, j] ** 2
            if met > 0:
                scores[i, shift] = product / np.sqrt((met + _FAINT * energy) * (own + _FAINT * met))
                seen[i, shift] = met / energy
    return scores, seen
