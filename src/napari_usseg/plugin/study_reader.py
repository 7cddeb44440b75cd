"""File > Open, and drag and drop, for study files."""

from collections.abc import Callable
from pathlib import Path

import napari

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import PathLike
from napari_usseg.io.study import STUDY_SUFFIX
from napari_usseg.plugin.display.viewer_state import ViewerState


def get_reader(path: PathLike | list[PathLike]) -> Callable[..., list[tuple[None]]] | None:
    """napari's hook: the reader for study files."""
    is_study = (each.suffix.lower() == STUDY_SUFFIX for each in _paths(path))
    return open_studies if all(is_study) else None


def open_studies(path: PathLike | list[PathLike]) -> list[tuple[None]]:
    """Open studies in the current viewer's Exam panel, which says what cannot be opened.

    The panel adds the layers, so napari is told that the file holds none.
    """
    viewer = napari.current_viewer()
    if viewer is None:
        raise InputError("Open a napari viewer first.")
    state = ViewerState.of(viewer)
    for each in _paths(path):
        if not state.has_exam_panel:
            viewer.window.add_plugin_dock_widget("napari-usseg", "Exam")
        state.opening.emit(each)
    return [(None,)]


def _paths(path: PathLike | list[PathLike]) -> list[Path]:
    return [Path(each) for each in (path if isinstance(path, list) else [path])]
