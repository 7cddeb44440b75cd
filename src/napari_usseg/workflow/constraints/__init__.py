"""Make an outline obey pins, strokes and the edge of the scan."""
