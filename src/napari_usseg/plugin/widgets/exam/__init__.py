"""The Exam panel: `widget` puts together one part from each of the other modules."""
