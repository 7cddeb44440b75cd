"""A recording of an artery with thin bright walls, of any length, made one frame at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, special

from napari_usseg.base.checks import check_choice
from napari_usseg.base.ranges import check_number
from napari_usseg.base.types import Array, Shape
from napari_usseg.speckle.phantoms.single import BEAT_SECONDS, check_counts

_BLOOD, _WALL, _TISSUE = 6.0, 140.0, 45.0  # mean grey levels
_SYSTOLE = 0.2  # of a beat
_TEXTURE = 512
_SPECKLE_SECONDS = 3.0  # in which the speckle changes wholly, as the probe leaves its plane
_NOISE = 2.0
_FLOW = 230, 40, 20


@dataclass(frozen=True)
class ArteryCine:
    """A sequence of uint8 frames with known diameters. No frame is kept in memory.

    Attributes
    ----------
    count : int
        The number of frames.
    size : (rows, cols)
    view : "longitudinal" or "transverse"
    lumen, wall, blur : float
        In pixels: the diameter at rest and end-diastole, the wall's thickness, and the standard
        deviation of the blur across it.
    tilt : float
        Degrees from the horizontal, downward to the right.
    distension : float
        The fraction by which each one-second beat widens the lumen.
    dilation, release, time_to_peak : float
        From `release` seconds on, the lumen widens by the fraction `dilation` in `time_to_peak`
        seconds, and then slowly narrows again.
    drift : float
        How far the probe wanders, in pixels. It rocks by a quarter as many degrees.
    colour : bool
        Make RGB frames, in which colour flow fills the lumen's middle stretch in each systole.
    """

    count: int = 90
    size: Shape = (192, 256)
    view: str = "longitudinal"
    lumen: float = 40.0
    wall: float = 3.0
    blur: float = 0.8
    tilt: float = 8.0
    distension: float = 0.04
    dilation: float = 0.0
    release: float = 60.0
    time_to_peak: float = 50.0
    drift: float = 8.0
    colour: bool = False
    frame_time: float = 1 / 30
    seed: int = 0

    def __post_init__(self) -> None:
        check_counts(min(self.size), self.count)
        check_choice(self.view, ("longitudinal", "transverse"), "view")
        for name in ("lumen", "wall", "blur", "time_to_peak", "frame_time"):
            check_number(getattr(self, name), 1e-3, np.inf, name.replace("_", " "))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of all frames as one array."""
        return (self.count, *self.size, *([3] if self.colour else []))

    @cached_property
    def diameter(self) -> Array:
        """The true diameter in each frame, in pixels."""
        times = np.arange(self.count) * self.frame_time
        pulse = np.interp(times / BEAT_SECONDS % 1, (0, _SYSTOLE, 1), (0, 0.5, 1))
        since = np.maximum(times - self.release, 0) / self.time_to_peak
        response = (since * np.exp(1 - since)) ** 3
        widening = self.distension * np.sin(np.pi * pulse) ** 2
        return self.lumen * (1 + self.dilation * response) * (1 + widening)

    def centre(self, index: int = 0) -> Array:
        """The (row, column) of the lumen's middle in one frame."""
        return (np.array(self.size) - 1) / 2 + self.drift * self._wander(index)[:2]

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Array:
        index = range(self.count)[index]
        seconds, centre = index * self.frame_time, self.centre(index)
        down, right = (
            np.arange(n, dtype=np.float32) - float(c)
            for n, c in zip(self.size, centre, strict=True)
        )
        angle = np.radians(self.tilt + self.drift / 4 * self._wander(index)[2])
        if self.view == "transverse":
            distance = np.hypot(down[:, None], right)
        else:
            distance = np.abs(down[:, None] * float(np.cos(angle)) - right * float(np.sin(angle)))
        depth = distance - float(self.diameter[index]) / 2
        echo = np.where(depth < 0, np.float32(_BLOOD), np.float32(_TISSUE))
        near = np.abs(depth - self.wall / 2) < self.wall / 2 + 4 * self.blur
        inner, outer = (special.ndtr((depth[near] - at) / self.blur) for at in (0, self.wall))
        echo[near] = _BLOOD + (_WALL - _BLOOD) * inner + (_TISSUE - _WALL) * outer
        noise = np.random.default_rng([self.seed, index]).standard_normal(self.size, np.float32)
        grey = (
            (echo * self._speckle(seconds, centre) + _NOISE * noise).clip(0, 255).astype(np.uint8)
        )
        if not self.colour:
            return grey
        rgb = np.repeat(grey[..., None], 3, axis=2)
        if seconds / BEAT_SECONDS % 1 < 2 * _SYSTOLE:
            rgb[(depth < 0) & (np.abs(right) < self.size[1] / 4)] = _FLOW
        return rgb

    def _wander(self, index: int) -> Array:
        """Three slow, unrelated motions from -1 to 1."""
        periods = np.array([[4.3, 37.0], [6.1, 53.0], [7.7, 71.0]])
        return np.sin(2 * np.pi * index * self.frame_time / periods + self.seed).mean(axis=1)

    def _speckle(self, seconds: float, centre: Array) -> Array:
        """Rayleigh speckle of mean 1, which moves with the probe and fades into new speckle."""
        turn, part = divmod(seconds / _SPECKLE_SECONDS, 1)
        field = np.zeros(self.size, dtype=np.complex64)
        for k, weight in ((turn, np.cos(np.pi / 2 * part)), (turn + 1, np.sin(np.pi / 2 * part))):
            top, left = (np.rint(k * np.array([97, 211]) - centre) % _TEXTURE).astype(int)
            field += float(weight) * self._field[top:, left:][: self.size[0], : self.size[1]]
        return np.abs(field)

    @cached_property
    def _field(self) -> Array:
        white = np.random.default_rng(self.seed).standard_normal((2, _TEXTURE, _TEXTURE))
        real, imaginary = ndimage.gaussian_filter(white, (0, 0.8, 1.6), mode="wrap")
        field = (real + 1j * imaginary) / np.hypot(real, imaginary).mean()
        return np.pad(field.astype(np.complex64), [(0, n) for n in self.size], mode="wrap")
