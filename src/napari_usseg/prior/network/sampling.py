"""Read the image along the normals of outlines."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.network.pyramids import LEVELS, ImagePyramids

# Samples crowd at the outline and thin out with distance, so one network serves coarse and fine.
OFFSETS = 0.075 * np.sinh(np.arange(-12, 14) / 4.2)
"""Where the samples lie along the outward normal, in object sizes."""
REACH = 0.95
"""How much of the image round an outline the samples need, in object sizes."""
_SAMPLES = len(OFFSETS)
_GAPS = np.gradient(OFFSETS)
_HALF_WIDTH = 0.033  # the two columns of samples lie this far to each side of the normal
_EVIDENCE_EVERY = 4
_SLOPES, _MISSING = 2 * _SAMPLES, 3 * _SAMPLES - 1
CHANNELS = _MISSING + len(OFFSETS[::_EVIDENCE_EVERY])
"""Two columns of grey levels, their slopes, and where there is no evidence."""


@dataclass(frozen=True)
class Views:
    """How each outline set of a batch sees its image. Only training distorts the views.

    Attributes
    ----------
    images : (batch,) int array
    warps : (batch, 2) complex array
        An outline's position z shows the upright position `warps[0] * z + warps[1] * conj(z)`.
    tones : (batch,) array
        Bends the grey scale like a gamma; 1 leaves it.
    gains : (batch, borders, POINTS) array
        Multiplies the grey levels along each point's normal.
    blurs : (batch,) array
        Scales the blur. It varies in training, or sharpness would give away the true size.
    """

    images: Array
    warps: Array
    tones: Array
    gains: Array
    blurs: Array

    @classmethod
    def plain(cls, mirror: Array, borders: int = 1, images: Array | int = 0) -> "Views":
        """Undistorted views, mirrored where `mirror` is set."""
        ones = np.ones(len(mirror))
        warps = np.stack([~mirror, mirror], axis=1).astype(complex)
        gains = np.ones((len(mirror), borders, ol.POINTS))
        return cls(np.broadcast_to(images, len(mirror)), warps, ones, gains, ones)

    def __getitem__(self, items: Array) -> "Views":
        return Views(*(values[items] for values in vars(self).values()))


def sample(pyramids: ImagePyramids, views: Views, sets: Array, features: Array) -> None:
    """Fill the first `CHANNELS` of the zeroed (borders, POINTS, batch, any) `features`."""
    origins, scales = pyramids.maps[views.images].T[..., None]
    a, b = scales * views.warps.T[..., None]
    outlines = sets.swapaxes(0, 1)
    sizes = ol.size_of(outlines)[..., None]
    normals = ol.normals_of(outlines) * sizes
    direct, mirrored = a * normals, b * normals.conj()
    rays = np.empty((*outlines.shape, 3), np.complex64)
    rays[..., 0] = origins + a * outlines + b * outlines.conj() + (0.5 + 0.5j)
    rays[..., 1], rays[..., 2] = direct + mirrored, _HALF_WIDTH * 1j * (direct - mirrored)
    cells_per_size = sizes * np.sqrt(np.abs(np.abs(a) ** 2 - np.abs(b) ** 2))
    levels = np.log2(_GAPS * cells_per_size * views.blurs[:, None] + 1e-9) + 0.5
    levels = np.clip(levels, 0, LEVELS - 1).astype(np.int64, order="C")
    layouts = pyramids.levels[views.images]
    for border, part in enumerate(features):
        gains = np.ascontiguousarray(views.gains[:, border])
        ray = rays[border].view(np.float32)
        _sample(pyramids.cells, layouts, levels[border], ray, views.tones, gains, part)


def profiles(features: Array) -> Array:
    """The standardised grey level at each of `OFFSETS`."""
    return (features[..., :_SAMPLES] + features[..., _SAMPLES:_SLOPES]) / 2


@kernel
def _sample(
    cells: Array,
    layouts: Array,
    levels: Array,
    rays: Array,
    tones: Array,
    gains: Array,
    features: Array,
) -> None:
    """A ray is a point, its normal and the step to a column, as (row, column) pairs of cells."""
    for item in range(len(rays)):
        total, squares, count = 0.0, 0.0, 1e-9
        for k in range(_SAMPLES):
            level = levels[item, k]
            start, rows, cols = (
                layouts[item, level, 0],
                layouts[item, level, 1],
                layouts[item, level, 2],
            )
            shrink = 1.0 / (1 << level)
            for point in range(rays.shape[1]):
                row = (rays[item, point, 0] + OFFSETS[k] * rays[item, point, 2]) * shrink - 0.5
                col = (rays[item, point, 1] + OFFSETS[k] * rays[item, point, 3]) * shrink - 0.5
                down, right = rays[item, point, 4] * shrink, rays[item, point, 5] * shrink
                for column in range(2):
                    r, c = row + (2 * column - 1) * down, col + (2 * column - 1) * right
                    if level < 2:  # fine cells are narrower than a column
                        grey = _bilinear(cells, start, rows, cols, r - down / 2, c - right / 2)
                        grey += _bilinear(cells, start, rows, cols, r + down / 2, c + right / 2)
                        grey /= 2
                    else:
                        grey = _bilinear(cells, start, rows, cols, r, c)
                    if grey > 0.5:
                        value = gains[item, point] * grey / (grey + tones[item] * (255 - grey))
                        features[point, item, column * _SAMPLES + k] = value
                        total, squares, count = total + value, squares + value * value, count + 1
                    elif k % _EVIDENCE_EVERY == 0:
                        features[point, item, _MISSING + k // _EVIDENCE_EVERY] += 0.5
        mean = total / count
        deviation = np.sqrt(max(squares / count - mean * mean, 0.0)) + 1e-3
        for point in range(rays.shape[1]):
            _normalise(features[point, item], np.float32(mean), np.float32(deviation))


@kernel
def _bilinear(cells: Array, start: int, rows: int, cols: int, row: float, col: float) -> float:
    if not (0 <= row < rows - 1 and 0 <= col < cols - 1):
        return 0.0
    r, c = int(row), int(col)
    at = np.uint64(start + r * cols + c)
    one, below = np.uint64(1), at + np.uint64(cols)
    upper = cells[at] + (col - c) * (np.float64(cells[at + one]) - cells[at])
    lower = cells[below] + (col - c) * (np.float64(cells[below + one]) - cells[below])
    return upper + (row - r) * (lower - upper)


@kernel
def _normalise(row: Array, mean: np.float32, deviation: np.float32) -> None:
    """Standardise one point's samples, and add their slopes relative to the local contrast."""
    energy = np.float32(0)
    for k in range(_SAMPLES - 1):
        slope = row[k + 1] + row[_SAMPLES + k + 1] - row[k] - row[_SAMPLES + k]
        row[_SLOPES + k] = slope
        energy += abs(slope)
    gain = np.float32(1 / (energy / _SAMPLES + 0.15 * deviation))
    for k in range(_SAMPLES - 1):
        row[_SLOPES + k] *= gain
    for k in range(_SLOPES):
        row[k] = (row[k] - mean) / deviation
