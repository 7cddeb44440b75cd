"""Follow a vessel's walls by matching the gradient across them with that of a keyframe.

Every frame is compared with the keyframe and never with the frame before, so errors do not add up.
"""

from typing import NamedTuple

import numpy as np
import scipy

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import path_length
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.vessel.grey_map import GreyMap
from napari_usseg.workflow.vessel.profiles import Patch, correlate
from napari_usseg.workflow.vessel.walls import RAYS, SECTIONS, WallModel

# Set by hand, on phantoms, a brachial artery and transverse carotids. In diameters:
_STEP = 1 / 120  # between the samples of a profile, but half a pixel at least
_TEMPLATE = 0.14  # to each side of the wall
_REACH = 0.35  # of a move from one frame to the next
_TILT, _WIDENING = 0.1, 0.08  # likewise, at a wall's end and of each wall
_RESTART = 0.55  # from the last position, where a lost vessel is looked for
_SIZES = 0.6, 1.6  # of the keyframe's diameter
# In samples:
_FEWEST = 8  # to each side, in a template or a search
_GRID = 3  # between the moves that are tried
_MAX_SHIFT = 4  # of one section about the best of those moves
_OUTLIER = 2.0
# Others:
_POOLED_SECTIONS, _POOLED_PIXELS = 2.0, 30.0  # templates are averaged over both, against speckle
_STIFFNESS = 0.02  # of the changes of shape, against the sections' total weight
_DAMPING = 1e-3
_MOVE_COST = 0.1  # of correlation, for the longest move
_LEAST_MATCH = 0.5
_COLOURED = 0.002  # the weight of a section under colour flow, where a clear one has 1
_CLEAR = 0.8  # of a template that meets echoes, in a section that counts as clear
_BLOOMING = 0.4  # pixels by which colour may move a wall


class _Fit(NamedTuple):
    """A pose, the correlation of the wall that matches worst, and the sections clear of colour."""

    pose: Array
    match: float
    is_clear: Array


class WallTracker:
    """Finds the walls of one keyframe in other frames.

    With `pooled`, all sections of a wall share one template, so that a fit to the keyframe itself
    moves a rough wall onto the echo's course. All frames are read at the keyframe's standard
    contrast.
    """

    def __init__(self, frame: Frame, model: WallModel, pooled: bool = False) -> None:
        self.model, self._grey_map = model, GreyMap.standard(frame, model)
        self._size = model.diameter
        self.step = max(_STEP * self._size, 0.5)
        """Pixels from one sample of a gradient to the next."""
        self._half, self._reach = (self._samples(part) for part in (_TEMPLATE, _REACH))
        self._taper = np.hanning(2 * self._half + 3)[1:-1]
        across = (model.modes * model.normals).sum(axis=2)
        self._design = across.reshape(-1, SECTIONS, RAYS).mean(axis=2).T
        self._pose = np.zeros(len(across))
        self._moves, self._lookup, self._costs = self._search_grid()
        patch = self._patch(frame, self._pose)
        lumen = patch.profiles(model.points, model.normals, np.array([-self._size / 4]), 1)
        known = lumen[np.isfinite(lumen)]
        darkest = np.nan_to_num(np.fmin.reduce(patch.grey, axis=None))
        self._blood = float(np.median(known) if len(known) else darkest)
        filled = self._grey_map.apply(patch.filled(self._blood))
        clear, gradients = (
            self._gradients(each, self._pose, 0).reshape(model.count, -1, len(self._taper))
            for each in (patch, filled)
        )
        section = path_length(model.points[: RAYS + 1])
        span = SECTIONS if pooled else max(_POOLED_SECTIONS, _POOLED_PIXELS / section)
        self._templates = _pool(gradients, np.isfinite(clear), span).reshape(SECTIONS, -1)
        strength = np.sqrt(self._templates**2 @ self._taper).reshape(model.count, -1)
        usual = np.quantile(strength, 0.75, axis=1, keepdims=True)
        self._weights = np.minimum(strength / np.where(usual > 0, usual, 1), 1).ravel() ** 2
        self._misses = 0
        for _ in range(2):
            self._pose = self._fit(filled, patch, self._pose).pose
        self.rest = self._pose
        """The pose on the keyframe."""

    def rewind(self) -> None:
        """Go back to the keyframe."""
        self._pose, self._misses = self.rest, 0

    def follow(self, frame: Frame) -> Array | None:
        """The pose in the next frame, or None where the walls are not seen."""
        for start in (self._pose, self._restart()):
            patch = self._patch(frame, start)
            filled = self._grey_map.apply(patch.filled(self._blood))
            fit = self._fit(filled, patch, self._search(filled, start))
            is_sized = _SIZES[0] < 1 + 2 * fit.pose[2] / self._size < _SIZES[1]
            if is_sized and fit.match >= _LEAST_MATCH and self._is_echo(patch, fit):
                self._pose, self._misses = fit.pose, 0
                return fit.pose
        self._misses += 1
        return None

    def wall_gradients(self, frame: Frame, pose: Array) -> Array:
        """The gradient across each section, as displayed and at standard contrast.

        The shape is (2, walls, sections, samples). A section under colour flow is NaN.
        """
        patch = self._patch(frame, pose)
        seen = correlate(self._gradients(patch, pose, 0), self._templates, self._taper)[1]
        filled = patch.filled(self._blood)
        both = [self._gradients(each, pose, 0) for each in (filled, self._grey_map.apply(filled))]
        gradients = np.where(seen < _CLEAR, np.nan, both)
        return gradients.reshape(2, self.model.count, -1, len(self._taper))

    def _samples(self, diameters: float) -> int:
        return max(round(diameters * self._size / self.step), _FEWEST)

    def _patch(self, frame: Frame, pose: Array) -> Patch:
        margin = (self._half + self._reach + 2) * self.step
        return Patch.around(frame, self.model.moved(pose), margin)

    def _is_echo(self, patch: Patch, fit: _Fit) -> bool:
        """Whether a fit follows the walls, and not the edge of colour that spills over them."""
        if fit.is_clear.any():
            return True
        patch = self._grey_map.apply(patch)
        bare = self._fit(patch, patch, self._search(patch, fit.pose))
        return bare.match >= _LEAST_MATCH and abs(fit.pose[2] - bare.pose[2]) <= _BLOOMING

    def _gradients(self, patch: Patch, pose: Array, reach: int, stride: int = 1) -> Array:
        """Each section's gradient, from every `stride`th ray, `reach` samples past a template."""
        last = self._half + reach + 1
        offsets = np.arange(-last, last + 1) * self.step
        points, normals = self.model.moved(pose)[::stride], self.model.normals[::stride]
        return patch.profiles(points, normals, offsets, RAYS // stride, lag=2)

    def _search_grid(self) -> tuple[Array, Array, Array]:
        """The moves to try, where each puts each section in the table of scores, and its cost."""
        second = self._reach if self.model.count == 1 else self._samples(_TILT)
        limits = np.array([self._reach, second, self._samples(_WIDENING)]) // _GRID
        moves = _GRID * (np.indices(2 * limits + 1).reshape(3, -1).T - limits)
        shifts = np.rint(moves @ self._design[:, :3].T).astype(int)
        within = np.abs(shifts).max(axis=1) <= self._reach
        lookup = shifts[within] + self._reach + np.arange(SECTIONS) * (2 * self._reach + 1)
        costs = _MOVE_COST * np.linalg.norm(moves[within], axis=1) / self._reach
        return moves[within] * self.step, lookup, costs

    def _search(self, patch: Patch, pose: Array) -> Array:
        """The pose after the rigid move and widening that match best."""
        gradients = self._gradients(patch, pose, self._reach, stride=2)
        scores, seen = correlate(gradients, self._templates, self._taper)
        scores = scipy.ndimage.maximum_filter1d(scores * seen**0.25, _GRID)
        totals = scores.take(self._lookup) @ self._weights - self._costs * self._weights.sum()
        moved = pose.copy()
        moved[:3] += self._moves[totals.argmax()]
        return moved

    def _fit(self, patch: Patch, echoes: Patch, pose: Array) -> _Fit:
        """The pose to a fraction of a sample. Sections count as far as `echoes` shows them."""
        gradients = self._gradients(patch, pose, _MAX_SHIFT + 1)
        scores, seen = correlate(gradients, self._templates, self._taper)
        inside = seen[:, _MAX_SHIFT + 1] > 0
        if echoes is not patch:
            unfilled = self._gradients(echoes, pose, _MAX_SHIFT + 1)
            seen = correlate(unfilled, self._templates, self._taper)[1]
        sections, best = np.arange(SECTIONS), scores[:, 1:-1].argmax(axis=1) + 1
        before, peak, after = scores[sections, best + np.array([[-1], [0], [1]])]
        curvature = np.minimum(before - 2 * peak + after, -1e-9)
        shifts = best - _MAX_SHIFT - 1 + ((before - after) / (2 * curvature)).clip(-1, 1)
        seen = seen[:, _MAX_SHIFT + 1]  # not at the best shift, which would favour outward ones
        shown = self._weights * inside * (seen**4 + _COLOURED)
        weights = trusted = shown * peak.clip(0) ** 2
        stiffness = np.where(np.arange(len(pose)) < 3, 0, _STIFFNESS * trusted.sum())
        ridge = np.diag(stiffness + _DAMPING * trusted.sum() + 1e-12)
        for _ in range(3):
            weighted = self._design.T * weights
            target = weighted @ shifts - stiffness * pose / self.step
            change = np.linalg.solve(weighted @ self._design + ridge, target)
            fitted = self._design @ change
            weights = trusted / (1 + ((shifts - fitted) / _OUTLIER) ** 2)
        fitted = fitted.clip(-_MAX_SHIFT, _MAX_SHIFT) + _MAX_SHIFT + 1
        matches = scores[sections, np.rint(fitted).astype(int)]
        by_wall = np.reshape([shown, shown * matches], (2, self.model.count, -1))
        visible, matched = by_wall.sum(axis=2)
        match = (matched / np.maximum(visible, 1e-12)).min()
        return _Fit(pose + change * self.step, float(match), seen >= _CLEAR)

    def _restart(self) -> Array:
        """Another pose to search from, which differs from one lost frame to the next."""
        pose = self._pose.copy()
        turn = self._misses * np.pi / (1 if self.model.count == 2 else 4 / 3)
        pose[:2] += _RESTART * self._size * np.array([np.cos(turn), np.sin(turn)])
        return pose


def _pool(gradients: Array, is_clear: Array, sections: float) -> Array:
    """Each of (walls, sections, samples) gradients, averaged with its neighbours along the wall."""
    weights = np.where(is_clear, 1, _COLOURED) * np.isfinite(gradients)
    mode = "wrap" if len(gradients) == 1 else "reflect"
    sums, shares = (
        scipy.ndimage.gaussian_filter1d(each, sections, axis=1, mode=mode)
        for each in (np.nan_to_num(gradients) * weights, weights)
    )
    return sums / np.maximum(shares, 1e-6)
