"""Follow an outline through a cine."""

from napari_usseg.workflow.tracking.api import METHODS, track, track_steps
from napari_usseg.workflow.tracking.tracked import Tracked

__all__ = ["METHODS", "Tracked", "track", "track_steps"]
