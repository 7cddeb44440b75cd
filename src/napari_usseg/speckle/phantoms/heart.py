"""A four-chamber cine with a cavity, myocardium and atrium whose motion is known.

Point scatterers move with the tissue and are imaged along the beams of a sector probe. Anatomy is
in millimetres, as (depth below the apex, distance across), with the septum on the left.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_usseg.base.errors import InputError
from napari_usseg.base.ranges import check_number
from napari_usseg.base.types import Array, Spacing
from napari_usseg.geometry.contours import along, ellipse_in, resample
from napari_usseg.geometry.masks import rasterise
from napari_usseg.speckle.phantoms.single import check_counts

# Set by hand, to resemble an adult heart.
_FIELD_MM = 160.0
_HALF_ANGLE = 0.7
_SAMPLES, _BEAMS = 400, 160
_SCATTERERS = 120_000
_WALL_MM = 9.0
_EDGES_PER_SEGMENT = 10
_APEX = 3 * _EDGES_PER_SEGMENT
_BLOOD = 0.035  # echo amplitude, with the pericardium at 1
_RANGE_DB = 42.0
# Contraction against the share of the beat: ejection, early filling, a pause, the atrial kick.
_PHASES, _CONTRACTIONS = (0, 0.4, 0.68, 0.82, 1), (0, 1, 0.22, 0.18, 0)
_SLICE_MM = np.array([0.1, 0.02])


@dataclass(frozen=True)
class HeartPhantom:
    """A synthetic cine and its truth. Every array has a leading axis of frames.

    Attributes
    ----------
    image : (frames, size, size) uint8 array
    labels : (frames, size, size) uint8 array
        1 is the cavity, 2 the myocardium and 3 the atrium.
    endocardium, epicardium : (frames, 61, 2) arrays
        Material points in pixels, from the septal hinge over the apex (30) to the lateral hinge.
    atrium : (frames, 41, 2) array
        From the septal hinge over the roof to the lateral hinge.
    contraction : (frames,) array
        0 at end-diastole and 1 at end-systole.
    volume_ml, atrial_volume_ml : (frames,) arrays
        With circular cross-sections.
    mass_g : float
        Of the myocardium at end-diastole.
    spacing : (row_mm, col_mm)
    frame_time : float
    """

    image: Array
    labels: Array
    endocardium: Array
    epicardium: Array
    atrium: Array
    contraction: Array
    volume_ml: Array
    atrial_volume_ml: Array
    mass_g: float
    spacing: Spacing
    frame_time: float


def beating_heart(
    frames: int = 60,
    size: int = 256,
    beats: float = 2,
    seed: int = 0,
    *,
    start: float = 0.0,
    heart_rate: float = 60.0,
    strain: float | Sequence[float] = -19.0,
) -> HeartPhantom:
    """An apical four-chamber cine, 160 mm deep, whose speckle moves with the tissue.

    Parameters
    ----------
    frames, size, beats
        The number of frames, of pixels along each side, and of beats.
    seed : int
        Sets the speckle and the heart's size and pose.
    start : float
        The first frame's share of a beat: 0 is end-diastole and 0.4 end-systole.
    heart_rate : float
        Beats a minute.
    strain : one or six numbers
        End-systolic longitudinal strain in percent, of each segment from the basal septum over
        the apex to the basal lateral wall. A value near 0 makes a weak segment.
    """
    check_counts(size, frames, beats)
    check_number(heart_rate, 1.0, 1000.0, "heart rate")
    check_number(start, -np.inf, np.inf, "start")
    strains = np.asarray(strain, dtype=float) / 100
    if strains.shape not in ((), (6,)) or not (np.abs(strains + 0.125) <= 0.225).all():
        raise InputError(f"The strain must be one or six numbers from -35 to 10, not {strain!r}.")
    rng = np.random.default_rng(seed)
    length, radius, tilt, depth = rng.uniform((76, 21, -0.12, 20), (88, 25, 0.12, 26))
    axes = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
    origin = np.array([depth, -0.4 * length * tilt])
    rest, contracted = _anatomy(length, radius, np.broadcast_to(strains, 6))
    contraction = _contraction(start + np.arange(frames) * beats / frames)
    moving = [
        a + contraction[:, None, None] * (b - a) for a, b in zip(rest, contracted, strict=True)
    ]
    mm = _FIELD_MM / size
    endo, epi, atrium = ((each @ axes + origin) / mm + (0, size / 2) - 0.5 for each in moving)

    labels = np.zeros((frames, size, size), dtype=np.uint8)
    for label, borders in ((3, atrium), (2, epi), (1, endo)):
        for frame, border in zip(labels, borders, strict=True):
            frame[rasterise(border, (size, size))] = label
    scatterers, shifts, echoes = _tissue(rest, contracted, rng)
    places = ((scatterers + amount * shifts) @ axes + origin for amount in contraction)
    grid = _scan_grid(size)
    return HeartPhantom(
        np.array([_image(each, echoes, grid, rng) for each in places]),
        labels,
        endo,
        epi,
        atrium,
        contraction,
        np.array([_volume(each, each[_APEX]) for each in moving[0]]),
        np.array([_volume(each, each[len(each) // 2]) for each in moving[2]]),
        1.05 * _wall_volume(*rest[:2]),
        (mm, mm),
        60 / heart_rate * beats / frames,
    )


def _contraction(beats: Array) -> Array:
    """Eases from each phase of the beat to the next."""
    place = np.interp(beats % 1, _PHASES, range(len(_PHASES)))
    eased = np.floor(place) + np.sin(np.pi / 2 * (place % 1)) ** 2
    return np.interp(eased, range(len(_PHASES)), _CONTRACTIONS)


def _anatomy(length: float, radius: float, strains: Array) -> tuple[list[Array], list[Array]]:
    """The endocardium, epicardium and atrium at end-diastole, and then at end-systole."""
    from scipy.optimize import brentq

    turn = np.linspace(-2.1, 2.1, 801)  # an ellipsoid, cut off beyond its widest part
    ellipse = np.c_[length * (1 - np.cos(turn)) / (1 - np.cos(turn[0])), radius * np.sin(turn)]
    endo = along(ellipse, np.linspace(0, 1, 2 * _APEX + 1))
    epi = _thickened(endo, _WALL_MM)

    # Each edge shortens by its segment's strain and turns towards the axis. The apex stays.
    edges = np.diff(endo, axis=0)
    turned = edges * (1, 1 + 0.6 * strains.mean())
    lengths = np.hypot(*edges.T) * (1 + np.repeat(strains, _EDGES_PER_SEGMENT))
    short = np.cumsum(np.vstack([(0, 0), turned * (lengths / np.hypot(*turned.T))[:, None]]), 0)
    short -= short[_APEX]
    wall = _wall_volume(endo, epi)  # muscle keeps its volume
    thickness = brentq(
        lambda mm: _wall_volume(short, _thickened(short, mm)) - wall, 4, 25, xtol=0.01
    )
    roof = length + 38
    return (
        [endo, epi, _atrium(endo, roof, 0.9 * radius)],
        [short, _thickened(short, thickness), _atrium(short, roof + 1, 0.95 * radius)],
    )


def _thickened(endo: Array, mm: float) -> Array:
    """The border `mm` outside the endocardium, which ends on the line through the hinges."""
    outward = np.gradient(endo, axis=0)[:, ::-1] * (-1, 1)
    base = endo[-1] - endo[0]
    outward[0], outward[-1] = -base, base
    return endo + mm * outward / np.hypot(*outward.T)[:, None]


def _atrium(endo: Array, roof: float, radius: float) -> Array:
    """An arc of an ellipse from hinge to hinge, `radius` wide if the hinges allow."""
    middle, half = (endo[0] + endo[-1]) / 2, (endo[-1] - endo[0]) / 2
    reach = np.pi - np.arcsin(min(half[1] / radius, 1))
    turn = np.linspace(-reach, reach, 41)[:, None]
    height = (np.cos(turn) - np.cos(reach)) / (1 - np.cos(reach))
    return middle + half * np.sin(turn) / np.sin(reach) + height * (roof - middle[0], 0)


def _volume(border: Array, tip: Array, hinges: Array | None = None) -> float:
    """Millilitres, from thin circular slices along the line from between the hinges to `tip`."""
    base = (border[[0, -1]] if hinges is None else hinges).mean(axis=0)
    down = (tip - base) / np.hypot(*(tip - base))
    cells = (border - base) @ np.array([down, (-down[1], down[0])]).T / _SLICE_MM
    cells -= (0.5, cells[:, 1].min())
    rows, cols = cells.max(axis=0).astype(int) + 2
    widths = np.count_nonzero(rasterise(cells, (rows, cols)), axis=1) * _SLICE_MM[1]
    return float(np.pi / 4 * _SLICE_MM[0] * (widths @ widths) / 1000)


def _wall_volume(endo: Array, epi: Array) -> float:
    return _volume(epi, endo[_APEX], endo[[0, -1]]) - _volume(endo, endo[_APEX])


def _tissue(
    rest: list[Array], contracted: list[Array], rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The scatterers at end-diastole, their shifts to end-systole, and their complex echoes."""
    from scipy.interpolate import RBFInterpolator

    endo, epi, atrium = rest
    corner, side = np.array([-35, -115]), 230  # the extent of the scene
    length, septum = endo[0, 0], epi[:, 1].min()
    right_ventricle = np.array([(0.22 * length, septum - 27), (length + 4, septum + 4)])
    right_atrium = np.array([(length + 2, septum - 28), (length + 42, septum + 7)])
    annulus = np.vstack([epi[[0, -1]] + (2, 0), epi[[-1, 0]] - (1, 0)])
    grow = np.array([[-4], [4]])
    parts = [
        (_thickened(endo, _WALL_MM + 4), 0.9),
        (ellipse_in(right_ventricle + grow), 0.4),
        (ellipse_in(right_atrium + grow), 0.5),
        (ellipse_in(right_ventricle), 0),
        (ellipse_in(right_atrium), 0),
        (atrium + 0.2 * (atrium - atrium.mean(axis=0)), 0.6),
        (epi, 0.21),
        (annulus, 0.55),
        (endo, 0),
        (atrium + np.array([1.0, 0]), 0),
    ]
    patches = ndimage.gaussian_filter(rng.standard_normal((2 * side, 2 * side)), 8)
    amplitude = 0.13 * np.exp(0.5 * patches / patches.std())
    for border, value in parts:
        amplitude[rasterise(2 * (border - corner), amplitude.shape)] = value
    points = rng.uniform(0, side, (_SCATTERERS * 2, 2))
    echoes = ndimage.map_coordinates(amplitude, 2 * points.T, order=0)
    echoes = echoes * rng.standard_normal(2 * len(points)).view(np.complex128)
    points, echoes = points[echoes != 0], echoes[echoes != 0]

    fixed = resample(ellipse_in(np.array([(-30, -85), (170, 75)])), 24)
    start, end = (np.vstack([a, b, c[1:-1], fixed]) for a, b, c in (rest, contracted))
    nodes = np.indices((side // 2 + 1,) * 2).reshape(2, -1).T * 2 + corner
    field = RBFInterpolator(start, end - start)(nodes).T.reshape(2, side // 2 + 1, -1)
    shifts = np.stack([ndimage.map_coordinates(each, points.T / 2, order=1) for each in field], 1)
    return points + corner, shifts, echoes


def _to_beams(depth: Array, across: Array) -> Array:
    """The sample and the beam at these millimetres from the probe."""
    sample = np.hypot(depth, across) / (0.98 * _FIELD_MM) * (_SAMPLES - 1)
    return np.array([sample, (np.arctan2(across, depth) / _HALF_ANGLE + 1) / 2 * (_BEAMS - 1)])


def _scan_grid(size: int) -> Array:
    rows, cols = (np.indices((size, size)) + 0.5) * (_FIELD_MM / size)
    return _to_beams(rows, cols - _FIELD_MM / 2)


def _image(points: Array, echoes: Array, grid: Array, rng: np.random.Generator) -> Array:
    """Sum the echoes on each beam, blur them by the pulse, compress them, and draw the sector."""
    sample, beam = np.rint(_to_beams(*points.T)).astype(int)
    seen = (sample < _SAMPLES) & (beam >= 0) & (beam < _BEAMS)
    signal = np.zeros((_SAMPLES, _BEAMS), dtype=np.complex128)
    np.add.at(signal, (sample[seen], beam[seen]), echoes[seen])
    # Cells widen with depth and so hold more scatterers; the gain makes up for that.
    cell_mm2 = (np.arange(_SAMPLES) + 8) * (_FIELD_MM / _SAMPLES) ** 2 * 2 * _HALF_ANGLE / _BEAMS
    signal /= np.sqrt(cell_mm2 * _SCATTERERS / _FIELD_MM**2)[:, None]
    signal += _BLOOD * rng.standard_normal((_SAMPLES, 2 * _BEAMS)).view(np.complex128)
    envelope = 3 * np.abs(ndimage.gaussian_filter(signal, (1.0, 1.3)))
    level = np.clip(1 + 20 * np.log10(envelope + 1e-6) / _RANGE_DB, 0, 1) ** 1.7
    return ndimage.map_coordinates(3 + 245 * level, grid, order=1).astype(np.uint8)
