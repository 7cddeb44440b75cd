"""The napari layer: the only one that knows napari or Qt."""
