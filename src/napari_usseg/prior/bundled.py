"""The trained models that come with the package. Each has a card beside its file."""

from functools import cache
from pathlib import Path

from napari_usseg.prior.file import load_prior
from napari_usseg.prior.model import Prior

FOLDER = Path(__file__).with_name("models")


@cache
def heart_prior() -> Prior:
    """The bundled model of the left heart in apical four- and two-chamber views.

    It outlines the cavity (label 1), the myocardium (2) and the atrium (3), and needs no prompt.
    It was trained on CAMUS, so it is for non-commercial research only: see its `terms`.
    """
    return load_prior(FOLDER / "heart.usprior")


@cache
def general_prior() -> Prior:
    """The bundled model of any compact structure, from a click, a box or a rough outline.

    `segment` uses it when given no prior, and `train_prior` starts from it. It was trained on
    breast lesions, carotids, fetal heads and simulated scans: see its `terms`.
    """
    return load_prior(FOLDER / "general.usprior")
