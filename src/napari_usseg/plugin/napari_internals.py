"""Every use of a private name or an undocumented behaviour of napari.

Each function has a test in `tests/plugin/test_napari_internals.py` or `test_reader.py` that fails
if napari changes what it relies on.
"""

import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Shapes
from napari.layers.shapes import shapes
from napari.plugins import _npe2

VERTEX_MODES = ("direct", "vertex_insert", "vertex_remove")
"""The modes of a Shapes layer that edit single vertices."""


def unwrapped(viewer: ViewerModel) -> ViewerModel:
    """The viewer behind the proxy that napari hands to widgets."""
    return inspect.unwrap(viewer)


def kept_on(viewer: ViewerModel, name: str, make: Callable[[], Any]) -> Any:
    """An object that is made once and lives as long as the viewer.

    A viewer takes no new attributes, but its list of layers does.
    """
    if not hasattr(viewer.layers, name):
        setattr(viewer.layers, name, make())
    return getattr(viewer.layers, name)


def canvas_of(viewer: ViewerModel) -> Any:
    """The vispy canvas of a viewer's window. Its Qt widget is `.native`."""
    return viewer.window._qt_viewer.canvas


def main_window_of(viewer: ViewerModel) -> Any:
    """The QMainWindow of a viewer; None if it has no window, or that is closed."""
    return getattr(getattr(viewer, "window", None), "_qt_window", None)


def add_unselected(viewer: ViewerModel, layer: Layer, index: int | None = None) -> None:
    """Add a layer, and leave the active one its mouse tool. Selecting a layer also takes 20 ms."""
    layers = viewer.layers
    layers._activate_on_insert = False
    try:
        layers.insert(len(layers) if index is None else index, layer)
    finally:
        layers._activate_on_insert = True


@contextmanager
def rearranging_layers(viewer: ViewerModel) -> Iterator[None]:
    """Move and rescale layers, and have napari fit its sliders and units to them only at the end.

    Halfway, it would warn that their units differ.
    """
    updates = [viewer._on_layers_change]
    with suppress(AttributeError):  # there is no window
        updates.append(canvas_of(viewer)._deferred_world_units_update)
        canvas_of(viewer)._needs_world_units_update = False  # hiding a layer would run it now
    events = ("data", "scale", "units", "axis_labels")
    with ExitStack() as held:
        for layer, event, update in product(viewer.layers, events, updates):
            held.enter_context(layer.events[event].blocker(update))
        yield
    for update in updates:
        update()


def pick_nearest_vertex(layer: Shapes) -> None:
    """Have the mouse take the nearest vertex. Of several within reach, napari takes the last."""
    picked = layer._get_value

    def nearest(position: Sequence[float]) -> tuple[int | None, int | None]:
        shape, vertex = picked(position)
        if vertex is None or layer._is_moving or layer.mode not in VERTEX_MODES:
            return shape, vertex
        axes = list(layer._slice_input.displayed)
        paths = {index: layer.data[index] for index in layer.selected_data}
        gaps = {i: np.hypot(*(path - position)[:, axes].T) for i, path in paths.items()}
        shape = min(gaps, key=lambda index: gaps[index].min())
        return shape, int(gaps[shape].argmin())

    layer._get_value = nearest


def enter_canvas_context(viewer: ViewerModel) -> None:
    """Make the canvas's OpenGL context current, before a layer is removed.

    napari frees a removed layer's textures in whichever context is current. In any other, a later
    draw can crash the process, and the user's work is lost with it.
    """
    with suppress(AttributeError, RuntimeError):  # there is no window, or it is closed
        canvas_of(viewer).native.makeCurrent()


@contextmanager
def rewriting(layer: Layer) -> Iterator[None]:
    """Change one of the plugin's own layers without it counting as an edit, and redraw it once.

    Otherwise napari slices and draws it after each property, at twice the cost.
    """
    with ExitStack() as held:
        held.enter_context(layer._block_refresh())
        for name in {"data", "face_color", "highlight", "thumbnail"} & set(layer.events):
            held.enter_context(layer.events[name].blocker())
        yield
    layer.refresh(extent=False, thumbnail=False)


def forget_extent(layer: Layer) -> None:
    """napari keeps the old extent of a layer whose data changed while it was hidden."""
    layer._clear_extent()


def keep_sliders_on_edits(viewer: ViewerModel, layer: Layer) -> None:
    """Stop the viewer from recomputing its sliders whenever the layer's data change."""
    layer.events.data.disconnect(viewer)


def redirect_undo(layer: Labels, undo: Callable[[], None], redo: Callable[[], None]) -> None:
    """Have a Labels layer's undo and redo keys call these functions."""
    layer.undo, layer.redo = undo, redo


def redirect_saving(layer: Layer, layer_data: Callable[[], Any]) -> None:
    """Have napari save and duplicate what `layer_data` gives, in place of what the layer holds."""
    layer.as_layer_data_tuple = layer_data


def end_redirections(layer: Layer) -> None:
    """Take back `redirect_undo`, `redirect_saving` and `pick_nearest_vertex`."""
    for name in ("undo", "redo", "as_layer_data_tuple", "_get_value"):
        vars(layer).pop(name, None)


def offer_reader_for_folders(command: str, accepts: Callable[[Path], bool]) -> None:
    """Have napari offer a reader of ours for just the folders that it accepts.

    A manifest can only claim all folders, zarr stores included, or none.
    """
    manager = _npe2.pm.instance()
    declared = manager.iter_compatible_readers

    def compatible(path: Any) -> Iterator[Any]:
        yield from declared(path)
        paths = path if isinstance(path, list) else [path]
        # Path.is_dir raises on a long URL.
        if len(paths) == 1 and os.path.isdir(paths[0]) and accepts(Path(paths[0])):  # noqa: PTH112
            for manifest in manager.iter_manifests(disabled=False):
                yield from (r for r in manifest.contributions.readers or () if r.command == command)

    vars(manager)["iter_compatible_readers"] = compatible


def use_plain_shape_helpers() -> None:
    """Have napari use its own NumPy versions of two small kernels that every shape calls.

    Compiling them takes 3 s after an install, on the GUI thread, to save microseconds.
    """
    with suppress(ImportError, AttributeError):  # only time is lost without it
        from napari.layers.shapes import _accelerated_triangulate_dispatch as dispatch
        from napari.layers.shapes import _accelerated_triangulate_python as plain
        from napari.layers.shapes._shapes_models import _polygon_base, shape

        for module in (_polygon_base, shape):
            module.remove_path_duplicates = plain.remove_path_duplicates_py
        _polygon_base.create_box_from_bounding = plain.create_box_from_bounding_py
        dispatch.UNIVERSAL_CACHE_WARMUP = True


def compile_shape_kernels() -> None:
    """Compile the kernels of napari's Numba backend for shapes, if the user has chosen that."""
    with suppress(AttributeError):  # only time is lost without it
        shapes.warmup_numba_cache()
