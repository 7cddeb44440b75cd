"""The settings of the variational engine."""

from dataclasses import dataclass

from napari_usseg.base.ranges import check_options
from napari_usseg.speckle.noise import NOISE_MODELS, POLARITIES

INTENSITIES = ("smooth", "constant")
CHOICES = {"noise_model": NOISE_MODELS, "polarity": POLARITIES, "intensities": INTENSITIES}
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
        check_options(self, CHOICES, LIMITS)
