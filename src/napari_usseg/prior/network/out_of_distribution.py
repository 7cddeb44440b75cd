"""How unlike the training images the surroundings of an outline look.

The networks give an outline for any image. This score tells another organ from the trained one.
Only the first border's surroundings count.
"""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.prior.network.sampling import OFFSETS, profiles

_QUARTERS = 4
SIZE = (_QUARTERS + 2) * len(OFFSETS) - 1
_LEAST_SHRINKAGE = 0.03  # of the mean variance
_FOLDS = 4
_UNSEEN_RATIO = 2.0  # about how much farther a second image lies than views of the only one


@dataclass(frozen=True)
class OutOfDistribution:
    """A Gaussian model of grey-level profiles. An image like the training set scores about 1."""

    mean: Array
    whitening: Array

    @classmethod
    def fit(cls, features: Array, images: Array) -> "OutOfDistribution":
        """Learn from the features of outlines near the border, each from one of `images`."""
        summaries, folds, count = _summaries(features), images % _FOLDS, len(np.unique(images))
        # A few images show little of how others will differ, so the model is made more tolerant.
        shrinkage, quantile = max(1 / count, _LEAST_SHRINKAGE), min(0.5 + 1 / count, 0.7)
        model = cls._gaussian(summaries, shrinkage)
        if count == 1:
            unseen = [_UNSEEN_RATIO * model._distance(summaries)]
        else:
            unseen = [
                cls._gaussian(summaries[~own], shrinkage)._distance(summaries[own])
                for own in np.unique(folds)[:, None] == folds
            ]
        typical = max(float(np.quantile(np.concatenate(unseen), quantile)), 1.0)
        return cls(model.mean, model.whitening / typical)

    def distances(self, features: Array) -> Array:
        """The Mahalanobis distance of each outline set of a batch."""
        return self._distance(_summaries(features))

    @classmethod
    def _gaussian(cls, summaries: Array, shrinkage: float) -> "OutOfDistribution":
        variances, axes = np.linalg.eigh(np.cov(summaries.T))
        whitening = axes / np.sqrt(variances + shrinkage * variances.mean() + 1e-6)
        return cls(summaries.mean(axis=0), whitening.astype(np.float32))

    def _distance(self, summaries: Array) -> Array:
        return np.linalg.norm((summaries - self.mean) @ self.whitening, axis=1)


def _summaries(features: Array) -> Array:
    """For each view: the mean profile of each quarter, and the variety and roughness of all."""
    grey = profiles(features[0])
    quarters = grey.reshape(_QUARTERS, -1, *grey.shape[1:]).mean(axis=1)
    variety, roughness = grey.std(axis=0), np.abs(np.diff(grey)).mean(axis=0)
    return np.hstack([*quarters, np.log(variety + 0.05), np.log(roughness + 0.02)])
