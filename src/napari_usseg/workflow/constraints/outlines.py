"""Apply pins and strokes to any `Outline`: each path takes the edits that are nearest to it."""

import numpy as np
import scipy

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours, topology
from napari_usseg.geometry.bending import bend, bend_curve, is_among, snapped
from napari_usseg.geometry.masks import components, rasterise, trace_all
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.validity import is_valid
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.constraints.apply import REACH, apply_constraints, check_pins
from napari_usseg.workflow.constraints.strokes import Strokes
from napari_usseg.workflow.task import Edits

# A stroke that touches no border becomes a hole or a piece if it is this far away, or this large.
# These were set by hand, so that a dab beside the border still moves the border.
_FAR = 0.5  # radii of the nearest path
_LARGE = 0.15  # of the nearest path's area
_ENCLOSED = 0.3  # of the region's area; a smaller loop of stroke asks to be filled
_TOUCHING = 1.0  # pixels between a stroke's pixel and a path

_GAP = 1.5  # pixels left between a path and one that was pushed out of its way
_MOST_PUSHES = 30
_SAMPLES = 256  # of a path, in which to look for the part that crossed another


def constrained_outline(
    outline: Outline, edits: Edits, frame: Frame, sources: Array | None = None
) -> Outline:
    """The outline with every pin as an exact vertex, and every stroke on its right side.

    Each pin draws the path nearest to it, or to its entry in `sources`, and a path that is in the
    way moves aside. Strokes may add, remove and join pieces and holes.
    """
    check_pins(edits.pins, frame)
    sources = edits.pins if sources is None else sources
    if not outline.closed:
        return _constrained_open(outline, edits, frame, sources)
    strokes = Strokes.around(outline.vertices, edits)
    if strokes is not None:
        outline = _with_separate_strokes(outline, strokes, frame.aspect)
    encloses = strokes is not None and _encloses_a_hole(strokes, outline)
    if outline.is_polygon and not encloses:
        return outline.with_paths([apply_constraints(outline.contour, edits, frame, sources)])
    outline = _through_pins(outline, edits.pins, frame, sources)
    strokes = Strokes.around(outline.vertices, edits)
    if strokes is None or len(strokes.broken(outline.paths)) == 0:
        return outline
    pushed = None if encloses else _pushed_past_strokes(outline, strokes, edits.pins, frame)
    return pushed or _repainted(outline, strokes, edits.pins, frame.aspect)


def pin_owners(outline: Outline, pins: Array, aspect: Array) -> Array:
    """The number of the path that is nearest to each pin, in real distance."""
    return outline.transformed(aspect).nearest_path(pins * aspect)[0]


def _constrained_open(outline: Outline, edits: Edits, frame: Frame, sources: Array) -> Outline:
    if any(mask is not None and mask.any() for mask in (edits.inside, edits.outside)):
        raise InputError(f"A {outline.kind} has no inside, so it takes pins but no strokes.")
    path, pins, aspect = outline.contour, edits.pins, frame.aspect
    if is_among(pins, path).all():
        return outline
    if outline.kind == "pair":
        for pin, source in zip(pins, sources, strict=True):  # the newest pin of each end wins
            path[np.hypot(*((outline.paths[0] - source) * aspect).T).argmin()] = pin
        return Outline.pair(*path)
    reach = REACH * contours.path_length(path * aspect)
    bent = bend_curve(path * aspect, pins * aspect, reach, sources * aspect) / aspect
    return Outline.curve(snapped(bent, pins))


def _through_pins(outline: Outline, pins: Array, frame: Frame, sources: Array) -> Outline:
    """Bend each path of a region through its own pins, and push the others out of its way."""
    owners, aspect = pin_owners(outline, sources, frame.aspect), frame.aspect
    paths, moved = list(outline.paths), []
    for index in dict.fromkeys(owners[::-1].tolist()):  # the path with the newest pin first
        own = owners == index
        if not is_among(pins[own], paths[index]).all():
            paths[index] = apply_constraints(paths[index], Edits(pins[own]), frame, sources[own])
            moved.append(index)
    for _ in range(_MOST_PUSHES):
        crossing = topology.find_crossing(paths)
        if crossing is None or not set(crossing.paths) & set(moved):
            break
        mover = next(index for index in moved if index in crossing.paths)
        other = sum(crossing.paths) - mover
        was_inside = topology.contains(outline.paths[other], outline.paths[mover]).mean() > 0.5
        fixed = pins[owners == other]
        pushed = _pushed_aside(
            paths[other] * aspect, paths[mover] * aspect, was_inside, fixed * aspect
        )
        paths[other] = snapped(pushed / aspect, fixed)
        moved.append(other)
    if topology.find_crossing(paths) is not None:
        raise InputError("These pinned points would make two borders of the outline cross.")
    # A border may have moved right over a small hole or piece, which then is none any more.
    kept: list[int] = []
    nesting = topology.parents(paths)
    for index in np.argsort([-contours.signed_area(path) for path in paths]).tolist():
        parent = nesting[index]
        while parent is not None and parent not in kept:
            parent = nesting[parent]
        if outline.is_hole[index] == (parent is not None and not outline.is_hole[parent]):
            kept.append(index)
    if not np.isin(owners, kept).all():
        raise InputError("These pinned points would move a border over a pinned hole or piece.")
    return Outline.nested(paths[index] for index in sorted(kept))


def _pushed_aside(path: Array, mover: Array, was_inside: bool, pins: Array) -> Array:
    """Bend `path` past the point of `mover` that went furthest through it."""
    points = np.vstack((mover, contours.resample(mover, _SAMPLES)))
    points = points[topology.contains(path, points) != was_inside]
    if len(points) == 0:  # only a corner of `path` pokes through
        points = contours.points_at(mover, contours.nearest_on(mover, path)[1])
        points = points[[contours.nearest_on(path, points)[0].argmin()]]
    distances, positions = contours.nearest_on(path, points)
    worst = distances.argmax()
    outward = contours.normals(path)[round(positions[worst]) % len(path)]
    target = points[worst] + _GAP * outward * (1 if was_inside else -1)
    sources = np.vstack((pins, contours.points_at(path, positions[[worst]])))
    return bend(path, np.vstack((pins, target)), REACH * contours.perimeter(path), sources)


def _separate(strokes: Strokes, outline: Outline) -> list[Array]:
    """The (n, 2) pixels of each connected stroke that has some on the wrong side."""
    covered, found = strokes.covered(outline.paths), []
    for painted, wrong in ((strokes.inside, ~covered), (strokes.outside, covered)):
        labels, _ = scipy.ndimage.label(painted, np.ones((3, 3)))
        pixels = scipy.ndimage.value_indices(labels, ignore_value=0)
        found += [np.transpose(pixels[i]) for i in np.unique(labels[painted & wrong])]
    return [each + strokes.origin for each in found]


def _distances(outline: Outline, pixels: Array, aspect: Array) -> Array:
    """The least real distance from some pixels to each path."""
    return np.array(
        [contours.nearest_on(path * aspect, pixels * aspect)[0].min() for path in outline.paths]
    )


def _with_separate_strokes(outline: Outline, strokes: Strokes, aspect: Array) -> Outline:
    """Add a hole or a piece for each stroke that lies well apart from every border."""
    added: list[Array] = []
    for pixels in _separate(strokes, outline):
        distances = _distances(outline, pixels, aspect)
        nearest = outline.paths[distances.argmin()]
        is_far = distances.min() > _FAR * contours.radius_of(nearest * aspect)
        is_large = len(pixels) > _LARGE * contours.signed_area(nearest)
        if distances.min() > _TOUCHING * aspect.max() and (is_far or is_large):
            mask = np.zeros_like(strokes.inside)
            mask[tuple((pixels - strokes.origin).T)] = True
            added += [path + strokes.origin for path in trace_all(mask)[0]]
    return Outline.nested([*outline.paths, *added]) if added else outline


def _encloses_a_hole(strokes: Strokes, outline: Outline) -> bool:
    """Whether the inside strokes make a large hole, as when they close a horseshoe."""

    def large_holes(mask: Array) -> int:
        sizes = components(~np.pad(mask, 1))[1][2:]  # the first is the surround
        return int(np.count_nonzero(sizes > _ENCLOSED * outline.area()))

    covered = strokes.covered(outline.paths)
    return large_holes(covered | strokes.inside) > large_holes(covered)


def _pushed_past_strokes(
    outline: Outline, strokes: Strokes, pins: Array, frame: Frame
) -> Outline | None:
    """Move the nearest path past each stroke. None if a stroke joins, cuts or covers paths."""
    aspect = frame.aspect
    wrong = np.zeros(strokes.inside.shape, dtype=int)  # the number of the path to move, from 1
    broken = strokes.covered(outline.paths) != strokes.inside
    for pixels in _separate(strokes, outline):
        distances = _distances(outline, pixels, aspect)
        if np.count_nonzero(distances <= _TOUCHING * aspect.max()) > 1:
            return None
        at = tuple((pixels - strokes.origin).T)
        wrong[at] = broken[at] * (distances.argmin() + 1)
    painted, owners = strokes.inside | strokes.outside, pin_owners(outline, pins, aspect)
    paths = list(outline.paths)
    for index in np.unique(wrong[wrong > 0]) - 1:
        within = strokes.covered(paths[index]) ^ (wrong == index + 1)
        own = Strokes(strokes.origin, painted & within, painted & ~within)
        try:
            paths[index] = apply_constraints(
                paths[index], own.as_edits(pins[owners == index], frame.shape), frame
            )
        except InputError:  # no polygon can do it, but other pieces and holes can
            return None
    result = outline.with_paths(paths)
    return result if is_valid(result) and len(strokes.broken(result.paths)) == 0 else None


def _repainted(outline: Outline, strokes: Strokes, pins: Array, aspect: Array) -> Outline:
    """Paint the strokes into the region's pixels and trace it. Untouched paths stay as they are."""
    mask = (strokes.covered(outline.paths) | strokes.inside) & ~strokes.outside
    if not mask.any():
        raise InputError("The strokes painted outside cover the whole outline.")
    traced = Outline.from_mask(mask).transformed(offset=strokes.origin)

    def pixels_of(path: Array) -> bytes:
        return np.packbits(rasterise(path - strokes.origin, mask.shape)).tobytes()

    untouched = {pixels_of(path): path for path in outline.paths}
    kept = traced.with_paths(untouched.get(pixels_of(path), path) for path in traced.paths)
    for candidate in (kept, traced):
        owners, paths = pin_owners(candidate, pins, aspect), list(candidate.paths)
        for index in np.unique(owners):
            own = np.unique(pins[owners == index], axis=0)
            paths[index] = snapped(bend(paths[index] * aspect, own * aspect, 0.0) / aspect, own)
        result = candidate.with_paths(paths)
        if is_valid(result) and len(strokes.broken(result.paths)) == 0:
            return result
    raise InputError("No outline can satisfy these strokes and pinned points together.")
