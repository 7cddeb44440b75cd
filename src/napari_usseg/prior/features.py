"""What the network sees at each point of an outline: the image along its normal, and its shape."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.canvas import LEVELS, Canvases

# Samples crowd at the outline and thin out with distance, so one network serves coarse and fine.
OFFSETS = 0.075 * np.sinh(np.arange(-12, 14) / 4.2)
"""Where the samples lie along the outward normal, in object sizes."""
REACH = 0.95
"""How much of the image round an outline the samples need, in object sizes."""
_SAMPLES = len(OFFSETS)
_GAPS = np.gradient(OFFSETS)
_HALF_WIDTH = 0.033  # the two columns of samples lie this far to each side of the normal
_EVIDENCE_EVERY = 4
_IMAGE_FEATURES = 3 * _SAMPLES - 1 + len(OFFSETS[::_EVIDENCE_EVERY])
PROMPT_KINDS = {"point": 1, "box": 2, "landmarks": 3, "contour": ol.POINTS}
FEATURES = _IMAGE_FEATURES + 8 + 3 * len(PROMPT_KINDS)
OUTPUTS = 4
MOVE_UNIT = 0.1  # object sizes


@dataclass(frozen=True)
class Views:
    """How each outline of a batch sees its canvas. Training distorts the views; use does not.

    Attributes
    ----------
    images : (batch,) int array
    warps : (batch, 2) complex array
        An outline's position z shows the upright position `warps[0] * z + warps[1] * conj(z)`.
    tones : (batch,) array
        Bends the grey scale like a gamma; 1 leaves it.
    gains : (batch, POINTS) array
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
    def plain(cls, mirror: Array) -> "Views":
        """Undistorted views of one canvas; mirrored where `mirror` is set."""
        count = len(mirror)
        warps = np.stack([~mirror, mirror], axis=1).astype(complex)
        return cls(
            np.zeros(count, int), warps, np.ones(count), np.ones((count, ol.POINTS)), np.ones(count)
        )

    def __getitem__(self, items: Array) -> "Views":
        return Views(
            self.images[items],
            self.warps[items],
            self.tones[items],
            self.gains[items],
            self.blurs[items],
        )


def describe(
    canvases: Canvases, views: Views, outlines: Array, kinds: Array, prompts: Array
) -> Array:
    """The (POINTS, batch, FEATURES) input of the network.

    `kinds` indexes `PROMPT_KINDS`, or is -1; each row of `prompts` starts with its points.
    """
    features = np.zeros((ol.POINTS, len(outlines), FEATURES), dtype=np.float32)
    size, normals = ol.size_of(outlines), ol.normals_of(outlines)
    maps = canvases.maps[views.images]
    _sample_image(
        canvases.cells,
        canvases.levels[views.images],
        maps[:, 0].copy(),
        maps[:, 1:] * views.warps,
        views.tones,
        views.gains,
        views.blurs,
        np.ascontiguousarray(outlines),
        np.ascontiguousarray(normals),
        size,
        features,
    )
    to_local = normals.conj() / size[:, None]
    after, before = outlines[:, ol.NEXT] - outlines, outlines[:, ol.PREVIOUS] - outlines
    radius = outlines - outlines.mean(axis=1, keepdims=True)
    shape = np.stack(
        [
            30 * (after + before) * to_local,
            10 * (after - before) * to_local - 2.6j,
            6 * radius * to_local - 3.3,
            normals,
        ],
        axis=-1,
    )
    features[:, :, _IMAGE_FEATURES : _IMAGE_FEATURES + 8] = shape.view(float).transpose(1, 0, 2)
    for index, (kind, length) in enumerate(PROMPT_KINDS.items()):
        items = np.flatnonzero(kinds == index)
        if len(items):
            pull = obeying(kind, outlines[items], prompts[items, :length]) - outlines[items]
            pull = (15 * pull * to_local[items]).T
            column = _IMAGE_FEATURES + 8 + 3 * index
            features[:, items, column] = 1
            features[:, items, column + 1], features[:, items, column + 2] = pull.real, pull.imag
    return features


def profiles(features: Array) -> Array:
    """The standardised grey level at each of `OFFSETS`, out of `describe`'s features."""
    return (features[..., :_SAMPLES] + features[..., _SAMPLES : 2 * _SAMPLES]) / 2


def interpret(outlines: Array, output: Array) -> tuple[Array, Array, Array]:
    """From the network's output: the moved outlines, each point's expected error (in object
    sizes), and each point's log odds that the image shows the structure."""
    along, across, log_error, found = np.moveaxis(output.swapaxes(-3, -2), -1, 0).astype(float)
    unit = MOVE_UNIT * ol.size_of(outlines)[:, None] * ol.normals_of(outlines)
    moved = outlines + unit * (np.clip(along, -6, 6) + 1j * np.clip(across, -6, 6))
    return moved, 0.03 * np.exp(np.clip(log_error, -4, 4)), found


def obeying(kind: str, outlines: Array, prompts: Array) -> Array:
    """Each outline changed as little as possible to agree with its prompt's points."""
    if kind == "point":
        return outlines + prompts - outlines.mean(axis=1, keepdims=True)
    if kind == "box":
        low, high = (corner[:, None] for corner in ol.corners_of(outlines))
        have, want = high - low, prompts[:, 1:] - prompts[:, :1]
        return prompts[:, :1] + ol.stretch(
            outlines - low, want.real / have.real + 1j * want.imag / have.imag
        )
    if kind == "landmarks":
        # The affine map z -> a z + b conj(z) that carries two sides of one triangle onto the other.
        own = outlines[:, ol.LANDMARKS]
        (u, v), (p, q) = (own[:, 1:] - own[:, :1]).T, (prompts[:, 1:] - prompts[:, :1]).T
        area = u * v.conj() - v * u.conj() + 1e-12
        a, b = (p * v.conj() - q * u.conj()) / area, (q * u - p * v) / area
        offsets = outlines - own[:, :1]
        return prompts[:, :1] + a[:, None] * offsets + b[:, None] * offsets.conj()
    return np.broadcast_to(prompts, outlines.shape) if kind == "contour" else outlines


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
def _sample_image(
    cells: Array,
    levels: Array,
    origins: Array,
    warps: Array,
    tones: Array,
    gains: Array,
    blurs: Array,
    outlines: Array,
    normals: Array,
    sizes: Array,
    features: Array,
) -> None:
    level_of = np.empty(_SAMPLES, dtype=np.int64)
    for item in range(len(outlines)):
        a, b = warps[item, 0], warps[item, 1]
        cells_per_size = blurs[item] * sizes[item] * np.sqrt(abs(abs(a) ** 2 - abs(b) ** 2))
        for k in range(_SAMPLES):
            level_of[k] = int(
                min(max(np.log2(_GAPS[k] * cells_per_size + 1e-9) + 0.5, 0), LEVELS - 1)
            )
        total, squares, count = 0.0, 0.0, 1e-9
        for point in range(outlines.shape[1]):
            z, n = outlines[item, point], normals[item, point] * sizes[item]
            centre = origins[item] + a * z + b * z.conjugate() + (0.5 + 0.5j)
            out = a * n + b * n.conjugate()
            side = _HALF_WIDTH * 1j * (a * n - b * n.conjugate())
            row = features[point, item]
            for k in range(_SAMPLES):
                level = level_of[k]
                start, rows, cols = (
                    levels[item, level, 0],
                    levels[item, level, 1],
                    levels[item, level, 2],
                )
                shrink = 1.0 / (1 << level)
                for column in range(2):
                    across = (2 * column - 1) * shrink
                    r = (centre.real + OFFSETS[k] * out.real) * shrink - 0.5 + across * side.real
                    c = (centre.imag + OFFSETS[k] * out.imag) * shrink - 0.5 + across * side.imag
                    if level < 2:  # fine cells are narrower than a column
                        dr, dc = 0.5 * shrink * side.real, 0.5 * shrink * side.imag
                        grey = 0.5 * (
                            _bilinear(cells, start, rows, cols, r - dr, c - dc)
                            + _bilinear(cells, start, rows, cols, r + dr, c + dc)
                        )
                    else:
                        grey = _bilinear(cells, start, rows, cols, r, c)
                    if grey > 0.5:
                        value = gains[item, point] * grey / (grey + tones[item] * (255 - grey))
                        row[column * _SAMPLES + k] = value
                        total, squares, count = total + value, squares + value * value, count + 1
                    elif k % _EVIDENCE_EVERY == 0:
                        row[3 * _SAMPLES - 1 + k // _EVIDENCE_EVERY] += 0.5
        mean = total / count
        deviation = np.sqrt(max(squares / count - mean * mean, 0.0)) + 1e-3
        for point in range(outlines.shape[1]):
            _normalise(features[point, item], np.float32(mean), np.float32(deviation))


@kernel
def _normalise(row: Array, mean: float, deviation: float) -> None:
    """Standardise one point's samples, and add their slopes relative to the local contrast."""
    energy = np.float32(0)
    for k in range(_SAMPLES - 1):
        slope = row[k + 1] + row[_SAMPLES + k + 1] - row[k] - row[_SAMPLES + k]
        row[2 * _SAMPLES + k] = slope
        energy += abs(slope)
    gain = np.float32(1 / (energy / _SAMPLES + 0.15 * deviation))
    for k in range(_SAMPLES - 1):
        row[2 * _SAMPLES + k] *= gain
    for k in range(2 * _SAMPLES):
        row[k] = (row[k] - mean) / deviation


def mirrored_prompt(kind: str, points: Array) -> Array:
    """A prompt's points in a mirror, in the order that its kind calls for."""
    if kind == "box":
        return points.real - 1j * points.imag[::-1]
    if kind == "landmarks":
        return points.conj()[[0, 2, 1]]
    return ol.mirrored(points) if kind == "contour" else points.conj()
