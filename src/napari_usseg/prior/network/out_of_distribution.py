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
_SHRINKAGE = 0.03  # of the mean variance
_FOLDS = 4


@dataclass(frozen=True)
class OutOfDistribution:
    """A Gaussian model of grey-level profiles. An image like the training set scores about 1."""

    mean: Array
    whitening: Array

    @classmethod
    def fit(cls, features: Array, images: Array) -> "OutOfDistribution":
        """Learn from the features of outlines near the border, each from one of `images`."""
        summaries, folds = _summaries(features), images % _FOLDS
        model = cls._gaussian(summaries)
        if len(np.unique(folds)) < _FOLDS:
            return model
        unseen = [
            cls._gaussian(summaries[folds != fold])._distance(summaries[folds == fold])
            for fold in range(_FOLDS)
        ]
        typical = max(float(np.median(np.concatenate(unseen))), 1.0)
        return cls(model.mean, model.whitening / typical)

    def distances(self, features: Array) -> Array:
        """The Mahalanobis distance of each outline set of a batch."""
        return self._distance(_summaries(features))

    @classmethod
    def _gaussian(cls, summaries: Array) -> "OutOfDistribution":
        variances, axes = np.linalg.eigh(np.cov(summaries.T))
        whitening = axes / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-6)
        return cls(summaries.mean(axis=0), whitening.astype(np.float32))

    def _distance(self, summaries: Array) -> Array:
        return np.linalg.norm((summaries - self.mean) @ self.whitening, axis=1)


def _summaries(features: Array) -> Array:
    """For each view: the mean profile of each quarter, and the variety and roughness of all."""
    grey = profiles(features[0])
    quarters = grey.reshape(_QUARTERS, -1, *grey.shape[1:]).mean(axis=1)
    variety, roughness = grey.std(axis=0), np.abs(np.diff(grey)).mean(axis=0)
    return np.hstack([*quarters, np.log(variety + 0.05), np.log(roughness + 0.02)])
