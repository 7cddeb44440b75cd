"""Phantoms of one structure: a lobed pool, a ventricle or a vessel.

Scenes are laid out in fractions of the image's side, so a seed gives the same anatomy at any size.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image
from scipy import ndimage

from napari_usseg.base.errors import InputError
from napari_usseg.base.ranges import check_number
from napari_usseg.base.types import Array, Spacing
from napari_usseg.geometry.contours import anticlockwise, ellipse_in
from napari_usseg.geometry.masks import rasterise

BEAT_SECONDS = 1.0

_SMALLEST_SIZE = 16
_FINEST_GRID = 512  # larger images are interpolated from this, as a scanner's display is
_SYSTOLE = 0.4  # of a beat
_SPECKLE_MEMORY = 0.95  # correlation of the tissue's echo between successive frames
_BLOOD = 0.07  # echo amplitude, with myocardium near 0.45
_WALL = 0.065


@dataclass(frozen=True)
class Phantom:
    """A synthetic scan and its truth. In a cine, every array has a leading axis of frames.

    Attributes
    ----------
    image : (size, size) uint8 array
    mask : (size, size) bool array
    contour : (n, 2) array
        The true outline in pixels. Vertex i follows the same piece of wall through a cine.
    landmarks : (3, 2) array or None
        A ventricle's apex and both mitral hinges.
    spacing : (row_mm, col_mm)
    frame_time : float or None
        Seconds between the frames of a cine.
    """

    image: Array
    mask: Array
    contour: Array
    landmarks: Array | None
    spacing: Spacing
    frame_time: float | None


def three_lobes(size: int = 256, seed: int = 0) -> tuple[Array, Array]:
    """A dark three-lobed pool in independent Rayleigh speckle of scales 20 and 45.

    Returns the float32 image and the pool's mask. The image's centre lies in the pool.
    """
    check_counts(size)
    angle = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    radius = 0.27 * (1 + 0.25 * np.cos(3 * angle))
    outline = 0.5 + radius[:, None] * np.stack([-np.cos(angle), np.sin(angle)], axis=1)
    mask = _draw(outline, size)
    image = np.random.default_rng(seed).rayleigh(np.where(mask, 20.0, 45.0))
    return image.astype(np.float32), mask


def ventricle(
    size: int = 256, seed: int = 0, *, missing_wall: bool = False, contraction: float = 0.0
) -> Phantom:
    """An apical view of a left ventricle, 140 mm deep.

    Parameters
    ----------
    size : int
        Pixels along each side.
    seed : int
        Sets the speckle and the ventricle's shape, pose and size.
    missing_wall : bool
        Shadow part of the lateral wall and what lies beyond it, so that it looks like blood.
    contraction : float
        From 0 at end-diastole to 1 at end-systole.
    """
    check_counts(size)
    if not 0 <= contraction <= 1:
        raise InputError(f"The contraction must lie between 0 and 1, not {contraction!r}.")
    return _still(_heart(np.array([contraction]), size, seed, missing_wall))


def beating_ventricle(
    frames: int = 30,
    size: int = 256,
    beats: float = 1,
    seed: int = 0,
    *,
    missing_wall: bool = False,
) -> Phantom:
    """`ventricle` as a cine of `beats` one-second beats that starts at end-diastole.

    The tissue's speckle moves with it and fades over some twenty frames; the blood's is new in
    every frame. End-systole comes 0.4 of the way through each beat.
    """
    check_counts(size, frames, beats)
    cine = _heart(_pulse(frames, beats), size, seed, missing_wall)
    return replace(cine, frame_time=BEAT_SECONDS * beats / frames)


def vessel(size: int = 256, seed: int = 0) -> Phantom:
    """An artery along its axis, about 4 mm wide in a 20 mm field, that runs off both sides."""
    return _still(pulsing_vessel(1, size, seed=seed))


def pulsing_vessel(
    frames: int = 30, size: int = 256, beats: float = 1, seed: int = 0, *, dilation: float = 0.1
) -> Phantom:
    """`vessel` as a cine in which each beat widens the lumen by the fraction `dilation`."""
    check_counts(size, frames, beats)
    if not 0 <= dilation <= 1:
        raise InputError(f"The dilation must lie between 0 and 1, not {dilation!r}.")
    rng = np.random.default_rng(seed)
    radius, depth, slope = rng.uniform((0.09, 0.45, -0.08), (0.11, 0.55, 0.08))
    # The pose is a shear, so that the lumen's ends stay on the image's sides.
    pose = _Pose(np.array([depth, 0.5]), np.array([[1.0, 0.0], [slope, 1.0]]))
    along = np.linspace(-0.5, 0.5, 32)
    lumen = np.concatenate([[(radius, x) for x in along], [(-radius, x) for x in along[::-1]]])
    grid = min(size, _FINEST_GRID)
    distance = np.abs(pose.to_local(_positions(grid))[..., 0])
    echo = np.select([distance < radius, distance < radius + 0.035], [0.0, 0.8], 0.35)

    def stretch(points: Array, amount: float, inverse: bool) -> Array:
        wide = radius * (1 + dilation * amount)
        across = _remap(points[..., 0], [-1, -radius, radius, 1], [-1, -wide, wide, 1], inverse)
        return np.stack([across, points[..., 1]], axis=-1)

    scene = _Scene(pose, echo, lumen, stretch)
    images, masks, contours = _film(scene, _pulse(frames, beats), size, rng)
    return Phantom(images, masks, contours, None, (20 / size,) * 2, BEAT_SECONDS * beats / frames)


@dataclass(frozen=True)
class _Pose:
    """Places an organ's own coordinates in the scene."""

    origin: Array
    axes: Array

    def to_scene(self, points: Array) -> Array:
        return self.origin + points @ self.axes

    def to_local(self, points: Array) -> Array:
        return (points - self.origin) @ np.linalg.inv(self.axes)


@dataclass(frozen=True)
class _Scene:
    """Tissue at rest, the outline in the organ's coordinates, and how both move in a beat."""

    pose: _Pose
    echo: Array
    outline: Array
    move: Callable[[Array, float, bool], Array]


def _heart(contractions: Array, size: int, seed: int, missing_wall: bool) -> Phantom:
    rng = np.random.default_rng(seed)
    length, slimness, bend, tilt = rng.uniform((0.47, 0.25, -0.06, -0.15), (0.57, 0.31, 0.06, 0.15))
    width = slimness * length
    axes = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
    pose = _Pose(rng.uniform((0.16, 0.49), (0.2, 0.53)), axes)
    cavity = _bullet(length, width, bend)

    def contract(points: Array, amount: float, inverse: bool) -> Array:
        # The base moves towards the apex and the walls thicken; distant tissue stays.
        base, inner = length * (1 - 0.15 * amount), width * (1 - 0.27 * amount)
        down = _remap(points[..., 0], [-2, 0, length, 0.9, 2], [-2, 0, base, 0.9, 2], inverse)
        rest, moved = ([-2, -0.4, -half, half, 0.4, 2] for half in (width, inner))
        return np.stack([down, _remap(points[..., 1], rest, moved, inverse)], axis=-1)

    echo = _heart_echo(pose, cavity, min(size, _FINEST_GRID), missing_wall)
    images, masks, contours = _film(_Scene(pose, echo, cavity, contract), contractions, size, rng)
    angle = np.linspace(-0.72, 0.72, 64)
    arc = 0.96 * np.stack([np.cos(angle), 0.76 * np.sin(angle)], axis=1)
    images *= _draw(np.vstack([(0, 0), arc]) + np.array([0.02, 0.5]), size)
    landmarks = contours[:, [len(cavity) // 2, -1, 0]]
    return Phantom(images, masks, contours, landmarks, (140 / size,) * 2, None)


def _bullet(length: float, width: float, bend: float) -> Array:
    """A cavity from hinge over apex to hinge, as (depth below the apex, distance across)."""
    turn = np.linspace(-1.95, 1.95, 65)
    depth = (1 - np.cos(turn)) / (1 - np.cos(turn[0]))
    across = width * np.sin(turn) * (1 + 0.12 * np.cos(turn)) + bend * length * depth * (1 - depth)
    return anticlockwise(np.stack([length * depth, across], axis=1))


def _heart_echo(pose: _Pose, cavity: Array, grid: int, missing_wall: bool) -> Array:
    """The echo amplitude of the tissue at end-diastole; 0 stands for blood."""
    length, width = cavity.max(axis=0)

    def grown(by: float) -> Array:
        return cavity * (1 + by / length, 1 + by / width) - (by, 0)

    def oval(top: float, left: float, bottom: float, right: float) -> Array:
        return ellipse_in(np.array([[top, left], [bottom, right]]))

    septum = -width - _WALL
    leaflets = np.array([(0, -1), (0, 1), (0.012, 1), (0.012, -1)]) * (1, width) + (length, 0)
    parts = [
        (grown(_WALL + 0.015), 0.75),
        (grown(_WALL), 0.45),
        (oval(0.3 * length, septum - 0.15, 1.05 * length, septum + 0.01), 0.0),
        (oval(1.08 * length, septum - 0.13, length + 0.2, septum + 0.04), 0.0),
        (oval(length - 0.05, -width - 0.03, length + 0.25, width + 0.03), 0.5),
        (oval(length - 0.05, -0.9 * width, length + 0.21, 0.9 * width), 0.0),
        (cavity, 0.0),
        (leaflets, 0.4),
    ]
    if missing_wall:
        parts.append((oval(0.25 * length, 0.3 * width, 0.75 * length, width + 0.25), 0.0))
    echo = np.full((grid, grid), 0.27)
    for outline, amplitude in parts:
        echo[_draw(pose.to_scene(outline), grid)] = amplitude
    return echo


def _film(
    scene: _Scene, amounts: Array, size: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The images, masks and contours of the scene, moved by each of `amounts`."""
    grid = len(scene.echo)
    local = scene.pose.to_local(_positions(grid))
    texture = np.exp(0.2 * _smooth_noise(rng, grid, grid / 40).real)
    echo = ndimage.gaussian_filter(scene.echo * texture, grid / 300).astype(np.float32)
    # Shifted views of one periodic field are as good as new noise, and far cheaper.
    noise = _smooth_noise(rng, grid, (max(grid / 400, 0.6), max(grid / 200, 0.8)))
    bank = np.tile(noise, (2, 2))

    def fresh() -> Array:
        row, col = rng.integers(grid, size=2)
        return bank[row : row + grid, col : col + grid]

    images = np.empty((len(amounts), size, size), dtype=np.uint8)
    masks = np.empty(images.shape, dtype=bool)
    contours = np.empty((len(amounts), *scene.outline.shape))
    for index, amount in enumerate(amounts):
        noise = _SPECKLE_MEMORY * noise + (1 - _SPECKLE_MEMORY**2) ** 0.5 * fresh()
        source = scene.pose.to_scene(scene.move(local, amount, True)) * grid - 0.5
        tissue = ndimage.map_coordinates(
            echo * noise, np.moveaxis(source, -1, 0), order=1, mode="nearest"
        )
        grey = 1 + 254 * np.minimum(0.7 * np.abs(tissue + _BLOOD * fresh()), 1) ** 0.75
        picture = Image.fromarray(grey.astype(np.uint8))
        images[index] = np.asarray(picture.resize((size, size), Image.Resampling.BILINEAR))
        contours[index] = scene.pose.to_scene(scene.move(scene.outline, amount, False)) * size - 0.5
        masks[index] = rasterise(contours[index], (size, size))
    return images, masks, contours


def _smooth_noise(rng: np.random.Generator, grid: int, blur: float | tuple[float, float]) -> Array:
    """Periodic complex Gaussian noise whose modulus is Rayleigh with scale 1."""
    white = rng.standard_normal((grid, 2 * grid), dtype=np.float32).view(np.complex64)
    noise = ndimage.gaussian_filter(white, blur, mode="wrap")
    return noise / noise.real.std()


def _pulse(frames: int, beats: float) -> Array:
    """From 0 at the start of each beat smoothly to 1 at end-systole, and back."""
    phase = np.interp(np.arange(frames) * beats / frames % 1, (0, _SYSTOLE, 1), (0, 0.5, 1))
    return np.sin(np.pi * phase) ** 2


def _remap(values: Array, rest: list[float], moved: list[float], inverse: bool) -> Array:
    return np.interp(values, moved, rest) if inverse else np.interp(values, rest, moved)


def _positions(grid: int) -> Array:
    return (np.moveaxis(np.indices((grid, grid)), 0, -1) + 0.5) / grid


def _draw(outline: Array, size: int) -> Array:
    return rasterise(outline * size - 0.5, (size, size))


def _still(cine: Phantom) -> Phantom:
    landmarks = None if cine.landmarks is None else cine.landmarks[0]
    return Phantom(cine.image[0], cine.mask[0], cine.contour[0], landmarks, cine.spacing, None)


def check_counts(size: int, frames: int = 1, beats: float = 1) -> None:
    """Refuse a size, or a number of frames or beats, that no phantom can have."""
    check_number(size, _SMALLEST_SIZE, np.inf, "size")
    check_number(frames, 1, np.inf, "number of frames")
    if not 0 < beats < np.inf:
        raise InputError(f"The number of beats must be positive, not {beats!r}.")
