"""Recognise a scan again: its file by a hash of its bytes, and its pixels by a signature."""

import hashlib
from pathlib import Path

import numpy as np

from napari_usseg.base.types import Array, FramesLike, PathLike
from napari_usseg.io import names
from napari_usseg.io.scan import Scan

_FINGERPRINT_BYTES = 1 << 18

# These define the signature in study files, so changing one needs a new format. All set by hand.
SIGNATURE_LENGTH = 2400
_FRAMES = 3  # the first, the middle and the last
_PAIR_REACH = 1 / 16  # of the frame's size
_LUMA = (0.299, 0.587, 0.114)
_LEVEL_EDGES = (-0.2, -0.05, 0.05, 0.2)  # of the scale: the 90th percentile of the differences
_MOST_SCALE = 1 / 6  # of the largest difference
_EQUAL = 2  # the level of two pixels that are about equal

_MOST_CONFLICTS = 0.01  # of the pairs that differ clearly. Set by hand; see docs/study.md


def scan_fingerprint(path: PathLike) -> str:
    """A hash that recognises a file after it is renamed or moved, from a few parts of its bytes."""
    digest = hashlib.sha256()
    for file in names.parts_of(Path(path))[:2]:
        size = file.stat().st_size
        digest.update(str(size).encode())
        with file.open("rb") as stream:
            for start in (0, size // 2, max(size - _FINGERPRINT_BYTES, 0)):
                stream.seek(start)
                digest.update(stream.read(_FINGERPRINT_BYTES))
    return digest.hexdigest()[:32]


def scan_signature(scan: Scan) -> str:
    """The signature of a scan's pixels, for `Study.signature`."""
    return pixel_signature(scan.pixels if scan.is_cine else [scan.pixels], scan.frame_count)


def pixel_signature(frames: FramesLike, count: int) -> str:
    """Digits that recognise `count` frames whatever their dtype, grey scale or colour channels.

    Each digit says, in five levels, how much brighter one pixel is than another near it. Unlike a
    hash, this survives the rounding of another decoder. At most three frames are read, and no
    picture can be made from the result.
    """
    chosen = np.unique(np.linspace(0, count - 1, _FRAMES).astype(int))
    # An additive recurrence spreads the pairs evenly, and depends on no random generator.
    places = np.arange(1, SIGNATURE_LENGTH + 1)[:, None] * np.sqrt([2, 3, 5, 7]) % 1
    parts = zip(chosen.tolist(), np.array_split(places, len(chosen)), strict=True)
    differences = np.concatenate([_differences(np.asarray(frames[i]), at) for i, at in parts])
    sizes = np.abs(differences[differences != 0])
    # Bright text must not set the scale, or all dim scans on one screen would look alike.
    scale = min(np.percentile(sizes, 90), _MOST_SCALE * sizes.max()) if len(sizes) else 1.0
    return "".join(map(str, np.digitize(differences / scale, _LEVEL_EDGES).tolist()))


def conflict(first: str, second: str) -> float:
    """The share of pixel pairs on which two signatures are two or more levels apart."""
    ours, theirs = (np.array(list(each), dtype=int) for each in (first, second))
    clear = (np.abs(ours - _EQUAL) > 1) | (np.abs(theirs - _EQUAL) > 1)
    return int((np.abs(ours - theirs) > 1).sum()) / max(int(clear.sum()), 1)


def same_pixels(first: str, second: str) -> bool:
    """Whether two signatures are of the same pixels."""
    return conflict(first, second) <= _MOST_CONFLICTS


def _differences(frame: Array, places: Array) -> Array:
    """The grey difference of one pair of pixels for each row of (n, 4) numbers from 0 to 1."""
    first = places[:, :2]
    second = (first + 2 * _PAIR_REACH * (places[:, 2:] - 0.5)) % 1
    size = np.array(frame.shape[:2])
    pixels = np.minimum((np.stack([first, second]) * size).astype(int), size - 1)
    values = np.nan_to_num(frame[pixels[..., 0], pixels[..., 1]].astype(float), posinf=0, neginf=0)
    grey = values if values.ndim == 2 else values[..., :3] @ _LUMA
    return grey[0] - grey[1]
