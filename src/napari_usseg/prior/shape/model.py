"""The multi-reference shape prior of Tenbrinck et al. (eq. 8) and its shape step (eq. 22)."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.jit import kernel
from napari_usseg.base.ranges import check_number
from napari_usseg.base.types import Array, Shape
from napari_usseg.prior.shape import legendre
from napari_usseg.prior.shape.legendre import MAX_ORDER, Pose

DEFAULT_ORDER = 24

# Set by hand.
_BOX_MARGIN = 1.15  # the box over the farthest training point, to leave room for other shapes
_SMALLEST_VARIANCE = 1e-3  # keeps eq. 8 finite for one shape, or for copies of it
_ALIGNMENT_ROUNDS = 3
_PICTURE_SIZE = 64


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """Training shapes as Legendre moments. A mirrored or upside-down shape counts as the same.

    Attributes
    ----------
    references : (n, d) float32 array
        One moment vector for each training shape, all facing the same way.
    order : int
        N; d = (N + 1)(N + 2) / 2.
    box : float
        Half the side of the box that holds a shape of area 1: the root of alpha in eq. 7.
    variance : float
        The kernel's width, sigma squared in eq. 8.
    plain_norm : bool
        Eq. 8 takes the plain norm of the moments, as printed, and not the L2 distance of shapes.
    """

    references: Array
    order: int
    box: float
    variance: float
    plain_norm: bool = False

    @classmethod
    def fit(
        cls,
        contours: Sequence[Array],
        groups: Sequence[Hashable] | None = None,
        order: int = DEFAULT_ORDER,
        components: int | None = None,
    ) -> "ShapeModel":
        """Encode simple polygons, given in isotropic units.

        Parameters
        ----------
        contours : sequence of (m, 2) arrays
        groups : sequence, optional
            The patient or image of each. Shapes of one group do not set the kernel's width.
        order : int
            N, from 2 to 40. More keeps finer detail.
        components : int, optional
            Keep only this many principal components of the training shapes.
        """
        check_number(order, 2, MAX_ORDER, "order")
        if components is not None:
            check_number(components, 1, np.inf, "count of components")
        if len(contours) == 0:
            raise InputError("A shape prior needs at least one outline.")
        if groups is not None and len(groups) != len(contours):
            raise InputError(f"There are {len(groups)} groups for {len(contours)} outlines.")
        shapes = [Pose.of(contour).normalise(contour) for contour in contours]
        box = _BOX_MARGIN * max(float(np.abs(shape).max()) for shape in shapes)
        vectors = np.array([legendre.moments(shape / box, order) for shape in shapes])
        vectors = _facing_one_way(vectors, _flips(order))
        variance = _kernel_variance(vectors, groups)
        if components is not None:
            mean, axes = vectors.mean(axis=0), _principal_axes(vectors)[1][:components]
            vectors = mean + (vectors - mean) @ axes.T @ axes
        return cls(vectors.astype(np.float32), int(order), box, variance)

    def to_arrays(self) -> dict[str, Array]:
        """The model as plain arrays, for a prior's file."""
        settings = np.array([self.order, self.box, self.variance], dtype=np.float64)
        return {"references": self.references, "settings": settings}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "ShapeModel":
        """The inverse of `to_arrays`. Raises `InputError` for arrays that it cannot have given."""
        references, settings = (np.asarray(arrays.get(k, ())) for k in ("references", "settings"))
        if (
            references.dtype.kind == settings.dtype.kind == "f"
            and settings.shape == (3,)
            and settings[0] in range(2, MAX_ORDER + 1)
            and 0.5 <= settings[1] < np.inf
            and _SMALLEST_VARIANCE <= settings[2] < np.inf
            and references.shape[1:] == legendre.degrees(int(settings[0]))[0].shape
            and len(references) > 0
            and (np.abs(references) <= 2).all()  # the norm of the whole box
        ):
            order, box, variance = settings.tolist()
            return cls(references.astype(np.float32), int(order), box, variance)
        raise InputError("The shape model is damaged.")

    def in_plain_norm(self) -> "ShapeModel":
        """The same shapes under eq. 8 as printed, with the kernel's width measured in its norm."""
        scaled = self.references * legendre.printed_scale(self.order)
        return replace(self, variance=_kernel_variance(scaled, None), plain_norm=True)

    def encode(self, contour: Array) -> tuple[Array, Pose]:
        """The moment vector and the pose of a simple polygon in isotropic units."""
        pose = Pose.of(contour)
        return legendre.moments(pose.normalise(contour) / self.box, self.order), pose

    def energy(self, vector: Array) -> tuple[float, Array]:
        """R_sh of eq. 8, and the mean of the references weighted by their share of it.

        The gradient of R_sh is `(vector - mean) / variance`, in the model's norm.
        """
        weighted = self._metric * vector
        products = (self._flips * weighted).astype(np.float32) @ self.references.T
        exponents = (2 * products - self._squared_norms - vector @ weighted) / (2 * self.variance)
        largest = exponents.max()
        weights = np.exp(exponents - largest)
        total = weights.sum()
        mean = (self._flips * ((weights / total).astype(np.float32) @ self.references)).sum(axis=0)
        return -float(largest + np.log(total)), mean

    def step(self, contour: Array, shape: Shape, length: float = 1.0) -> tuple[Array, float]:
        """Eq. 22: move a shape towards the references, and draw it where `contour` lies.

        Parameters
        ----------
        contour : (m, 2) array
            In cells of a grid of `shape`.
        length : float
            From 0, the shape itself, to 1, the weighted mean of the references.

        Returns
        -------
        indicator : float32 array of `shape`
            chi_sh, from 0 to 1.
        energy : float
            Its R_sh.
        """
        vector, pose = self.encode(contour)
        vector += length * (self.energy(vector)[1] - vector)
        matrix = pose.matrix * (_PICTURE_SIZE / 2 / self.box)
        origin = (_PICTURE_SIZE - 1) / 2 - pose.centre @ matrix
        indicator = np.zeros(shape, dtype=np.float32)
        _draw(legendre.reconstruct(vector, self._basis), matrix, origin, indicator)
        return indicator, self.energy(vector)[0]

    def reconstructions(self, size: int = _PICTURE_SIZE) -> Array:
        """Each training shape from its moments: (n, size, size), from 0 to 1, aligned."""
        return legendre.reconstruct(self.references, legendre.basis(self.order, size))

    def modes(self, count: int = 3, size: int = _PICTURE_SIZE, steps: int = 5) -> Array:
        """The main ways in which the shapes vary: (count, steps, size, size), from 0 to 1.

        Each mode runs from two standard deviations below the mean shape to two above. There are
        no more modes than training shapes.
        """
        deviations, axes = _principal_axes(self.references)
        offsets = (deviations[:, None] * axes)[:count, None] * np.linspace(-2, 2, steps)[:, None]
        vectors = self.references.mean(axis=0) + offsets
        return legendre.reconstruct(vectors, legendre.basis(self.order, size))

    @cached_property
    def _flips(self) -> Array:
        return _flips(self.order)

    @cached_property
    def _metric(self) -> Array | float:
        return legendre.printed_scale(self.order) ** 2 if self.plain_norm else 1.0

    @cached_property
    def _squared_norms(self) -> Array:
        return (self._metric * np.square(self.references, dtype=np.float64)).sum(axis=1)

    @cached_property
    def _basis(self) -> Array:
        return legendre.basis(self.order, _PICTURE_SIZE)


def _flips(order: int) -> Array:
    """The signs (4, d) that mirror a moment vector in neither axis, in either, or in both."""
    rows, cols = ((-1.0) ** degree for degree in legendre.degrees(order))
    return np.stack([np.ones_like(rows), rows, cols, rows * cols])


def _facing_one_way(vectors: Array, flips: Array) -> Array:
    """Mirror each shape to match the others, with the narrow end at the top."""
    target = vectors[0]
    for _ in range(_ALIGNMENT_ROUNDS):
        aligned = vectors * flips[(vectors @ (flips * target).T).argmax(axis=1)]
        target = aligned.mean(axis=0)
    # The moment (1, 2) is positive when the width grows down the rows.
    taper = (flips[1] < 0) & (flips[2] > 0)
    return aligned * flips[1] if target[taper][1:2].sum() < 0 else aligned


def _kernel_variance(vectors: Array, groups: Sequence[Hashable] | None) -> float:
    """The mean squared distance from a shape to the nearest shape of another group."""
    numbers = {group: index for index, group in enumerate(() if groups is None else groups)}
    if groups is None or len(numbers) == 1:
        labels = np.arange(len(vectors))
    else:
        labels = np.array([numbers[group] for group in groups])
    norms = (vectors**2).sum(axis=1)
    nearest = [
        (norms - 2 * (vectors @ vector) + norm).min(where=labels != label, initial=np.inf)
        for vector, norm, label in zip(vectors, norms, labels, strict=True)
    ]
    return max(float(np.mean(nearest)) if len(vectors) > 1 else 0.0, _SMALLEST_VARIANCE)


def _principal_axes(vectors: Array) -> tuple[Array, Array]:
    """The standard deviation along each principal axis, and the axes as rows."""
    _, values, axes = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    return values / np.sqrt(len(vectors)), axes


@kernel
def _draw(picture: Array, matrix: Array, origin: Array, cells: Array) -> None:
    """Interpolate `picture` at `origin + cell @ matrix`, for the cells that fall on it."""
    last = len(picture) - 1
    for row in range(cells.shape[0]):
        for col in range(cells.shape[1]):
            r = origin[0] + row * matrix[0, 0] + col * matrix[1, 0]
            c = origin[1] + row * matrix[0, 1] + col * matrix[1, 1]
            if 0 <= r < last and 0 <= c < last:
                i, j = int(r), int(c)
                upper = picture[i, j] + (c - j) * (picture[i, j + 1] - picture[i, j])
                lower = picture[i + 1, j] + (c - j) * (picture[i + 1, j + 1] - picture[i + 1, j])
                cells[row, col] = upper + (r - i) * (lower - upper)
