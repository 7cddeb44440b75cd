"""Find the scan of each reading in a study file, among those that are open or beside the file."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import permutations
from operator import ne
from pathlib import Path
from typing import Any

import numpy as np

from napari_usseg.annotation.source import Source
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array
from napari_usseg.io import names
from napari_usseg.io.fingerprints import same_pixels, scan_fingerprint
from napari_usseg.io.frames import still_or_cine
from napari_usseg.io.reading import read
from napari_usseg.io.scan import Scan
from napari_usseg.io.study import Study

_MOST_FILES_READ = 32  # beside the study, where none has the bytes of its scan
_COLOUR_AXES = ((), (3,), (4,))


def matching_steps(study: Study, sources: Sequence[Source], folder: Path) -> Steps[Source | None]:
    """The study's scan: one of `sources`, or else one that is read for it. None if it is nowhere.

    Pixels decide. A format 1 study has no signature, so that is taken from the file which has its
    fingerprint. A study with neither matches nothing.
    """
    signature, own_file = study.signature, None
    if signature is not None and (found := _best_match(sources, study, signature)):
        return found
    if signature is None and study.scan is None:
        return None
    open_files = [source.path for source in sources if source.path]
    files = list(dict.fromkeys([*open_files, *_scan_files(folder), folder]))
    for path in files if study.scan else ():
        yield Step("Looking for the scan", 0.3)
        with suppress(OSError, InputError):  # such as somebody else's file
            if scan_fingerprint(path) == study.scan:
                own_file = path
                break
    if signature is None:
        own = None if own_file is None else Source.of(read(own_file))
        if own is None or not (turned := next(_orientations(own, study.shape), None)):
            return None
        return _best_match(sources, study, turned.signature) or turned
    for path in [own_file] if own_file else files[:_MOST_FILES_READ]:
        yield Step("Looking for the scan", 0.6)
        with suppress(OSError, InputError):
            if found := _best_match([Source.of(read(path))], study, signature):
                return found
    return None


def _scan_files(folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        with suppress(OSError):
            if entry.is_dir() or names.is_scan_file(entry):
                yield entry


def _best_match(sources: Sequence[Source], study: Study, signature: str) -> Source | None:
    """The closest match, since neighbouring frames of a cine can pass for each other.

    Of equals, a source that matches as it is comes before one whose axes need another order.
    """
    candidates = [each for source in sources for each in _orientations(source, study.shape)]
    candidates.sort(key=lambda each: each not in sources)
    matches = [each for each in candidates if same_pixels(each.signature, signature)]
    return min(matches, key=lambda each: sum(map(ne, each.signature, signature)), default=None)


def _orientations(source: Source, shape: tuple[int, ...]) -> Iterator[Source]:
    """The source, and its pixels with their axes in each other order, wherever that has `shape`."""
    if source.shape == shape:
        yield source
    sizes = tuple(source.pixels.shape)
    long_axes = [axis for axis, size in enumerate(sizes) if size > 1]
    wanted = tuple(size for size in shape if size > 1)
    for axes in permutations(long_axes) if len(long_axes) <= 4 else ():
        ordered = tuple(sizes[axis] for axis in axes)
        if any(ordered == wanted + colour for colour in _COLOUR_AXES):
            scan = _transposed(source.pixels, axes, shape)
            yield Source.of(scan, source.name)


def _transposed(pixels: Any, axes: tuple[int, ...], shape: tuple[int, ...]) -> Scan:
    """A lazy scan of `shape`, with these axes of `pixels` as frames, rows, columns and colours."""
    count = shape[0] if len(shape) == 3 else 1
    in_frame = axes[count > 1 :]

    def frame(number: int) -> Array:
        index: list[Any] = [slice(None) if a in in_frame else 0 for a in range(len(pixels.shape))]
        if count > 1:
            index[axes[0]] = number
        return np.asarray(pixels[tuple(index)]).transpose(np.argsort(np.argsort(in_frame)))

    frames = still_or_cine(frame, count)
    return Scan(frames[None] if shape[:-2] == (1,) else frames, rgb=len(in_frame) == 3)
