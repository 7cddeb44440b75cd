"""The first outline around a click."""

import numpy as np

from napari_usseg.geometry import contours


def outline_around(frame, point):
    return contours.ellipse_in(point + np.array([[-1], [1]]) * min(frame.shape) / 6)
