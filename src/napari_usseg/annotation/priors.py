"""How a study names its priors: a bundled one by name, and any other by a file beside it."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from napari_usseg.measure.tables import Row
from napari_usseg.prior.archive import SUFFIX
from napari_usseg.prior.bundled import general_prior, heart_prior
from napari_usseg.prior.file import load_prior
from napari_usseg.prior.model import Prior
from napari_usseg.prior.ventricle import ventricle_prior

HEART, BUILT_IN, GENERAL = "Heart", "Built-in ventricle", "General"
BUNDLED = {HEART: heart_prior, BUILT_IN: ventricle_prior, GENERAL: general_prior}
"""What loads each prior that comes with the package. Studies store these names."""


def bundled_name(prior: Prior | None) -> str | None:
    """The prior's name in `BUNDLED`, or None. No model is loaded to find out."""
    loaded = ((name, load()) for name, load in BUNDLED.items() if load.cache_info().currsize)
    return next((name for name, each in loaded if prior and each.learned is prior.learned), None)


def reference_to(prior: Prior) -> str:
    """What a study calls the prior."""
    return bundled_name(prior) or prior.fingerprint


def find_prior(reference: str, folder: Path, at_hand: Iterable[Prior] = ()) -> Prior | None:
    """The prior that a study in `folder` refers to, if it can be found."""
    if reference in BUNDLED:
        return BUNDLED[reference]()
    if found := next((each for each in at_hand if each.fingerprint == reference), None):
        return found
    path = _path_of(reference, folder)
    return load_prior(path) if reference.isalnum() and path.exists() else None


def save_priors(priors: Iterable[Prior], folder: Path) -> None:
    """Write those that are neither bundled nor there already, where `find_prior` looks."""
    for prior in priors:
        if not bundled_name(prior) and not (path := _path_of(prior.fingerprint, folder)).exists():
            prior.save(path)


def model_columns(prior: Prior | None, earlier: Mapping[str, Any] | None = None) -> Row:
    """This release's version, and the name and terms of a prior.

    `earlier` are the columns of outlines that stay, whose models and terms still apply.
    """
    name = prior and reference_to(prior)
    if prior is not None and name not in (prior.fingerprint, BUILT_IN):
        name = f"{name} {prior.fingerprint}"
    columns = {"version": _version(), "model": name, "model_terms": prior and prior.terms}
    for column in ("model", "model_terms"):
        before, now = (earlier or {}).get(column), columns[column]
        if before:
            columns[column] = before if not now or now in before else f"{before} | {now}"
    return columns


@cache
def _version() -> str:
    return version("napari-usseg")


def _path_of(fingerprint: str, folder: Path) -> Path:
    return folder / f"prior-{fingerprint}{SUFFIX}"
