"""Join the viewer's own outlines from the console."""

import napari
from napari.components import ViewerModel
from napari.layers import Image

from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.warm_up_tasks import drawing
from napari_usseg.base.errors import InputError
from napari_usseg.plugin.display.viewer_state import ViewerState


def annotation_of(image: Image | None = None, viewer: ViewerModel | None = None) -> Annotation:
    """The annotation that the widgets edit. Its layers follow each change made to it.

    Parameters
    ----------
    image : Image layer, optional
        It becomes the widgets' image. By default it is the one that they work on.
    viewer : Viewer, optional
        By default the current one.
    """
    viewer = viewer or napari.current_viewer()
    if viewer is None:
        raise InputError("Open a napari viewer first, or use napari_usseg.Annotation.")
    state = ViewerState.of(viewer)
    state.warming.prepare([drawing])
    if image is None:
        return state.workspace.annotation
    if image not in state.scans:
        raise InputError("Choose an image layer that is in the viewer.")
    return state.show_scan(image).annotation
