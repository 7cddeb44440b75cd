"""The outline that a prompt implies when the image is ignored: one ridge regression per prompt."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.prompt import PromptKind
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field
from napari_usseg.prior.network.augmentation import waves
from napari_usseg.prior.prompts import OrientedPrompt, imitate_prompts

KINDS: tuple[PromptKind, ...] = ("none", "point", "box", "landmarks")
FEATURES = 3

_PROMPTS_PER_FIT = 2000
_RIDGE = 3.0  # in labels: a trend must rest on more labels than this to count
# Standard deviations for one label, set on patients held out from the ventricles' training split.
_STRETCH, _RIPPLE = 0.27, 0.18


@dataclass(frozen=True)
class PromptRegressor:
    """Where outlines lie relative to prompts, in upright coordinates. Axis 0 follows `KINDS`.

    Attributes
    ----------
    weights : (4, 1 + FEATURES, POINTS) complex array
        The constant, then one row per feature.
    limits : (4, 2, FEATURES) array
        The range of each feature in training. Nothing is extrapolated beyond it.
    covariance : (4, POINTS, POINTS) array
        Of the distances from the outline to the true border, in object sizes.
    depth_mm : float
        The typical depth of field, which stands in for missing calibration. 0 if none was known.
    """

    weights: Array
    limits: Array
    covariance: Array
    depth_mm: float

    @classmethod
    def fit(
        cls, outlines: Array, fields: list[Field], rng: np.random.Generator, varied: bool = False
    ) -> "PromptRegressor":
        """Learn from upright `outlines`, each with the field that it was drawn in.

        A few labels show only a few of the ways in which a shape varies, and would forbid the
        rest. With `varied`, they are also stretched and rippled: the more, the fewer they are.
        """
        known = [field.depth * field.mm for field in fields if field.mm is not None]
        depth_mm = float(np.median(known)) if known else 0.0
        repeats = -(-_PROMPTS_PER_FIT // len(outlines))
        truth = np.tile(outlines, (repeats, 1))
        if varied:
            truth = _varied(truth, len(outlines) ** -0.5, rng)
        depth = np.tile([field.depth for field in fields], repeats)
        unit = np.tile([_unit(field, depth_mm) for field in fields], repeats)
        weights, limits, covariance = [], [], []
        for kind in KINDS:
            origin, axis, features = _frame(kind, imitate_prompts(kind, truth, rng), depth, unit)
            local = _to_local(kind, truth - origin, axis)
            mean, scale = features.mean(0), features.std(0) + 1e-3
            standard = (features - mean) / scale
            gram = standard.T @ standard + _RIDGE * repeats * np.eye(FEATURES)
            coefficients = np.linalg.solve(gram, standard.T @ local) / scale[:, None]
            weights.append(np.vstack([local.mean(0) - mean @ coefficients, coefficients]))
            limits.append([features.min(0), features.max(0)])
            fitted = origin + _from_local(kind, weights[-1][0] + features @ coefficients, axis)
            miss = ol.across(truth, fitted)
            covariance.append(miss.T @ miss / len(miss))
        return cls(np.array(weights), np.array(limits), np.array(covariance), depth_mm)

    @property
    def template(self) -> Array:
        """The mean outline, centred and of unit size."""
        return ol.normalised(self._local(KINDS.index("point"), self.limits[1].mean(axis=0)))

    def spread(self, kind: str) -> Array:
        """Each point's mean distance from the true border, in object sizes."""
        return np.maximum(np.sqrt(2 / np.pi * self.covariance[KINDS.index(kind)].diagonal()), 0.02)

    def predict(self, prompt: OrientedPrompt) -> Array:
        """The outline that a prompt implies."""
        kind, points, field = prompt.kind, prompt.points, prompt.field
        if kind == "contour":
            return points
        depth, unit = np.array([field.depth]), np.array([_unit(field, self.depth_mm)])
        origin, axis, features = _frame(kind, points[None], depth, unit)
        return (origin + _from_local(kind, self._local(KINDS.index(kind), features), axis))[0]

    def _local(self, index: int, features: Array) -> Array:
        weights = self.weights[index]
        return weights[0] + np.clip(features, *self.limits[index]) @ weights[1:]


def _varied(outlines: Array, strength: float, rng: np.random.Generator) -> Array:
    """Each outline under a random linear map about its centre, and with ripples across it."""
    count, offsets = len(outlines), outlines - outlines.mean(axis=1, keepdims=True)
    a, b = ol.as_complex(rng.normal(0, strength * _STRETCH, (2, count, 1, 2)))
    mapped = outlines + a * offsets + b * offsets.conj()
    ripples = strength * _RIPPLE * ol.size_of(mapped)[:, None] * waves(count, rng).real
    return mapped + ripples * ol.normals_of(mapped)


def _unit(field: Field, depth_mm: float) -> float:
    """The length, in this field's units, of the typical field's depth."""
    return depth_mm / field.mm if depth_mm and field.mm else field.depth


def _frame(kind: str, points: Array, depth: Array, unit: Array) -> tuple[Array, Array, Array]:
    """Each prompt's own origin and axis, and the features that its outline depends on."""
    zero = np.zeros(len(points))
    if kind == "landmarks":
        origin = points[:, 1:].mean(axis=1)
        axis = points[:, 0] - origin
        base = (points[:, 2] - points[:, 1]) / axis
        features = [base.real, base.imag, (axis / np.abs(axis)).imag]
    elif kind == "box":
        origin, axis = points.mean(axis=1), points[:, 1] - points[:, 0]
        bearing = origin / (np.abs(origin) + 1e-9)
        features = [np.log(np.abs(axis.imag / axis.real)), bearing.imag, zero]
    else:
        origin, axis = (points[:, 0] if kind == "point" else zero), unit
        features = [origin.real / unit, origin.imag / unit, depth / unit]
    return origin[:, None], axis[:, None], np.stack(features, axis=1)


def _to_local(kind: str, offsets: Array, axis: Array) -> Array:
    return ol.stretch(offsets, 1 / axis.real + 1j / axis.imag) if kind == "box" else offsets / axis


def _from_local(kind: str, local: Array, axis: Array) -> Array:
    return ol.stretch(local, axis) if kind == "box" else local * axis
