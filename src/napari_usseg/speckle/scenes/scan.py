"""One simulated scan: a structure of some kind, placed under a probe and imaged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry import contours
from napari_usseg.geometry.masks import rasterise
from napari_usseg.speckle.scenes.chambers import chamber
from napari_usseg.speckle.scenes.imaging import imaged
from napari_usseg.speckle.scenes.layout import Layout
from napari_usseg.speckle.scenes.masses import mass
from napari_usseg.speckle.scenes.shapes import as_polygon, random_shape
from napari_usseg.speckle.scenes.tissue import scanned_tissue, simulated_tissue

KINDS = {
    "dark": 0.25,
    "chamber": 0.33,
    "bright": 0.09,
    "rim": 0.1,
    "capsule": 0.08,
    "texture": 0.04,
    "faint": 0.07,
    "plain": 0.04,
}
"""How the structure differs from its surroundings, with the share of scenes of each kind."""

_TURNED_SHARE, _SCANNED_SHARE = 0.08, 0.6
_ALONG_BEAM_SHARE = 0.6  # of the chambers: a valve shows best where the beam meets it squarely


@dataclass(frozen=True)
class SimulatedScan:
    """An 8-bit image, the structure's contour and the scan's extent, both as pixel polygons."""

    image: Array
    contour: Array
    sector: Array


def random_scan(
    rng: np.random.Generator, kind: str | None = None, backgrounds: Sequence[Array] = ()
) -> SimulatedScan:
    """A scan of a structure of any shape, size and place, and of one of the `KINDS`.

    Most scenes take their tissue from `backgrounds`, if there are any: real 8-bit scans.
    """
    kind = kind or str(rng.choice(list(KINDS), p=list(KINDS.values())))
    shape = int(rng.integers(150, 260)), int(rng.integers(150, 280))
    outline = _placed(kind, shape, rng)
    apex, sector = None, contours.whole_image(shape)
    if rng.random() < (0.7 if kind == "chamber" else 0.35):
        apex, sector = _fan(outline, shape, rng)
    layout = Layout(as_polygon(outline), shape, apex, rng)
    scanned = len(backgrounds) > 0 and rng.random() < _SCANNED_SHARE
    image = _image(layout, kind, backgrounds if scanned else ())
    image = np.rint(255 * image / image.max() * rasterise(sector, shape)).astype(np.uint8)
    if rng.random() < _TURNED_SHARE:
        return SimulatedScan(image.T.copy(), *map(contours.transposed, (layout.contour, sector)))
    return SimulatedScan(image, layout.contour, sector)


def _placed(kind: str, shape: Shape, rng: np.random.Generator) -> Array:
    """A complex outline of a random shape, size and place within the image."""
    smallest = 0.13 if kind in ("chamber", "texture", "rim", "capsule") else 0.05
    size = min(shape) * np.exp(rng.triangular(np.log(smallest), np.log(0.3), np.log(0.8)))
    base = None
    if kind == "chamber" and rng.random() < _ALONG_BEAM_SHARE:
        base = rng.choice([1, 1, -1]) * np.exp(1j * rng.normal(0, 0.2))
    outline = size * random_shape(rng, kind in ("chamber", "rim") or rng.random() < 0.25, base)
    extent = np.array([np.ptp(outline.real), np.ptp(outline.imag)])
    shrink = min(1, *(0.95 * np.array(shape) / extent))
    corner = (np.subtract(shape, shrink * extent) - 1) * rng.beta(1.6, 1.6, 2)
    return shrink * (outline - complex(outline.real.min(), outline.imag.min())) + complex(*corner)


def _image(layout: Layout, kind: str, backgrounds: Sequence[Array]) -> Array:
    rng = layout.rng

    def tissue() -> Array:
        return scanned_tissue(layout, backgrounds) if len(backgrounds) else simulated_tissue(layout)

    speckle = min(rng.uniform(0.3, 1.4), 1)
    if kind == "plain":
        echo = layout.mask * np.float32(rng.choice([-1, -1, 1]) * rng.uniform(0.3, 2))
        return rng.rayleigh(np.exp(echo)) if rng.random() < 0.6 else imaged(layout, echo, None, 1)
    if kind == "chamber":
        return imaged(layout, chamber(layout, tissue()), None, speckle)
    echo, inside = mass(layout, kind, tissue)
    if kind == "texture":
        return imaged(layout, echo, inside, 1)
    return imaged(layout, echo, None, speckle / (2 if len(backgrounds) else 1))


def _fan(outline: Array, shape: Shape, rng: np.random.Generator) -> tuple[complex, Array]:
    """The apex and polygon of a sector that holds all or nearly all of the outline."""
    aim = (outline.imag.mean() + shape[1] / 2) / 2 + rng.normal(0, 0.05 * shape[1])
    apex = complex(-shape[0] * rng.exponential(0.15) - 8, aim)
    angles, radii = np.angle(outline - apex), np.abs(outline - apex)
    half = min(max(rng.uniform(0.5, 0.8), np.quantile(np.abs(angles), 0.93)), 1.1)
    far = max(radii.max() * rng.uniform(0.96, 1.1), (shape[0] - apex.real) * rng.uniform(0.75, 1))
    fan = np.append(apex, apex + far * np.exp(1j * np.linspace(-half, half, 24)))
    return apex, as_polygon(fan)
