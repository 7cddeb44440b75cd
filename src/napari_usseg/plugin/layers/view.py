"""A layer as a sequence of 2D frames, with its calibration and its place in the world."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import napari
import numpy as np
import pint
from napari.components import ViewerModel
from napari.layers import Layer

from napari_usseg.annotation.source import Source
from napari_usseg.base.errors import InputError
from napari_usseg.base.timing import UnevenFrameTime
from napari_usseg.base.types import Array, PixelAspect, Shape, Spacing
from napari_usseg.io.calibration import pixel_aspect
from napari_usseg.io.scan import Scan

SCAN = "scan"
"""The key of `layer.metadata` that holds the `Scan` which the layer shows or lies on."""
FRAME_TIME = "frame_time"
"""The key of `layer.metadata` that holds a frame time set since the layer was opened."""
PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")
"""The properties that put one layer exactly on another."""


@dataclass(frozen=True)
class LayerFrames:
    """The 2D frames of an array, read one at a time. Safe to hand to another thread.

    `axes` are the rows and columns. All other axes of `sizes` count frames, the last fastest.
    """

    data: Any
    sizes: tuple[int, ...]
    axes: tuple[int, int]

    @property
    def frame_axes(self) -> list[int]:
        """The axes that count frames."""
        return [axis for axis in range(len(self.sizes)) if axis not in self.axes]

    @property
    def frame_shape(self) -> Shape:
        """(rows, columns)."""
        return self.sizes[self.axes[0]], self.sizes[self.axes[1]]

    @property
    def shape(self) -> tuple[int, ...]:
        """(frames, rows, columns), and the colour channels if there are any."""
        return (len(self), *self.frame_shape, *self.data.shape[len(self.sizes) :])

    @property
    def ndim(self) -> int:
        """The length of `shape`."""
        return len(self.shape)

    def __len__(self) -> int:
        return int(np.prod(self._counts))

    def __getitem__(self, frame: int) -> Array:
        index: list[Any] = self.corner(frame).tolist()
        index[self.axes[0]] = index[self.axes[1]] = slice(None)
        return np.asarray(self.data[tuple(index)])

    def __iter__(self) -> Iterator[Array]:
        return (self[frame] for frame in range(len(self)))

    def corner(self, frame: int) -> Array:
        """The array index of a frame's first pixel."""
        index = np.zeros(len(self.sizes), dtype=int)
        index[self.frame_axes] = np.unravel_index(frame, self._counts)
        return index

    def frames_at(self, positions: Array) -> Array:
        """The frame that holds each of these array positions, or -1 where none does."""
        index = np.rint(positions[:, self.frame_axes]).astype(int)
        strides = np.cumprod([1, *self._counts[::-1]])[-2::-1]
        return np.where(((index >= 0) & (index < self._counts)).all(axis=1), index @ strides, -1)

    def frame_at(self, position: Array) -> int | None:
        """The frame that holds this array position, if any does."""
        frame = int(self.frames_at(position[None])[0])
        return None if frame < 0 else frame

    @property
    def _counts(self) -> tuple[int, ...]:
        return tuple(self.sizes[axis] for axis in self.frame_axes)


@dataclass(frozen=True)
class View:
    """One frame of an Image or Labels layer, in the plane of two of its `axes`."""

    layer: Layer
    axes: tuple[int, int]
    frame: int = 0

    @property
    def frames(self) -> LayerFrames:
        """Every frame in this plane, at full resolution."""
        data = self.layer.data[0] if self.layer.multiscale else self.layer.data
        return LayerFrames(data, tuple(data.shape[: self.layer.ndim]), self.axes)

    @property
    def spacing(self) -> Spacing | None:
        """Millimetres per pixel, or None where the layer's units are not lengths."""
        row, col = (self._step(axis, "mm") for axis in self.axes)
        return None if row is None or col is None else (row, col)

    @property
    def scale(self) -> Spacing:
        """A pixel's height and width on screen, in the layer's units."""
        row, col = np.linalg.norm(_to_world(self.layer)[0], axis=0)[list(self.axes)]
        return float(row), float(col)

    @property
    def scan(self) -> Scan | None:
        """The file that the layer shows, if its frames are those of this plane."""
        scan = self.layer.metadata.get(SCAN)
        upright = self.axes == (self.layer.ndim - 2, self.layer.ndim - 1)
        fits = isinstance(scan, Scan) and upright and scan.shape == self.frames.sizes
        return scan if fits else None

    @property
    def frame_time(self) -> float | None:
        """Seconds per frame, or None where the frame axis is not in units of time.

        A layer's scale is one number, so uneven times hold for as long as it is their median.
        """
        axes = self.frames.frame_axes
        step = self._step(axes[-1], "s") if axes else None
        stated = self.layer.metadata.get(FRAME_TIME, self.scan and self.scan.frame_time)
        if step and isinstance(stated, UnevenFrameTime) and len(stated.times) == len(self.frames):
            return stated if math.isclose(step, stated, rel_tol=1e-6) else step
        return step

    @property
    def aspect(self) -> PixelAspect | None:
        """A pixel's shape on screen as a `PixelAspect`; None if it is square."""
        return pixel_aspect(*self.scale)

    @property
    def source(self) -> Source:
        """The frames and the calibration as they are now, for the model and for other threads."""
        frames, scan, spacing = self.frames, self.scan, self.spacing
        shape = (len(frames), *frames.frame_shape) if frames.frame_axes else frames.frame_shape
        path = getattr(self.layer.metadata.get(SCAN), "path", None) or self.layer.source.path
        return Source(
            frames,
            shape,
            frames.data,
            self.layer.name,
            spacing,
            self.frame_time,
            None if spacing else self.aspect,
            scan,
            Path(path) if path else None,
        )

    def at(self, frame: int) -> "View":
        """Another frame of the same plane."""
        return replace(self, frame=frame)

    def embed(self, points: Array) -> Array:
        """(n, 2) pixels of this frame as coordinates of the layer."""
        full = np.tile(self.frames.corner(self.frame).astype(float), (len(points), 1))
        full[:, self.axes] = points
        return full

    def locate(self, layer: Layer, points: Any) -> Array:
        """Coordinates of another layer as coordinates of this one.

        Axes that the other layer lacks are taken from this frame.
        """
        matrix, offset = _to_world(layer)
        return self._from_world(
            np.reshape(points, (-1, layer.ndim)) @ matrix.T + offset, layer.units
        )

    def pixels_of(self, layer: Layer, points: Any) -> tuple[Array, Array]:
        """For coordinates of another layer: the frame of each (or -1), and its pixel there."""
        located = self.locate(layer, points)
        return self.frames.frames_at(located), located[:, self.axes]

    def position_of(self, viewer: ViewerModel, point: Sequence[float]) -> Array:
        """A point of the viewer's world, such as the mouse's, in coordinates of the layer."""
        units = viewer.layers.units or self.layer.units
        return self._from_world(np.array([point], dtype=float), units)[0]

    def follow(self, viewer: ViewerModel) -> "View":
        """The frame of this plane under the viewer's sliders, or else the nearest one."""
        position, frames = self.position_of(viewer, viewer.dims.point), self.frames
        return self.at(frames.frame_at(np.clip(position, 0, np.array(frames.sizes) - 1)) or 0)

    def sliders(self, viewer: ViewerModel) -> dict[int, float]:
        """Where the viewer's sliders stand on this frame, by the viewer's axis."""
        frames, units = self.frames, viewer.layers.units or self.layer.units
        world = self.layer.data_to_world(frames.corner(self.frame))
        from_end = (axis - self.layer.ndim for axis in frames.frame_axes)
        return {
            viewer.dims.ndim + axis: world[axis]
            * (conversion(self.layer.units[axis], units[axis]) or 1.0)
            for axis in from_end
        }

    def show_in(self, viewer: ViewerModel) -> None:
        """Move the viewer's sliders to this frame."""
        for axis, point in self.sliders(viewer).items():
            viewer.dims.set_point(axis, point)

    def _step(self, axis: int, unit: str) -> float | None:
        factor = conversion(self.layer.units[axis], unit)
        length = float(np.linalg.norm(_to_world(self.layer)[0][:, axis]))
        return None if factor is None else length * factor

    def _from_world(self, world: Array, units: tuple[pint.Unit, ...]) -> Array:
        matrix, offset = _to_world(self.layer)
        shared = min(world.shape[1], len(units), self.layer.ndim)
        pairs = zip(units[-shared:], self.layer.units[-shared:], strict=True)
        full = np.tile(matrix @ self.frames.corner(self.frame) + offset, (len(world), 1))
        full[:, -shared:] = world[:, -shared:] * [conversion(*pair) or 1.0 for pair in pairs]
        return np.linalg.solve(matrix, (full - offset).T).T


def last_plane(layer: Layer) -> View:
    """Frame 0 of `layer` in the plane of its last two axes, whatever is on screen."""
    return View(layer, (layer.ndim - 2, layer.ndim - 1))


def view_of(layer: Layer, frame: int | None = None, viewer: ViewerModel | None = None) -> View:
    """The frame of `layer` that is on screen, or the one asked for.

    A layer that no viewer shows is taken in the plane of its last two axes, from frame 0.
    """
    if not hasattr(layer, "multiscale") or not hasattr(layer.data, "shape"):
        raise InputError("Choose an image layer.")
    viewer = viewer or napari.current_viewer()
    view = last_plane(layer)
    if viewer is not None and layer in viewer.layers:
        rows, cols = sorted(axis - viewer.dims.ndim + layer.ndim for axis in viewer.dims.order[-2:])
        view = (View(layer, (rows, cols)) if rows >= 0 else view).follow(viewer)
    if frame is not None and not 0 <= frame < len(view.frames):
        raise InputError(f"{layer.name} has frames 0 to {len(view.frames) - 1}, not {frame}.")
    return view if frame is None else view.at(frame)


def placement(layer: Layer) -> dict[str, Any]:
    """The keyword arguments that put a new layer exactly on `layer`."""
    values = {name: getattr(layer, name) for name in PLACEMENT}
    return values | {"affine": layer.affine.affine_matrix}


def place_like(source: Layer, layers: Iterable[Layer]) -> None:
    """Put existing layers exactly on `source`."""
    values = placement(source)
    for layer in layers:
        # Scale goes last: setting a rotation or shear recomputes it, and may move its sign.
        for name in reversed(PLACEMENT):
            if not np.array_equal(placement(layer)[name], values[name]):  # setting one is slow
                setattr(layer, name, values[name])


def conversion(unit: pint.Unit, target: pint.Unit | str) -> float | None:
    """How many of `target` make one `unit`; None if they measure different things."""
    if unit == target:
        return 1.0
    return float((1 * unit).m_as(target)) if unit.is_compatible_with(target) else None


def _to_world(layer: Layer) -> tuple[Array, Array]:
    """The matrix and offset that take a layer's coordinates to the world, in the layer's units."""
    offset = np.array(layer.data_to_world(np.zeros(layer.ndim)))
    return np.array([layer.data_to_world(axis) - offset for axis in np.eye(layer.ndim)]).T, offset
