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
_POINTS, _RAYS = ol.POINTS, 2 * ol.POINTS  # of one outline; each column of samples is a ray
_FINE_LEVELS = 2  # their cells are narrower than a column, so a sample is the mean of two reads
_SLOPES, _MISSING = 2 * _SAMPLES, 3 * _SAMPLES - 1
CHANNELS = _MISSING + len(OFFSETS[::_EVIDENCE_EVERY])
"""Two columns of grey levels, their slopes, and where there is no evidence."""
_PLAIN_WARPS = np.eye(2, dtype=complex)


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
        ones, warps = np.ones(len(mirror)), _PLAIN_WARPS[mirror.astype(int)]
        gains = np.ones((len(mirror), borders, ol.POINTS))
        return cls(np.full(len(mirror), images), warps, ones, gains, ones)

    def __getitem__(self, items: Array) -> "Views":
        return Views(*(values[items] for values in vars(self).values()))


def sample(pyramids: ImagePyramids, views: Views, sets: Array, features: Array) -> None:
    """Fill the first `CHANNELS` of the zeroed (borders, POINTS, batch, any) `features`."""
    batch, borders, _ = sets.shape
    sets, warps, gains = map(np.ascontiguousarray, (sets, views.warps, views.gains))
    maps, layouts = pyramids.maps[views.images], pyramids.levels[views.images]
    normals, sizes, blurs = ol.normals_of(sets), ol.size_of(sets), np.ascontiguousarray(views.blurs)
    rays = np.empty((batch, borders, 7, _RAYS), np.float32)
    levels = np.empty((batch, borders, _SAMPLES), np.int64)
    _aim(maps, sets, normals, sizes, warps, gains, blurs, rays, levels)
    # `work` holds the samples at each offset, and then the two fractions of a bilinear read.
    work, packed = np.empty((_SAMPLES + 2, _RAYS), np.float32), np.empty(_RAYS, np.uint32)
    tones = views.tones.astype(np.float32)
    _sample(pyramids.cells, layouts, levels, rays, tones, work, packed, features)


def profiles(features: Array) -> Array:
    """The standardised grey level at each of `OFFSETS`."""
    return (features[..., :_SAMPLES] + features[..., _SAMPLES:_SLOPES]) / 2


@kernel
def _aim(
    maps: Array,
    sets: Array,
    normals: Array,
    sizes: Array,
    warps: Array,
    gains: Array,
    blurs: Array,
    rays: Array,
    levels: Array,
) -> None:
    """Fill in the `rays` of each outline, and the pyramid level that each offset reads.

    A ray's seven values are its point, its normal and the step sideways to its column, each as a
    row and a column of cells, and then its gain.
    """
    for item in range(sets.shape[0]):
        a, b = maps[item, 1] * warps[item, 0], maps[item, 1] * warps[item, 1]
        scale = abs(a.real * a.real + a.imag * a.imag - b.real * b.real - b.imag * b.imag) ** 0.5
        for border in range(sets.shape[1]):
            size = sizes[item, border]
            for k in range(_SAMPLES):
                gap, level = _GAPS[k] * size * scale * blurs[item], 0
                while level < LEVELS - 1 and gap * gap >= 2 << 2 * level:  # the nearest power of 2
                    level += 1
                levels[item, border, k] = level
            for i in range(_RAYS):
                point = i % _POINTS
                z, normal = sets[item, border, point], size * normals[item, border, point]
                at = maps[item, 0] + a * z + b * z.conjugate() + (0.5 + 0.5j)
                direct, mirrored = a * normal, b * normal.conjugate()
                side = (1j if i >= _POINTS else -1j) * _HALF_WIDTH * (direct - mirrored)
                normal = direct + mirrored
                rays[item, border, 0, i], rays[item, border, 1, i] = at.real, at.imag
                rays[item, border, 2, i], rays[item, border, 3, i] = normal.real, normal.imag
                rays[item, border, 4, i], rays[item, border, 5, i] = side.real, side.imag
                rays[item, border, 6, i] = gains[item, border, point]


@kernel
def _sample(
    cells: Array,
    layouts: Array,
    levels: Array,
    rays: Array,
    tones: Array,
    work: Array,
    packed: Array,
    features: Array,
) -> None:
    """Every inner loop runs over all rays of an outline in float32, so that it is vectorised."""
    zero, half, one, white = np.float32(0), np.float32(0.5), np.float32(1), np.float32(255)
    for item in range(rays.shape[0]):
        tone = tones[item]
        for border in range(rays.shape[1]):
            ray = rays[item, border]
            total, count = zero, zero
            for k in range(_SAMPLES):
                level = levels[item, border, k]
                reads = 2 if level < _FINE_LEVELS else 1
                for i in range(_RAYS):
                    work[k, i] = 0
                for read in range(reads):
                    _read(cells, layouts[item, level], level, ray, k, read, reads, work, packed)
                if k % _EVIDENCE_EVERY == 0:
                    for i in range(_RAYS):
                        if not work[k, i] > half:
                            column = _MISSING + k // _EVIDENCE_EVERY
                            features[border, i % _POINTS, item, column] += half
                for i in range(_RAYS):
                    grey = work[k, i]
                    value = ray[6, i] * grey / (grey + tone * (white - grey))
                    work[k, i] = value = value if grey > half else zero
                    total += value
                    count += one if grey > half else zero
            _standardise(work, total, max(count, one), features, border, item)


@kernel
def _read(
    cells: Array,
    layout: Array,
    level: int,
    ray: Array,
    k: int,
    read: int,
    reads: int,
    work: Array,
    packed: Array,
) -> None:
    """Add one of the `reads` bilinear reads at offset `k` of every ray to `work[k]`."""
    zero, half = np.float32(0), np.float32(0.5)
    start, cols = np.uint64(layout[0]), np.int32(layout[2])
    last_row, last_col = np.float32(layout[1] - 1), np.float32(cols - 1)
    shrink, weight = np.float32(1 / (1 << level)), np.float32(1 / reads)
    offset, side = np.float32(OFFSETS[k]), np.float32((2 * read + 1) / reads)
    for i in range(_RAYS):
        row = (ray[0, i] + offset * ray[2, i] + side * ray[4, i]) * shrink - half
        col = (ray[1, i] + offset * ray[3, i] + side * ray[5, i]) * shrink - half
        inside = (row >= zero) & (row < last_row) & (col >= zero) & (col < last_col)
        row, col = row if inside else zero, col if inside else zero
        r, c = np.int32(row), np.int32(col)
        packed[i] = r * cols + c
        work[_SAMPLES, i] = row - np.float32(r) if inside else -half
        work[_SAMPLES + 1, i] = col - np.float32(c)
    # Only this loop is not vectorised: it packs the four cells round each read into one word.
    step = np.uint64(1)
    for i in range(_RAYS):
        at = start + packed[i]
        below = at + np.uint64(cols)
        upper, lower = cells[at] | cells[at + step] << 8, cells[below] | cells[below + step] << 8
        packed[i] = upper | lower << 16
    for i in range(_RAYS):
        word, down, right = packed[i], work[_SAMPLES, i], work[_SAMPLES + 1, i]
        a, b = np.float32(word & 255), np.float32(word >> 8 & 255)
        d, e = np.float32(word >> 16 & 255), np.float32(word >> 24)
        top, bottom = a + right * (b - a), d + right * (e - d)
        work[k, i] += weight * (top + down * (bottom - top)) if down >= zero else zero


@kernel
def _standardise(
    work: Array, total: np.float32, count: np.float32, features: Array, border: int, item: int
) -> None:
    """Write an outline's standardised samples, and their slopes relative to the local contrast."""
    mean, squares = total / count, 0.0
    for k in range(_SAMPLES):
        for i in range(_RAYS):
            squares += np.float64(work[k, i]) * work[k, i]
    deviation = np.float32(max(squares / count - np.float64(mean) * mean, 0.0) ** 0.5 + 1e-3)
    for point in range(_POINTS):
        row, other = features[border, point, item], point + _POINTS
        energy, before = np.float32(0), work[0, point] + work[0, other]
        for k in range(_SAMPLES):
            row[k] = (work[k, point] - mean) / deviation
            row[_SAMPLES + k] = (work[k, other] - mean) / deviation
            if k:
                here = work[k, point] + work[k, other]
                row[_SLOPES + k - 1] = here - before
                energy += abs(here - before)
                before = here
        gain = np.float32(1 / (energy / _SAMPLES + 0.15 * deviation))
        for k in range(_SAMPLES - 1):
            row[_SLOPES + k] *= gain
