"""How a study names its priors: a bundled one by name, and any other by a file beside it."""

from collections.abc import Iterable
from pathlib import Path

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


def _path_of(fingerprint: str, folder: Path) -> Path:
    return folder / f"prior-{fingerprint}{SUFFIX}"
