"""Cines of any size and length, for the benchmarks of speed."""

import tempfile
from pathlib import Path

import numpy as np
import pydicom
import tifffile
from PIL import Image
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate, generate_frames

import napari_usseg as us
from napari_usseg.speckle.phantoms import pulsing_vessel

ECHO = get_testdata_file("color3d_jpeg_baseline.dcm", download=False)
"""A real apical cine of 120 frames of 480 x 640, at 30 a second."""


def resized(frames, size):
    """Grey frames with `size` columns, and their shape kept."""
    rows = round(size * frames.shape[1] / frames.shape[2])
    return np.array([Image.fromarray(f).resize((size, rows), Image.BILINEAR) for f in frames])


def heart_loop(size, count):
    """Up to `count` frames of the real cine."""
    return resized(np.asarray(us.read(ECHO).pixels[:count])[..., 0], size)


def vessel_loop(size):
    """One pulse of a phantom, and a point in its lumen."""
    vessel = pulsing_vessel(frames=30, size=min(size, 512))
    point = np.argwhere(vessel.mask[0]).mean(axis=0) * size / vessel.mask.shape[2]
    return resized(np.clip(vessel.image, 0, 255).astype(np.uint8), size), point


def write_cine(folder, loop, count):
    """A TIFF of `count` frames that repeat `loop`, in a new subfolder."""
    path = Path(tempfile.mkdtemp(dir=folder)) / "cine.tif"
    frames = (loop[index % len(loop)] for index in range(count))
    tifffile.imwrite(path, frames, shape=(count, *loop.shape[1:]), dtype=loop.dtype)
    return path


def write_echo(path, frames):
    """A JPEG DICOM of these frames of the real cine."""
    file = pydicom.dcmread(ECHO)
    jpegs = list(generate_frames(file.PixelData, number_of_frames=file.NumberOfFrames))
    file.PixelData = encapsulate([jpegs[index] for index in frames], has_bot=False)
    file.NumberOfFrames = len(frames)
    file.save_as(path)
    return file
