"""Follow an outline through a cine."""

from napari_usseg.workflow.tracking.api import METHODS, TrackStep, track, track_steps
from napari_usseg.workflow.tracking.tracked import Tracked

__all__ = ["METHODS", "TrackStep", "Tracked", "track", "track_steps"]
