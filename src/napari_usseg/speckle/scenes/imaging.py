"""From log echo strength to grey levels: the beam, its speckle and artefacts, and the display."""

import numpy as np
from scipy import ndimage

from napari_usseg.base.types import Array, Shape
from napari_usseg.speckle.scenes.layout import Layout, ridge, smooth_noise


def imaged(layout: Layout, echo: Array, other_grain: Array | None, speckle: float) -> Array:
    """Grey levels on a scale from 0.

    `other_grain` is the share of each pixel's speckle that has another grain, and `speckle` scales
    its contrast.
    """
    rng = layout.rng
    maps = [echo] if other_grain is None else [echo, other_grain]
    if layout.apex is None:
        return _displayed(_received(maps, layout.size, speckle, rng), rng)
    # A fan is scanned along lines, so its blur and its shadows widen with depth.
    radius, angle = np.abs(layout.pixels - layout.apex), np.angle(layout.pixels - layout.apex)
    nearest, widest = float(radius.min()), min(float(np.abs(angle).max()), 1.1)
    lines = float(radius[layout.mask].mean())  # to a radian: a pixel apart at the structure
    depths = np.arange(nearest, radius.max(), dtype=np.float32)[:, None]
    at = layout.apex + depths * np.exp(1j * np.arange(-widest, widest, 1 / lines, dtype=np.float32))
    maps = [ndimage.map_coordinates(m, [at.real, at.imag], order=0, mode="nearest") for m in maps]
    grey = _displayed(_received(maps, layout.size, speckle, rng), rng)
    at = [radius - nearest, (angle + widest) * lines]
    return ndimage.map_coordinates(grey, at, order=1, mode="nearest")


def _received(maps: list[Array], size: float, speckle: float, rng: np.random.Generator) -> Array:
    """The echo's amplitude along each line, for a structure of this `size` in pixels."""
    echo, shape = maps[0], maps[0].shape
    echo = echo + rng.uniform(0, 0.35) * smooth_noise(shape, np.array([60, 400]), rng)
    if rng.random() < 0.35:  # the shadow of a rib
        across = (np.arange(shape[1], dtype=np.float32) - rng.uniform(0, shape[1])) / size
        echo -= rng.uniform(0.5, 2) * ridge(across / rng.uniform(0.1, 0.5))
    widths = rng.uniform(0.3, 0.9) * np.array([1, rng.uniform(1, 3.5)])
    grain = _speckle(shape, widths, rng)
    if len(maps) > 1:
        other = _speckle(shape, widths * rng.choice([0.3, 2.5]), rng)
        grain += maps[1] * (1 + (other - 1) * rng.uniform(0.3, 1.2) - grain)
    amplitude = ndimage.gaussian_filter(np.exp(echo), widths, truncate=2.5)
    if rng.random() < 0.4:  # side lobes
        spread = ndimage.uniform_filter1d(amplitude, int(rng.uniform(0.1, 0.6) * size) + 1, axis=1)
        amplitude += rng.uniform(0.05, 0.35) * spread
    floor = rng.uniform(0.01, 0.15)
    if rng.random() < 0.35:  # reverberation near the probe
        fading = np.exp(-np.arange(shape[0], dtype=np.float32) / rng.uniform(15, 80))[:, None]
        streaks = np.exp(0.5 * smooth_noise(shape, np.array([rng.uniform(3, 15), 60]), rng))
        amplitude = np.hypot(amplitude, rng.uniform(0.2, 1) * fading * streaks)
    return np.hypot(amplitude, floor) * np.abs(1 + speckle * (grain - 1))


def _speckle(shape: Shape, widths: Array, rng: np.random.Generator) -> Array:
    """Rayleigh noise of mean 1, with a grain of `widths` pixels."""
    noise = rng.standard_normal((2, *shape), np.float32)
    speckle = np.hypot(*ndimage.gaussian_filter(noise, (0, *widths), truncate=2.5))
    return speckle / speckle.mean()


def _displayed(amplitude: Array, rng: np.random.Generator) -> Array:
    """Compressed, filtered and cut to a dynamic range."""
    gain = np.exp(rng.uniform(-0.5, 5.5)) / np.quantile(amplitude[::4, ::4], 0.99)
    grey = np.log1p(amplitude * np.float32(gain))
    if rng.random() < 0.5:
        grey += rng.uniform(0.4, 1) * (ndimage.gaussian_filter(grey, rng.uniform(0.6, 2)) - grey)
    black, white = np.quantile(grey[::4, ::4], [rng.uniform(0, 0.6) ** 2, rng.uniform(0.98, 1)])
    return grey.clip(black, white) - black
