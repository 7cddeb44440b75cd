"""Which borders a set of labels has: the structures that wrap others, and the pieces and holes.

Most labels decide. A label that departs from them is repaired or left out, and named.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import centroid, signed_area
from napari_usseg.geometry.masks import bounds, trace_all
from napari_usseg.prior.structures import MAX_BORDERS, Border

FEWEST_PIXELS = 16
# Set by hand.
_MAIN_SHARE = 0.8  # of a structure's area, that its expected pieces must hold
_LEAST_SHARE = 0.05  # of that area; a smaller piece or hole is a slip of the brush
_WRAPPED_SHARE = 0.8  # of a structure's pixels, that must lie within its wrapper


class UnusableLabelError(InputError):
    """One structure of one label cannot be used. The message ends a sentence about it."""


@dataclass(frozen=True)
class Parts:
    """The contours of a mask's pieces and of its holes, largest first."""

    pieces: list[Array]
    holes: list[Array]

    @classmethod
    def of(cls, mask: Array) -> "Parts":
        """Trace a mask that is not empty."""
        traced = list(zip(*trace_all(mask), strict=True))
        return cls(*([path for path, hole in traced if hole == kind] for kind in (False, True)))

    def counts(self) -> tuple[int, int]:
        """How many pieces and holes are large enough to be meant."""
        least = max(_LEAST_SHARE * _areas(self.pieces).sum(), FEWEST_PIXELS - 1)
        pieces, holes = (int((_areas(paths) > least).sum()) for paths in (self.pieces, self.holes))
        return max(pieces, 1), holes


@dataclass(frozen=True)
class Topology:
    """For each structure: those that it wraps, and how many pieces and holes it has with them.

    Several pieces or holes are numbered along the image's axis `axes[structure]`.
    """

    wraps: list[list[int]]
    counts: list[tuple[int, int]]
    axes: list[int]

    @classmethod
    def of(cls, samples: Sequence[Sequence[Array | None]]) -> "Topology":
        """Judge from a sample of labels, each a mask or None for every structure."""
        structures = range(len(samples[0]))
        wraps = [[i for i in structures if _mostly_wraps(samples, j, i)] for j in structures]
        counts, axes = [], []
        for index in structures:
            whole = [_whole(masks, index, wraps[index]) for masks in samples]
            parts = [Parts.of(mask) for mask in whole if mask is not None]
            votes = Counter(sorted(each.counts() for each in parts))
            count = votes.most_common(1)[0][0] if votes else (1, 0)
            spreads = [
                np.ptp([centroid(path) for path in paths[:n]], axis=0)
                for each in parts
                if each.counts() == count
                for paths, n in zip((each.pieces, each.holes), count, strict=True)
                if n > 1
            ]
            counts.append(count)
            axes.append(int(np.sum(spreads, axis=0).argmax()) if spreads else 0)
        if (total := int(np.sum(counts))) > MAX_BORDERS:
            raise InputError(
                f"The labels have {total} borders, counting each piece and hole; "
                f"a prior can learn {MAX_BORDERS}."
            )
        return cls(wraps, counts, axes)

    @property
    def borders(self) -> list[Border]:
        """The main border of each structure, and then the others of each."""
        order = sorted(range(len(self.wraps)), key=lambda index: len(self.wraps[index]))
        main, others = [], []
        for index, (pieces, holes) in enumerate(self.counts):
            depth = 2 * order.index(index) + 1
            main.append(Border(index, False, depth))
            others += [main[-1]] * (pieces - 1) + [Border(index, True, depth - 1)] * holes
        return main + others

    def trace(self, masks: Sequence[Array | None], index: int) -> tuple[list[Array], str]:
        """The contours of one structure in the order of `borders`, and any repair made."""
        whole = _whole(masks, index, self.wraps[index])
        if whole is None:
            raise UnusableLabelError("what it encloses is not labelled")
        parts, (pieces, holes) = Parts.of(whole), self.counts[index]
        areas, found = _areas(parts.pieces), parts.counts()
        if areas[:pieces].sum() < _MAIN_SHARE * areas.sum():
            raise UnusableLabelError(f"it is fragmented into {len(areas)} pieces")
        if areas[0] < FEWEST_PIXELS - 1:
            raise UnusableLabelError(f"it has fewer than {FEWEST_PIXELS} pixels")
        if whole.all():
            raise UnusableLabelError("it fills the whole image")
        if found[0] < pieces or found[1] < holes:
            raise UnusableLabelError("it has fewer pieces or holes than most labels")
        repair = "Filled a hole, which most labels lack, in" if found[1] > holes else ""
        if len(areas) > pieces:
            kept = "largest" if pieces == 1 else f"{pieces} largest"
            repair = f"Kept the {kept} of the {len(areas)} fragments of"

        def in_order(paths: list[Array]) -> list[Array]:
            return sorted(paths, key=lambda path: centroid(path)[self.axes[index]])

        return in_order(parts.pieces[:pieces]) + in_order(parts.holes[:holes]), repair


def _areas(paths: Iterable[Array]) -> Array:
    return np.array([signed_area(path) for path in paths])


def _whole(masks: Sequence[Array | None], index: int, wrapped: list[int]) -> Array | None:
    """A structure's mask together with those that it wraps; None if any is unlabelled."""
    members = [mask for i in (index, *wrapped) if (mask := masks[i]) is not None]
    if len(members) <= len(wrapped):
        return None
    return np.logical_or.reduce(members) if wrapped else members[0]


def _mostly_wraps(samples: Sequence[Sequence[Array | None]], outer: int, inner: int) -> bool:
    votes = [
        _wraps(wrapper, wrapped)
        for masks in samples
        if outer != inner
        and (wrapper := masks[outer]) is not None
        and (wrapped := masks[inner]) is not None
    ]
    return 2 * sum(votes) > len(votes)


def _wraps(outer: Array, inner: Array) -> bool:
    """Whether `inner` touches `outer`, and most of it has `outer` on three sides or more."""
    box = bounds(outer | inner)
    outer, inner = outer[box], inner[box]
    touching = (outer[1:] & inner[:-1]).any() or (outer[:-1] & inner[1:]).any()
    sides = sum(
        np.flip(np.maximum.accumulate(np.flip(outer, flip), axis), flip).astype(np.uint8)
        for axis in (0, 1)
        for flip in ((), axis)
    )
    return bool(touching and (np.asarray(sides)[inner] >= 3).mean() > _WRAPPED_SHARE)
