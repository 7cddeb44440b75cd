"""From traced labels to outline sets whose points correspond, and their common arrangement."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.labels import TracedLabels
from napari_usseg.prior.structures import Border, Structures

# Set by hand.
_TOUCHING = 0.025  # object sizes, and at least 1.5 pixels
_MAJORITY = 0.6
_BASE_SHARES = 0.05, 0.4  # of the perimeter
_STRAIGHT = 0.9  # a base's chord over its length
_CORNER_SLOPE = 1.2  # a wall that leans out less steeply from the base is part of the base
_STRAY_TURN = np.radians(70)
_SAMPLES = 256
_SAMPLED_LABELS = 64
_MIRROR_GAIN = 0.15  # object sizes by which a label's mirror image must suit the others better


def correspond(labels: TracedLabels) -> tuple[Array, Array, Structures]:
    """The upright (labels, borders, POINTS) outline sets, which are labelled, and the structures.

    An unlabelled border holds the outline that its neighbours suggest.
    """
    traced = [
        [c if c is None else ol.as_points(label.field.upright(c)) for c in label.contours]
        for label in labels.usable
    ]
    labelled = np.array([[contour is not None for contour in row] for row in traced])
    sets = np.zeros((*labelled.shape, ol.POINTS), complex)
    borders = list(labels.borders)
    for index, border in enumerate(borders):
        rows = [(own, row) for row in traced if (own := row[index]) is not None]
        own_contours = [own for own, _ in rows]
        outlines, has_base_plane = ol.correspond(own_contours)
        if has_base_plane:
            outlines = _without_strays(own_contours, outlines)
        # A stretch shared with a neighbour marks a base more surely than corners do.
        for other in range(index):
            on_base = [_shared_base(own, row[other]) for own, row in rows]
            both = labelled[labelled[:, index], other].sum()
            if sum(each is not None for each in on_base) > _MAJORITY * both:
                outlines, has_base_plane = _completed(own_contours, on_base), True
                break
        sets[labelled[:, index], index] = outlines
        borders[index] = border._replace(has_base_plane=has_base_plane)
    template = _template(sets, labelled)
    for row, known in zip(sets, labelled, strict=True):
        if not known.all():
            first = int(known.argmax())
            options = [
                ol.with_border(t, first, row[first]) for t in (template, ol.mirrored(template))
            ]
            misfit = [np.abs(each - row)[known].sum() for each in options]
            row[~known] = options[int(misfit[1] < 0.7 * misfit[0])][~known]
    shared = _shared_points(sets, labelled, borders)
    return sets, labelled, Structures(labels.values, tuple(borders), template, shared)


def _touching(points: Array, contour: Array, size: float) -> Array:
    return contours.nearest_on(contour, points)[0] < max(_TOUCHING * size, 1.5)


def _shared_base(contour: Array, neighbour: Array | None) -> Array | None:
    """The outline whose base is the short straight stretch that a contour shares, if it has one."""
    if neighbour is None:
        return None
    ring, other = (contours.resample(each, _SAMPLES) for each in (contour, neighbour))
    on = _touching(ring, other, contours.size_of(ring))
    if not _BASE_SHARES[0] < on.mean() < _BASE_SHARES[1]:
        return None
    at = np.flatnonzero(on)
    gap = int(np.diff(at, append=at[0] + _SAMPLES).argmax())
    ends = ring[[at[gap], at[(gap + 1) % len(at)]]]
    chord = complex(*(ends[1] - ends[0]))
    if abs(chord) <= max(_STRAIGHT * (on.mean() - 1 / _SAMPLES) * contours.perimeter(ring), 0):
        return None
    # In these coordinates the chord runs from 0 to 1.
    local, beyond = (ol.as_complex(each - ends[0]) / chord for each in (ring, other))
    side = np.sign(local.imag.mean())
    if side != np.sign(beyond.imag.mean()):
        return ol.from_hinges(contour, ends, pointed=False)
    # The base of a wrapper goes on past that of what it wraps, to its own corners.
    corners = [(way * local.real - _CORNER_SLOPE * side * local.imag).argmax() for way in (-1, 1)]
    return ol.from_hinges(contour, ring[corners])


def _without_strays(traced: list[Array], outlines: Array) -> Array:
    """The outlines, with those whose base was found at another end made to agree with the rest."""
    axes = outlines[:, ol.APEX] - outlines.mean(axis=1)
    turns = np.abs(np.angle(axes / (axes / np.abs(axes)).mean()))
    return _completed(
        traced, [o if t < _STRAY_TURN else None for o, t in zip(outlines, turns, strict=True)]
    )


def _completed(traced: list[Array], outlines: list[Array | None]) -> Array:
    """The outlines, with each missing one matched to the mean of the others."""
    mean = ol.normalised(np.array([each for each in outlines if each is not None])).mean(axis=0)
    pairs = zip(traced, outlines, strict=True)
    return np.array([ol.aligned(contour, mean) if own is None else own for contour, own in pairs])


def _template(sets: Array, labelled: Array) -> Array:
    """The mean of the sets about their first border, each mirrored if that suits the others."""
    sets, labelled = ol.normalised_sets(sets[labelled[:, 0]]), labelled[labelled[:, 0]]
    centres = sets.mean(axis=2)
    reference = centres[labelled.argmax(axis=0), np.arange(labelled.shape[1])]
    gain = np.abs(centres - reference) - np.abs(centres.conj() - reference)
    mirror = gain.mean(axis=1, where=labelled) > _MIRROR_GAIN
    mirror ^= mirror.mean() > 0.5
    sets[mirror] = ol.mirrored(sets[mirror])
    return sets.mean(axis=0, where=labelled[..., None])


def _shared_points(sets: Array, labelled: Array, borders: list[Border]) -> Array:
    """`Structures.shared`. A point counts as its mirror image does, since displays vary."""
    shared = np.full(sets.shape[1:], -1)
    for index, border in enumerate(borders):
        for other in (i for i, each in enumerate(borders) if each.depth < border.depth):
            votes = [
                _touching(
                    ol.as_points(row[index]),
                    ol.smooth_contour(row[other], borders[other].has_base_plane),
                    float(ol.size_of(row[index])),
                )
                for row in sets[labelled[:, index] & labelled[:, other]][:_SAMPLED_LABELS]
            ]
            if votes:
                share = np.mean(votes, axis=0)
                on = share + share[ol.MIRROR_ORDER] > _MAJORITY
                shared[index, on & (shared[index] < 0)] = other
    return shared
