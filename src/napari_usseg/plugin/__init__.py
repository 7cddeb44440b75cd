"""The napari layer: the only one that knows napari or Qt.

The functions from layers to layers load on first use. None of them changes a layer that it is
given, and each works on the frame in view unless `frame` names another.
"""

import lazy_loader

from napari_usseg.io.names import is_folder_of_frames
from napari_usseg.plugin.napari_internals import offer_reader_for_folders

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

offer_reader_for_folders("napari-usseg.read", is_folder_of_frames)
