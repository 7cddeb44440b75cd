"""What the user has made: outlines, edits, undo and exams. It needs neither Qt nor napari."""
