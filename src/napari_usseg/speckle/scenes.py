"""Random simulated scans of one compact structure among others, for training the general model.

A scene is a map of log echo strength, which is then speckled and displayed. Lengths are in
object sizes (the square root of the area) unless stated. All ranges were set by hand.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry import contours
from napari_usseg.geometry.masks import rasterise

KINDS = {
    "dark": 0.24,
    "chamber": 0.34,
    "bright": 0.14,
    "rim": 0.12,
    "texture": 0.06,
    "faint": 0.06,
    "plain": 0.04,
}
"""How the structure differs from its surroundings, with the share of scenes of each kind."""

_VERTICES = 96
_FAN_SHARE, _TURNED_SHARE = 0.45, 0.12


@dataclass(frozen=True)
class SimulatedScan:
    """An 8-bit image, the structure's contour and the scan's extent, both as pixel polygons."""

    image: Array
    contour: Array
    sector: Array


def random_scan(rng: np.random.Generator, kind: str | None = None) -> SimulatedScan:
    """A scan of a structure of any shape, size and place, and of one of the `KINDS`."""
    kind = kind or str(rng.choice(list(KINDS), p=list(KINDS.values())))
    shape = int(rng.integers(160, 290)), int(rng.integers(160, 320))
    smallest = 0.13 if kind in ("chamber", "texture", "rim") else 0.05
    size = min(shape) * np.exp(rng.triangular(np.log(smallest), np.log(0.3), np.log(0.62)))
    outline = size * random_shape(rng, smooth=kind in ("chamber", "rim"))
    outline *= min(
        1, 0.92 * shape[0] / np.ptp(outline.real), 0.92 * shape[1] / np.ptp(outline.imag)
    )
    low = -complex(outline.real.min(), outline.imag.min())
    room = np.subtract(shape, (np.ptp(outline.real), np.ptp(outline.imag))) - 1
    outline += low + complex(*(room * rng.beta(2, 2, 2)))
    contour = _as_polygon(outline)
    if kind == "plain":
        echo = np.where(rasterise(contour, shape), rng.choice([-1, -1, 1]) * rng.uniform(0.3, 2), 0)
        image = rng.rayleigh(np.exp(echo)) if rng.random() < 0.6 else _displayed(echo, 0, rng)
    else:
        image = _displayed(*_anatomy(contour, shape, kind, rng), rng)
    sector = _fan(outline, shape, rng) if rng.random() < _FAN_SHARE else contours.whole_image(shape)
    image = np.rint(255 * image / image.max() * rasterise(sector, shape)).astype(np.uint8)
    if rng.random() < _TURNED_SHARE:
        return SimulatedScan(image.T.copy(), *map(contours.transposed, (contour, sector)))
    return SimulatedScan(image, contour, sector)


def random_shape(rng: np.random.Generator, smooth: bool = False) -> Array:
    """A centred complex outline of unit area: round, boxy, lobed, cut off, tapered or bent."""
    angle = np.linspace(0, 2 * np.pi, _VERTICES, endpoint=False)
    power = 2 + rng.exponential(0.7) * (rng.random() < 0.4)
    radius = (np.abs(np.cos(angle)) ** power + np.abs(np.sin(angle)) ** power) ** (-1 / power)
    orders = np.arange(2, 9)[:, None]
    strengths = rng.exponential(0.05 if smooth else 0.1) * rng.normal(size=orders.shape) / orders
    if rng.random() < (0.05 if smooth else 0.25):
        lobes = rng.integers(1, 5)
        strengths[lobes] = rng.uniform(0.25, 1) / orders[lobes]
    phases = rng.uniform(0, 2 * np.pi, orders.shape)
    z = radius * np.exp(1j * angle + (strengths * np.cos(orders * angle + phases)).sum(axis=0))
    along, across = z.real, z.imag
    if rng.random() < (0.45 if smooth else 0.15):
        cut = rng.uniform(0.1, 0.8)
        along = np.minimum(along, cut + 0.03 * (along - cut)) + rng.normal(0, 0.08) * across
    across = across * np.exp(rng.normal(0, 0.15) * along)
    elongation = rng.uniform(2.5, 6) if rng.random() < 0.08 else np.exp(abs(rng.normal(0.25, 0.4)))
    along = along * elongation / np.ptp(along) * np.ptp(across)
    across = across + rng.normal(0, 0.15) * along**2 / elongation
    z = (along + 1j * across) * np.exp(2j * np.pi * rng.random())
    polygon = contours.resample(_as_polygon(z), _VERTICES)
    return (polygon - polygon.mean(axis=0)) @ np.array([1, 1j]) / contours.size_of(polygon)


def smooth_noise(shape: Shape, lengths: Array | float, rng: np.random.Generator) -> Array:
    """A random field of about unit variance that varies over (row, column) `lengths` in pixels."""
    rows, cols = (np.divide(shape, np.maximum(lengths, 1)) + 2).astype(int)
    coarse = Image.fromarray(rng.standard_normal((rows, cols), np.float32))
    return 1.2 * np.asarray(coarse.resize(shape[::-1], Image.Resampling.BICUBIC))


def _as_polygon(outline: Array) -> Array:
    return contours.anticlockwise(np.stack([outline.real, outline.imag], axis=1))


def _step(values: Array) -> Array:
    """A smooth step from 0 to 1 at 0."""
    return 0.5 + 0.5 * np.tanh(values)


def _signed_distance(mask: Array) -> Array:
    """Pixels to the mask's border, negative inside."""
    inner = mask & ~ndimage.binary_erosion(mask, border_value=1)
    distance = ndimage.distance_transform_edt(~inner).astype(np.float32)
    return np.where(mask, -distance, distance) - 0.5


def _anatomy(
    contour: Array, shape: Shape, kind: str, rng: np.random.Generator
) -> tuple[Array, Array | float]:
    """The log echo strength, and the share of each pixel's speckle that has another grain."""
    size, mask = contours.size_of(contour), rasterise(contour, shape)
    distance = _signed_distance(mask) / np.float32(size)

    def noise(length: float) -> Array:
        return smooth_noise(shape, length * size, rng)

    echo = _tissue(shape, size, rng)
    level = {
        "dark": -rng.uniform(0.5, 2.8),
        "chamber": -rng.uniform(0.7, 2.5),
        "bright": rng.uniform(0.5, 1.8),
        "rim": rng.normal(-0.2, 0.35),
        "texture": rng.normal(0, 0.1),
        "faint": rng.normal(0, 0.25),
    }[kind]
    gaps = _step(2 * (noise(rng.uniform(0.3, 0.8)) + rng.uniform(0.2, 2)))
    facing = np.abs(np.gradient(ndimage.uniform_filter(distance, 5), axis=0)) * size
    strength = gaps * (1 - rng.uniform(0, 0.7) * (1 - facing.clip(0, 1)))
    if kind == "chamber":
        echo = _with_wall(echo, distance, contour, level, strength, rng)
    elif kind != "rim" and rng.random() < 0.3:  # a capsule
        width = rng.uniform(0.02, 0.1)
        echo += rng.uniform(0.3, 1.5) * strength * np.exp(-((distance / width - 1) ** 2))
    interior = level + rng.exponential(0.15) * noise(rng.uniform(0.1, 0.6))
    if kind in ("rim", "faint", "texture"):
        interior += echo[mask].mean() + (kind != "texture") * rng.random() * _tissue(
            shape, size, rng
        )
    elif rng.random() < 0.5:  # inclusions and haze
        blobs = _step(3 * (noise(rng.uniform(0.12, 0.5)) - rng.uniform(0.8, 2)))
        interior -= level * rng.uniform(0.2, 0.9) * blobs
    margin = distance + rng.exponential(0.008) * noise(0.1)
    if kind == "chamber" and rng.random() < 0.6:  # a ragged lining, which counts as inside
        margin += rng.uniform(0, 0.05) * (1 + noise(0.35)).clip(0)
    softness = (0.4 / size + rng.exponential(0.018)) * np.exp(0.5 * noise(0.6))
    inside = _step(-margin / softness)
    echo += inside * (interior - echo)
    if kind == "chamber" and rng.random() < 0.4:  # clutter that fills in one side
        side = ndimage.shift(mask, rng.normal(0, 0.15 * size, 2), order=0)
        haze = ndimage.uniform_filter((mask & ~side).astype(np.float32), round(0.25 * size))
        echo -= level * rng.uniform(0.2, 0.8) * haze * inside
    if kind == "rim":  # bone or a capsule, which counts as inside
        width = max(rng.uniform(0.012, 0.045), 0.7 / size)
        echo += rng.uniform(0.8, 2.5) * strength * np.exp(-((distance / width + 1) ** 2))
    return echo + _shadows(mask, size, kind, rng), inside if kind == "texture" else 0


def _tissue(shape: Shape, size: float, rng: np.random.Generator) -> Array:
    """Patches, layers, bright interfaces and other pools."""
    echo = rng.uniform(0, 0.5) * smooth_noise(shape, size * rng.uniform(0.5, 2), rng)
    grain = size * rng.uniform(0.05, 0.25) * np.array([1, rng.uniform(1, 6)])
    echo += rng.uniform(0, 0.4) * smooth_noise(shape, grain, rng)
    if rng.random() < 0.5:
        layers = smooth_noise(shape, size * rng.uniform(0.4, 1.2) * np.array([1, 5]), rng)
        echo += rng.uniform(0.3, 1.3) * np.exp(-((layers / rng.uniform(0.08, 0.3)) ** 2))
    if rng.random() < 0.5:
        pools = smooth_noise(shape, size * rng.uniform(0.4, 1.4, 2), rng) - rng.uniform(0.7, 1.6)
        echo += rng.uniform(-2.2, 0.8) * _step(rng.uniform(2, 8) * pools)
    return echo


def _with_wall(
    echo: Array,
    distance: Array,
    contour: Array,
    level: float,
    strength: Array,
    rng: np.random.Generator,
) -> Array:
    """A wall of uneven thickness and strength, and neighbouring chambers behind thin parts."""
    size, shape = contours.size_of(contour), echo.shape
    thickness = rng.uniform(0.08, 0.32) * np.exp(0.25 * smooth_noise(shape, size, rng))
    echo = echo + rng.uniform(level / 2, 0.2)
    wall = level + (rng.uniform(-0.2, 0.9) - level) * (0.25 + 0.75 * strength)
    wall += rng.uniform(0, 0.35) * smooth_noise(shape, size * rng.uniform(0.15, 0.5), rng)
    echo += _step((thickness - distance) / 0.04) * (wall - echo)
    echo += rng.uniform(0, 1.2) * strength * np.exp(-(((distance - thickness) / 0.06) ** 2))
    rows, cols = (axis.astype(np.float32) for axis in np.ogrid[: shape[0], : shape[1]])
    normals = contours.normals(contour)
    vertices = rng.integers(len(contour), size=rng.integers(0, 5))
    thin = rng.random(len(vertices)) < 0.3
    if rng.random() < 0.6:  # a valve across the flattest side
        flatness = (np.roll(normals, 6, axis=0) * np.roll(normals, -6, axis=0)).sum(axis=1)
        vertices[:1], thin[:1] = flatness.argmax(), True
    for vertex, is_thin in zip(vertices, thin, strict=True):
        radii = size * 0.5 * np.exp(rng.normal(0, 0.35, 2))
        normal = normals[vertex]
        centre = contour[vertex] + normal * radii[0] * rng.uniform(0.4, 1 if is_thin else 1.4)
        z = (rows - centre[0] + 1j * (cols - centre[1])) * np.complex64(
            complex(*normal).conjugate()
        )
        radius = np.hypot(z.real / radii[0], z.imag / radii[1])
        partition = rng.uniform(0.01, 0.07) if is_thin else thickness
        pool = _step((1 - radius) / 0.1) * _step((distance - partition) / 0.025)
        echo += rng.uniform(0, 0.8) * np.exp(-(((radius - 1.15) / 0.15) ** 2))
        echo += pool * (level + rng.normal(0, 0.25) - echo)
    return echo


def _shadows(mask: Array, size: float, kind: str, rng: np.random.Generator) -> Array:
    """The gain with depth, a shadow or enhancement behind the structure, and a stray shadow."""
    gain = rng.uniform(0, 0.3) * smooth_noise(mask.shape, np.array([60, 400]), rng)
    if rng.random() < 0.4:
        behind = ndimage.uniform_filter1d(np.cumsum(mask, axis=0, dtype=np.float32), 5, axis=1)
        change = -rng.uniform(0, 3) if kind == "bright" else rng.normal(0.1, 0.6)
        gain += change * np.tanh(behind / size) * np.where(mask, 0.3, 1)
    if rng.random() < 0.35:
        rows, cols = np.ogrid[: mask.shape[0], : mask.shape[1]]
        across = (cols - rng.normal(0, 0.3) * rows - rng.uniform(0, mask.shape[1])) / size
        gain -= rng.uniform(0.5, 2) * np.exp(-((across / rng.uniform(0.1, 0.5)) ** 2))
    return gain


def _speckle(shape: Shape, widths: Array, rng: np.random.Generator) -> Array:
    """A complex Gaussian field, as its two parts, with a grain of `widths` pixels."""
    parts = ndimage.gaussian_filter(
        rng.standard_normal((2, *shape), np.float32), (0, *widths), truncate=2.5
    )
    return parts / parts.std()


def _displayed(echo: Array, other_grain: Array | float, rng: np.random.Generator) -> Array:
    """Speckled, blurred by the beam, compressed and filtered, on a scale from 0."""
    widths = rng.uniform(0.3, 0.9) * np.array([1, rng.uniform(1, 3.5)])
    speckle = np.hypot(*_speckle(echo.shape, widths, rng))
    if np.ndim(other_grain):
        other = np.hypot(*_speckle(echo.shape, widths * rng.choice([0.3, 2.5]), rng))
        speckle += other_grain * (1.25 + (other - 1.25) * rng.uniform(0.3, 1.2) - speckle)
    amplitude = ndimage.gaussian_filter(np.exp(echo, dtype=np.float32), widths, truncate=2.5)
    amplitude = np.abs(np.hypot(amplitude, rng.uniform(0.01, 0.15)) * speckle)
    amplitude /= np.quantile(amplitude[::4, ::4], 0.99)
    grey = np.log1p(amplitude * np.exp(rng.uniform(-0.5, 5.5)))
    if rng.random() < 0.6:
        grey += rng.uniform(0.4, 1) * (ndimage.gaussian_filter(grey, rng.uniform(0.6, 2.2)) - grey)
    black, white = np.quantile(grey[::4, ::4], [rng.uniform(0, 0.55) ** 2, rng.uniform(0.98, 1)])
    return grey.clip(black, white) - black


def _fan(outline: Array, shape: Shape, rng: np.random.Generator) -> Array:
    """A sector from above the image that holds all or nearly all of the outline."""
    apex = complex(-shape[0] * rng.exponential(0.15) - 2, shape[1] * rng.normal(0.5, 0.05))
    angles, radii = np.angle(outline - apex), np.abs(outline - apex)
    half = min(max(rng.uniform(0.5, 0.8), np.quantile(np.abs(angles), 0.93)), 1.4)
    far = max(radii.max() * rng.uniform(1, 1.15), (shape[0] - apex.real) * rng.uniform(0.85, 1))
    fan = np.append(apex, apex + far * np.exp(1j * np.linspace(-half, half, 24)))
    return _as_polygon(fan)
