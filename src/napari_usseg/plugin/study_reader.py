"""File > Open, and drag and drop, for study files."""

from collections.abc import Callable
from pathlib import Path

import napari
from napari.utils.notifications import show_warning

from napari_usseg.annotation.exam import UnknownScanError
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import finish
from napari_usseg.base.types import PathLike
from napari_usseg.io.study import STUDY_SUFFIX
from napari_usseg.plugin.display.studies import StudyOpener
from napari_usseg.plugin.display.viewer_state import ViewerState


def get_reader(path: PathLike | list[PathLike]) -> Callable[..., list[tuple[None]]] | None:
    """napari's hook: the reader for study files."""
    is_study = (each.suffix.lower() == STUDY_SUFFIX for each in _paths(path))
    return open_studies if all(is_study) else None


def open_studies(path: PathLike | list[PathLike]) -> list[tuple[None]]:
    """Open studies in the current viewer. What cannot be opened is named in a notification.

    The workspace adds the layers, so napari is told that the file holds none.
    """
    viewer = napari.current_viewer()
    if viewer is None:
        raise InputError("Open a napari viewer first.")
    for each in _paths(path):
        opener = StudyOpener(ViewerState.of(viewer), each)
        try:
            if missing := opener.show(finish(opener.steps)):
                show_warning(" ".join([f"Opened {each.name}.", *missing]))
        except UnknownScanError as error:
            show_warning(f"{error} To do so, open it in Save and export.")
        except InputError as error:
            show_warning(str(error))
    return [(None,)]


def _paths(path: PathLike | list[PathLike]) -> list[Path]:
    return [Path(each) for each in (path if isinstance(path, list) else [path])]
