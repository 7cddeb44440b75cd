"""The outlines of an image: their history, the layers that show them, and hand edits."""
