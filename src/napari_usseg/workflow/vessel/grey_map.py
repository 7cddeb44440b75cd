"""Bring a vessel's surroundings to a standard contrast, whatever the scanner's grey map."""

from dataclasses import dataclass, replace

import numpy as np

from napari_usseg.image.frame import Frame
from napari_usseg.image.grey_scale import FAINTEST
from napari_usseg.workflow.vessel.profiles import Patch
from napari_usseg.workflow.vessel.walls import WallModel

_BRIGHT = 0.98  # the quantile that stands for a wall's brightest echoes
# The range of the tissue's median as a share of those echoes, by the number of walls. Measured as
# displayed, round the phantoms, the training carotids (a ring) and a brachial artery (two walls).
_STANDARD_MEDIANS = {1: (0.1, 0.28), 2: (0.28, 0.28)}
# Set by hand.
_GAMMAS = 0.25, 4.0
_SURROUNDINGS = np.linspace(0, 0.6, 24)  # diameters


@dataclass(frozen=True)
class GreyMap:
    """A power law that leaves the levels `black` and `black + span` as they are."""

    black: float = 0.0
    span: float = 1.0
    gamma: float = 1.0

    @classmethod
    def standard(cls, frame: Frame, model: WallModel) -> "GreyMap":
        """The map that gives the tissue round these walls a standard median."""
        patch = Patch.around(frame, model.points, model.diameter * _SURROUNDINGS[-1] + 1)
        tissue = patch.profiles(model.points, model.normals, model.diameter * _SURROUNDINGS, 1)
        if not len(tissue := tissue[np.isfinite(tissue)]):
            return cls()
        black = float(np.nanmin(patch.grey))
        median, bright = np.quantile(tissue, (0.5, _BRIGHT)) - black
        if bright <= 0:
            return cls()
        share = np.clip(median / bright, 1e-3, 0.999)
        gamma = np.log(np.clip(share, *_STANDARD_MEDIANS[model.count])) / np.log(share)
        return cls(black, float(bright), float(np.clip(gamma, *_GAMMAS)))

    @property
    def brightening(self) -> "GreyMap":
        """This map if it brightens, and otherwise one that changes nothing."""
        return replace(self, gamma=min(self.gamma, 1.0))

    def apply(self, patch: Patch) -> Patch:
        """The patch with its levels mapped. NaN stays NaN."""
        if self.gamma == 1:
            return patch
        # The step from black to the next level must not become an edge.
        grey = (patch.grey - self.black) / self.span
        np.log(np.maximum(grey, FAINTEST, out=grey), out=grey)
        grey *= self.gamma
        np.exp(grey, out=grey)  # NumPy vectorises these two, but not `power`
        floor = FAINTEST**self.gamma
        grey *= (scale := self.span / (1 - floor))
        grey += self.black - floor * scale
        return replace(patch, grey=grey)
