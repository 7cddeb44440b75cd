"""The settings of the variational engine."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from napari_usseg.base.ranges import Formulation, between, check_fixed, check_options
from napari_usseg.speckle.noise import NoiseName, Polarity

# What the paper's formulation fixes: eq. 10 has constants, and lets either region be the darker.
_AS_PRINTED: dict[str, Any] = {"intensities": "constant", "polarity": "auto"}
_PRINTED_ITERATIONS = 35
_PRINTED_LOUPAS_SIGMA = 0.19
# The printed weights do not suit the printed equations: the shape term is lost beside the data
# term. These were chosen on the training ventricles by `benchmarks/papers.py --calibrate`.
_CALIBRATED: dict[str, Any] = {"smoothness": 2.0, "shape_weight": 25.0, "shape_step": 0.3}


@dataclass(frozen=True)
class VariationalOptions:
    """Settings of Algorithm 1 of Tenbrinck et al. `paper()` gives the printed ones.

    The default weights do not depend on the image's size or grey scale.

    Attributes
    ----------
    noise_model : {"gaussian", "loupas", "rayleigh"}
        The data term (eq. 12, 16 or 19). Its intensities are estimated from the image.
    polarity : {"auto", "dark", "bright"}
        Whether the structure is darker or brighter than what surrounds it.
    intensities : {"smooth", "constant"}
        Each region's intensity varies smoothly (eq. 9), or is one number (eq. 10).
    smoothness : float
        The cost of the outline's length, beta in eq. 21. More gives a rounder outline.
    shape_weight : float
        The weight of the prior (delta in eq. 21) and of the prompt. More trusts the image less.
    shape_step : float
        How far each shape step goes towards the training shapes, from 0 to 1: gamma over
        delta sigma squared in eq. 22.
    iterations : int
        The most rounds of Algorithm 1. It stops sooner once the region has settled.
    sigma : float, optional
        The noise's standard deviation, on grey levels from 0 to 1. By default it is estimated. It
        cancels from the Rayleigh model.
    formulation : {"extended", "paper"}
        "paper" runs Algorithm 1 on the pixels of the whole scan, with none of our additions.
        Smoothness and shape weight are then beta and delta themselves. The paper's preset
        selects it.
    """

    noise_model: NoiseName = "gaussian"
    polarity: Polarity = "auto"
    intensities: Literal["smooth", "constant"] = "smooth"
    smoothness: Annotated[float, between(0.0, 100.0)] = 1.0
    shape_weight: Annotated[float, between(0.0, 100.0)] = 1.0
    shape_step: Annotated[float, between(0.0, 1.0)] = 1.0
    iterations: Annotated[int, between(1, 1000)] = 12
    sigma: Annotated[float | None, between(0.01, 1.0)] = None
    formulation: Formulation = "extended"

    def __post_init__(self) -> None:
        check_options(self)
        if self.formulation == "paper":
            check_fixed(self, _AS_PRINTED)

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """Algorithm 1 as the paper prints it, with any `changes`.

        The noise model is the paper's best, Loupas with its sigma of 0.19. The paper gives no
        sigma for the Gaussian model, so that one is estimated.
        """
        model = changes.get("noise_model", "loupas")
        settings = {
            "formulation": "paper",
            "noise_model": model,
            "sigma": _PRINTED_LOUPAS_SIGMA if model == "loupas" else None,
            "iterations": _PRINTED_ITERATIONS,
        }
        return cls(**settings | _AS_PRINTED | _CALIBRATED | changes)
