"""Generated scanner screens, with the true extent of the scan and a black cavity in it."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter

PROBES = ("fan", "convex", "linear")


@dataclass
class Generated:
    image: np.ndarray
    scan: np.ndarray
    echoes: np.ndarray
    cavity: np.ndarray
    click: tuple[float, float]


def screen(seed, probe, surround, gain, jpeg=False, moment=0):
    """`gain` 1 fills the scan with speckle, and 0 leaves only three bright layers.

    Screens that differ only in `moment` are frames of one cine.
    """
    random = np.random.default_rng(seed)
    height = int(random.integers(300, 620))
    shape = height, int(height * random.uniform(1.25, 1.5))
    down, across = np.indices(shape) / height
    across -= shape[1] / height / 2
    if probe == "linear":
        depth = (down - 0.16) / 0.66
        scan = np.abs(across) < random.uniform(0.25, 0.4)
    else:
        radius, angle = (0.0, 0.62) if probe == "fan" else (0.25, 0.48)
        depth = (np.hypot(down - 0.16 + radius, across) - radius) / 0.66
        scan = np.abs(np.arctan2(across, down - 0.16 + radius)) < angle
    scan &= (depth > 0) & (depth < 1)
    layers = (depth < 0.15) | (np.abs(depth - 0.36) < 0.04) | (depth > 0.8)
    cavity = np.hypot((depth - 0.6) / 0.17, across / 0.13) < 1
    noise = np.random.default_rng([seed, moment]).normal(size=(2, *shape))
    speckle = np.hypot(*gaussian_filter(noise, (0, 0.6, 1.2)))
    speckle *= np.where(layers, 110, 70) / speckle.mean()
    levels = (speckle * max(gain, 1) - ~layers * 250 * max(1 - gain, 0)).clip(0, 255) * ~cavity
    picture = Image.fromarray(np.where(scan, levels, surround).astype(np.uint8))
    _decorate(picture, random, 0 if surround > 127 else 255, moment)
    if jpeg:
        picture.save(file := io.BytesIO(), "JPEG", quality=int(random.integers(70, 95)))
        picture = Image.open(file)
    click = 0.556 * height, shape[1] / 2
    return Generated(np.asarray(picture), scan, scan & (levels > 10), cavity, click)


def _decorate(picture, random, ink, moment):
    pen, (width, height) = ImageDraw.Draw(picture), picture.size
    font = ImageFont.load_default(height // 36)
    if random.random() < 0.5:
        pen.rectangle((0, 0, width, 0.08 * height), int(random.integers(40, 200)))
    pen.text((0.1 * width, 0.02 * height), "ROE, Jane  1961-03-04  General Hospital", ink, font)
    pen.text((4, 0.15 * height), "2D\nGain 54\nDR 60\n28 Hz", ink, font)
    if random.random() < 0.5:
        box = np.multiply((0.05, 0.01, 0.5, 0.09), (width, height) * 2)
        pen.rectangle(box.tolist(), int(random.integers(20, 255)))
    for row in range(height // 3):
        ends = 0.95 * width, row + height // 5, 0.98 * width, row + height // 5
        pen.line(ends, 255 - 765 * row // height)
    cols = np.arange(0.1 * width, 0.9 * width)
    beat = np.sin(cols / 25 + moment) ** 15
    pen.line(np.c_[cols, height * (0.93 - 0.04 * beat)].ravel().tolist(), abs(ink - 40), 2)
