"""What a prior has learned, to and from the named arrays of its file. Every array is checked."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.prior import prompt_regression
from napari_usseg.prior.network import features, layers, out_of_distribution
from napari_usseg.prior.network.appearance import Appearance, Calibration
from napari_usseg.prior.network.out_of_distribution import OutOfDistribution
from napari_usseg.prior.outlines import POINTS
from napari_usseg.prior.prompt_regression import PromptRegressor
from napari_usseg.prior.shape.model import ShapeModel
from napari_usseg.prior.structures import MAX_BORDERS, Border, Structures


@dataclass(frozen=True, eq=False)
class Learned:
    """The contents of a prior's file.

    Attributes
    ----------
    structures : Structures
    shapes, regressors : tuple
        A `ShapeModel` and a `PromptRegressor` for each structure.
    appearance : Appearance or None
        How the borders look, where training had the images.
    views : tuple of str
        The names of the views that the networks tell apart.
    terms : str
        The licence and credit that the training data imposes.
    fingerprint : str
        That of the older file that this was read from, by which studies know it; or empty.
    is_general : bool
        Whether it learned structures of every shape and size, and so has no anatomy of its own.
    """

    structures: Structures
    shapes: tuple[ShapeModel, ...]
    regressors: tuple[PromptRegressor, ...]
    appearance: Appearance | None = None
    views: tuple[str, ...] = ()
    terms: str = ""
    fingerprint: str = ""
    is_general: bool = False

    def to_arrays(self) -> dict[str, Array]:
        """Every learned number, by its name in the file. Text is JSON in an array of bytes."""
        structures = self.structures
        text = {
            "structures": structures.values,
            "views": self.views,
            "terms": self.terms,
            "fingerprint": self.fingerprint,
        }
        arrays: dict[str, Array] = {
            "text": np.frombuffer(json.dumps(text).encode(), np.uint8),
            "borders": np.array(structures.borders, np.int64),
            "template": structures.template,
            "shared": structures.shared.astype(np.int64),
            "has_appearance": np.array(self.appearance is not None),
        }
        if self.is_general:
            arrays["is_general"] = np.array(True)
        for index, (shape, regressor) in enumerate(zip(self.shapes, self.regressors, strict=True)):
            arrays |= {f"shape.{index}.{name}": x for name, x in shape.to_arrays().items()}
            arrays |= {f"prompts.{index}.{n}": np.asarray(x) for n, x in vars(regressor).items()}
        if (appearance := self.appearance) is not None:
            for index, weights in enumerate(zip(*appearance.networks, strict=True)):
                arrays[f"networks.{index}"] = np.array(weights)
            arrays |= {f"distribution.{n}": x for n, x in vars(appearance.distribution).items()}
            arrays["calibration"] = np.array(appearance.calibration)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Learned":
        """The inverse of `to_arrays`. Arrays that it cannot have given raise `InputError`."""
        values, views, terms, fingerprint = _text(take(arrays, "text", (None,), np.uint8))
        structures, indices = _structures(arrays, values), range(len(values))
        shapes = tuple(take_shape_model(arrays, f"shape.{index}.") for index in indices)
        regressors = tuple(take_regressor(arrays, f"prompts.{index}.") for index in indices)
        appearance = None
        if take(arrays, "has_appearance", (), np.bool_):
            calibration = take(arrays, "calibration", (len(Calibration._fields),), np.float64)
            if not (calibration[0] > 0):
                raise InputError("its calibration array is malformed.")
            appearance = Appearance(
                _networks(arrays, len(structures.borders), len(views)),
                take_distribution(arrays, "distribution."),
                Calibration(*calibration.tolist()),
            )
        is_general = "is_general" in arrays and bool(take(arrays, "is_general", (), np.bool_))
        if is_general and (appearance is None or len(structures.borders) > 1):
            raise InputError("its is_general array does not fit the rest.")
        text = views, terms, fingerprint
        return cls(structures, shapes, regressors, appearance, *text, is_general)


def take(arrays: dict[str, Array], name: str, shape: Sequence[int | None], dtype: type) -> Array:
    """The finite array of this name, shape and type. None in the shape allows any length."""
    array = arrays.get(name)
    if (
        array is None
        or (array.ndim, array.dtype) != (len(shape), dtype)
        or any(
            n not in (None, length) or not length
            for n, length in zip(shape, array.shape, strict=True)
        )
    ):
        raise InputError(f"its {name} array is missing or malformed.")
    if not np.isfinite(array).all():
        raise InputError(f"its {name} array holds NaN or infinity.")
    return array


def take_shape_model(arrays: dict[str, Array], prefix: str) -> ShapeModel:
    """The shape model whose arrays' names start with `prefix`."""
    return ShapeModel.from_arrays({name.removeprefix(prefix): x for name, x in arrays.items()})


def take_regressor(arrays: dict[str, Array], prefix: str) -> PromptRegressor:
    """The prompt regressor whose arrays' names start with `prefix`."""
    kinds, inputs = len(prompt_regression.KINDS), prompt_regression.FEATURES
    return PromptRegressor(
        take(arrays, f"{prefix}weights", (kinds, 1 + inputs, POINTS), np.complex128),
        take(arrays, f"{prefix}limits", (kinds, 2, inputs), np.float64),
        take(arrays, f"{prefix}covariance", (kinds, POINTS, POINTS), np.float64),
        float(take(arrays, f"{prefix}depth_mm", (), np.float64)),
    )


def take_distribution(arrays: dict[str, Array], prefix: str) -> OutOfDistribution:
    """The model of the training images whose arrays' names start with `prefix`."""
    size = out_of_distribution.SIZE
    return OutOfDistribution(
        take(arrays, f"{prefix}mean", (size,), np.float32),
        take(arrays, f"{prefix}whitening", (size, size), np.float32),
    )


def _text(encoded: Array) -> tuple[dict[str, int], tuple[str, ...], str, str]:
    try:
        text = json.loads(encoded.tobytes())
        values = {name: int(value) for name, value in text["structures"].items()}
        if not values or not 0 < min(values.values()) <= max(values.values()) < 2**16:
            raise ValueError
        return values, tuple(map(str, text["views"])), str(text["terms"]), str(text["fingerprint"])
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise InputError("its text array is malformed.") from None


def _structures(arrays: dict[str, Array], values: dict[str, int]) -> Structures:
    rows = take(arrays, "borders", (None, len(Border._fields)), np.int64)
    shared = take(arrays, "shared", (len(rows), POINTS), np.int64)
    owners = rows[:, 0].tolist()
    if (
        len(rows) > MAX_BORDERS
        or owners[: len(values)] != list(range(len(values)))
        or not set(owners) <= set(range(len(values)))
        or not set(shared.ravel().tolist()) <= set(range(-1, len(rows)))
    ):
        raise InputError("its borders do not fit its structures.")
    borders = tuple(
        Border(s, bool(hole), depth, bool(base)) for s, hole, depth, base in rows.tolist()
    )
    return Structures(
        values, borders, take(arrays, "template", shared.shape, np.complex128), shared
    )


def _networks(arrays: dict[str, Array], borders: int, views: int) -> tuple[list[Array], ...]:
    count = len(take(arrays, "networks.0", (None,) * 4, np.float32))
    stacks = [
        take(arrays, f"networks.{index}", (count, *[None] * (3 + (index % 3 == 2))), np.float32)
        for index in range(sum(name.startswith("networks.") for name in arrays))
    ]
    networks = tuple(list(weights) for weights in zip(*stacks, strict=True))
    first = networks[0]
    if not (
        layers.is_consistent(first, borders, POINTS)
        and first[0].shape[1] in (features.input_count(borders, paired) for paired in (False, True))
        and first[-3].shape[2] == features.OUTPUTS + views + (views > 0)
    ):
        raise InputError("its networks do not fit together.")
    return networks
