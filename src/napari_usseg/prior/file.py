"""Rebuild a prior from its file, checking every array."""

from pathlib import Path

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import PathLike
from napari_usseg.base.types import Array
from napari_usseg.prior import prompt_regression as layout
from napari_usseg.prior.archive import read_arrays
from napari_usseg.prior.model import Prior
from napari_usseg.prior.network import features
from napari_usseg.prior.network import layers as network
from napari_usseg.prior.network import out_of_distribution as novelty
from napari_usseg.prior.network.appearance import Appearance
from napari_usseg.prior.outlines import POINTS
from napari_usseg.prior.shape.model import ShapeModel


def load_prior(path: PathLike) -> Prior:
    """Read a prior that `Prior.save` wrote. A damaged or foreign file raises `InputError`."""
    arrays = read_arrays(path)
    try:
        return _from_arrays(arrays)
    except InputError as error:
        raise InputError(f"{Path(path).name} is damaged: {error}") from None


def _from_arrays(arrays: dict[str, Array]) -> Prior:
    def take(name: str, shape: tuple[int, ...], dtype: type) -> Array:
        array = arrays.get(name)
        if array is None or array.shape != shape or array.dtype != dtype:
            raise InputError(f"its {name} array is missing or malformed.")
        if not np.isfinite(array).all():
            raise InputError(f"its {name} array holds NaN or infinity.")
        return array

    kinds = len(layout.KINDS)
    placing = layout.PromptRegressor(
        take("layout.weights", (kinds, 1 + layout.FEATURES, POINTS), np.complex128),
        take("layout.limits", (kinds, 2, layout.FEATURES), np.float64),
        take("layout.covariance", (kinds, POINTS, POINTS), np.float64),
        float(take("layout.depth_mm", (), np.float64)),
    )
    appearance = None
    if take("has_appearance", (), np.bool_):
        shapes = network.layer_shapes(POINTS, features.FEATURES, features.OUTPUTS)
        ends = np.cumsum([np.prod(shape) for shape in shapes])
        count = max(np.size(arrays.get("networks", ())) // ends[-1], 1)
        appearance = Appearance(
            tuple(
                [part.reshape(s) for part, s in zip(np.split(row, ends[:-1]), shapes, strict=True)]
                for row in take("networks", (count, ends[-1]), np.float32)
            ),
            novelty.OutOfDistribution(
                take("novelty.mean", (novelty.SIZE,), np.float32),
                take("novelty.whitening", (novelty.SIZE, novelty.SIZE), np.float32),
            ),
        )
    shape = {name.removeprefix("shape."): array for name, array in arrays.items()}
    has_base_plane = bool(take("based", (), np.bool_))
    return Prior(ShapeModel.from_arrays(shape), placing, has_base_plane, appearance)
