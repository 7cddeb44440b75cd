"""The settings of the variational engine."""

from dataclasses import dataclass
from numbers import Integral, Real

from napari_usseg.base.checks import check_choice
from napari_usseg.base.errors import InputError
from napari_usseg.speckle.noise import NOISE_MODELS

POLARITIES = ("auto", "dark", "bright")
INTENSITIES = ("smooth", "constant")
LIMITS = {
    "smoothness": (0.0, 100.0),
    "shape_weight": (0.0, 100.0),
    "shape_step": (0.0, 1.0),
    "iterations": (1, 1000),
}


@dataclass(frozen=True)
class VariationalOptions:
    """Settings of Algorithm 1. The weights do not depend on the image's size or grey scale.

    Attributes
    ----------
    noise_model : {"gaussian", "loupas", "rayleigh"}
        The data term (eq. 12, 16 or 19). Its parameters are estimated from the image.
    polarity : {"auto", "dark", "bright"}
        Whether the structure is darker or brighter than what surrounds it.
    intensities : {"smooth", "constant"}
        Each region's intensity varies smoothly (eq. 9), or is one number (eq. 10).
    smoothness : float
        The cost of the outline's length, beta in eq. 21. More gives a rounder outline.
    shape_weight : float
        The pull of the prior (delta in eq. 21) and of the prompt. More trusts the image less.
    shape_step : float
        How far each shape step goes towards the training shapes, from 0 to 1: gamma over
        delta sigma squared in eq. 22.
    iterations : int
        The most rounds of Algorithm 1. It stops sooner once the region has settled.
    """

    noise_model: str = "gaussian"
    polarity: str = "auto"
    intensities: str = "smooth"
    smoothness: float = 1.0
    shape_weight: float = 1.0
    shape_step: float = 1.0
    iterations: int = 12

    def __post_init__(self) -> None:
        check_choice(self.noise_model, NOISE_MODELS, "noise model")
        check_choice(self.polarity, POLARITIES, "polarity")
        check_choice(self.intensities, INTENSITIES, "intensities")
        for name, (low, high) in LIMITS.items():
            value, whole = getattr(self, name), isinstance(low, int)
            is_number = isinstance(value, Integral if whole else Real)
            if not (is_number and low <= value <= high):
                raise InputError(
                    f"The {name.replace('_', ' ')} must be a {'whole ' * whole}number "
                    f"from {low:g} to {high:g}, not {value!r}."
                )
