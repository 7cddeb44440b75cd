"""Show a scan as other scanners might, so that a model does not learn one scanner's look.

Each change takes and returns grey levels from 0 to 1, and leaves the anatomy in place. Lengths
are shares of the image's height. All ranges were set by hand.
"""

import io
import string
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from napari_usseg.base.types import Array
from napari_usseg.geometry.masks import rasterise
from napari_usseg.image.frame import Frame

Change: TypeAlias = Callable[[Array, Array, np.random.Generator], Array]
"""`change(grey, sector, rng)`, where `sector` is the mask of the scan."""


def restyled(image: Array, rng: np.random.Generator, only: str | None = None) -> Array:
    """An 8-bit grey image with a random choice of the `STYLES`, or with `only` that one."""
    grey = image.astype(np.float32) / 255
    sector = rasterise(Frame(image).sector, image.shape)
    for (name, (share, change)), own in zip(STYLES.items(), rng.spawn(len(STYLES)), strict=True):
        if name == only or (only is None and own.random() < share):
            grey = change(grey, sector, own).clip(0, 1).astype(np.float32)
    return _as_bytes(grey)


def _as_bytes(grey: Array) -> Array:
    return np.rint(255 * grey).astype(np.uint8)


def _local_mean(grey: Array, width: float) -> Array:
    side = 2 * round(width * len(grey) / 2) + 1
    return ndimage.uniform_filter(ndimage.uniform_filter(grey, side), side)


def _polar(sector: Array) -> tuple[Array, Array]:
    """Each pixel's distance and angle from the middle of the sector's top."""
    top = int(sector.any(axis=1).argmax())
    rows, cols = (axis.astype(np.float32) for axis in np.ogrid[: len(sector), : sector.shape[1]])
    down, across = rows - top + 1, cols - np.float32(np.flatnonzero(sector[top]).mean())
    return np.hypot(down, across), np.arctan2(across, down)


def _uneven_gain(grey: Array, sector: Array, rng: np.random.Generator) -> Array:
    """Another depth gain, and the shadow of a rib or a lung."""
    depth, angle = _polar(sector)
    gain = np.interp(depth, np.linspace(0, len(grey), 5), np.exp(rng.normal(0, 0.25, 5)))
    shadow = np.exp(-(((angle - rng.uniform(-0.6, 0.6)) / rng.uniform(0.04, 0.2)) ** 2))
    return grey * gain * (1 - rng.uniform(0, 0.7) * shadow)


def _clutter(grey: Array, sector: Array, rng: np.random.Generator) -> Array:
    """A haze of reverberations near the probe, and noise everywhere."""
    grain = _local_mean(rng.rayleigh(1, grey.shape).astype(np.float32), 0.006) ** 2 / 1.6
    haze = rng.uniform(0, 0.5) * np.exp(-_polar(sector)[0] / (rng.uniform(0.1, 0.4) * len(grey)))
    return np.hypot(grey, (haze + rng.uniform(0, 0.15)) * grain * sector)


def _speckle_reduction(grey: Array, sector: Array, rng: np.random.Generator) -> Array:
    """Lee's filter, which smooths all but strong edges."""
    width = rng.uniform(0.008, 0.025)
    mean = _local_mean(grey, width)
    variance = np.maximum(_local_mean(grey * grey, width) - mean * mean, 0)
    kept = variance / (variance + rng.uniform(0.06, 0.25) ** 2)
    return (mean + kept * (grey - mean)) * sector


def _sharpening(grey: Array, sector: Array, rng: np.random.Generator) -> Array:
    return (
        grey + rng.uniform(0.4, 2) * (grey - _local_mean(grey, rng.uniform(0.01, 0.06)))
    ) * sector


def _black_blood(grey: Array, sector: Array, rng: np.random.Generator) -> Array:
    """A narrow dynamic range: weak echoes turn black, and strong ones may saturate."""
    black, white = np.quantile(grey[sector][::7], [rng.uniform(0.1, 0.55), rng.uniform(0.96, 1)])
    levels = (grey - black).clip(0) / max(white - black, 0.05)
    return rng.uniform(0.6, 1) * levels.clip(0, 1) ** rng.uniform(0.7, 1.4)


def _wide_fan(grey: Array, sector: Array, rng: np.random.Generator) -> Array:
    """The tissue mirrored across the fan's flanks."""
    depth, angle = _polar(sector)
    edge = np.quantile(np.abs(angle[sector][::7]), 0.985)
    extra = np.abs(angle) - edge
    new = (extra > 0) & (extra < rng.uniform(0.05, 0.2)) & (depth < depth[sector].max())
    (rows, cols), radius, old = np.nonzero(new), depth[new], angle[new]
    turned = np.sign(old) * (edge - extra[new])
    rows = rows + radius * (np.cos(turned) - np.cos(old))
    cols = cols + radius * (np.sin(turned) - np.sin(old))
    grey = grey.copy()
    grey[new] = ndimage.map_coordinates(grey, [rows, cols], order=0)
    return grey


def _narrow_fan(grey: Array, sector: Array, rng: np.random.Generator) -> Array:
    depth, angle = _polar(sector)
    within = np.abs(angle - rng.normal(0.05, 0.04)) < rng.uniform(0.38, 0.58)
    return grey * within * (depth < rng.uniform(0.85, 1.1) * depth[sector].max())


def _text_and_trace(grey: Array, sector: Array, rng: np.random.Generator) -> Array:
    """Lettering round the fan, and an ECG across its foot."""
    picture = Image.fromarray(_as_bytes(grey))
    draw, (height, width) = ImageDraw.Draw(picture), grey.shape
    font = ImageFont.load_default(max(round(rng.uniform(0.025, 0.045) * height), 6))
    for _ in range(rng.integers(3, 10)):
        text = "".join(rng.choice(list(string.ascii_uppercase + string.digits), rng.integers(2, 9)))
        at = (rng.choice([0, 0.8]) + rng.uniform(0, 0.12)) * width, rng.uniform(0, height)
        draw.text(at, text, int(rng.integers(150, 256)), font)
    cols = np.arange(width)
    spikes = np.exp(-((cols % (rng.uniform(0.2, 0.5) * width) - 0.1 * width) ** 2) / 8)
    rows = height * (rng.uniform(0.8, 0.97) - 0.08 * spikes + 0.005 * np.sin(cols / 9))
    draw.line(
        np.c_[cols, rows].ravel().tolist(), int(rng.integers(120, 256)), int(rng.integers(1, 3))
    )
    return np.asarray(picture) / np.float32(255)


def _compression(grey: Array, sector: Array, rng: np.random.Generator) -> Array:
    """Fewer pixels, stored as JPEG."""
    picture, stream = Image.fromarray(_as_bytes(grey)), io.BytesIO()
    scale = rng.uniform(0.3, 0.9)
    small = picture.resize((round(scale * picture.width), round(scale * picture.height)))
    small.save(stream, "JPEG", quality=int(rng.integers(20, 80)))
    return np.asarray(Image.open(stream).resize(picture.size)) / np.float32(255)


STYLES: dict[str, tuple[float, Change]] = {
    "uneven gain": (0.5, _uneven_gain),
    "clutter": (0.25, _clutter),
    "speckle reduction": (0.5, _speckle_reduction),
    "sharpening": (0.35, _sharpening),
    "black blood": (0.6, _black_blood),
    "wide fan": (0.25, _wide_fan),
    "narrow fan": (0.25, _narrow_fan),
    "text and ECG": (0.3, _text_and_trace),
    "compression": (0.4, _compression),
}
"""Each change in the order of a scanner's processing, with the share of images that get it."""
