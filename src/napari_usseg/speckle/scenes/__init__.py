"""Random simulated scans of one compact structure among others, for training the general model.

A scene is a map of log echo strength, which is then speckled and displayed. Lengths are in object
sizes (the square root of the area) unless stated. All ranges were set by hand.
"""

from napari_usseg.speckle.scenes.layout import smooth_noise
from napari_usseg.speckle.scenes.scan import KINDS, SimulatedScan, random_scan
from napari_usseg.speckle.scenes.shapes import random_shape

__all__ = ["KINDS", "SimulatedScan", "random_scan", "random_shape", "smooth_noise"]
