"""Read a prior from its file, of the present format or an older one."""

from pathlib import Path

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, PathLike
from napari_usseg.prior import encoding
from napari_usseg.prior.archive import fingerprint_of, read_arrays
from napari_usseg.prior.encoding import Learned, take
from napari_usseg.prior.model import Prior
from napari_usseg.prior.network.appearance import Appearance
from napari_usseg.prior.structures import Structures

# Format 1 has one structure, and each network as one flat row of arrays of these shapes.
_FORMAT_1_LAYERS = [(1, 104, 48), *[(3, 48, 48)] * 3, (1, 48, 4)]
_FORMAT_1_SHAPES = [
    shape
    for taps, before, after in _FORMAT_1_LAYERS
    for shape in ((taps, before, after), (1, 32, taps * 32), (1, 32, 1, after))
]


def load_prior(path: PathLike) -> Prior:
    """Read a prior that `Prior.save` wrote. A damaged or foreign file raises `InputError`."""
    version, arrays = read_arrays(path)
    try:
        return Prior(_from_format_1(arrays) if version == 1 else Learned.from_arrays(arrays))
    except InputError as error:
        raise InputError(f"{Path(path).name} is damaged: {error}") from None


def _from_format_1(arrays: dict[str, Array]) -> Learned:
    regressor, appearance = encoding.take_regressor(arrays, "layout."), None
    if take(arrays, "has_appearance", (), np.bool_):
        ends = np.cumsum([np.prod(shape) for shape in _FORMAT_1_SHAPES])
        networks = tuple(
            list(map(np.reshape, np.split(row, ends[:-1]), _FORMAT_1_SHAPES))
            for row in take(arrays, "networks", (None, ends[-1]), np.float32)
        )
        appearance = Appearance(networks, encoding.take_distribution(arrays, "novelty."))
    structures = Structures.single(bool(take(arrays, "based", (), np.bool_)), regressor.template)
    shape = encoding.take_shape_model(arrays, "shape.")
    return Learned(
        structures, (shape,), (regressor,), appearance, fingerprint=fingerprint_of(arrays)
    )
